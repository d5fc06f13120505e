//===- GemmOps.cpp - Matrix products --------------------------------------===//

#include "tile/Dialect/Ops.h"
#include "tile/Layout/Mma.h"

using namespace mlir;
using namespace mlir::tile;

/// An error that starts with the operand's name and points to its origin.
static InFlightDiagnostic refuse(GemmOp op, Value operand) {
  InFlightDiagnostic diagnostic = op.emitError()
                                  << "'" << getBufferName(operand) << "' is ";
  noteOrigin(diagnostic, operand);
  return diagnostic;
}

static LogicalResult verifyMatrix(GemmOp op, Value operand) {
  if (failed(verifyBuffer(op, operand)))
    return failure();
  if (getScope(operand) == Scope::Private)
    return refuse(op, operand)
           << "a thread's own, but the whole block runs a gemm";
  ArrayRef<int64_t> shape = getShape(operand);
  if (shape.size() != 2 || shape[0] < 1 || shape[1] < 1)
    return refuse(op, operand)
           << formatShape(shape)
           << ", but a gemm takes two static, positive extents";
  return success();
}

static LogicalResult verifyTypes(GemmOp op) {
  Type operand = getElementType(op.getA()), other = getElementType(op.getB());
  if (isa<FloatType>(operand) ? operand.isF64() : !operand.isSignlessInteger(8))
    return refuse(op, op.getA())
           << "of " << operand
           << ", but a gemm multiplies 'i8', or floats of up to 32 bits";
  if (other != operand && !(operand.isFloat(8) && other.isFloat(8)))
    return refuse(op, op.getB())
           << "of " << other << ", but the other operand is of " << operand;
  Type sum = getElementType(op.getC());
  if (operand.isInteger() ? !sum.isSignlessInteger(32)
                          : !sum.isF32() && !sum.isFloat(16))
    return refuse(op, op.getC())
           << "of " << sum << ", but this gemm accumulates in "
           << (operand.isInteger() ? "'i32'" : "'f32'");
  return success();
}

static LogicalResult verifyShapes(GemmOp op) {
  auto orient = [](Value operand, bool isTransposed) {
    ArrayRef<int64_t> shape = getShape(operand);
    return std::array{shape[isTransposed], shape[!isTransposed]};
  };
  std::array a = orient(op.getA(), op.getTransposeA());
  std::array b = orient(op.getB(), op.getTransposeB());
  if (a[1] != b[0])
    return op.emitError() << "cannot multiply " << formatShape(a) << " by "
                          << formatShape(b)
                          << (op.getTransposeA() || op.getTransposeB()
                                  ? ", as the operands are once transposed"
                                  : "");
  if (std::array product = {a[0], b[1]};
      getShape(op.getC()) != ArrayRef(product))
    return refuse(op, op.getC())
           << formatShape(getShape(op.getC())) << ", but the product is "
           << formatShape(product);
  return success();
}

LogicalResult GemmOp::verify() {
  for (Value operand : getOperands())
    if (failed(verifyMatrix(*this, operand)))
      return failure();
  if (getPolicy() && !parseWarpPolicy(*getPolicy()))
    return emitError() << "unknown policy '" << *getPolicy()
                       << "'; expected one of square, full_row, full_col";
  return success(succeeded(verifyTypes(*this)) &&
                 succeeded(verifyShapes(*this)));
}
