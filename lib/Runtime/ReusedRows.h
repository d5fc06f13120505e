//===- ReusedRows.h - Results that meet their rows again --------*- C++ -*-===//

#ifndef TILE_LIB_RUNTIME_REUSEDROWS_H
#define TILE_LIB_RUNTIME_REUSEDROWS_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::tile {

/// Whether something may be reduced, and then used at every element again.
bool spreadsTotal(Operation *op);

/// The arguments and dimensions along which that is seen to happen, as in a
/// softmax down columns. A miss costs only speed.
SmallVector<std::pair<unsigned, unsigned>> findReusedRows(func::FuncOp source);

} // namespace mlir::tile

#endif // TILE_LIB_RUNTIME_REUSEDROWS_H
