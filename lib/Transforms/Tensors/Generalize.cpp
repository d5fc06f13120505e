//===- Generalize.cpp - Other ops on tensors, as linalg.generic -----------===//

#include "Fusion/TensorProgram.h"
#include "Linalg/Host.h"
#include "Tensors/Import.h"
#include "Tensors/TensorBuilder.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"
#include "tile/Dialect/Fusion.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::tile;

using arith::CmpIPredicate;

/// Those that the host knows.
static void guardIndices(TensorBuilder &b, Value tensor, ValueRange indices) {
  for (auto [dim, index] : llvm::enumerate(indices)) {
    if (isOnDevice(index))
      continue;
    Value holds =
        b.compare(CmpIPredicate::ult, index, b.index(b.getExtent(tensor, dim)));
    if (holds && !matchPattern(holds, m_One()))
      cf::AssertOp::create(b, holds, "an index leaves its tensor");
  }
}

namespace {

/// Each method gives what replaces its op's result, or null if the op stays. A
/// gather outside its tensor is harmless, and a select then drops it.
class Generalizer {
public:
  explicit Generalizer(Operation *op) : b(op), result(op->getResult(0)) {}

  Value rewrite(tensor::PadOp op) {
    SmallVector<OpFoldResult> extents = b.getExtents(op.getSource());
    return generate([&](ValueRange at) {
      SmallVector<Value> from(at);
      Value isInside;
      for (auto [index, low, high, extent] : llvm::zip_equal(
               from, op.getMixedLowPad(), op.getMixedHighPad(), extents)) {
        if (isZeroInteger(low) && isZeroInteger(high))
          continue;
        index = b.sub(index, b.index(low));
        isInside = b.both(isInside, isBelow(index, extent));
      }
      Value element = extract(op.getSource(), from);
      return b.select(isInside, element, inlineBody(op.getRegion(), at));
    });
  }

  Value rewrite(tensor::ConcatOp op) {
    auto extents = llvm::map_to_vector(op.getInputs(), [&](Value input) {
      return b.getExtent(input, op.getDim());
    });
    for (Value input : op.getInputs().drop_front())
      for (size_t dim : llvm::seq(getShape(input).size()))
        if (dim != op.getDim())
          guardEqual(b.getExtent(input, dim),
                     b.getExtent(op.getInputs().front(), dim));
    return generate([&](ValueRange at) {
      SmallVector<Value> from(at);
      Value element, &index = from[op.getDim()];
      for (auto [input, extent] : llvm::zip_equal(op.getInputs(), extents)) {
        Value own = extract(input, from);
        element =
            element ? b.select(isBelow(index, extent), own, element) : own;
        index = b.sub(index, b.index(extent));
      }
      return element;
    });
  }

  Value rewrite(tensor::InsertSliceOp op) {
    if (!dependsOnData(op))
      guardSlice(b, op, b.getExtents(op.getDest()));
    SmallVector<OpFoldResult> extents = b.getExtents(op.getDest());
    return update(op.getDest(), [&](ValueRange at, Value old) {
      SmallVector<Value> from;
      Value isInside;
      for (auto [dim, index, start, size, step, whole] :
           llvm::enumerate(at, op.getMixedOffsets(), op.getMixedSizes(),
                           op.getMixedStrides(), extents)) {
        Value past = b.sub(index, b.index(start));
        Value own = b.divide(past, b.index(step));
        if (!isZeroInteger(start) || !isOneInteger(step) ||
            !isEqualConstantIntOrValue(size, whole))
          isInside = b.both(isInside, isBelow(own, size));
        if (!isOneInteger(step))
          isInside = b.both(isInside,
                            b.isZero(b.CodeBuilder::wrap(past, b.index(step))));
        if (!op.getDroppedDims()[dim])
          from.push_back(own);
      }
      return b.select(isInside, extract(op.getSource(), from), old);
    });
  }

