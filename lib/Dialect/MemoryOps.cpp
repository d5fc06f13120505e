//===- MemoryOps.cpp - Buffers and their elements -------------------------===//

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "tile/Dialect/Limits.h"
#include "tile/Dialect/Ops.h"
#include "tile/Dialect/Scalars.h"

using namespace mlir;
using namespace mlir::tile;

static LogicalResult verifyAllocSize(AllocOp op, LaunchOp launch) {
  int64_t elements = ShapedType::getNumElements(getShape(op));
  Scope scope = getScope(op);
  int64_t held = scope == Scope::Private ? elements : 0;
  if (scope == Scope::Fragment)
    held = getLayout(op)
               ? getLayout(op).getValue().getCount(Level::Register)
               : llvm::divideCeilSigned(elements, launch.getSpanThreads());
  if (held > kMaxThreadElements)
    return op.emitError() << "a thread holds at most " << kMaxThreadElements
                          << " elements of a buffer, but would hold " << held
                          << " of '" << getBufferName(op) << "'";
  return success();
}

static LogicalResult verifySwizzle(AllocOp op) {
  if (!op.getSwizzle())
    return success();
  int64_t span = op.getSwizzleAttr().getInt();
  if (getScope(op) != Scope::Shared || getShape(op).size() < 2)
    return op.emitError("only a shared buffer of two or more dimensions can "
                        "be swizzled");
  if (!llvm::is_contained({32, 64, 128}, span))
    return op.emitError() << "a swizzle spans 32, 64 or 128 bytes, but found "
                          << span;
  if (int64_t row = getShape(op).back() * getStorageBytes(op.getType());
      row % span != 0)
    return op.emitError() << "a swizzle of " << span
                          << " bytes does not divide a row of " << row;
  return success();
}

LogicalResult AllocOp::verify() {
  Scope scope = getScope(*this);
  if (scope == Scope::Global)
    return emitError("expected a fragment, or a memref in the workgroup or "
                     "private address space; global buffers are arguments");
  auto memref = dyn_cast<MemRefType>(getType());
  if (llvm::any_of(getShape(*this), [](int64_t n) { return n < 1; }) ||
      (memref && !memref.getLayout().isIdentity()))
    return emitError() << "expected static, positive extents and no strides, "
                       << "but found " << getType();
  if (scope != Scope::Shared && (getOffset() || getScratch()))
    return emitError("only a shared buffer has an offset or is scratch");
  if (uint64_t bytes = getAlignment().value_or(1);
      !llvm::isPowerOf2_64(bytes) || bytes > kSwizzlePeriodBytes)
    return emitError() << "an alignment is a power of two, up to "
                       << kSwizzlePeriodBytes;
  if ((*this)->getParentOfType<gpu::GPUFuncOp>())
    return success();

  if (failed(verifyBuffer(*this, *this)) || failed(verifyInLaunch(*this)))
    return failure();
  if (scope != Scope::Private && (*this)->getParentOfType<ParallelOp>())
    return emitError(
        "only a private buffer can be allocated in a parallel loop");
  if (scope == Scope::Fragment && getLayout(*this) &&
      failed(verifyWarpCount(*this, getLayout(*this))))
    return failure();
  if (failed(verifyAllocSize(*this, (*this)->getParentOfType<LaunchOp>())))
    return failure();
  return verifySwizzle(*this);
}

void ViewOp::build(OpBuilder &builder, OperationState &result, Value source,
                   ArrayRef<OpFoldResult> offsets,
                   ArrayRef<OpFoldResult> extents) {
  auto [staticOffsets, dynamicOffsets] = decomposeMixedValues(offsets);
  auto [staticExtents, dynamicExtents] = decomposeMixedValues(extents);
  build(builder, result,
        FragmentType::get(staticExtents, getElementType(source)), source,
        dynamicOffsets, dynamicExtents, staticOffsets, staticExtents);
}

SmallVector<OpFoldResult> ViewOp::getOffsets() {
  return getMixedValues(getStaticOffsets(), getDynamicOffsets(), getContext());
}

SmallVector<OpFoldResult> ViewOp::getExtents() {
  return getMixedValues(getStaticExtents(), getDynamicExtents(), getContext());
}

