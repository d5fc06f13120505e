//===- DistributeWgmma.h - A gemm, for one warpgroup ------------*- C++ -*-===//

#ifndef TILE_LIB_TRANSFORMS_THREADS_DISTRIBUTEWGMMA_H
#define TILE_LIB_TRANSFORMS_THREADS_DISTRIBUTEWGMMA_H

#include "Threads/Addressing.h"

namespace mlir::tile {

/// Emits the step that replaces a gemm which `runsOnWarpgroups`.
void distributeWgmma(GemmOp op, const Addressing &addressing);

} // namespace mlir::tile

#endif // TILE_LIB_TRANSFORMS_THREADS_DISTRIBUTEWGMMA_H
