//===- Producer.h - Adds the warpgroup of a producer ------------*- C++ -*-===//

#ifndef TILE_LIB_TRANSFORMS_THREADS_PRODUCER_H
#define TILE_LIB_TRANSFORMS_THREADS_PRODUCER_H

#include "tile/Dialect/Ops.h"

namespace mlir::tile {

/// Replaces the launch's `tile.producer`, if it has one, with a branch on the
/// thread's number. Gives the threads that the kernel then needs.
int64_t forkProducer(LaunchOp launch, int64_t sharedBytes);

/// No more `blocks` on a multiprocessor than leave each of their `threads` the
/// registers of the launch's widest `tile.wgmma`, and at least one.
int64_t limitResidentBlocks(LaunchOp launch, int64_t threads, int64_t blocks);

} // namespace mlir::tile

#endif // TILE_LIB_TRANSFORMS_THREADS_PRODUCER_H
