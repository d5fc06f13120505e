//===- TensorBuilder.cpp - Builds ops on tensors --------------------------===//

#include "Tensors/TensorBuilder.h"

#include "Extents.h"
#include "Linalg/Host.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"
#include "tile/Dialect/Fusion.h"

using namespace mlir;
using namespace mlir::tile;

/// An earlier tensor of the same shape, or null.
static Value findModel(Value tensor) {
  if (auto argument = dyn_cast<BlockArgument>(tensor)) {
    auto loop = dyn_cast<scf::ForOp>(argument.getOwner()->getParentOp());
    return loop ? loop.getTiedLoopInit(argument)->get() : nullptr;
  }
  auto result = cast<OpResult>(tensor);
  Operation *op = result.getOwner();
  if (auto loop = dyn_cast<scf::ForOp>(op))
    return loop.getTiedLoopInit(result)->get();
  if (auto writer = dyn_cast<DestinationStyleOpInterface>(op))
    return writer.getTiedOpOperand(result)->get();
  if (!isa<tensor::CastOp, tensor::BitcastOp, UnrealizedConversionCastOp,
           PrefixOp>(op) &&
      !OpTrait::hasElementwiseMappableTraits(op))
    return nullptr;
  for (Value operand : op->getOperands())
    if (isa<RankedTensorType>(operand.getType()) &&
        getShape(operand).size() == getShape(tensor).size())
      return operand;
  return nullptr;
}

OpFoldResult TensorBuilder::getExtent(Value tensor, size_t dim) {
  while (true) {
    if (int64_t extent = getShape(tensor)[dim]; ShapedType::isStatic(extent))
      return getIndexAttr(extent);
    Value model = findModel(tensor);
    if (!model)
      break;
    tensor = model;
  }
  auto of = [&](Value source, size_t along) {
    return index(getExtent(source, along));
  };
  Operation *op = tensor.getDefiningOp();
  if (auto input = dyn_cast_if_present<bufferization::ToTensorOp>(op))
    return tile::getExtent(*this, input.getBuffer(), dim);
  if (isa_and_nonnull<tensor::EmptyOp, tensor::GenerateOp, tensor::SplatOp>(op))
    return getAsOpFoldResult(op->getOperand(
        isa<tensor::SplatOp>(op) +
        cast<ShapedType>(tensor.getType()).getDynamicDimIndex(dim)));
  if (auto slice = dyn_cast_if_present<tensor::ExtractSliceOp>(op)) {
    llvm::SmallBitVector kept = ~slice.getDroppedDims();
    return slice.getMixedSizes()[*std::next(kept.set_bits_begin(),
                                            static_cast<int64_t>(dim))];
  }
  if (auto expand = dyn_cast_if_present<tensor::ExpandShapeOp>(op))
    return expand.getMixedOutputShape()[dim];

  Value extent;
  if (auto collapse = dyn_cast_if_present<tensor::CollapseShapeOp>(op)) {
    extent = index(1);
    SmallVector<ReassociationIndices> groups =
        collapse.getReassociationIndices();
    for (int64_t part : groups[dim])
      extent = mul(extent, of(collapse.getSrc(), part));
  } else if (auto pad = dyn_cast_if_present<tensor::PadOp>(op)) {
    extent =
        add(of(pad.getSource(), dim), add(index(pad.getMixedLowPad()[dim]),
                                          index(pad.getMixedHighPad()[dim])));
  } else if (auto concat = dyn_cast_if_present<tensor::ConcatOp>(op)) {
    extent = of(concat.getInputs().front(), dim);
    if (dim == concat.getDim())
      for (Value input : concat.getInputs().drop_front())
        extent = add(extent, of(input, dim));
  } else if (auto reshape = dyn_cast_if_present<tensor::ReshapeOp>(op)) {
    extent = createOrFold<tensor::ExtractOp>(reshape.getShape(),
                                             index(static_cast<int64_t>(dim)));
    if (!extent.getType().isIndex())
      extent = createOrFold<arith::IndexCastOp>(getIndexType(), extent);
  } else if (isa_and_nonnull<FoldOp>(op)) {
    size_t rank = getShape(op->getOperand(0)).size();
    DimSet kept = llvm::maskTrailingOnes<DimSet>(rank) & ~getNamedDims(op);
    extent = of(op->getOperand(0), listDims(kept)[dim]);
  } else {
    extent = tensor::DimOp::create(*this, tensor, static_cast<int64_t>(dim));
  }
  return getAsOpFoldResult(extent);
}

SmallVector<OpFoldResult> TensorBuilder::getExtents(Value tensor) {
  return llvm::map_to_vector(
      llvm::seq(getShape(tensor).size()),
      [&](size_t dim) { return getExtent(tensor, dim); });
}

