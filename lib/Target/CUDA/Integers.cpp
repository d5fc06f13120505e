//===- Integers.cpp - Wrapping integer arithmetic in C --------------------===//

#include "Integers.h"

#include "llvm/Support/CheckedArithmetic.h"

namespace mlir::tile::cuda {

using enum IntegerType;
using Kind = PlanExpression::Kind;

StringRef getSignedName(unsigned width) {
  static constexpr StringLiteral kNames[] = {"i8", "i16", "int", "i64"};
  return width == 1 ? "bool" : kNames[llvm::Log2_32(width / 8)];
}

StringRef getUnsignedName(unsigned width) {
  static constexpr StringLiteral kNames[] = {"u8", "u16", "unsigned", "u64"};
  return width == 1 ? "bool" : kNames[llvm::Log2_32(width / 8)];
}

static StringRef getName(IntegerType type) {
  static constexpr StringLiteral kNames[] = {"int", "int", "unsigned", "i64",
                                             "u64"};
  return kNames[llvm::to_underlying(type)];
}

static bool isUnsigned(IntegerType type) {
  return type == Unsigned || type == U64;
}

IntegerType getVariableType(unsigned width, Range range) {
  if (width == 1)
    return Bool;
  return width <= 32 || Range::full(32).contains(range) ? Int : I64;
}

Expression printInteger(int64_t value, unsigned width) {
  if (width == 1)
    return Expression(value ? "true" : "false").with(Bool, Range::full(1));
  Range range{value, value};
  IntegerType type = getVariableType(width, range);
  StringRef suffix = type == I64 ? "ll" : "";
  // The most negative value has no literal.
  if (value == INT32_MIN || value == INT64_MIN)
    return Expression(Twine(value + 1) + suffix + " - 1", Precedence::Sum)
        .with(type, range);
  return Expression(Twine(value) + suffix,
                    value < 0 ? Precedence::Unary : Precedence::Primary)
      .with(type, range);
}

static Expression convert(const Expression &operand, IntegerType type) {
  if (operand.type == type)
    return operand;
  return printCast(getName(type), operand).with(type, operand.range);
}

Expression asSigned(const Expression &operand, unsigned width) {
  if (width == 1)
    return printPrefix("-", convert(operand, Int)).with(Int, {-1, 0});
  if (!isUnsigned(operand.type))
    return operand;
  return convert(operand, width == 64 ? I64 : Int);
}

Expression asUnsigned(const Expression &operand, unsigned width) {
  if (width == 1)
    return convert(operand, Int);
  if (operand.range.min >= 0)
    return operand;
  if (width >= 32)
    return convert(operand, width == 64 ? U64 : Unsigned);
  return printCast(getUnsignedName(width), operand)
      .with(Int, {0, llvm::maxIntN(width + 1)});
}

/// Cuts a C value whose low bits are right down to an integer of `width` bits.
static Expression wrap(const Expression &value, unsigned width) {
  Range full = Range::full(width);
  if (width == 1)
    return printCast("bool", printInfix(value, "&", {"1"})).with(Bool, full);
  if (width == 64 || (width == 32 && value.type <= Unsigned))
    return value.with(value.type, full);
  return printCast(getSignedName(width), value).with(Int, full);
}

/// Applies an operator in the type that C's conversions give it.
static Expression apply(const Expression &lhs, StringRef symbol,
                        const Expression &rhs) {
  return printInfix(lhs, symbol, rhs)
      .with(std::max({Int, lhs.type, rhs.type}), {});
}

/// The range of `lhs op rhs`, if it cannot overflow `width` bits.
template <typename CheckedOp>
static std::optional<Range> getExactRange(Range lhs, Range rhs, unsigned width,
                                          CheckedOp op) {
  Range result{INT64_MAX, INT64_MIN};
  for (int64_t left : {lhs.min, lhs.max}) {
    for (int64_t right : {rhs.min, rhs.max}) {
      std::optional<int64_t> corner = op(left, right);
      if (!corner)
        return std::nullopt;
      result = {std::min(result.min, *corner), std::max(result.max, *corner)};
    }
  }
  if (width == 1 || !Range::full(width).contains(result))
    return std::nullopt;
  return result;
}

template <typename CheckedOp>
static Expression printArithmetic(Expression lhs, StringRef symbol,
                                  Expression rhs, unsigned width,
                                  CheckedOp op) {
  if (auto range = getExactRange(lhs.range, rhs.range, width, op)) {
    lhs = asSigned(lhs, width);
    rhs = asSigned(rhs, width);
    if (getVariableType(width, *range) == I64 && rhs.type != I64)
      lhs = convert(lhs, I64);
    Expression result = apply(lhs, symbol, rhs);
    return result.with(result.type, *range);
  }
  // Narrower integers are promoted to int, which they cannot overflow.
  if (width >= 32 && !isUnsigned(rhs.type))
    lhs = convert(lhs, width == 64 ? U64 : Unsigned);
  return wrap(apply(lhs, symbol, rhs), width);
}

/// Whatever nvcc could find to be the negation of an int goes through a helper.
static Expression printDifference(const Expression &lhs, const Expression &rhs,
                                  unsigned width) {
  Expression plain =
      printArithmetic(lhs, "-", rhs, width, llvm::checkedSub<int64_t>);
  bool mayBeZero = width == 64 ? Range{0, 0}.contains(lhs.range)
                               : lhs.range.contains({0, 0});
  if (width == 1 || !mayBeZero || rhs.range.min == rhs.range.max ||
      plain.type > Unsigned)
    return plain;
  Expression hidden = printCall("subtract", {lhs, rhs}).with(Int, plain.range);
  return width < 32 ? wrap(hidden, width) : hidden;
}

static Expression printProduct(const Expression &lhs, const Expression &rhs,
                               unsigned width) {
  if (width > 1 && Range{-1, -1}.contains(rhs.range))
    return printDifference(printInteger(0, width), lhs, width);
  return printArithmetic(lhs, "*", rhs, width, llvm::checkedMul<int64_t>);
}

static Expression printBitwise(const Expression &lhs, StringRef symbol,
                               StringRef booleanSymbol, const Expression &rhs,
                               unsigned width) {
  if (width > 1) {
    Expression result = apply(lhs, symbol, rhs);
    return result.with(result.type, Range::full(width));
  }
  Expression result = symbol == "^" && rhs.text == "true"
                          ? printPrefix("!", lhs)
                          : printInfix(lhs, booleanSymbol, rhs);
  return result.with(Bool, Range::full(1));
}

static Expression printShift(Kind kind, const Expression &value,
                             const Expression &amount, unsigned width) {
  Expression lhs =
      kind == Kind::ShrS ? asSigned(value, width) : asUnsigned(value, width);
  bool isInRange = Range{0, width - 1}.contains(amount.range);
  bool staysInt = isInRange && amount.range.max < 32;
  if (kind == Kind::Shl)
    staysInt = staysInt &&
               Range{0, INT32_MAX >> amount.range.max}.contains(value.range);
  if (!staysInt && kind == Kind::Shl)
    lhs = convert(lhs, width == 64 ? U64 : Unsigned);
  else if (!staysInt && width == 64 && lhs.type == Int)
    lhs = convert(lhs, I64);

  Expression rhs = asUnsigned(amount, width);
  Expression result = printInfix(lhs, kind == Kind::Shl ? "<<" : ">>", rhs);
  if (!isInRange)
    result =
        printConditional(printInfix(rhs, "<", {Twine(width)}), result, {"0"});
  return wrap(result.with(lhs.type, {}), width);
}

/// Calls the helper of that name, which takes any divisor.
static Expression callDivision(StringRef helper, const Expression &lhs,
                               const Expression &rhs, unsigned width) {
  IntegerType type = std::max(lhs.type, rhs.type);
  // The most negative int, divided by -1, needs the whole width.
  if (type == Int && width == 64)
    type = I64;
  return wrap(
      printCall(helper + "<" + getName(type) + ">", {lhs, rhs}).with(type, {}),
      width);
}

static Expression printDivision(StringRef symbol, const Expression &lhs,
                                const Expression &rhs, unsigned width) {
  // nvcc does not know that a thread's index is not negative.
  int64_t divisor = rhs.range.min;
  if (lhs.range.min >= 0 && divisor == rhs.range.max && divisor > 0 &&
      divisor <= INT32_MAX && llvm::isPowerOf2_64(divisor))
    return wrap(symbol == "/"
                    ? apply(lhs, ">>", printInteger(llvm::Log2_64(divisor), 32))
                    : apply(lhs, "&", printInteger(divisor - 1, 32)),
                width);
  if (rhs.range.min > 0)
    return wrap(apply(lhs, symbol, rhs), width);
  return callDivision(symbol == "/" ? "quotient" : "modulus", lhs, rhs, width);
}

static Expression printExtreme(StringRef callee, const Expression &lhs,
                               const Expression &rhs, unsigned width) {
  IntegerType type = std::max(lhs.type, rhs.type);
  return wrap(printCall(callee, {convert(lhs, type), convert(rhs, type)})
                  .with(type, {}),
              width);
}

static Expression printSelect(const Expression &condition,
                              const Expression &yes, const Expression &no) {
  return printConditional(condition, yes, no)
      .with(std::max(yes.type, no.type),
            {std::min(yes.range.min, no.range.min),
             std::max(yes.range.max, no.range.max)});
}

static Expression printResize(const Expression &operand, bool isSigned,
                              unsigned from, unsigned to) {
  if (to == from)
    return operand;
  if (to < from)
    return wrap(operand, to);
  Expression value =
      isSigned ? asSigned(operand, from) : asUnsigned(operand, from);
  if (value.type == Unsigned)
    return convert(value, I64).with(I64, {0, UINT32_MAX});
  return value;
}

Expression printComparison(const Expression &lhs, StringRef symbol,
                           const Expression &rhs, unsigned width,
                           bool isUnsigned) {
  auto read = isUnsigned ? asUnsigned : asSigned;
  std::array sides = {read(lhs, width), read(rhs, width)};
  // C would convert it too, but with a warning.
  for (int side : {0, 1})
    if (IntegerType other = sides[1 - side].type;
        (other == U64 || (other == Unsigned && sides[side].type == Int)) &&
        sides[side].range.min != sides[side].range.max)
      sides[side] = convert(sides[side], other);
  return printInfix(sides[0], symbol, sides[1]).with(Bool, Range::full(1));
}

Expression printIntegerOp(Kind kind, ArrayRef<Expression> operands,
                          unsigned operandWidth, unsigned resultWidth) {
  using enum PlanExpression::Kind;
  unsigned width = operandWidth;
  const Expression &a = operands.front();
  const Expression &b = operands.back();
  auto s = [&](const Expression &x) { return asSigned(x, width); };
  auto u = [&](const Expression &x) { return asUnsigned(x, width); };
  switch (kind) {
    // clang-format off
  case Add:        return printArithmetic(a, "+", b, width, llvm::checkedAdd<int64_t>);
  case Sub:        return printDifference(a, b, width);
  case Mul:        return printProduct(a, b, width);
  case DivS:       return printDivision("/", s(a), s(b), width);
  case DivU:       return printDivision("/", u(a), u(b), width);
  case RemS:       return printDivision("%", s(a), s(b), width);
  case RemU:       return printDivision("%", u(a), u(b), width);
  case CeilDivS:   return callDivision("ceil_quotient", s(a), s(b), width);
  case CeilDivU:   return callDivision("ceil_quotient", u(a), u(b), width);
  case FloorDivS:  return callDivision("floor_quotient", s(a), s(b), width);
  case And:        return printBitwise(a, "&", "&&", b, width);
  case Or:         return printBitwise(a, "|", "||", b, width);
  case Xor:        return printBitwise(a, "^", "!=", b, width);
  case Shl:
  case ShrS:
  case ShrU:       return printShift(kind, a, b, width);
  case MinS:       return printExtreme("min", s(a), s(b), width);
  case MinU:       return printExtreme("min", u(a), u(b), width);
  case MaxS:       return printExtreme("max", s(a), s(b), width);
  case MaxU:       return printExtreme("max", u(a), u(b), width);
  case Equal:      return printComparison(a, "==", b, width, false);
  case NotEqual:   return printComparison(a, "!=", b, width, false);
  case LessS:      return printComparison(a, "<", b, width, false);
  case LessU:      return printComparison(a, "<", b, width, true);
  case LessEqualS: return printComparison(a, "<=", b, width, false);
  case LessEqualU: return printComparison(a, "<=", b, width, true);
  case Select:     return printSelect(a, operands[1], b);
  case CastS:
  case CastU:      return printResize(a, kind == CastS, width, resultWidth);
  default:         llvm_unreachable("has no operands");
    // clang-format on
  }
}

} // namespace mlir::tile::cuda
