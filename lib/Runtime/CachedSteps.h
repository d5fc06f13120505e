//===- CachedSteps.h - The costly steps of compiling, cached ----*- C++ -*-===//
//
// Each step's key is the whole of its input, so a variant of a kernel, or a new
// option of a pass, is told apart with no more work here. With a null cache the
// steps just run. A failure is never kept.
//
//===----------------------------------------------------------------------===//

#ifndef TILE_LIB_RUNTIME_CACHEDSTEPS_H
#define TILE_LIB_RUNTIME_CACHEDSTEPS_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/PassManager.h"
#include "tile/Runtime/Cache.h"

namespace mlir::tile::cached {

/// Passes that warn are run every time, so that they warn every time.
LogicalResult runPasses(Cache *cache, PassManager &passes, ModuleOp module);

FailureOr<std::string> emitPTX(Cache *cache, ModuleOp lowered);

llvm::Expected<std::string> compileWithNVRTC(Cache *cache,
                                             const std::string &source,
                                             StringRef target,
                                             bool toPTX = false);

} // namespace mlir::tile::cached

#endif // TILE_LIB_RUNTIME_CACHEDSTEPS_H
