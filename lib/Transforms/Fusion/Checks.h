//===- Checks.h - A linalg body's assertions, in a fusion -------*- C++ -*-===//

#ifndef TILE_LIB_TRANSFORMS_FUSION_CHECKS_H
#define TILE_LIB_TRANSFORMS_FUSION_CHECKS_H

#include "mlir/IR/IRMapping.h"
#include "tile/Dialect/Ops.h"

namespace mlir::tile {

bool hasAssertions(Block &body);

/// Passes `value` through a `tile.checked` for each `cf.assert` of the body,
/// whose conditions `mapping` gives. They apply only where each of the
/// `counters` is below its extent. A null counter stands for any that is, so it
/// asks only that the loop is not empty.
Value addChecks(ImplicitLocOpBuilder &b, Value value, Block &body,
                const IRMapping &mapping, ArrayRef<Value> counters,
                ArrayRef<Value> extents);

/// Whether computing `needed` would run a check that computing `computed` does
/// not.
bool losesChecks(FusionOp fusion, ValueRange needed, ValueRange computed);

} // namespace mlir::tile

#endif // TILE_LIB_TRANSFORMS_FUSION_CHECKS_H
