//===- WholeRuns.h - Unrolled loops that stay clear of an edge --*- C++ -*-===//

#ifndef TILE_LIB_TRANSFORMS_THREADS_WHOLERUNS_H
#define TILE_LIB_TRANSFORMS_THREADS_WHOLERUNS_H

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::tile {

/// Most threads' rows all lie within an array, and a guard for each would keep
/// them from overlapping. So this gives those threads a copy of the loop with
/// no such guards. The loop is unrolled, and lies in a step whose accesses are
/// lowered.
void copyForWholeRuns(scf::ForOp loop);

} // namespace mlir::tile

#endif // TILE_LIB_TRANSFORMS_THREADS_WHOLERUNS_H
