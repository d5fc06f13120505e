//===- PrepareBuffers.cpp - Allocations, constants, reshapes and copies ---===//

#include "Extents.h"
#include "Linalg/Host.h"
#include "Linalg/Prepare.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "tile/Dialect/ThreadArithmetic.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::tile;

/// Only the ops that we convert can take a view of another type as it is.
static void replaceWithView(CodeBuilder &b, Operation *op, Value view) {
  for (OpOperand &use : llvm::make_early_inc_range(op->getUses())) {
    if (isa<linalg::LinalgOp, linalg::SoftmaxOp, memref::CopyOp>(
            use.getOwner()))
      use.set(view);
    else
      use.set(b.createOrFold<memref::CastOp>(use.get().getType(), view));
  }
}

static LogicalResult replaceWithTemporary(Operation *op,
                                          ValueRange dynamicExtents) {
  auto type = cast<MemRefType>(op->getResult(0).getType());
  if (!type.getLayout().isIdentity() || type.getMemorySpace() ||
      !isElementType(type.getElementType()))
    return op->emitOpError() << "cannot become a workspace with " << type;
  CodeBuilder b(op);
  auto named = dyn_cast<NameLoc>(op->getLoc());
  replaceWithView(
      b, op,
      allocateTemporary(b, getMixedValues(type.getShape(), dynamicExtents, b),
                        type.getElementType(),
                        named ? named.getName().strref() : "temporary"));
  return success();
}

static LogicalResult replaceConstant(memref::GetGlobalOp op) {
  auto global = SymbolTable::lookupNearestSymbolFrom<memref::GlobalOp>(
      op, op.getNameAttr());
  DenseElementsAttr elements = readElements(global.getConstantInitValue());
  if (!elements || !isScalarType(elements.getElementType()))
    return op.emitOpError("is not a constant of floats or signless integers; "
                          "pass it as an argument");
  CodeBuilder b(op);
  auto splat = dyn_cast<SplatElementsAttr>(elements);
  if (!splat && !elements.empty() && !elements.getElementType().isIndex()) {
    replaceWithView(b, op, createTable(b, elements));
    return success();
  }
  if (!splat)
    return replaceWithTemporary(op, ValueRange());
  Value element =
      arith::ConstantOp::create(b, splat.getSplatValue<TypedAttr>());
  // The fill of a reduction's output may need no launch at all.
  for (Operation *user : llvm::make_early_inc_range(op->getUsers())) {
    auto copy = dyn_cast<memref::CopyOp>(user);
    if (copy && copy.getTarget() != op) {
      CodeBuilder there(copy);
      linalg::FillOp::create(there, element, copy.getTarget());
      copy.erase();
    }
  }
  if (op->use_empty())
    return success();
  b.setInsertionPointAfter(op);
  linalg::FillOp::create(b, element, op.getResult());
  return replaceWithTemporary(op, ValueRange());
}

namespace {
/// Where a view's elements lie among those of its root.
struct Placement {
  Value offset;
  SmallVector<Value> strides;
};
} // namespace

static std::optional<Placement> locate(CodeBuilder &b, Value buffer) {
  if (auto cast = buffer.getDefiningOp<memref::CastOp>())
    return locate(b, cast.getSource());
  if (auto slice = buffer.getDefiningOp<memref::SubViewOp>()) {
    std::optional<Placement> whole = locate(b, slice.getSource());
    if (!whole)
      return std::nullopt;
    Placement part{whole->offset, {}};
    for (auto [dim, stride, start, step] :
         llvm::enumerate(whole->strides, slice.getMixedOffsets(),
                         slice.getMixedStrides())) {
      part.offset = b.add(part.offset, b.mul(stride, b.index(start)));
      if (!slice.getDroppedDims()[dim])
        part.strides.push_back(b.mul(stride, b.index(step)));
    }
    return part;
  }
  auto view = buffer.getDefiningOp<StridedViewOp>();
  auto type = dyn_cast<MemRefType>(buffer.getType());
  if (!type || !type.isStrided() || (!view && buffer != getRoot(buffer)))
    return std::nullopt;
  return Placement{
      view ? b.index(view.getOffset()) : b.index(0),
      getValueOrCreateConstantIndexOp(b, b.getLoc(), getStrides(b, buffer))};
}

namespace {
struct Dimension {
  Value extent;
  Value stride;
};
} // namespace

static SmallVector<Dimension> reshape(CodeBuilder &b, memref::ExpandShapeOp op,
                                      ArrayRef<Value> strides) {
  SmallVector<OpFoldResult> extents = op.getMixedOutputShape();
  SmallVector<Dimension> dims(extents.size(), {b.index(1), b.index(1)});
  for (auto [from, group] : llvm::enumerate(op.getReassociationIndices())) {
    Value count = b.index(1);
    for (int64_t dim : llvm::reverse(group)) {
      dims[dim] = {b.index(extents[dim]), b.mul(strides[from], count)};
      count = b.mul(count, dims[dim].extent);
    }
    guardExtent(b, op.getSrc(), from, count);
  }
  return dims;
}

