//===- Temporaries.h - Joins fusions that share temporaries -----*- C++ -*-===//

#ifndef TILE_LIB_TRANSFORMS_LINALG_TEMPORARIES_H
#define TILE_LIB_TRANSFORMS_LINALG_TEMPORARIES_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::tile {

/// Joins neighbouring fusions that linalg ops have become, and erases the
/// workspaces that are then unused.
void fuseThroughTemporaries(func::FuncOp function);

} // namespace mlir::tile

#endif // TILE_LIB_TRANSFORMS_LINALG_TEMPORARIES_H
