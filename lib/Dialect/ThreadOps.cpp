//===- ThreadOps.cpp - Verifiers of our own ops of the thread IR ----------===//

#include "mlir/IR/TypeUtilities.h"
#include "tile/Dialect/Annotations.h"
#include "tile/Dialect/Ops.h"
#include "tile/Dialect/Scalars.h"

using namespace mlir;
using namespace mlir::tile;

#include "tile/Dialect/Enums.cpp.inc"

static bool isWord(Type type) {
  return type.isSignlessInteger(32) || type.isSignlessInteger(64);
}

static LogicalResult verifyScope(Operation *op, Value buffer, Scope scope) {
  if (getScope(buffer) == scope)
    return success();
  return op->emitOpError("expects a ")
         << (scope == Scope::Global ? "global" : "shared")
         << " buffer, but got " << buffer.getType();
}

bool RmwOp::supports(AtomicKind kind, Type element) {
  bool isWideFloat = element.isF32() || element.isF64();
  bool isFloat = isWideFloat || element.isF16() || element.isBF16();
  switch (kind) {
  case AtomicKind::Add:
    return isWord(element) || isFloat;
  case AtomicKind::MaxF:
  case AtomicKind::MinF:
    return isFloat;
  case AtomicKind::Exchange:
    return isWord(element) || isWideFloat;
  default:
    return isWord(element);
  }
}

LogicalResult RmwOp::verify() {
  if (!isInMemory(getBuffer()))
    return emitOpError("expects a global or a shared buffer, but got ")
           << getBuffer().getType();
  if (!supports(getKind(), getType()))
    return emitOpError("has no '")
           << stringifyEnum(getKind()) << "' on " << getType();
  return success();
}

/// `ordered` is the one ordering besides `relaxed` that the op can have.
template <typename Op>
static LogicalResult verifyAtomicAccess(Op op, Ordering ordered) {
  if (op.getOrdering() != Ordering::Relaxed && op.getOrdering() != ordered)
    return op.emitOpError("expects 'relaxed' or '")
           << stringifyEnum(ordered) << "', but got '"
           << stringifyEnum(op.getOrdering()) << "'";
  if (Type element = getElementType(op.getBuffer()); !isWord(element))
    return op.emitOpError("expects i32 or i64, but got ") << element;
  return verifyScope(op, op.getBuffer(), Scope::Global);
}

LogicalResult AtomicLoadOp::verify() {
  return verifyAtomicAccess(*this, Ordering::Acquire);
}

LogicalResult AtomicStoreOp::verify() {
  return verifyAtomicAccess(*this, Ordering::Release);
}

LogicalResult PrefetchOp::verify() {
  return verifyScope(*this, getBuffer(), Scope::Global);
}

LogicalResult WorkspaceOp::verify() {
  Type element = getType().getElementType();
  if (!isElementType(element) ||
      getType() != MemRefType::get(ShapedType::kDynamic, element))
    return emitOpError("expects a flat global buffer, such as memref<?xi32>, "
                       "but got ")
           << getType();
  return success();
}

bool AsyncCopyOp::supports(int64_t bytes) {
  return bytes == 4 || bytes == 8 || bytes == kMaxAccessBytes;
}

int64_t AsyncCopyOp::getBytes() {
  return getCountAttr().getInt() * getStorageBytes(getSource().getType());
}

LogicalResult AsyncCopyOp::verify() {
  Type element = getElementType(getSource());
  if (!isElementType(element) || element != getElementType(getDest()))
    return emitOpError("expects two buffers of one element type, but got ")
           << element << " and " << getElementType(getDest());
  if (!supports(getBytes()))
    return emitOpError("expects 4, 8 or 16 bytes, but got ") << getBytes();
  if (failed(verifyScope(*this, getSource(), Scope::Global)))
    return failure();
  return verifyScope(*this, getDest(), Scope::Shared);
}

Type MmaOp::getSumsType(Type operand) {
  Builder b(operand.getContext());
  auto vector = dyn_cast<VectorType>(operand);
  bool isInteger = vector && vector.getElementType().isInteger();
  return VectorType::get(4, isInteger ? Type(b.getI32Type()) : b.getF32Type());
}

LogicalResult MmaOp::verify() {
  if (getA().getType().getNumElements() != getK() / 2 ||
      getB().getType().getNumElements() != getK() / 4)
    return emitOpError() << "expects vectors of " << getK() / 2 << " and "
                         << getK() / 4 << " elements";
  return success();
}

LogicalResult LdMatrixOp::verify() {
  if (Type element = getElementType(getBuffer());
      element != getType().getElementType())
    return emitOpError("expects a vector of ")
           << element << ", but got " << getType();
  return verifyScope(*this, getBuffer(), Scope::Shared);
}

static LogicalResult verifyRemoteStore(Operation *op, Type type, Value buffer) {
  Type element = getElementType(buffer);
  auto vector = dyn_cast<VectorType>(type);
  if ((vector ? vector.getElementType() : type) != element ||
      !(isElementType(element) || element.isIndex()))
    return op->emitOpError("expects ")
           << element << " or a vector of it, but got " << type;
  int64_t bytes =
      (vector ? vector.getNumElements() : 1) * getStorageBytes(element);
  if (bytes != 4 && bytes != 8 && bytes != kMaxAccessBytes)
    return op->emitOpError("expects 4, 8 or 16 bytes, but got ") << bytes;
  return verifyScope(op, buffer, Scope::Shared);
}

static LogicalResult verifyMBarriers(Operation *op, Value buffer) {
  if (Type element = getElementType(buffer); !element.isSignlessInteger(64))
    return op->emitOpError("expects mbarriers of i64, but got ") << element;
  return verifyScope(op, buffer, Scope::Shared);
}

LogicalResult ClusterStoreOp::verify() {
  return verifyRemoteStore(*this, getValue().getType(), getBuffer());
}

LogicalResult ClusterSendOp::verify() {
  if (failed(verifyRemoteStore(*this, getValue().getType(), getBuffer())))
    return failure();
  return verifyMBarriers(*this, getBarriers());
}

LogicalResult MBarrierInitOp::verify() {
  return verifyMBarriers(*this, getBuffer());
}

LogicalResult MBarrierArriveOp::verify() {
  return verifyMBarriers(*this, getBuffer());
}

LogicalResult MBarrierWaitOp::verify() {
  return verifyMBarriers(*this, getBuffer());
}
