//===- Backend.h - LLVM's NVPTX back end ------------------------*- C++ -*-===//

#ifndef TILE_LIB_TARGET_BACKEND_H
#define TILE_LIB_TARGET_BACKEND_H

#include "llvm/Support/Error.h"

namespace llvm {
class Module;
} // namespace llvm

namespace mlir::tile {

struct Architecture;

enum class BackendOutput : uint8_t { LLVMIR, PTX };

/// Links `module` with libdevice, optimises it, and prints it.
llvm::Expected<std::string> runBackend(llvm::Module &module,
                                       const Architecture &architecture,
                                       llvm::StringRef instructionSet,
                                       BackendOutput output);

} // namespace mlir::tile

#endif // TILE_LIB_TARGET_BACKEND_H
