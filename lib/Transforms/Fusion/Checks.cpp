//===- Checks.cpp - A linalg body's assertions, in a fusion ---------------===//

#include "Fusion/Checks.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "tile/Dialect/Fusion.h"

using namespace mlir;
using namespace mlir::tile;

bool tile::hasAssertions(Block &body) {
  return !body.getOps<cf::AssertOp>().empty();
}

/// Null if they never are.
static Value isOutside(ImplicitLocOpBuilder &b, ArrayRef<Value> counters,
                       ArrayRef<Value> extents) {
  Value outside;
  for (auto [counter, extent] : llvm::zip_equal(counters, extents)) {
    if (!counter && getConstantIntValue(extent).value_or(0) > 0)
      continue;
    Value leaves = arith::CmpIOp::create(
        b, arith::CmpIPredicate::uge,
        counter ? counter : arith::ConstantIndexOp::create(b, 0), extent);
    outside = outside ? arith::OrIOp::create(b, outside, leaves) : leaves;
  }
  return outside;
}

Value tile::addChecks(ImplicitLocOpBuilder &b, Value value, Block &body,
                      const IRMapping &mapping, ArrayRef<Value> counters,
                      ArrayRef<Value> extents) {
  Value outside = isOutside(b, counters, extents);
  for (auto assertion : body.getOps<cf::AssertOp>()) {
    Value holds = mapping.lookupOrDefault(assertion.getArg());
    if (outside)
      holds = arith::OrIOp::create(b, outside, holds);
    value = CheckedOp::create(b, assertion.getLoc(), value.getType(), value,
                              holds, assertion.getMsgAttr());
  }
  return value;
}

bool tile::losesChecks(FusionOp fusion, ValueRange needed,
                       ValueRange computed) {
  auto checks = llvm::filter_to_vector(getSlice(fusion, needed),
                                       llvm::IsaPred<CheckedOp>);
  if (checks.empty())
    return false;
  DenseSet<Operation *> kept(llvm::from_range, getSlice(fusion, computed));
  return !llvm::all_of(checks,
                       [&](Operation *op) { return kept.contains(op); });
}
