//===- Scalars.cpp - Element types and their arithmetic -------------------===//

#include "tile/Dialect/Scalars.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "tile/Dialect/Buffers.h"

using namespace mlir;
using namespace mlir::tile;

bool tile::isElementType(Type type) {
  if (auto integer = dyn_cast<IntegerType>(type))
    return type.isSignlessInteger(1) ||
           llvm::is_contained({8U, 16U, 32U, 64U}, integer.getWidth());
  return isNarrowFloat(type) || type.isF32() || type.isF64();
}

bool tile::isUnsigned(Type element) {
  return element.isUnsignedInteger() || element.isInteger(1);
}

bool tile::isNarrowFloat(Type type) {
  return isa<Float16Type, BFloat16Type, Float8E4M3FNType, Float8E5M2Type>(type);
}

bool tile::isPackedPair(Type type) {
  auto vector = dyn_cast<VectorType>(type);
  return vector && vector.getShape().equals({2}) &&
         isa<Float16Type, BFloat16Type>(vector.getElementType());
}

unsigned tile::getBitWidth(Type type) {
  if (auto vector = dyn_cast<VectorType>(type))
    return vector.getNumElements() * getBitWidth(vector.getElementType());
  return type.isIndex() ? 64 : type.getIntOrFloatBitWidth();
}

Value tile::createScalar(ImplicitLocOpBuilder &b, Type element, double number) {
  Type type = getValueType(element);
  if (isa<FloatType>(type))
    return arith::ConstantOp::create(b, b.getFloatAttr(type, number));
  return arith::ConstantOp::create(
      b, b.getIntegerAttr(type, static_cast<int64_t>(number)));
}

static Value convertFloat(ImplicitLocOpBuilder &b, Value value, Type to) {
  Type from = value.getType();
  if (from == to)
    return value;
  if (!from.isF32() && !to.isF32())
    return convertFloat(b, convertFloat(b, value, b.getF32Type()), to);
  if (from.getIntOrFloatBitWidth() < to.getIntOrFloatBitWidth())
    return arith::ExtFOp::create(b, to, value);
  return arith::TruncFOp::create(b, to, value);
}

Value tile::convertScalar(ImplicitLocOpBuilder &b, Value value, Type from,
                          Type to) {
  Type type = getValueType(to);
  if (value.getType() == type)
    return value;

  if (isa<FloatType>(from)) {
    if (isa<FloatType>(to))
      return convertFloat(b, value, to);
    if (to.isInteger(1))
      return arith::CmpFOp::create(b, arith::CmpFPredicate::UNE, value,
                                   createScalar(b, from, 0));
    if (isUnsigned(to))
      return arith::FPToUIOp::create(b, type, value);
    return arith::FPToSIOp::create(b, type, value);
  }

  if (isa<FloatType>(to)) {
    if (isUnsigned(from))
      return arith::UIToFPOp::create(b, type, value);
    return arith::SIToFPOp::create(b, type, value);
  }
  if (to.isInteger(1))
    return arith::CmpIOp::create(b, arith::CmpIPredicate::ne, value,
                                 createScalar(b, from, 0));
  if (to.getIntOrFloatBitWidth() < from.getIntOrFloatBitWidth())
    return arith::TruncIOp::create(b, type, value);
  if (isUnsigned(from))
    return arith::ExtUIOp::create(b, type, value);
  return arith::ExtSIOp::create(b, type, value);
}

/// Upstream knows each operator's op and identity by this name.
static arith::AtomicRMWKind getUpstreamKind(Operator op) {
  using enum arith::AtomicRMWKind;
  constexpr std::array kinds = {addi, muli,    maxs,    mins,     maxu,
                                minu, andi,    ori,     xori,     addf,
                                mulf, maxnumf, minnumf, maximumf, minimumf};
  return kinds[static_cast<int>(op)];
}

Value tile::applyOperator(ImplicitLocOpBuilder &b, Operator op, Value lhs,
                          Value rhs) {
  return arith::getReductionOp(getUpstreamKind(op), b, b.getLoc(), lhs, rhs);
}

Value tile::createIdentity(ImplicitLocOpBuilder &b, Operator op,
                           Type valueType) {
  // Upstream gives NaN for these two, and the maximum of nothing is -inf.
  if (op == Operator::MaxNum)
    op = Operator::Maximum;
  if (op == Operator::MinNum)
    op = Operator::Minimum;
  return arith::getIdentityValue(getUpstreamKind(op), valueType, b, b.getLoc());
}
