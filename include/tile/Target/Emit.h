//===- Emit.h - From the thread IR to code for a GPU ------------*- C++ -*-===//
//
// Each function takes a module in the thread IR, leaves it as it is, and
// compiles all of its kernels for the module's `tile.arch`. A failure has been
// reported to the context's diagnostic handler. They load dialects and run
// passes, so two calls must not share a context at the same time.
//
//===----------------------------------------------------------------------===//

#ifndef TILE_TARGET_EMIT_H
#define TILE_TARGET_EMIT_H

#include "mlir/Support/LLVM.h"

#include <string>

namespace mlir {
class ModuleOp;
} // namespace mlir

namespace mlir::tile {

/// One file of kernels and launchers for nvcc. NVRTC takes it too, with no
/// include path and no option but the architecture, and sees only the kernels.
FailureOr<std::string> emitCUDA(ModuleOp module);

/// A C header that declares those launchers, and the sizes of their workspaces.
FailureOr<std::string> emitHeader(ModuleOp module);

/// Optimised LLVM IR, as text.
FailureOr<std::string> emitLLVMIR(ModuleOp module);

FailureOr<std::string> emitPTX(ModuleOp module);

/// The only one that needs a CUDA toolkit, for its ptxas.
FailureOr<std::string> emitCubin(ModuleOp module);

} // namespace mlir::tile

#endif // TILE_TARGET_EMIT_H
