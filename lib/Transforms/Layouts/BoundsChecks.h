//===- BoundsChecks.h - Conditions that repeat an access's own --*- C++ -*-===//

#ifndef TILE_LIB_TRANSFORMS_LAYOUTS_BOUNDSCHECKS_H
#define TILE_LIB_TRANSFORMS_LAYOUTS_BOUNDSCHECKS_H

#include "tile/Dialect/Ops.h"

namespace mlir::tile {

/// Moves loads and stores out of the branches that only keep them within their
/// arrays. They check that by themselves, and can then become vectors.
void leaveBoundsChecks(ParallelOp loop);

} // namespace mlir::tile

#endif // TILE_LIB_TRANSFORMS_LAYOUTS_BOUNDSCHECKS_H
