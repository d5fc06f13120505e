//===- NVRTC.h - CUDA C to a cubin, at run time -----------------*- C++ -*-===//

#ifndef TILE_LIB_RUNTIME_NVRTC_H
#define TILE_LIB_RUNTIME_NVRTC_H

#include "llvm/Support/Error.h"

namespace mlir::tile {

/// Loads NVRTC if need be, and compiles `source` for a `target` such as
/// "sm_90": to a cubin, or to PTX, which also runs on later architectures.
llvm::Expected<std::string> compileWithNVRTC(const std::string &source,
                                             llvm::StringRef target,
                                             bool toPTX = false);

/// Loads NVRTC if need be, and returns a version such as "13.0".
llvm::Expected<std::string> getNVRTCVersion();

} // namespace mlir::tile

#endif // TILE_LIB_RUNTIME_NVRTC_H
