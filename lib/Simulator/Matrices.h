//===- Matrices.h - Small matrices that lie across a warp -------*- C++ -*-===//

#ifndef TILE_LIB_SIMULATOR_MATRICES_H
#define TILE_LIB_SIMULATOR_MATRICES_H

#include "Program.h"
#include "mlir/IR/Types.h"

namespace mlir::tile::sim {

/// Of a matrix that `tile.ldmatrix` reads.
constexpr unsigned kMatrixSide = 8;

/// The second half of `tile.ldmatrix`: from a row in each lane, the result for
/// `count` matrices.
Evaluator getMatrixSpreader(bool transposes);

/// `tile.mma`.
Evaluator getMatrixProduct(Type operand);

} // namespace mlir::tile::sim

#endif // TILE_LIB_SIMULATOR_MATRICES_H
