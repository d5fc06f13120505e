//===- PrepareArithmetic.cpp - One spelling for indices and choices -------===//

#include "Linalg/Prepare.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Affine/Utils.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/IR/Dominance.h"
#include "mlir/Transforms/CSE.h"

using namespace mlir;

/// An integer `select` between the operands of its own comparison.
static Value emitAsExtremum(ImplicitLocOpBuilder &b, arith::SelectOp select) {
  auto compare = select.getCondition().getDefiningOp<arith::CmpIOp>();
  if (!compare)
    return nullptr;
  using enum arith::CmpIPredicate;
  Value x = select.getTrueValue(), y = select.getFalseValue();
  arith::CmpIPredicate predicate = compare.getPredicate();
  if (compare.getLhs() == y && compare.getRhs() == x)
    predicate = arith::invertPredicate(predicate);
  else if (compare.getLhs() != x || compare.getRhs() != y)
    return nullptr;
  if (predicate == sgt || predicate == sge)
    return arith::MaxSIOp::create(b, x, y);
  if (predicate == slt || predicate == sle)
    return arith::MinSIOp::create(b, x, y);
  if (predicate == ugt || predicate == uge)
    return arith::MaxUIOp::create(b, x, y);
  if (predicate == ult || predicate == ule)
    return arith::MinUIOp::create(b, x, y);
  return nullptr;
}

/// A `select` that keeps an output where a comparison holds, turned around.
static Value emitInverted(ImplicitLocOpBuilder &b, arith::SelectOp select,
                          ValueRange outputs) {
  Operation *comparison = select.getCondition().getDefiningOp();
  if (!llvm::is_contained(outputs, select.getTrueValue()) ||
      !isa_and_nonnull<arith::CmpIOp, arith::CmpFOp>(comparison))
    return nullptr;
  Operation *opposite = b.clone(*comparison);
  if (auto integers = dyn_cast<arith::CmpIOp>(opposite))
    integers.setPredicate(arith::invertPredicate(integers.getPredicate()));
  if (auto floats = dyn_cast<arith::CmpFOp>(opposite)) {
    // The opposite of any other takes a NaN, which no ranking does.
    using enum arith::CmpFPredicate;
    if (floats.getPredicate() != ULE && floats.getPredicate() != UGE)
      return nullptr;
    floats.setPredicate(floats.getPredicate() == ULE ? OGT : OLT);
  }
  return arith::SelectOp::create(b, opposite->getResult(0),
                                 select.getFalseValue(), select.getTrueValue());
}

static void prepareBody(linalg::LinalgOp op) {
  Block *body = op.getBlock();
  for (auto dim : llvm::to_vector(body->getOps<memref::DimOp>())) {
    std::optional<int64_t> which = dim.getConstantIndex();
    if (!which || dim.getSource().getParentBlock() == body)
      continue;
    ImplicitLocOpBuilder b(dim.getLoc(), op);
    dim.getIndexMutable().set(arith::ConstantIndexOp::create(b, *which));
    dim->moveBefore(op);
  }
  for (auto select : llvm::to_vector(body->getOps<arith::SelectOp>())) {
    ImplicitLocOpBuilder b(select.getLoc(), select);
    Value plainer = emitAsExtremum(b, select);
    if (!plainer)
      plainer = emitInverted(b, select, op.getRegionOutputArgs());
    if (plainer)
      select.replaceAllUsesWith(plainer);
  }
  // The selects of an argmax must share their comparison.
  IRRewriter rewriter(op.getContext());
  DominanceInfo dominance;
  eliminateCommonSubExpressions(rewriter, dominance, op);
}

void tile::prepareArithmetic(func::FuncOp function) {
  function.walk([](affine::AffineApplyOp apply) {
    OpBuilder b(apply);
    if (auto results = affine::expandAffineMap(
            b, apply.getLoc(), apply.getAffineMap(), apply.getOperands())) {
      apply.replaceAllUsesWith(results->front());
      apply.erase();
    }
  });
  function.walk(prepareBody);
}

LogicalResult tile::checkDivisors(linalg::LinalgOp op) {
  auto findBadDivisor = [](AffineExpr part) {
    auto binary = dyn_cast<AffineBinaryOpExpr>(part);
    if (!binary || part.getKind() == AffineExprKind::Add)
      return WalkResult::advance();
    auto constant = dyn_cast<AffineConstantExpr>(binary.getRHS());
    return WalkResult(
        success(constant && (part.getKind() == AffineExprKind::Mul ||
                             constant.getValue() > 0)));
  };
  for (AffineMap map : op.getIndexingMapsArray())
    for (AffineExpr index : map.getResults())
      if (index.walk(findBadDivisor).wasInterrupted())
        return op->emitOpError() << "expected only positive constants as "
                                    "divisors, but found "
                                 << AffineMapAttr::get(map);
  return success();
}