Value TensorBuilder::createGeneric(RankedTensorType type,
                                   ArrayRef<OpFoldResult> extents,
                                   ValueRange inputs,
                                   function_ref<Value(ValueRange)> body) {
  SmallVector<Value> dynamic;
  for (auto [declared, extent] : llvm::zip_equal(type.getShape(), extents))
    if (ShapedType::isDynamic(declared))
      dynamic.push_back(index(extent));
  Value empty = tensor::EmptyOp::create(*this, type, dynamic);
  return linalg::GenericOp::create(
             *this, TypeRange(type), inputs, ValueRange(empty),
             SmallVector<AffineMap>(inputs.size() + 1,
                                    getMultiDimIdentityMap(type.getRank())),
             SmallVector<utils::IteratorType>(type.getRank(),
                                              utils::IteratorType::parallel),
             [&](OpBuilder &, Location, ValueRange elements) {
               linalg::YieldOp::create(*this, body(elements.drop_back()));
             })
      .getResult(0);
}

Value TensorBuilder::generate(RankedTensorType type,
                              ArrayRef<OpFoldResult> extents,
                              function_ref<Value(ValueRange)> body) {
  return createGeneric(type, extents, {}, [&](ValueRange) {
    return body(llvm::map_to_vector(
        llvm::seq(type.getRank()), [&](int64_t dim) -> Value {
          return linalg::IndexOp::create(*this, dim);
        }));
  });
}

Value TensorBuilder::map(Type element, ValueRange inputs,
                         function_ref<Value(ValueRange)> body) {
  return createGeneric(RankedTensorType::get(getShape(inputs.front()), element),
                       getExtents(inputs.front()), inputs, body);
}

Value TensorBuilder::wrap(Value scalar) {
  return generate(RankedTensorType::get({}, scalar.getType()), {},
                  [&](ValueRange) { return scalar; });
}

Type TensorBuilder::getStoredType(Type tensor) {
  Type element = getElementTypeOrSelf(tensor);
  return element.isIndex() ? IntegerType::get(tensor.getContext(), 64)
                           : element;
}

Value TensorBuilder::allocateLike(Value tensor, const Twine &name) {
  auto named = dyn_cast<NameLoc>(tensor.getLoc());
  return allocateTemporary(*this, getExtents(tensor),
                           getStoredType(tensor.getType()),
                           named ? named.getName().str() : name.str());
}

Value TensorBuilder::convertElements(Value tensor, Type element) {
  Type own = getElementType(tensor);
  if (own == element)
    return tensor;
  if (!own.isIndex() && !element.isIndex())
    return tensor::BitcastOp::create(
        *this, RankedTensorType::get(getShape(tensor), element), tensor);
  return map(element, tensor, [&](ValueRange elements) -> Value {
    return arith::IndexCastOp::create(*this, element, elements.front());
  });
}

Value TensorBuilder::load(Value buffer, Type tensor) {
  Value stored = bufferization::ToTensorOp::create(
      *this, RankedTensorType::get(getShape(buffer), getElementType(buffer)),
      buffer, /*restrict=*/true);
  stored = convertElements(stored, getElementTypeOrSelf(tensor));
  return stored.getType() == tensor
             ? stored
             : tensor::CastOp::create(*this, tensor, stored);
}

void TensorBuilder::store(Value tensor, Value buffer) {
  tensor = convertElements(tensor, getElementType(buffer));
  if (getShape(tensor) != getShape(buffer))
    tensor = tensor::CastOp::create(
        *this, RankedTensorType::get(getShape(buffer), getElementType(buffer)),
        tensor);
  bufferization::MaterializeInDestinationOp::create(
      *this, Type(), tensor, buffer, /*restrict=*/false, /*writable=*/true);
}

Value tile::findUniformElement(CodeBuilder &b, Value tensor) {
  while (Operation *op = tensor.getDefiningOp()) {
    if (SplatElementsAttr splat; matchPattern(op, m_Constant(&splat)))
      return splat.getElementType() == getValueType(tensor.getType())
                 ? arith::ConstantOp::create(b,
                                             splat.getSplatValue<TypedAttr>())
                 : Value();
    Value source;
    if (isa<tensor::SplatOp, tensor::CastOp, tensor::ExpandShapeOp,
            tensor::CollapseShapeOp>(op) ||
        (isa<tensor::FromElementsOp>(op) && op->getNumOperands() == 1)) {
      source = op->getOperand(0);
    } else if (auto copy = dyn_cast<linalg::LinalgOp>(op);
               copy && op->getNumResults() == 1 && copy.isAllParallelLoops() &&
               llvm::hasSingleElement(*copy.getBlock()) &&
               copy.getIndexingMapsArray().back().isPermutation()) {
      source = copy.getBlock()->getTerminator()->getOperand(0);
      if (source.getParentBlock() == copy.getBlock())
        source = copy.getMatchingOpOperand(cast<BlockArgument>(source))->get();
    }
    if (!source || !isa<TensorType>(source.getType()))
      return source;
    tensor = source;
  }
  return nullptr;
}

bool tile::isOnDevice(OpFoldResult scalar) {
  SetVector<Operation *> reached;
  auto reach = [&](Value value) {
    if (Operation *op = value.getDefiningOp();
        op && !isa<ShapedType>(value.getType()) && !isa<LoopBeginOp>(op))
      reached.insert(op);
  };
  if (auto value = dyn_cast<Value>(scalar))
    reach(value);
  for (size_t next = 0; next < reached.size(); ++next) {
    if (isa<tensor::ExtractOp>(reached[next]))
      return true;
    llvm::for_each(getUsedValues(reached[next]), reach);
  }
  return false;
}
