//===- Waits.h - Lets copies run beside other work --------------*- C++ -*-===//

#ifndef TILE_LIB_TRANSFORMS_THREADS_WAITS_H
#define TILE_LIB_TRANSFORMS_THREADS_WAITS_H

#include "tile/Dialect/Ops.h"

namespace mlir::tile {

/// Moves each wait for asynchronous copies down to the first op that needs it,
/// to the end of its loop, or into a wait that covers it.
void postponeWaits(LaunchOp launch);

} // namespace mlir::tile

#endif // TILE_LIB_TRANSFORMS_THREADS_WAITS_H
