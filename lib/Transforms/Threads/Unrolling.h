//===- Unrolling.h - Short loops that are unrolled unasked ------*- C++ -*-===//
//
// LLVM's own thresholds are far below nvcc's, which programs are written for.
//
//===----------------------------------------------------------------------===//

#ifndef TILE_LIB_TRANSFORMS_THREADS_UNROLLING_H
#define TILE_LIB_TRANSFORMS_THREADS_UNROLLING_H

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "tile/Dialect/Ops.h"

namespace mlir::tile {

/// A loop that indexes a private buffer would put it in local memory.
void unrollLoopsOverPrivateBuffers(LaunchOp launch);

/// Whether trips may be made to overlap, which takes registers. The launch is
/// not distributed yet.
bool hasRegistersToSpare(LaunchOp launch);

/// Once the loops that are marked so are unrolled.
bool isSmallEnoughToCopy(scf::ForOp loop);

/// For a loop that needs no barrier, so that its trips' accesses overlap.
void unrollIfShort(scf::ForOp loop);

} // namespace mlir::tile

#endif // TILE_LIB_TRANSFORMS_THREADS_UNROLLING_H
