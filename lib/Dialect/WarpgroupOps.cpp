//===- WarpgroupOps.cpp - Verifiers of the ops of warpgroups --------------===//

#include "mlir/IR/TypeUtilities.h"
#include "tile/Dialect/Ops.h"
#include "tile/Layout/Mma.h"

using namespace mlir;
using namespace mlir::tile;

static LogicalResult verifyRegisters(Operation *op, Value buffer) {
  if (getScope(buffer) != Scope::Private || getAllocatedBytes(buffer) % 4 != 0)
    return op->emitOpError("expects a private buffer of whole words, but got ")
           << buffer.getType();
  return success();
}

static LogicalResult verifyShared(WgmmaOp op, Value buffer,
                                  std::optional<uint64_t> swizzle) {
  if (getScope(buffer) != Scope::Shared)
    return op.emitOpError("expects a shared buffer, but got ")
           << buffer.getType();
  if (!llvm::is_contained({32U, 64U, 128U}, swizzle.value_or(0)))
    return op.emitOpError("expects a swizzle of 32, 64 or 128 bytes");
  return success();
}

LogicalResult WgmmaOp::verify() {
  Type element = getElementType(getB());
  if (!element.isFloat(16) || getElementTypeOrSelf(getA()) != element ||
      !getElementType(getC()).isF32())
    return emitOpError("multiplies two matrices of f16 or of bf16, into f32");
  if (int64_t columns = getColumnsAttr().getInt();
      columns < 1 || columns > kMostWgmmaColumns || columns % kMmaColumns != 0)
    return emitOpError() << "expects a multiple of " << kMmaColumns
                         << " columns, up to " << kMostWgmmaColumns;
  if (getAOffset()) {
    if (failed(verifyShared(*this, getA(), getASwizzle())))
      return failure();
  } else if (getA().getType() != VectorType::get(kMmaK / 2, element) ||
             getAPanel()) {
    return emitOpError("expects a vector of 8, or a buffer and an offset");
  }
  return success(succeeded(verifyShared(*this, getB(), getBSwizzle())) &&
                 succeeded(verifyRegisters(*this, getC())));
}

LogicalResult WgmmaFenceOp::verify() {
  if (getBuffers().size() > 2)
    return emitOpError("names an accumulator and an operand at most");
  return success(llvm::all_of(getBuffers(), [&](Value buffer) {
    return succeeded(verifyRegisters(*this, buffer));
  }));
}

LogicalResult WgmmaWaitOp::verify() {
  return verifyRegisters(*this, getBuffer());
}
