//===- NarrowFloats.cpp - Arithmetic on floats under 32 bits --------------===//

#include "Threads/Simplify.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "tile/Dialect/Architecture.h"
#include "tile/Dialect/Scalars.h"

#include <cmath>

using namespace mlir;
using namespace mlir::tile;

static constexpr int kFirstSmWithF8 = 89;

/// Replaces an op on narrow floats with the same on f32, rounded afterwards.
static void widen(Operation *op) {
  ImplicitLocOpBuilder b(op->getLoc(), op);
  Type wide = b.getF32Type();
  Value result = op->getResult(0);
  Type type = result.getType();
  if (isa<arith::ExtFOp, arith::TruncFOp>(op)) {
    Value source = op->getOperand(0);
    if (!source.getType().isF32() && !type.isF32()) {
      result.replaceAllUsesWith(
          convertScalar(b, source, source.getType(), type));
      op->erase();
    }
    return;
  }

  for (OpOperand &operand : op->getOpOperands())
    if (Type narrow = operand.get().getType(); isNarrowFloat(narrow))
      operand.set(convertScalar(b, operand.get(), narrow, wide));
  if (!isNarrowFloat(type))
    return;
  result.setType(wide);
  b.setInsertionPointAfter(op);
  Value rounded = convertScalar(b, result, wide, type);
  result.replaceAllUsesExcept(rounded, rounded.getDefiningOp());
}

/// A change of sign rounds nothing, except where an infinity saturates.
static void skipExactRounding(arith::ExtFOp op) {
  auto rounding = op.getIn().getDefiningOp<arith::TruncFOp>();
  Operation *sign = rounding ? rounding.getIn().getDefiningOp() : nullptr;
  if (!isa_and_nonnull<math::AbsFOp, arith::NegFOp>(sign))
    return;
  auto source = sign->getOperand(0).getDefiningOp<arith::ExtFOp>();
  Type type = op.getIn().getType();
  if (source && source.getIn().getType() == type &&
      source.getType() == op.getType() && (type.isF16() || type.isBF16()))
    op.replaceAllUsesWith(rounding.getIn());
}

namespace {

/// Conversions between f32 and an f8 type, in integer instructions.
class SoftwareF8 {
public:
  SoftwareF8(Operation *op, Type type)
      : b(op->getLoc(), op), type(cast<FloatType>(type)),
        fractionBits(static_cast<int>(this->type.getFPMantissaWidth()) - 1),
        bias(1 -
             APFloat::semanticsMinExponent(this->type.getFloatSemantics())) {}

  /// An f8's bits, moved to their places in an f16, are off by a power of two.
  Value extend(Value value) {
    Value bits =
        arith::ExtUIOp::create(b, b.getI32Type(), as(b.getI8Type(), value));
    Value magnitude = mask(bits, kMagnitude);
    Value half = arith::OrIOp::create(b, left(mask(bits, kSign), 8),
                                      left(magnitude, 10 - fractionBits));
    half = as(b.getF16Type(), arith::TruncIOp::create(b, b.getI16Type(), half));
    Value result = arith::ExtFOp::create(b, b.getF32Type(), half);
    if (isa<Float8E5M2Type>(type))
      return result;
    result = arith::MulFOp::create(b, result, real(std::ldexp(1.0, 15 - bias)));
    Value isNaN = arith::CmpIOp::create(b, arith::CmpIPredicate::eq, magnitude,
                                        word(kMagnitude));
    return arith::SelectOp::create(b, isNaN, real(NAN), result);
  }

  Value truncate(Value value) {
    double largest =
        APFloat::getLargest(type.getFloatSemantics()).convertToDouble();
    Value magnitude = arith::MinNumFOp::create(
        b, math::AbsFOp::create(b, value), real(largest));
    Value isSubnormal =
        arith::CmpFOp::create(b, arith::CmpFPredicate::OLT, magnitude,
                              real(std::ldexp(1.0, 1 - bias)));
    Value subnormal = roundSubnormal(magnitude);
    Value code = arith::SelectOp::create(b, isSubnormal, subnormal,
                                         roundNormal(magnitude));
    code = arith::OrIOp::create(
        b, code, mask(right(as(b.getI32Type(), value), 24), kSign));
    Value isNaN =
        arith::CmpFOp::create(b, arith::CmpFPredicate::UNO, value, value);
    code = arith::SelectOp::create(b, isNaN, word(kMagnitude), code);
    return as(type, arith::TruncIOp::create(b, b.getI8Type(), code));
  }

private:
  static constexpr int kSign = 0x80, kMagnitude = 0x7f;
  static constexpr int kF32FractionBits = 23, kF32Bias = 127;

  /// Adding a number whose last place is the smallest subnormal rounds to it.
  Value roundSubnormal(Value magnitude) {
    Value lift =
        real(std::ldexp(1.0, 1 - bias - fractionBits + kF32FractionBits));
    return mask(as(b.getI32Type(), arith::AddFOp::create(b, magnitude, lift)),
                kMagnitude);
  }

  Value roundNormal(Value magnitude) {
    int dropped = kF32FractionBits - fractionBits;
    Value bits = as(b.getI32Type(), magnitude);
    Value isOdd = mask(right(bits, dropped), 1);
    bits = arith::AddIOp::create(b, bits, word((1 << (dropped - 1)) - 1));
    bits = right(arith::AddIOp::create(b, bits, isOdd), dropped);
    return arith::SubIOp::create(b, bits,
                                 word((kF32Bias - bias) << fractionBits));
  }

  Value word(int number) { return createScalar(b, b.getI32Type(), number); }
  Value real(double number) { return createScalar(b, b.getF32Type(), number); }
  Value as(Type to, Value value) {
    return arith::BitcastOp::create(b, to, value);
  }
  Value mask(Value bits, int kept) {
    return arith::AndIOp::create(b, bits, word(kept));
  }
  Value left(Value bits, int by) {
    return arith::ShLIOp::create(b, bits, word(by));
  }
  Value right(Value bits, int by) {
    return arith::ShRUIOp::create(b, bits, word(by));
  }

  ImplicitLocOpBuilder b;
  FloatType type;
  int fractionBits;
  int bias;
};

} // namespace

static void convertInSoftware(Operation *op) {
  Value source = op->getOperand(0);
  Value result = op->getResult(0);
  bool extends = isa<arith::ExtFOp>(op);
  Type narrow = extends ? source.getType() : result.getType();
  if (narrow.getIntOrFloatBitWidth() != 8)
    return;
  SoftwareF8 code(op, narrow);
  result.replaceAllUsesWith(extends ? code.extend(source)
                                    : code.truncate(source));
  op->erase();
}

void tile::widenNarrowFloats(gpu::GPUFuncOp kernel) {
  SmallVector<Operation *> ops;
  kernel.walk([&](Operation *op) {
    if (isa<arith::ArithDialect, math::MathDialect>(op->getDialect()) &&
        !isa<arith::ConstantOp, arith::SelectOp, arith::BitcastOp>(op) &&
        (llvm::any_of(op->getOperandTypes(), isNarrowFloat) ||
         llvm::any_of(op->getResultTypes(), isNarrowFloat)))
      ops.push_back(op);
  });
  llvm::for_each(ops, widen);
  kernel.walk(skipExactRounding);

  if (Architecture::of(kernel).sm < kFirstSmWithF8)
    kernel.walk([](Operation *op) {
      if (isa<arith::ExtFOp, arith::TruncFOp>(op))
        convertInSoftware(op);
    });
}
