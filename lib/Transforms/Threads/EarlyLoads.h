//===- EarlyLoads.h - Loads that would wait for one another -----*- C++ -*-===//

#ifndef TILE_LIB_TRANSFORMS_THREADS_EARLYLOADS_H
#define TILE_LIB_TRANSFORMS_THREADS_EARLYLOADS_H

#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::tile {

/// Issues the global loads of all trips before the loop, under the same
/// conditions. ptxas moves a load past few stores and no branch, so each trip
/// of `if row >= 0: total += x[row]` would wait for memory by itself. The loop
/// is unrolled, and lies in a step whose accesses are lowered.
void loadEarly(scf::ForOp loop);

} // namespace mlir::tile

#endif // TILE_LIB_TRANSFORMS_THREADS_EARLYLOADS_H
