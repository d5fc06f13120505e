//===- Branches.h - Frees accesses from branches ----------------*- C++ -*-===//

#ifndef TILE_LIB_TRANSFORMS_LAYOUTS_BRANCHES_H
#define TILE_LIB_TRANSFORMS_LAYOUTS_BRANCHES_H

#include "tile/Dialect/Ops.h"

namespace mlir::tile {

/// Only an access that a parallel loop always runs can become a vector. So this
/// drops the branches that always hold or that only keep accesses within their
/// arrays, and moves what accesses it can out of the others.
void leaveBranches(ParallelOp loop);

} // namespace mlir::tile

#endif // TILE_LIB_TRANSFORMS_LAYOUTS_BRANCHES_H
