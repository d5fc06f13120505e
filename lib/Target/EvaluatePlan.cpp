//===- EvaluatePlan.cpp - A launch plan's arithmetic ----------------------===//

#include "tile/Target/LaunchPlan.h"
#include "llvm/ADT/APInt.h"

#include <cmath>

using namespace mlir;
using namespace mlir::tile;

using enum PlanExpression::Kind;

static bool isUndefined(PlanExpression::Kind kind, const APInt &rhs) {
  if (llvm::is_contained({Shl, ShrS, ShrU}, kind))
    return rhs.uge(rhs.getBitWidth());
  return rhs.isZero() &&
         llvm::is_contained(
             {DivS, DivU, RemS, RemU, CeilDivS, CeilDivU, FloorDivS}, kind);
}

static APInt evaluateBinary(PlanExpression::Kind kind, const APInt &lhs,
                            const APInt &rhs) {
  using namespace llvm::APIntOps;
  if (isUndefined(kind, rhs))
    return APInt::getZero(lhs.getBitWidth());
  switch (kind) {
    // clang-format off
  case Add:        return lhs + rhs;
  case Sub:        return lhs - rhs;
  case Mul:        return lhs * rhs;
  case DivS:       return lhs.sdiv(rhs);
  case DivU:       return lhs.udiv(rhs);
  case RemS:       return lhs.srem(rhs);
  case RemU:       return lhs.urem(rhs);
  case CeilDivS:   return RoundingSDiv(lhs, rhs, APInt::Rounding::UP);
  case CeilDivU:   return RoundingUDiv(lhs, rhs, APInt::Rounding::UP);
  case FloorDivS:  return RoundingSDiv(lhs, rhs, APInt::Rounding::DOWN);
  case And:        return lhs & rhs;
  case Or:         return lhs | rhs;
  case Xor:        return lhs ^ rhs;
  case Shl:        return lhs.shl(rhs);
  case ShrS:       return lhs.ashr(rhs);
  case ShrU:       return lhs.lshr(rhs);
  case MinS:       return smin(lhs, rhs);
  case MinU:       return umin(lhs, rhs);
  case MaxS:       return smax(lhs, rhs);
  case MaxU:       return umax(lhs, rhs);
  case Equal:      return {1, lhs == rhs};
  case NotEqual:   return {1, lhs != rhs};
  case LessS:      return {1, lhs.slt(rhs)};
  case LessU:      return {1, lhs.ult(rhs)};
  case LessEqualS: return {1, lhs.sle(rhs)};
  case LessEqualU: return {1, lhs.ule(rhs)};
  default:         llvm_unreachable("not a binary expression");
    // clang-format on
  }
}

static double toDouble(int64_t bits, unsigned width) {
  return width == 32 ? llvm::bit_cast<float>(static_cast<int32_t>(bits))
                     : llvm::bit_cast<double>(bits);
}

template <typename Number>
static int64_t toFloatBits(Number number, unsigned width) {
  return width == 32 ? llvm::bit_cast<int32_t>(static_cast<float>(number))
                     : llvm::bit_cast<int64_t>(static_cast<double>(number));
}

/// A double is so much wider that an f32 is rounded as if only once.
static int64_t evaluateFloat(PlanExpression::Kind kind, double x, double y,
                             unsigned width) {
  switch (kind) {
    // clang-format off
  case AddF:   return toFloatBits(x + y, width);
  case SubF:   return toFloatBits(x - y, width);
  case MulF:   return toFloatBits(x * y, width);
  case DivF:   return toFloatBits(x / y, width);
  case Floor:  return toFloatBits(std::floor(x), width);
  case CastF:  return toFloatBits(x, width);
  case EqualF: return x == y;
  case LessF:  return x < y;
  default:     llvm_unreachable("not an expression of floats");
    // clang-format on
  }
}

static int64_t saturate(double number, unsigned width) {
  int64_t least = llvm::minIntN(width), most = llvm::maxIntN(width);
  return std::isnan(number)                     ? 0
         : number <= static_cast<double>(least) ? least
         : number >= static_cast<double>(most)  ? most
                                                : static_cast<int64_t>(number);
}

