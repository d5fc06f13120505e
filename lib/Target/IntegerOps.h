//===- IntegerOps.h - arith's integer ops, in a plan's terms ----*- C++ -*-===//

#ifndef TILE_LIB_TARGET_INTEGEROPS_H
#define TILE_LIB_TARGET_INTEGEROPS_H

#include "mlir/IR/Types.h"
#include "tile/Target/LaunchPlan.h"

namespace mlir::tile {

/// What an integer op other than a constant or a comparison computes.
std::optional<PlanExpression::Kind> getIntegerKind(Operation *op);

} // namespace mlir::tile

#endif // TILE_LIB_TARGET_INTEGEROPS_H
