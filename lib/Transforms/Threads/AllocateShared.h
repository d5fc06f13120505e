//===- AllocateShared.h - What shared buffers take together -----*- C++ -*-===//

#ifndef TILE_LIB_TRANSFORMS_THREADS_ALLOCATESHARED_H
#define TILE_LIB_TRANSFORMS_THREADS_ALLOCATESHARED_H

#include "tile/Analysis/Lifetimes.h"

namespace mlir::tile {

/// Gives each shared buffer of a distributed launch its offset. Returns the
/// bytes that a block takes, which may pass the target's limit.
int64_t placeSharedBuffers(LaunchOp launch);

/// The least that they would take, once `adjust` has changed the lifetime and
/// the bytes of each.
int64_t measureSharedBytes(LaunchOp launch,
                           function_ref<void(Lifetime &, int64_t &)> adjust);

} // namespace mlir::tile

#endif // TILE_LIB_TRANSFORMS_THREADS_ALLOCATESHARED_H