LogicalResult ViewOp::verify() {
  ArrayRef<int64_t> shape = getShape(getSource());
  if (failed(verifyBuffer(*this, getSource())) ||
      failed(verifyListOfOperandsOrIntegers(*this, "offset", shape.size(),
                                            getStaticOffsets(),
                                            getDynamicOffsets())) ||
      failed(verifyListOfOperandsOrIntegers(*this, "extent", shape.size(),
                                            getStaticExtents(),
                                            getDynamicExtents())))
    return failure();

  auto orZero = [](int64_t n) { return ShapedType::isDynamic(n) ? 0 : n; };
  for (auto [dim, offset, extent, room] :
       llvm::enumerate(getStaticOffsets(), getStaticExtents(), shape))
    if (orZero(offset) < 0 || orZero(extent) < 0 ||
        (!ShapedType::isDynamic(room) &&
         orZero(extent) > room - orZero(offset)))
      return emitError() << "the slice does not lie within dim " << dim
                         << " of " << formatShape(shape);

  Type expected =
      FragmentType::get(getStaticExtents(), getElementType(getSource()));
  if (getType() != expected)
    return emitError() << "expected the view's type to be " << expected
                       << ", but found " << getType();
  return success();
}

static MemRefType getStridedType(Value source, int64_t offset,
                                 ArrayRef<int64_t> extents,
                                 ArrayRef<int64_t> strides) {
  return MemRefType::get(
      extents, getElementType(source),
      StridedLayoutAttr::get(source.getContext(), offset, strides),
      cast<MemRefType>(source.getType()).getMemorySpace());
}

void StridedViewOp::build(OpBuilder &builder, OperationState &result,
                          Value source, OpFoldResult offset,
                          ArrayRef<OpFoldResult> extents,
                          ArrayRef<OpFoldResult> strides) {
  auto [staticOffset, dynamicOffset] = decomposeMixedValues(offset);
  auto [staticExtents, dynamicExtents] = decomposeMixedValues(extents);
  auto [staticStrides, dynamicStrides] = decomposeMixedValues(strides);
  build(builder, result,
        getStridedType(source, staticOffset.front(), staticExtents,
                       staticStrides),
        source, dynamicOffset, dynamicExtents, dynamicStrides, staticOffset,
        staticExtents, staticStrides);
}

OpFoldResult StridedViewOp::getOffset() {
  return getMixedValues(getStaticOffset(), getDynamicOffset(), getContext())
      .front();
}

SmallVector<OpFoldResult> StridedViewOp::getExtents() {
  return getMixedValues(getStaticExtents(), getDynamicExtents(), getContext());
}

SmallVector<OpFoldResult> StridedViewOp::getStrides() {
  return getMixedValues(getStaticStrides(), getDynamicStrides(), getContext());
}

LogicalResult StridedViewOp::verify() {
  size_t rank = getType().getRank();
  if (failed(verifyBuffer(*this, getResult())) ||
      failed(verifyListOfOperandsOrIntegers(
          *this, "offset", 1, getStaticOffset(), getDynamicOffset())) ||
      failed(verifyListOfOperandsOrIntegers(
          *this, "extent", rank, getStaticExtents(), getDynamicExtents())) ||
      failed(verifyListOfOperandsOrIntegers(
          *this, "stride", rank, getStaticStrides(), getDynamicStrides())))
    return failure();
  if (getSource() != getRoot(getSource()) || !isInMemory(getSource()))
    return emitOpError("takes a whole global or shared buffer");
  if (getStaticExtents() != getType().getShape() ||
      getType() != getStridedType(getSource(), getStaticOffset().front(),
                                  getType().getShape(), getStaticStrides()))
    return emitError()
           << "the view's type " << getType()
           << " does not have its offset, extents, strides and elements";
  return success();
}

