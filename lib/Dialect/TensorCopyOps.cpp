//===- TensorCopyOps.cpp - Verifiers of the copies by TMA -----------------===//

#include "tile/Dialect/Annotations.h"
#include "tile/Dialect/Ops.h"
#include "tile/Dialect/Scalars.h"

using namespace mlir;
using namespace mlir::tile;

LogicalResult
TensorMapType::verify(function_ref<InFlightDiagnostic()> emitError,
                      ArrayRef<int64_t> box, Type element, int64_t swizzle) {
  if (box.empty() || box.size() > kMostDims ||
      llvm::any_of(box, [](int64_t it) { return it < 1 || it > kLongestSide; }))
    return emitError() << "a box has 1 to " << kMostDims << " extents of 1 to "
                       << kLongestSide;
  if (!isElementType(element))
    return emitError() << element << " is not an element type";
  int64_t row = box.back() * getStorageBytes(element);
  if (swizzle == 0 ? row % kMaxAccessBytes != 0
                   : row != swizzle || !llvm::is_contained({32, 64, 128}, row))
    return emitError() << "a box's rows have a multiple of 16 bytes, or the "
                          "32, 64 or 128 of its swizzle";
  return success();
}

static LogicalResult verifyArray(Operation *op, Value array, TensorMapType map,
                                 size_t rank) {
  if (getScope(array) != Scope::Global ||
      getElementType(array) != map.getElementType())
    return op->emitOpError("expects a global buffer of ")
           << map.getElementType() << ", but got " << array.getType();
  if (rank != map.getBox().size())
    return op->emitOpError("expects ") << map.getBox().size() << " dimensions";
  return success();
}

template <typename Op>
static LogicalResult verifyCopy(Op op) {
  TensorMapType map = op.getMap().getType();
  if (getScope(op.getBuffer()) != Scope::Shared ||
      getElementType(op.getBuffer()) != map.getElementType())
    return op.emitOpError("expects a shared buffer of ")
           << map.getElementType() << ", but got " << op.getBuffer().getType();
  return verifyArray(op, op.getArray(), map, op.getCoordinates().size());
}

LogicalResult TensorMapOp::verify() {
  if (getStrides().size() + 1 != getExtents().size())
    return emitOpError("expects a stride for each extent but the last");
  return verifyArray(*this, getArray(), getType(), getExtents().size());
}

LogicalResult TensorLoadOp::verify() {
  if (getScope(getBarriers()) != Scope::Shared ||
      !getElementType(getBarriers()).isSignlessInteger(64))
    return emitOpError("expects shared mbarriers of i64, but got ")
           << getBarriers().getType();
  return verifyCopy(*this);
}

LogicalResult TensorStoreOp::verify() { return verifyCopy(*this); }

Value SlotOp::getViewSource() { return getSource(); }

LogicalResult SlotOp::verify() {
  ArrayRef<int64_t> shape = getShape(getSource());
  if (!getSource().getDefiningOp<AllocOp>() || shape.empty() ||
      getScope(getSource()) != Scope::Shared ||
      getType() != getReshapedType(getSource(), shape.drop_front()))
    return emitOpError("takes a shared allocation, and drops its first "
                       "dimension");
  return success();
}
