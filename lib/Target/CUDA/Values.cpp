//===- Values.cpp - Types and pure ops in CUDA C --------------------------===//

#include "Values.h"

#include "../IntegerOps.h"
#include "Integers.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"
#include "tile/Conversion/Flags.h"
#include "tile/Dialect/Scalars.h"
#include "tile/Dialect/ThreadArithmetic.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/ADT/TypeSwitch.h"

#include <charconv>

namespace mlir::tile::cuda {

using Operands = ArrayRef<Expression>;
using MaybeExpression = std::optional<Expression>;

//===----------------------------------------------------------------------===//
// Types
//===----------------------------------------------------------------------===//

StringRef getTypeName(ElementType type) {
  if (type.kind == ElementType::Kind::Bool)
    return "bool";
  if (type.kind == ElementType::Kind::Signed)
    return getSignedName(type.bytes * 8);
  if (type.kind == ElementType::Kind::Unsigned)
    return getUnsignedName(type.bytes * 8);
  return llvm::StringSwitch<StringRef>(type.name)
      .Case("f32", "float")
      .Case("f64", "double")
      .Case("f8E4M3FN", "e4m3")
      .Case("f8E5M2", "e5m2")
      .Default(type.name);
}

StringRef getTypeName(Type type) {
  std::optional<ElementType> element = ElementType::get(
      isa<VectorType>(type) ? getElementTypeOrSelf(type) : type);
  if (!element)
    return "";
  auto vector = dyn_cast<VectorType>(type);
  if (!vector)
    return getTypeName(*element);
  switch (vector.getNumElements() * element->bytes) {
  case 2:
    return "u16";
  case 4:
    return "unsigned";
  case 8:
    return "uint2";
  case 16:
    return "uint4";
  default:
    return "";
  }
}

/// Types an integer that a call or a cast has left in its own signed type.
static Expression asInteger(const Expression &value, Type type) {
  unsigned width = getBitWidth(type);
  Range full = Range::full(width);
  return value.with(getVariableType(width, full), full);
}

/// A float that is only stored is a struct around its bits.
static Expression printStored(Type type, const Expression &bits) {
  return {getTypeName(type) + "{" + bits.text + "}"};
}

//===----------------------------------------------------------------------===//
// Constants
//===----------------------------------------------------------------------===//

static Expression printFloat(FloatAttr attribute) {
  Type type = attribute.getType();
  APFloat value = attribute.getValue();
  Expression bits = printHex(value.bitcastToAPInt().getZExtValue());
  if (getBitWidth(type) < 32)
    return printStored(type, bits);
  if (value.isNaN())
    return printCall(type.isF32() ? "__uint_as_float" : "__longlong_as_double",
                     bits);

  Expression magnitude(type.isF32() ? "infinity()" : "(double)infinity()",
                       Precedence::Unary);
  if (value.isFinite()) {
    // The shortest text that reads back as the same value.
    std::array<char, 32> text = {};
    if (type.isF32())
      std::to_chars(text.begin(), text.end(), abs(value).convertToFloat());
    else
      std::to_chars(text.begin(), text.end(), abs(value).convertToDouble());
    StringRef digits = text.data();
    bool isWhole = digits.find_first_of(".e") == StringRef::npos;
    magnitude = {digits + (isWhole ? ".0" : "") + (type.isF32() ? "f" : "")};
  }
  return value.isNegative() ? printPrefix("-", magnitude) : magnitude;
}

static Expression printVector(DenseElementsAttr attribute) {
  unsigned width = getBitWidth(attribute.getElementType());
  APInt bits = APInt::getZero(width * attribute.getNumElements());
  DenseElementsAttr integers =
      attribute.bitcast(Builder(attribute.getContext()).getIntegerType(width));
  for (auto [index, element] : llvm::enumerate(integers.getValues<APInt>()))
    bits.insertBits(element, index * width);
  if (bits.getBitWidth() <= 32)
    return printHex(bits.getZExtValue());
  SmallVector<Expression> words;
  for (unsigned low = 0; low < bits.getBitWidth(); low += 32)
    words.push_back(printHex(bits.extractBitsAsZExtValue(32, low)));
  return printCall("make_" + getTypeName(attribute.getType()), words);
}

static MaybeExpression printConstant(arith::ConstantOp op) {
  if (auto integer = dyn_cast<IntegerAttr>(op.getValue()))
    return printInteger(integer.getValue().getSExtValue(),
                        getBitWidth(op.getType()));
  if (auto real = dyn_cast<FloatAttr>(op.getValue()))
    return printFloat(real);
  if (auto vector = dyn_cast<DenseElementsAttr>(op.getValue()))
    return printVector(vector);
  return std::nullopt;
}

//===----------------------------------------------------------------------===//
// Comparisons and conversions
//===----------------------------------------------------------------------===//

static StringRef getComparisonSymbol(StringRef predicate) {
  return llvm::StringSwitch<StringRef>(predicate.take_back(2))
      .Case("eq", "==")
      .Case("ne", "!=")
      .Case("lt", "<")
      .Case("le", "<=")
      .Case("gt", ">")
      .Case("ge", ">=");
}

static Expression printCompare(arith::CmpIOp op, Operands operands) {
  StringRef predicate = stringifyEnum(op.getPredicate());
  return printComparison(operands[0], getComparisonSymbol(predicate),
                         operands[1], getBitWidth(op.getLhs().getType()),
                         predicate.starts_with("u"));
}

static Expression printCompare(arith::CmpFPredicate predicate,
                               const Expression &lhs, const Expression &rhs) {
  using enum arith::CmpFPredicate;
  switch (predicate) {
  case AlwaysFalse:
  case AlwaysTrue:
    return printInteger(predicate == AlwaysTrue, 1);
  case UNO:
    return printInfix(printInfix(lhs, "!=", lhs), "||",
                      printInfix(rhs, "!=", rhs));
  case ONE:
    return printInfix(printInfix(lhs, "<", rhs), "||",
                      printInfix(lhs, ">", rhs));
  case OEQ:
  case UNE:
  case OLT:
  case OLE:
  case OGT:
  case OGE:
    return printInfix(lhs, getComparisonSymbol(stringifyEnum(predicate)), rhs);
  case ORD:
    return printPrefix("!", printCompare(UNO, lhs, rhs));
  case UEQ:
    return printPrefix("!", printCompare(ONE, lhs, rhs));
  case ULT:
    return printPrefix("!", printCompare(OGE, lhs, rhs));
  case ULE:
    return printPrefix("!", printCompare(OGT, lhs, rhs));
  case UGT:
    return printPrefix("!", printCompare(OLE, lhs, rhs));
  case UGE:
    return printPrefix("!", printCompare(OLT, lhs, rhs));
  }
  llvm_unreachable("unknown predicate");
}

static Expression printClassification(Operation *op,
                                      const Expression &operand) {
  if (isa<math::IsNaNOp>(op))
    return printInfix(operand, "!=", operand);
  bool isF32 = op->getOperand(0).getType().isF32();
  return printInfix(printCall(isF32 ? "fabsf" : "fabs", operand),
                    isa<math::IsInfOp>(op) ? "==" : "<", {"infinity()"});
}

static Expression printBitcast(const Expression &operand, Type from, Type to) {
  Expression bits = operand;
  if (from.isF32())
    bits = printCall("__float_as_int", operand);
  else if (from.isF64())
    bits = printCall("__double_as_longlong", operand);
  else if (isa<FloatType>(from))
    bits = {operand.within(Precedence::Primary) + ".bits"};

  unsigned width = getBitWidth(to);
  if (to.isF32())
    return printCall("__int_as_float", bits);
  if (to.isF64())
    return printCall("__longlong_as_double", bits);
  if (isa<FloatType>(to))
    return printStored(to, printCast(getUnsignedName(width), bits));
  if (from == to)
    return operand;
  return asInteger(width < 32 ? printCast(getSignedName(width), bits) : bits,
                   to);
}

static Expression printFloatCast(const Expression &operand, Type from,
                                 Type to) {
  if (getBitWidth(to) < 32)
    return printCall("to_" + getTypeName(to), operand);
  if (getBitWidth(from) < 32)
    return printCall("to_float", operand);
  return printCast(getTypeName(to), operand);
}

static Expression printSaturation(const Expression &operand, Type to,
                                  bool isSigned) {
  unsigned width = getBitWidth(to);
  // Every type but `bool` is wide enough to hold its own bounds.
  StringRef type = width == 1 ? "int"
                   : isSigned ? getSignedName(width)
                              : getUnsignedName(width);
  Expression lowest = printInteger(isSigned ? llvm::minIntN(width) : 0, 64);
  Expression highest = isSigned ? printInteger(llvm::maxIntN(width), 64)
                                : printHex(llvm::maxUIntN(width));
  Expression result =
      printCall("saturate_to<" + type + ">", {operand, lowest, highest});
  return asInteger(type == getSignedName(width)
                       ? result
                       : printCast(getSignedName(width), result),
                   to);
}

static Expression printAbsI(const Expression &operand, unsigned width) {
  using Kind = PlanExpression::Kind;
  Expression negated = printIntegerOp(
      Kind::Sub, {printInteger(0, width), operand}, width, width);
  return printIntegerOp(Kind::MaxS, {operand, negated}, width, width);
}

static Expression printBitCount(Operation *op, const Expression &operand,
                                unsigned width) {
  bool countsOnes = isa<math::CtPopOp>(op);
  if (width == 1)
    return countsOnes
               ? operand
               : printPrefix("!", operand).with(IntegerType::Bool, {0, 1});
  Expression count = printCall(Twine(countsOnes ? "__popc" : "__clz") +
                                   (width == 64 ? "ll" : ""),
                               asUnsigned(operand, width));
  if (!countsOnes && width < 32)
    count = printInfix(count, "-", {Twine(32 - width)});
  return count.with(IntegerType::Int, {0, width});
}

//===----------------------------------------------------------------------===//
// Float arithmetic
//===----------------------------------------------------------------------===//

/// The C library's name for an op on doubles, or nothing.
static StringRef getLibraryName(Operation *op) {
  StringRef name = op->getName().stripDialect();
  return TypeSwitch<Operation *, StringRef>(op)
      .Case<math::FmaOp, math::SqrtOp, math::RsqrtOp, math::ExpOp, math::Exp2Op,
            math::ExpM1Op, math::LogOp, math::Log2Op, math::Log10Op,
            math::Log1pOp, math::SinOp, math::CosOp, math::TanOp, math::TanhOp,
            math::ErfOp, math::FloorOp, math::CeilOp, math::TruncOp,
            math::RoundOp, math::CopySignOp, math::SinhOp, math::CoshOp,
            math::AsinOp, math::AcosOp, math::AtanOp, math::Atan2Op>(
          [&](auto) { return name; })
      .Case([](math::AbsFOp) { return "fabs"; })
      .Case([](math::PowFOp) { return "pow"; })
      .Case([](math::RoundEvenOp) { return "rint"; })
      .Case([](arith::RemFOp) { return "fmod"; })
      .Case([](arith::MaxNumFOp) { return "fmax"; })
      .Case([](arith::MinNumFOp) { return "fmin"; })
      .Default([](Operation *) { return ""; });
}

bool endsInHiddenMultiply(Operation *op) {
  // A division by a power of two becomes a multiply.
  return isa<arith::DivFOp, arith::RemFOp, math::RsqrtOp, math::ExpOp,
             math::Exp2Op, math::ExpM1Op, math::LogOp, math::Log2Op,
             math::Log10Op, math::Log1pOp, math::PowFOp, math::SinOp,
             math::CosOp, math::TanOp, math::TanhOp, math::ErfOp, math::SinhOp,
             math::CoshOp, math::AsinOp, math::AcosOp, math::AtanOp,
             math::Atan2Op>(op) &&
         !mayApproximate(op);
}

static MaybeExpression printFloatOp(Operation *op, Operands operands,
                                    bool pinsSums) {
  bool isF32 = op->getResult(0).getType().isF32();
  StringRef name = op->getName().stripDialect();
  if (mayApproximate(op) && isSigmoid(op))
    return printCall("approx_div_ftz", operands);
  if (mayApproximate(op))
    return printCall(isa<arith::DivFOp>(op) ? "approx_div" : "approx_" + name,
                     operands);
  // nvcc never fuses these intrinsics.
  if (isa<arith::MulFOp>(op) ||
      (pinsSums && isa<arith::AddFOp, arith::SubFOp>(op)))
    return printCall((isF32 ? "__f" : "__d") + name.drop_back() + "_rn",
                     operands);
  if (isa<arith::AddFOp>(op))
    return printInfix(operands[0], "+", operands[1]);
  if (isa<arith::SubFOp>(op))
    return printInfix(operands[0], "-", operands[1]);
  if (isa<arith::DivFOp>(op))
    return printInfix(operands[0], "/", operands[1]);
  if (isa<arith::NegFOp>(op))
    return printPrefix("-", operands[0]);
  if (isa<arith::MaximumFOp, arith::MinimumFOp>(op))
    return printCall(name.take_front(3) + (isF32 ? "_or_nan" : "_or_nan_f64"),
                     operands);
  if (isa<math::RsqrtOp>(op) && isF32)
    return printCall("__frsqrt_rn", operands);
  if (StringRef callee = getLibraryName(op); !callee.empty())
    return printCall(callee + (isF32 ? "f" : ""), operands);
  return std::nullopt;
}

//===----------------------------------------------------------------------===//
// Pairs of 16-bit floats, packed in an `unsigned`
//===----------------------------------------------------------------------===//

static MaybeExpression printPairOp(Operation *op, Operands operands) {
  Type element = getElementTypeOrSelf(op->getOperand(0));
  StringRef extreme = op->getName().stripDialect().take_front(3);
  if (isa<arith::MaxNumFOp, arith::MinNumFOp>(op))
    return printCall(extreme + "_" + getTypeName(element) + "x2", operands);
  if (isa<arith::MaximumFOp, arith::MinimumFOp>(op))
    return printCall(extreme + "_or_nan_" + getTypeName(element) + "x2",
                     operands);
  if (isa<math::AbsFOp>(op))
    return printInfix(operands[0], "&", printHex(0x7fff7fff));
  auto extract = dyn_cast<vector::ExtractOp>(op);
  if (!extract || extract.hasDynamicPosition() || extract.getType() != element)
    return std::nullopt;
  Expression half = extract.getStaticPosition()[0] == 0
                        ? operands[0]
                        : printInfix(operands[0], ">>", {"16"});
  return printStored(element, printCast("u16", half));
}

//===----------------------------------------------------------------------===//
// Dispatch
//===----------------------------------------------------------------------===//

static MaybeExpression printScalarOp(Operation *op, Operands operands,
                                     bool pinsSums) {
  Type from = op->getOperands().back().getType();
  Type to = op->getResult(0).getType();
  if (std::optional<PlanExpression::Kind> kind = getIntegerKind(op))
    return printIntegerOp(*kind, operands, getBitWidth(from), getBitWidth(to));

  const Expression &operand = operands.front();
  return TypeSwitch<Operation *, MaybeExpression>(op)
      .Case([&](arith::CmpIOp op) { return printCompare(op, operands); })
      .Case([&](arith::CmpFOp op) {
        return asInteger(printCompare(op.getPredicate(), operand, operands[1]),
                         to);
      })
      .Case([&](arith::BitcastOp) { return printBitcast(operand, from, to); })
      .Case<arith::ExtFOp, arith::TruncFOp>(
          [&](auto) { return printFloatCast(operand, from, to); })
      .Case([&](arith::SIToFPOp) {
        return printCast(getTypeName(to), asSigned(operand, getBitWidth(from)));
      })
      .Case([&](arith::UIToFPOp) {
        return printCast(getTypeName(to),
                         asUnsigned(operand, getBitWidth(from)));
      })
      .Case([&](arith::FPToSIOp) { return printSaturation(operand, to, true); })
      .Case(
          [&](arith::FPToUIOp) { return printSaturation(operand, to, false); })
      .Case([&](math::AbsIOp) { return printAbsI(operand, getBitWidth(to)); })
      .Case<math::CtPopOp, math::CountLeadingZerosOp>(
          [&](auto) { return printBitCount(op, operand, getBitWidth(to)); })
      .Case<math::IsNaNOp, math::IsInfOp, math::IsFiniteOp>(
          [&](auto) { return asInteger(printClassification(op, operand), to); })
      .Default([&](Operation *) -> MaybeExpression {
        if (!to.isF32() && !to.isF64())
          return std::nullopt;
        return printFloatOp(op, operands, pinsSums);
      });
}

MaybeExpression printPureOp(Operation *op, Operands operands, bool pinsSums) {
  if (auto constant = dyn_cast<arith::ConstantOp>(op))
    return printConstant(constant);
  if (op->getNumResults() != 1 || operands.empty())
    return std::nullopt;
  if (isa<arith::SelectOp>(op) && !op->getResult(0).getType().isIntOrIndex())
    return printConditional(operands[0], operands[1], operands[2]);
  if (isPackedPair(op->getOperand(0).getType()))
    return printPairOp(op, operands);
  auto isScalar = [](Type type) { return type.isIntOrIndexOrFloat(); };
  if (!llvm::all_of(op->getOperandTypes(), isScalar) ||
      !isScalar(op->getResult(0).getType()))
    return std::nullopt;
  return printScalarOp(op, operands, pinsSums);
}

} // namespace mlir::tile::cuda