LogicalResult ReshapeOp::verify() {
  if (failed(verifyBuffer(*this, getResult())))
    return failure();
  auto isDense = [](ShapedType type) {
    auto memref = dyn_cast<MemRefType>(type);
    return type.hasStaticShape() &&
           (!memref || memref.getLayout().isIdentity());
  };
  ShapedType from = getSource().getType(), to = getType();
  if (!isDense(from) || !isDense(to) ||
      (getSource() != getRoot(getSource()) &&
       !getSource().getDefiningOp<ReshapeOp>()))
    return emitError("a reshape takes a whole buffer, and both shapes must be "
                     "static and contiguous");
  auto count = [](ShapedType type) {
    uint64_t elements = 1;
    for (int64_t extent : type.getShape())
      elements = llvm::SaturatingMultiply<uint64_t>(elements, extent);
    return elements;
  };
  if (count(from) != count(to))
    return emitError() << "cannot reshape " << formatShape(from.getShape())
                       << " to " << formatShape(to.getShape())
                       << ", which has another number of elements";
  if (Type expected = getReshapedType(getSource(), to.getShape());
      to != expected)
    return emitError() << "expected the reshape's type to be " << expected
                       << ", but found " << to;
  return success();
}

/// The dimensions that remain once those of extent 1 are dropped, first ones
/// first, until `rank` are left.
static SmallVector<unsigned> dropUnitDims(ArrayRef<int64_t> shape,
                                          size_t rank) {
  SmallVector<unsigned> dims;
  size_t left = shape.size();
  for (auto [dim, extent] : llvm::enumerate(shape)) {
    if (extent == 1 && left > rank)
      --left;
    else
      dims.push_back(dim);
  }
  return dims;
}

bool CopyOp::takesSourceShape() {
  if (!getDestIndices().empty() || !getSourceIndices().empty())
    return getSourceIndices().empty();
  return tile::getScope(getSource()) == Scope::Fragment &&
         tile::getScope(getDest()) != Scope::Fragment;
}

static FailureOr<SmallVector<CopyOp::Axis>> pairWholeBuffers(CopyOp op) {
  ArrayRef<int64_t> from = getShape(op.getSource());
  ArrayRef<int64_t> to = getShape(op.getDest());
  for (size_t rank : {std::min(from.size(), to.size()), size_t{0}}) {
    SmallVector<unsigned> fromDims = dropUnitDims(from, rank);
    SmallVector<unsigned> toDims = dropUnitDims(to, rank);
    if (!llvm::equal(fromDims, toDims, [&](unsigned a, unsigned b) {
          return mayBeEqual(from[a], to[b]);
        }))
      continue;
    SmallVector<CopyOp::Axis> axes;
    for (auto [a, b] : llvm::zip(fromDims, toDims))
      axes.push_back({op.takesSourceShape() ? from[a] : to[b], a, b});
    return axes;
  }
  return failure();
}

static ArrayRef<int64_t> getTileShape(CopyOp op) {
  return op.getShape().value_or(
      getShape(op.takesSourceShape() ? op.getSource() : op.getDest()));
}

FailureOr<SmallVector<CopyOp::Axis>> CopyOp::getAxes() {
  size_t sourceRank = getSourceIndices().size();
  size_t destRank = getDestIndices().size();
  if (sourceRank == 0 && destRank == 0)
    return pairWholeBuffers(*this);

  ArrayRef<int64_t> tile = getTileShape(*this);
  size_t room = std::min(sourceRank ? sourceRank : tile.size(),
                         destRank ? destRank : tile.size());
  SmallVector<unsigned> dims = dropUnitDims(tile, room);
  if (dims.size() > room)
    return failure();
  SmallVector<Axis> axes;
  for (auto [position, dim] : llvm::enumerate(dims)) {
    unsigned fromEnd = dims.size() - position;
    auto place = [&](unsigned rank) { return rank ? rank - fromEnd : dim; };
    axes.push_back({tile[dim], place(sourceRank), place(destRank)});
  }
  return axes;
}

LogicalResult tile::verifyIndexed(Operation *op, Value buffer,
                                  ValueRange indices) {
  if (failed(verifyBuffer(op, buffer)))
    return failure();
  if (indices.size() == getShape(buffer).size())
    return success();
  InFlightDiagnostic diagnostic = op->emitError()
                                  << "expected " << getShape(buffer).size()
                                  << " indices for '" << getBufferName(buffer)
                                  << "', but found " << indices.size();
  noteOrigin(diagnostic, buffer);
  return diagnostic;
}