  Value rewrite(tensor::InsertOp op) {
    guardIndices(b, op.getDest(), op.getIndices());
    return update(op.getDest(), [&](ValueRange at, Value old) {
      Value isThere;
      for (auto [index, wanted] : llvm::zip_equal(at, op.getIndices()))
        isThere = b.both(isThere, b.test(CmpIPredicate::eq, index, wanted));
      return b.select(isThere, op.getScalar(), old);
    });
  }

  Value rewrite(tensor::ExtractSliceOp op) {
    if (!dependsOnData(op))
      return nullptr;
    return generate([&](ValueRange at) {
      SmallVector<Value> from;
      auto next = at.begin();
      for (auto [dim, start, step] :
           llvm::enumerate(op.getMixedOffsets(), op.getMixedStrides()))
        from.push_back(
            op.getDroppedDims()[dim]
                ? b.index(start)
                : b.add(b.mul(*next++, b.index(step)), b.index(start)));
      return extract(op.getSource(), from);
    });
  }

  Value rewrite(tensor::GenerateOp op) {
    return generate(
        [&](ValueRange at) { return inlineBody(op.getBody(), at); });
  }

  Value rewrite(tensor::SplatOp op) {
    return generate([&](ValueRange) { return op.getInput(); });
  }

  Value rewrite(linalg::FillOp op) {
    Value scalar = op.getInputs().front();
    if (!isOnDevice(scalar))
      return nullptr;
    return generate([&](ValueRange) {
      return inlineBody(op.getRegion(), {scalar, scalar});
    });
  }

  Value rewrite(tensor::FromElementsOp op) {
    if (op.getElements().empty())
      return tensor::EmptyOp::create(b, op.getType(), ValueRange());
    return generate([&](ValueRange at) {
      Value place = b.index(0), element = op.getElements().front();
      for (auto [index, extent] : llvm::zip_equal(at, getShape(op)))
        place = b.add(b.mul(place, extent), index);
      for (auto [number, next] :
           llvm::drop_begin(llvm::enumerate(op.getElements())))
        element = b.select(b.test(CmpIPredicate::eq, place,
                                  b.index(static_cast<int64_t>(number))),
                           next, element);
      return element;
    });
  }

  Value rewrite(tensor::ReshapeOp op) {
    auto groupAll = [](Value tensor) {
      return SmallVector<ReassociationIndices>{
          llvm::to_vector<2>(llvm::seq<int64_t>(std::ssize(getShape(tensor))))};
    };
    Value flat = op.getSource();
    if (getShape(flat).empty() || getShape(op).empty())
      return generate([&](ValueRange) {
        return extract(flat,
                       SmallVector<Value>(getShape(flat).size(), b.index(0)));
      });
    if (getShape(flat).size() > 1)
      flat = tensor::CollapseShapeOp::create(b, flat, groupAll(flat));
    auto type = cast<RankedTensorType>(op.getType());
    SmallVector<OpFoldResult> extents = b.getExtents(op);
    flat = b.createOrFold<tensor::CastOp>(
        type.clone({type.hasStaticShape() ? type.getNumElements()
                                          : ShapedType::kDynamic}),
        flat);
    if (type.getRank() == 1)
      return flat;
    for (auto [extent, declared] : llvm::zip_equal(extents, type.getShape()))
      if (ShapedType::isDynamic(declared))
        extent = b.index(extent);
    return tensor::ExpandShapeOp::create(b, type, flat, groupAll(op), extents);
  }

  Value rewrite(arith::ConstantOp op) {
    DenseElementsAttr elements = readElements(op.getValue());
    if (!elements || isa<SplatElementsAttr>(op.getValue()))
      return nullptr;
    if (elements.empty())
      return tensor::EmptyOp::create(b, op.getType(), ValueRange());
    Type element = elements.getElementType();
    if (element.isIndex() || element.isInteger(1)) {
      auto stored = b.getIntegerType(element.isIndex() ? 64 : 8);
      elements = elements.mapValues(
          stored, [&](const APInt &it) { return it.zext(stored.getWidth()); });
    }
    Value table = b.load(createTable(b, elements), elements.getType());
    return table.getType() == op.getType()
               ? table
               : b.map(element, table, [&](ValueRange it) {
                   return b.resize(it.front(), element);
                 });
  }

