//===- Folding.cpp - Folds that agree with run time -----------------------===//

#include "Folding.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "tile/Dialect/IndexAnalysis.h"
#include "tile/Dialect/Scalars.h"

using namespace mlir;
using namespace mlir::tile;

/// Whether upstream's folder computes what the back ends do.
static bool hasExactFolder(Operation *op) {
  // The host's math library rounds the other functions in its own way.
  if (isa<math::MathDialect>(op->getDialect()) &&
      !isa<math::AbsFOp, math::AbsIOp, math::CeilOp, math::CopySignOp,
           math::CountLeadingZerosOp, math::CtPopOp, math::FloorOp,
           math::IsFiniteOp, math::IsInfOp, math::IsNaNOp, math::RoundOp,
           math::RoundEvenOp, math::SqrtOp, math::TruncOp>(op))
    return false;
  // Only a conversion that loses nothing is folded, but to e5m2 even an
  // infinity saturates.
  if (isa<arith::TruncFOp>(op))
    return !isa<Float8E5M2Type>(op->getResult(0).getType());
  // Upstream neither computes narrow floats through f32 nor saturates them.
  return !isa<arith::ArithDialect, math::MathDialect>(op->getDialect()) ||
         isa<arith::ExtFOp, arith::SelectOp, arith::BitcastOp>(op) ||
         llvm::none_of(op->getResultTypes(), isNarrowFloat);
}

/// The value that two index casts give back unchanged, or null. Upstream's
/// pattern overlooks that the first may drop bits.
static Value foldRoundTrip(Operation *op) {
  if (!isa<arith::IndexCastOp, arith::IndexCastUIOp>(op))
    return nullptr;
  Operation *first = op->getOperand(0).getDefiningOp();
  if (!isa_and_nonnull<arith::IndexCastOp, arith::IndexCastUIOp>(first))
    return nullptr;
  Value source = first->getOperand(0);
  if (source.getType() != op->getResult(0).getType())
    return nullptr;
  unsigned width = getBitWidth(first->getResult(0).getType());
  if (width >= getBitWidth(source.getType()))
    return source;
  IntegerAttr limit = Builder(op).getIndexAttr(int64_t{1} << (width - 1));
  return isKnownInRange(source, limit) ? source : nullptr;
}

LogicalResult tile::foldExactly(OpBuilder &b, Operation *op,
                                SmallVectorImpl<Value> &results) {
  if (Value source = foldRoundTrip(op)) {
    results.push_back(source);
    return success();
  }
  return hasExactFolder(op) ? b.tryFold(op, results) : failure();
}

void tile::dropFoldingFlags(Operation *root) {
  MLIRContext *context = root->getContext();
  root->walk([&](Operation *op) {
    if (auto integer = dyn_cast<arith::ArithIntegerOverflowFlagsInterface>(op))
      op->setAttr(integer.getIntegerOverflowAttrName(),
                  arith::IntegerOverflowFlagsAttr::get(
                      context, arith::IntegerOverflowFlags::none));
    auto real = dyn_cast<arith::ArithFastMathInterface>(op);
    if (auto flags = real ? real.getFastMathFlagsAttr() : nullptr)
      op->setAttr(real.getFastMathAttrName(),
                  arith::FastMathFlagsAttr::get(
                      context, flags.getValue() & arith::FastMathFlags::afn));
  });
}
