//===- ShiftLoops.h - Loops over a part of a fragment -----------*- C++ -*-===//

#ifndef TILE_LIB_TRANSFORMS_LAYOUTS_SHIFTLOOPS_H
#define TILE_LIB_TRANSFORMS_LAYOUTS_SHIFTLOOPS_H

#include "tile/Dialect/Ops.h"

namespace mlir::tile {

/// Has a loop that indexes a large fragment at an offset run over the
/// fragment's own indices. Gives whether it did.
bool shiftOntoFragment(ParallelOp loop);

} // namespace mlir::tile

#endif // TILE_LIB_TRANSFORMS_LAYOUTS_SHIFTLOOPS_H