  Value rewriteElementwise(Operation *op) {
    if (!OpTrait::hasElementwiseMappableTraits(op) ||
        op->getNumResults() != 1 ||
        !isa<arith::ArithDialect, math::MathDialect>(op->getDialect()))
      return nullptr;
    auto inputs = llvm::filter_to_vector(op->getOperands(), [](Value it) {
      return isa<TensorType>(it.getType());
    });
    return b.map(getElementType(result), inputs, [&](ValueRange elements) {
      IRMapping mapping;
      mapping.map(inputs, elements);
      Value element = b.clone(*op, mapping)->getResult(0);
      element.setType(getElementType(result));
      return element;
    });
  }

private:
  static bool dependsOnData(OffsetSizeAndStrideOpInterface slice) {
    return llvm::any_of(slice.getMixedOffsets(), isOnDevice);
  }

  void guardEqual(OpFoldResult first, OpFoldResult second) {
    if (Value holds =
            b.compare(CmpIPredicate::eq, b.index(first), b.index(second)))
      cf::AssertOp::create(b, holds,
                           "the parts of a concatenation do not agree");
  }

  Value generate(function_ref<Value(ValueRange)> body) {
    return b.generate(cast<RankedTensorType>(result.getType()),
                      b.getExtents(result), body);
  }

  /// `body` gets an element's indices, and what it was.
  Value update(Value tensor, function_ref<Value(ValueRange, Value)> body) {
    return b.map(getElementType(tensor), tensor, [&](ValueRange old) {
      auto at = llvm::map_to_vector(
          llvm::seq(getShape(tensor).size()),
          [&](size_t dim) -> Value { return linalg::IndexOp::create(b, dim); });
      return body(at, old.front());
    });
  }

  Value extract(Value tensor, ValueRange at) {
    return tensor::ExtractOp::create(b, tensor, at);
  }

  Value isBelow(Value index, OpFoldResult end) {
    return b.test(CmpIPredicate::ult, index, b.index(end));
  }

  Value inlineBody(Region &region, ValueRange arguments) {
    IRMapping mapping;
    mapping.map(region.getArguments(), arguments);
    for (Operation &op : region.front().without_terminator())
      b.clone(op, mapping);
    return mapping.lookupOrDefault(
        region.front().getTerminator()->getOperand(0));
  }

  TensorBuilder b;
  Value result;
};

} // namespace

static Value rewriteOp(Operation *op) {
  if (op->getNumResults() == 0 || !isa<TensorType>(op->getResult(0).getType()))
    return nullptr;
  Generalizer generalizer(op);
  return TypeSwitch<Operation *, Value>(op)
      .Case<tensor::PadOp, tensor::ConcatOp, tensor::InsertSliceOp,
            tensor::InsertOp, tensor::ExtractSliceOp, tensor::GenerateOp,
            tensor::SplatOp, tensor::FromElementsOp, tensor::ReshapeOp,
            linalg::FillOp, arith::ConstantOp>(
          [&](auto known) { return generalizer.rewrite(known); })
      .Default([&](Operation *) { return generalizer.rewriteElementwise(op); });
}

void tile::generalize(func::FuncOp function) {
  auto replace = [](Operation &op) {
    if (Value replacement = rewriteOp(&op)) {
      op.getResult(0).replaceAllUsesWith(replacement);
      op.erase();
    }
  };
  for (auto op : function.getOps<tensor::ExtractOp>()) {
    TensorBuilder b(op);
    guardIndices(b, op.getTensor(), op.getIndices());
  }
  // These first, while the host can still read the tensors of their shapes.
  for (Operation *op : llvm::to_vector(function.getOps<tensor::ReshapeOp>()))
    replace(*op);
  llvm::for_each(llvm::make_early_inc_range(function.front()), replace);
}
