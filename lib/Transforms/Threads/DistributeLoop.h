//===- DistributeLoop.h - A parallel loop, for one thread -------*- C++ -*-===//

#ifndef TILE_LIB_TRANSFORMS_THREADS_DISTRIBUTELOOP_H
#define TILE_LIB_TRANSFORMS_THREADS_DISTRIBUTELOOP_H

#include "Threads/Addressing.h"
#include "tile/Dialect/Uniformity.h"

namespace mlir::tile {

/// Builds the step that stands for a loop whose constraints all fit, before the
/// loop.
void distributeLoop(ParallelOp loop, const Addressing &addressing,
                    const Uniformity &uniformity);

} // namespace mlir::tile

#endif // TILE_LIB_TRANSFORMS_THREADS_DISTRIBUTELOOP_H