LogicalResult CopyOp::verify() {
  auto verifyOperand = [&](Value buffer, ValueRange indices) {
    return indices.empty() ? verifyBuffer(*this, buffer)
                           : verifyIndexed(*this, buffer, indices);
  };
  if (failed(verifyOperand(getSource(), getSourceIndices())) ||
      failed(verifyOperand(getDest(), getDestIndices())))
    return failure();

  bool fromCorner = !getSourceIndices().empty();
  bool toCorner = !getDestIndices().empty();
  if (getShape().has_value() != (fromCorner && toCorner))
    return emitError("a copy takes a 'shape' if and only if both of its "
                     "operands have indices");
  if (getShape() && llvm::any_of(*getShape(), [](int64_t n) { return n < 0; }))
    return emitError("a copy's 'shape' cannot have a negative extent");
  if (succeeded(getAxes()))
    return success();
  if (fromCorner || toCorner)
    return emitError() << "a tile of shape " << formatShape(getTileShape(*this))
                       << " has more dimensions than the operand with indices";

  InFlightDiagnostic diagnostic =
      emitError() << "cannot copy " << formatShape(tile::getShape(getSource()))
                  << " to " << formatShape(tile::getShape(getDest()))
                  << "; to copy a part, give indices for its origin";
  noteOrigin(diagnostic, getDest());
  return diagnostic;
}

LogicalResult FillOp::verify() { return verifyBuffer(*this, getBuffer()); }

LogicalResult LoadOp::verify() {
  return verifyIndexed(*this, getBuffer(), getIndices());
}

LogicalResult StoreOp::verify() {
  return verifyIndexed(*this, getBuffer(), getIndices());
}

LogicalResult StorageOp::verify() {
  Value buffer = getBuffer();
  if (buffer != getRoot(buffer) ||
      (tile::getScope(buffer) == Scope::Fragment && !getLayout(buffer)))
    return emitOpError("takes a whole memref, or a fragment with a layout");
  if (isElementType(getElementType(buffer)) && getType() != getFlatType(buffer))
    return emitError() << "expected the storage's type to be "
                       << getFlatType(buffer) << ", but found " << getType();
  return success();
}

LogicalResult AtomicOp::verify() {
  if (failed(verifyIndexed(*this, getBuffer(), getIndices())))
    return failure();
  if (!isInMemory(getBuffer()))
    return emitError("an atomic needs a shared or a global buffer");
  bool isArithmetic = llvm::is_contained({"add", "max", "min"}, getKind());
  bool isBitwise = llvm::is_contained({"and", "or", "xor"}, getKind());
  if (!isArithmetic && !isBitwise && getKind() != "exchange")
    return emitError()
           << "unknown kind '" << getKind()
           << "'; expected one of add, max, min, and, or, xor, exchange";
  Type element = getElementType(getBuffer());
  bool isFloat = isa<FloatType>(element);
  unsigned width = element.getIntOrFloatBitWidth();
  if ((isBitwise && isFloat) || width < (isFloat && isArithmetic ? 16 : 32))
    return emitError() << "there is no atomic '" << getKind() << "' on "
                       << element;
  return success();
}

Value ViewOp::getViewSource() { return getSource(); }
Value StridedViewOp::getViewSource() { return getSource(); }
Value ReshapeOp::getViewSource() { return getSource(); }
Value StorageOp::getViewSource() { return getBuffer(); }

std::optional<Access> Access::get(Operation *op) {
  if (auto access = dyn_cast<AccessOpInterface>(op))
    return Access{op, &access.getBufferMutable(), access.getIndices()};
  return std::nullopt;
}

SmallVector<Access, 4> Access::collect(Operation *op) {
  SmallVector<Access, 4> accesses;
  op->walk([&](Operation *nested) {
    if (std::optional<Access> access = get(nested))
      accesses.push_back(*access);
  });
  return accesses;
}

bool tile::writesMemory(ParallelOp loop) {
  return llvm::any_of(Access::collect(loop), [](const Access &access) {
    return access.writes() && isInMemory(access.getBuffer());
  });
}

bool tile::writesTo(Operation *op, Scope scope) {
  return llvm::any_of(Access::collect(op), [&](const Access &access) {
    return access.writes() && getScope(access.getBuffer()) == scope;
  });
}
