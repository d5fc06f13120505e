//===- Prepare.h - What comes before converting linalg ops ------*- C++ -*-===//

#ifndef TILE_LIB_TRANSFORMS_LINALG_PREPARE_H
#define TILE_LIB_TRANSFORMS_LINALG_PREPARE_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/LinalgInterfaces.h"

namespace mlir::tile {

/// Rewrites the memref ops that bufferizing leaves, so that every buffer is an
/// argument, a workspace or a view of one, and only linalg ops touch elements.
LogicalResult prepareBuffers(func::FuncOp function);

/// Expands the `affine` ops on indices, and the `math` ops that a thread lacks.
void prepareArithmetic(func::FuncOp function);

/// Reports an indexing map that could not be expanded.
LogicalResult checkDivisors(linalg::LinalgOp op);

} // namespace mlir::tile

#endif // TILE_LIB_TRANSFORMS_LINALG_PREPARE_H
