//===- Overlaps.h - Results that overlap their sources ----------*- C++ -*-===//

#ifndef TILE_LIB_TRANSFORMS_SCHEDULE_OVERLAPS_H
#define TILE_LIB_TRANSFORMS_SCHEDULE_OVERLAPS_H

#include "tile/Dialect/Ops.h"

namespace mlir::tile {

/// Afterwards each reduction and scan acts as if it read all of its sources
/// first, or the call is refused.
LogicalResult separateOverlaps(Operation *root);

} // namespace mlir::tile

#endif // TILE_LIB_TRANSFORMS_SCHEDULE_OVERLAPS_H
