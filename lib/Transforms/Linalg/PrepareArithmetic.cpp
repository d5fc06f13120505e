//===- PrepareArithmetic.cpp - Arithmetic that threads lack ---------------===//

#include "Linalg/Prepare.h"

#include "CodeBuilder.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Affine/Utils.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Dominance.h"
#include "mlir/Transforms/CSE.h"
#include "tile/Dialect/ThreadArithmetic.h"

#include <numbers>

using namespace mlir;
using namespace mlir::tile;

using arith::CmpIPredicate;

/// Each multiplication rounds, so larger powers are left to `math.powf`.
static constexpr int64_t kMostMultipliedPower = 8;

static Value isOdd(CodeBuilder &b, Value number) {
  return b.resize(number, b.getI1Type());
}

static Value raiseFloat(CodeBuilder &b, Value base, Value exponent) {
  Type type = base.getType();
  Value one = createScalar(b, type, 1);
  int64_t known = getConstantIntValue(exponent).value_or(INT64_MAX);
  // A power could overflow where its reciprocal is a number.
  if (known < -1 || known > kMostMultipliedPower) {
    // A large exponent loses its parity as a float.
    Value magnitude = math::PowFOp::create(
        b, math::AbsFOp::create(b, base),
        arith::SIToFPOp::create(b, type,
                                exponent.getType().isIndex()
                                    ? b.resize(exponent, b.getI64Type())
                                    : exponent));
    return math::CopySignOp::create(b, magnitude,
                                    b.select(isOdd(b, exponent), base, one));
  }
  if (known == -1)
    return arith::DivFOp::create(b, one, base);
  Value power;
  for (; known > 0; known /= 2, base = arith::MulFOp::create(b, base, base))
    if (known % 2)
      power = power ? arith::MulFOp::create(b, power, base) : base;
  return power ? power : one;
}

/// Only 1 and -1 have negative powers that are not 0.
static Value raiseInteger(CodeBuilder &b, Value base, Value exponent) {
  Type type = base.getType();
  Value zero = b.integer(type, 0), one = b.integer(type, 1);
  Value square = base, power = one, rest = exponent;
  for (unsigned bit = 1; bit < getBitWidth(type) && !isZeroInteger(rest);
       ++bit) {
    power = b.select(isOdd(b, rest), b.mul(power, square), power);
    square = b.mul(square, square);
    rest = b.createOrFold<arith::ShRUIOp>(rest, one);
  }
  Value isUnit = b.test(CmpIPredicate::eq, math::AbsIOp::create(b, base), one);
  return b.select(b.either(b.test(CmpIPredicate::sge, exponent, zero), isUnit),
                  power, zero);
}

/// Past this, x * x + 1 is x * x in any float, and may overflow.
static constexpr double kLargeArgument = 0x1p30;

/// The inverse hyperbolic functions, in forms that do not cancel.
static Value invertHyperbolic(CodeBuilder &b, Operation *op, Value x) {
  auto number = [&](double it) { return createScalar(b, x.getType(), it); };
  auto add = [&](Value p, Value q) -> Value {
    return arith::AddFOp::create(b, p, q);
  };
  auto mul = [&](Value p, Value q) -> Value {
    return arith::MulFOp::create(b, p, q);
  };
  auto divide = [&](Value p, Value q) -> Value {
    return arith::DivFOp::create(b, p, q);
  };
  Value one = number(1),
        size = isa<math::AcoshOp>(op) ? x : math::AbsFOp::create(b, x);
  if (isa<math::AtanhOp>(op)) {
    Value ratio = divide(add(size, size), arith::SubFOp::create(b, one, size));
    return math::CopySignOp::create(
        b, mul(math::Log1pOp::create(b, ratio), number(0.5)), x);
  }
  Value excess;
  if (isa<math::AcoshOp>(op)) {
    Value past = arith::SubFOp::create(b, x, one);
    excess = add(past, mul(math::SqrtOp::create(b, past),
                           math::SqrtOp::create(b, add(x, one))));
  } else {
    Value square = mul(x, x);
    excess =
        add(size, divide(square,
                         add(math::SqrtOp::create(b, add(square, one)), one)));
  }
  Value result =
      b.select(arith::CmpFOp::create(b, arith::CmpFPredicate::OGT, size,
                                     number(kLargeArgument)),
               add(math::LogOp::create(b, size), number(std::numbers::ln2)),
               math::Log1pOp::create(b, excess));
  return math::CopySignOp::create(b, result, x);
}

/// A third is not a float, so a step of Newton's follows the power.
static Value takeCubeRoot(CodeBuilder &b, Value x) {
  Value third = createScalar(b, x.getType(), 1.0 / 3),
        size = math::AbsFOp::create(b, x);
  Value root = math::PowFOp::create(b, size, third);
  Value other =
      arith::DivFOp::create(b, size, arith::MulFOp::create(b, root, root));
  Value better = math::FmaOp::create(b, arith::SubFOp::create(b, other, root),
                                     third, root);
  return math::CopySignOp::create(
      b, b.select(math::IsNaNOp::create(b, better), root, better), x);
}

/// Null for an op that stays.
static Value expand(Operation *op) {
  CodeBuilder b(op);
  if (isa<affine::AffineApplyOp, affine::AffineMinOp, affine::AffineMaxOp>(
          op)) {
    auto results = affine::expandAffineMap(
        b, b.getLoc(), op->getAttrOfType<AffineMapAttr>("map").getValue(),
        op->getOperands());
    Value result;
    for (Value next : results.value_or(SmallVector<Value, 8>()))
      result = !result                        ? next
               : isa<affine::AffineMinOp>(op) ? b.min(result, next)
                                              : b.max(result, next);
    return result;
  }
  if (!isa<math::FPowIOp, math::IPowIOp, math::ClampFOp, math::CbrtOp,
           math::AsinhOp, math::AcoshOp, math::AtanhOp>(op) ||
      !llvm::all_of(op->getOperandTypes(), isScalarType))
    return nullptr;
  Value x = op->getOperand(0), y = op->getOperands().back();
  if (isa<math::IPowIOp>(op))
    return x.getType().isIndex() ? nullptr : raiseInteger(b, x, y);
  if (isa<math::ClampFOp>(op))
    return arith::MaximumFOp::create(b, arith::MinimumFOp::create(b, x, y),
                                     op->getOperand(1));
  Type type = x.getType(), wide = isNarrowFloat(type) ? b.getF32Type() : type;
  x = convertScalar(b, x, type, wide);
  return convertScalar(b,
                       isa<math::FPowIOp>(op)  ? raiseFloat(b, x, y)
                       : isa<math::CbrtOp>(op) ? takeCubeRoot(b, x)
                                               : invertHyperbolic(b, op, x),
                       wide, type);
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
  // A ranking must compare the very term that it selects.
  IRRewriter rewriter(op.getContext());
  DominanceInfo dominance;
  eliminateCommonSubExpressions(rewriter, dominance, op);
}

void tile::prepareArithmetic(func::FuncOp function) {
  function.walk([](Operation *op) {
    if (!isa_and_nonnull<affine::AffineDialect, math::MathDialect>(
            op->getDialect()))
      return;
    if (Value expanded = expand(op)) {
      op->getResult(0).replaceAllUsesWith(expanded);
      op->erase();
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
