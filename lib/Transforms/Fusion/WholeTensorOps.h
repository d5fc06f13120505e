//===- WholeTensorOps.h - A whole-tensor op as a fusion ---------*- C++ -*-===//

#ifndef TILE_LIB_TRANSFORMS_FUSION_WHOLETENSOROPS_H
#define TILE_LIB_TRANSFORMS_FUSION_WHOLETENSOROPS_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::tile {

/// Replaces each reduce and scan outside a launch with a fusion.
LogicalResult replaceWholeTensorOps(func::FuncOp function);

} // namespace mlir::tile

#endif // TILE_LIB_TRANSFORMS_FUSION_WHOLETENSOROPS_H
