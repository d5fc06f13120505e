//===- FormulaOps.h - Checks for ops on tensors or in a fusion --*- C++ -*-===//

#ifndef TILE_LIB_DIALECT_FORMULAOPS_H
#define TILE_LIB_DIALECT_FORMULAOPS_H

#include "tile/Dialect/Fusion.h"

namespace mlir::tile {

struct FormulaOpForm {
  bool takesSeveralDims = false;
  bool keepsDim = false;
};

/// Checks the place, the types and the shapes of an op that `runsAlongDims`.
LogicalResult verifyFormulaOp(Operation *op, ValueRange sources,
                              FormulaOpForm form = {});
/// Checks that it stands in a function or a fusion, and that `values` are
/// tensors or scalars accordingly.
LogicalResult verifyFormulaTypes(Operation *op, ValueRange values);
LogicalResult expectShape(Operation *op, ValueRange values,
                          ArrayRef<int64_t> shape);
/// In a fusion, it must be one of that fusion's indices.
LogicalResult verifyFusionIndex(Operation *op, Value index);

} // namespace mlir::tile

#endif // TILE_LIB_DIALECT_FORMULAOPS_H
