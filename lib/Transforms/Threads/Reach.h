//===- Reach.h - The part of an array that a statement touches -*- C++ -*-===//

#ifndef TILE_LIB_TRANSFORMS_THREADS_REACH_H
#define TILE_LIB_TRANSFORMS_THREADS_REACH_H

#include "tile/Dialect/Ops.h"

namespace mlir::tile {

/// Whether two statements, in one trip of the loops around them, are known to
/// have no element of `root` in common. Each is a step, or holds steps.
bool areApart(Operation *first, Operation *second, Value root);

} // namespace mlir::tile

#endif // TILE_LIB_TRANSFORMS_THREADS_REACH_H