/// The stride of an extent of 1, or of an empty array, may be anything.
static SmallVector<Dimension>
reshape(CodeBuilder &b, memref::CollapseShapeOp op, ArrayRef<Value> strides) {
  using enum arith::CmpIPredicate;
  SmallVector<Value> extents = getValueOrCreateConstantIndexOp(
      b, b.getLoc(), getExtents(b, op.getSrc()));
  Value isEmpty = createScalar(b, b.getI1Type(), 0);
  for (Value extent : extents)
    isEmpty = b.either(isEmpty, b.isZero(extent));
  auto isOne = [&](Value extent) {
    return b.createOrFold<arith::CmpIOp>(eq, extent, b.index(1));
  };

  SmallVector<Dimension> dims;
  for (auto [group, declared] :
       llvm::zip_equal(op.getReassociationIndices(),
                       op.getResultType().getStridesAndOffset().first)) {
    Dimension merged{b.index(1), b.index(declared)};
    for (int64_t dim : llvm::reverse(group)) {
      if (ShapedType::isDynamic(declared))
        merged.stride = b.createOrFold<arith::SelectOp>(
            isOne(merged.extent), strides[dim], merged.stride);
      if (!op.getSrcType().getLayout().isIdentity())
        guard(b,
              b.either(b.either(isEmpty, isOne(extents[dim])),
                       b.compare(eq, strides[dim],
                                 b.mul(merged.stride, merged.extent))),
              op.getSrc(), dim,
              "does not have the stride that merging it with the next needs");
      merged.extent = b.mul(merged.extent, extents[dim]);
    }
    dims.push_back(merged);
  }
  return dims;
}

template <typename Reshape>
static LogicalResult replaceReshape(Reshape op) {
  if (failed(verifyBuffer(op, op.getSrc())))
    return failure();
  CodeBuilder b(op);
  std::optional<Placement> source = locate(b, op.getSrc());
  if (!source)
    return op.emitOpError() << "cannot be converted with " << op.getSrcType();
  // The type's own strides stand, since it may give any to an extent of 1.
  SmallVector<OpFoldResult> extents, strides;
  for (auto [dim, declared] :
       llvm::zip_equal(reshape(b, op, source->strides),
                       op.getResultType().getStridesAndOffset().first)) {
    extents.push_back(getAsOpFoldResult(dim.extent));
    strides.push_back(ShapedType::isDynamic(declared)
                          ? getAsOpFoldResult(dim.stride)
                          : b.getIndexAttr(declared));
  }
  replaceWithView(b, op,
                  StridedViewOp::create(b, getRoot(op.getSrc()),
                                        getAsOpFoldResult(source->offset),
                                        extents, strides));
  return success();
}

static LogicalResult replaceCopy(memref::CopyOp op) {
  for (Value operand : op->getOperands())
    if (failed(verifyBuffer(op, operand)))
      return failure();
  CodeBuilder b(op);
  linalg::CopyOp::create(b, op.getSource(), op.getTarget());
  return success();
}

/// Gives nothing for an op that stays.
static std::optional<LogicalResult> replace(Operation *op) {
  return TypeSwitch<Operation *, std::optional<LogicalResult>>(op)
      .Case<memref::AllocOp, memref::AllocaOp>([](auto alloc) {
        return replaceWithTemporary(alloc, alloc.getDynamicSizes());
      })
      .Case([](memref::DeallocOp) { return success(); })
      .Case([](memref::GetGlobalOp get) { return replaceConstant(get); })
      .Case<memref::CollapseShapeOp, memref::ExpandShapeOp>(
          [](auto reshape) { return replaceReshape(reshape); })
      .Case([](memref::CopyOp copy) { return replaceCopy(copy); })
      .Case<memref::LoadOp, memref::StoreOp>([](Operation *access) {
        return LogicalResult(access->emitOpError(
            "would touch the GPU's memory from the host; make the memref an "
            "operand of a linalg op"));
      })
      .Default(std::nullopt);
}

LogicalResult tile::prepareBuffers(func::FuncOp function) {
  // Replacing an op may erase later ones, so the next is found afterwards.
  for (Operation *op = &function.front().front(); op;) {
    std::optional<LogicalResult> replaced = replace(op);
    if (replaced && failed(*replaced))
      return failure();
    Operation *done = std::exchange(op, op->getNextNode());
    if (replaced)
      done->erase();
  }
  return success();
}