static int64_t narrow(int64_t bits, unsigned width) {
  return width == 1 ? bits & 1 : llvm::SignExtend64(bits, width);
}

/// For any kind that is a function of its operands.
static int64_t compute(const LaunchPlan &plan, const PlanExpression &expression,
                       ArrayRef<int64_t> values) {
  auto operand = [&](unsigned position) {
    ExpressionId id = expression.operands[position];
    return APInt(plan.expressions[id].width, values[id], /*isSigned=*/true,
                 /*implicitTrunc=*/true);
  };
  auto real = [&](ExpressionId id) {
    return toDouble(values[id], plan.expressions[id].width);
  };
  switch (expression.kind) {
  case Select:
    return operand(operand(0).isOne() ? 1 : 2).getSExtValue();
  case CastS:
    return operand(0).getSExtValue();
  case CastU:
    return static_cast<int64_t>(operand(0).getZExtValue());
  case FromS:
    return toFloatBits(operand(0).getSExtValue(), expression.width);
  case ToS:
    return saturate(real(expression.operands.front()), expression.width);
  default:
    if (plan.expressions[expression.operands.front()].isFloat)
      return evaluateFloat(expression.kind, real(expression.operands.front()),
                           real(expression.operands.back()), expression.width);
    return evaluateBinary(expression.kind, operand(0), operand(1))
        .getSExtValue();
  }
}

void LaunchPlan::evaluate(ArrayRef<ArgumentValue> call,
                          SmallVectorImpl<int64_t> &values) const {
  auto getBits = [&](const PlanExpression &expression) -> int64_t {
    switch (expression.kind) {
    case Constant:
      return expression.value;
    case Scalar:
      return call[expression.argument].scalar;
    case Extent:
      return call[expression.argument].extents[expression.dim];
    case Stride:
      return call[expression.argument].strides[expression.dim];
    case InductionVar:
      return values[expression.operands.front()];
    case Largest:
      return 0;
    default:
      return compute(*this, expression, values);
    }
  };
  values.clear();
  for (const PlanExpression &expression : expressions)
    values.push_back(narrow(getBits(expression), expression.width));
}

static void updateAfter(const LaunchPlan &plan, ExpressionId changed,
                        MutableArrayRef<int64_t> values) {
  for (ExpressionId id = changed + 1; id < values.size(); ++id)
    if (const PlanExpression &expression = plan.expressions[id];
        !expression.operands.empty() && expression.kind != InductionVar &&
        expression.kind != Largest)
      values[id] = narrow(compute(plan, expression, values), expression.width);
}

static bool walkSteps(const LaunchPlan &plan, unsigned at, unsigned end,
                      MutableArrayRef<int64_t> values,
                      function_ref<bool(const PlanStep &)> visit) {
  while (at < end) {
    const PlanStep &step = plan.steps[at++];
    if (step.kind == PlanStep::Kind::Guard ||
        step.kind == PlanStep::Kind::Launch) {
      if (!visit(step))
        return false;
      continue;
    }
    ArrayRef<ExpressionId> operands = plan.expressions[step.index].operands;
    int64_t &value = values[step.index];
    if (step.kind == PlanStep::Kind::Measure) {
      value =
          static_cast<int64_t>(std::max<uint64_t>(value, values[operands[0]]));
      continue;
    }
    for (value = values[operands[0]]; value < values[operands[1]];) {
      updateAfter(plan, step.index, values);
      if (!walkSteps(plan, at, step.end, values, visit))
        return false;
      if (llvm::AddOverflow(value, values[operands[2]], value))
        break;
    }
    updateAfter(plan, step.index, values);
    at = step.end;
  }
  return true;
}

bool LaunchPlan::walk(MutableArrayRef<int64_t> values,
                      function_ref<bool(const PlanStep &)> visit) const {
  return walkSteps(*this, 0, steps.size(), values, visit);
}
