//===- PlanArithmetic.cpp - The host's arithmetic, in a plan's terms ------===//

#include "IntegerOps.h"
#include "PlanBuilder.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "tile/Dialect/Scalars.h"

using namespace mlir;
using namespace mlir::tile;

using Kind = PlanExpression::Kind;

/// A comparison as a plan has it, and whether its operands change places.
static std::pair<Kind, bool> getComparison(arith::CmpIPredicate predicate) {
  using enum arith::CmpIPredicate;
  switch (predicate) {
  case eq:
    return {Kind::Equal, false};
  case ne:
    return {Kind::NotEqual, false};
  case slt:
  case sgt:
    return {Kind::LessS, predicate == sgt};
  case ult:
  case ugt:
    return {Kind::LessU, predicate == ugt};
  case sle:
  case sge:
    return {Kind::LessEqualS, predicate == sge};
  case ule:
  case uge:
    return {Kind::LessEqualU, predicate == uge};
  }
  llvm_unreachable("unknown predicate");
}

/// Each predicate holds for some of the four ways that two floats can compare.
static ExpressionId compareFloats(PlanBuilder &b,
                                  arith::CmpFPredicate predicate,
                                  ExpressionId x, ExpressionId y) {
  auto holdsFor = [&](double left) {
    return arith::applyCmpPredicate(predicate, APFloat(left), APFloat(0.0));
  };
  bool ifUnordered = holdsFor(std::numeric_limits<double>::quiet_NaN());
  ExpressionId differs = b.addConstant(0, 1);
  auto consider = [&](double left, Kind kind, ArrayRef<ExpressionId> operands) {
    if (holdsFor(left) != ifUnordered)
      differs =
          b.addInteger(Kind::Or, {differs, b.addInteger(kind, operands, 1)}, 1);
  };
  consider(-1, Kind::LessF, {x, y});
  consider(0, Kind::EqualF, {x, y});
  consider(1, Kind::LessF, {y, x});
  return ifUnordered
             ? b.addInteger(Kind::Xor, {differs, b.addConstant(1, 1)}, 1)
             : differs;
}

static std::optional<ExpressionId> addFloatOp(PlanBuilder &b, Operation *op,
                                              ArrayRef<ExpressionId> operands) {
  unsigned width = getBitWidth(op->getResult(0).getType());
  auto negate = [&](ExpressionId x) {
    ExpressionId negativeZero = b.add({.width = width,
                                       .isFloat = true,
                                       .operands = {},
                                       .value = llvm::minIntN(width)});
    return b.addFloat(Kind::SubF, {negativeZero, x}, width);
  };
  if (isa<arith::NegFOp>(op))
    return negate(operands[0]);
  if (isa<math::CeilOp>(op))
    return negate(b.addFloat(Kind::Floor, negate(operands[0]), width));
  if (isa<arith::UIToFPOp>(op) && b[operands[0]].width < 64)
    return b.addFloat(Kind::FromS, b.addInteger(Kind::CastU, operands), width);
  std::optional<Kind> kind =
      llvm::StringSwitch<std::optional<Kind>>(op->getName().getStringRef())
          .Case("arith.addf", Kind::AddF)
          .Case("arith.subf", Kind::SubF)
          .Case("arith.mulf", Kind::MulF)
          .Case("arith.divf", Kind::DivF)
          .Case("math.floor", Kind::Floor)
          .Cases({"arith.extf", "arith.truncf"}, Kind::CastF)
          .Case("arith.sitofp", Kind::FromS)
          .Case("arith.select", Kind::Select)
          .Case("arith.bitcast", Kind::CastS)
          .Default(std::nullopt);
  return kind ? std::optional(b.addFloat(*kind, operands, width))
              : std::nullopt;
}

std::optional<ExpressionId>
PlanBuilder::addArithmetic(Operation *op, ArrayRef<ExpressionId> operands) {
  Type type = op->getResult(0).getType();
  if (isa<FloatType>(type))
    return addFloatOp(*this, op, operands);
  if (auto compare = dyn_cast<arith::CmpFOp>(op))
    return compareFloats(*this, compare.getPredicate(), operands[0],
                         operands[1]);
  if (auto compare = dyn_cast<arith::CmpIOp>(op)) {
    auto [kind, isSwapped] = getComparison(compare.getPredicate());
    return addInteger(kind, {operands[isSwapped], operands[!isSwapped]}, 1);
  }
  std::optional<Kind> kind = isa<arith::BitcastOp>(op)  ? Kind::CastS
                             : isa<arith::FPToSIOp>(op) ? Kind::ToS
                                                        : getIntegerKind(op);
  if (!kind)
    return std::nullopt;
  return addInteger(*kind, operands, getBitWidth(type));
}
