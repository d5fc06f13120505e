//===- Rings.h - The shared buffers that a producer can fill ----*- C++ -*-===//

#ifndef TILE_LIB_TRANSFORMS_THREADS_RINGS_H
#define TILE_LIB_TRANSFORMS_THREADS_RINGS_H

#include "Threads/TensorCopies.h"

namespace mlir::tile {

/// A shared buffer, each of whose uses sees the tile of one known fetch.
struct Ring {
  struct Fetch {
    TensorCopy copy;
    /// The statements of its block that use its tile, in order.
    SmallVector<Operation *> users;
  };

  AllocOp buffer;
  SmallVector<Fetch, 1> fetches;
  /// What its loops ask for; 0 if none is pipelined.
  int64_t stages = 0;
  /// The ops that work out whether, and from where, its tiles are fetched.
  SetVector<Operation *> slice;
};

/// Calls `refuse` on each other copy to shared memory, with the reason.
SmallVector<Ring, 0>
findRings(LaunchOp launch,
          function_ref<void(Operation *, const Twine &)> refuse);

} // namespace mlir::tile

#endif // TILE_LIB_TRANSFORMS_THREADS_RINGS_H
