//===- DistributeCopy.h - A copy that passes by the registers ---*- C++ -*-===//

#ifndef TILE_LIB_TRANSFORMS_THREADS_DISTRIBUTECOPY_H
#define TILE_LIB_TRANSFORMS_THREADS_DISTRIBUTECOPY_H

#include "Threads/Addressing.h"
#include "tile/Analysis/AccessPattern.h"

namespace mlir::tile {

/// Whether the loop stores to one scope the bits that it loads from another,
/// and does nothing else. The patterns are the loop's.
bool isPlainCopy(ParallelOp loop, ArrayRef<AccessPattern> patterns, Scope from,
                 Scope to);

/// If all that `loop` does is copy from global to shared memory, in vectors
/// that suit asynchronous copies, emits before it an `async` step, a commit and
/// a wait.
LogicalResult distributeAsyncCopy(ParallelOp loop,
                                  const Addressing &addressing);

} // namespace mlir::tile

#endif // TILE_LIB_TRANSFORMS_THREADS_DISTRIBUTECOPY_H
