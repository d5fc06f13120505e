//===- GemmOperands.h - What tensor cores take as it is ---------*- C++ -*-===//

#ifndef TILE_ANALYSIS_GEMMOPERANDS_H
#define TILE_ANALYSIS_GEMMOPERANDS_H

#include "tile/Dialect/Ops.h"
#include "tile/Layout/Mma.h"

namespace mlir::tile {

/// Whether an operand of a gemm needs no copy, layouts aside. The accumulator
/// is then a whole fragment of 32-bit elements. For A and B, K is a whole
/// number of instructions, and they lie in shared memory: 16-bit floats in rows
/// of aligned 16-byte chunks. A may also be a whole fragment.
bool isUsedInPlace(OpOperand &operand);

/// The layout that the gemm's policy gives its accumulator. It is one for
/// warpgroups where the gemm can run on those.
Layout getPolicyLayout(GemmOp op);

/// Whether it is to be `tile.wgmma`, once its accumulator has a layout. That
/// takes 16-bit floats, tiles of whole instructions, and a launch in which some
/// gemm is pipelined.
bool runsOnWarpgroups(GemmOp op);

/// The swizzle that a shared allocation has, or that it gets if a gemm uses it.
/// 0 for none.
int64_t getSwizzleBytes(AllocOp alloc);

/// Whether its operands are all used in place, and have layouts that fit.
bool isReadyToDistribute(GemmOp op);

} // namespace mlir::tile

#endif // TILE_ANALYSIS_GEMMOPERANDS_H
