//===- TensorProgram.cpp - The ops on tensors in a function ---------------===//

#include "Fusion/TensorProgram.h"

#include "Fusion/Checks.h"
#include "Linalg/Host.h"
#include "Linalg/Prepare.h"
#include "PassOrder.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/Matchers.h"
#include "tile/Dialect/Fusion.h"
#include "tile/Dialect/ThreadArithmetic.h"

using namespace mlir;
using namespace mlir::tile;

using arith::CmpIPredicate;
using bufferization::MaterializeInDestinationOp;
using bufferization::ToTensorOp;

bool tile::holdsTensorProgram(func::FuncOp function) {
  return !function.getOps<MaterializeInDestinationOp>().empty();
}

bool tile::isTarget(OpOperand &use) {
  auto cutoff = dyn_cast<CutoffOp>(use.getOwner());
  return cutoff && &use == &cutoff.getTargetMutable();
}

bool tile::isOnTensors(Operation *op) {
  return llvm::any_of(op->getOperandTypes(), llvm::IsaPred<TensorType>) ||
         llvm::any_of(op->getResultTypes(), llvm::IsaPred<TensorType>);
}

bool tile::endsStage(Operation *op) {
  if (isOnTensors(op))
    return false;
  return op->getNumRegions() > 0 || op->hasTrait<OpTrait::IsTerminator>() ||
         (!isMemoryEffectFree(op) &&
          !isa<cf::AssertOp, WorkspaceOp, ResultExtentOp>(op));
}

bool tile::isFusible(linalg::LinalgOp op) {
  SmallVector<int> reduced = getReducedLoops(op);
  auto isWhole = [&](OpOperand &init) {
    AffineMap map = op.getMatchingIndexingMap(&init);
    return map.isProjectedPermutation(/*allowZeroInResults=*/true) &&
           llvm::none_of(reduced,
                         [&](int loop) { return map.isFunctionOfDim(loop); }) &&
           llvm::all_of(llvm::zip_equal(map.getResults(), getShape(init.get())),
                        [](auto pair) {
                          auto [index, extent] = pair;
                          return isa<AffineDimExpr>(index) || extent == 1;
                        });
  };
  Operation *cause = nullptr;
  return op.hasPureTensorSemantics() &&
         llvm::all_of(op.getBlock()->without_terminator(),
                      [](Operation &inner) {
                        return isa<linalg::IndexOp, tensor::ExtractOp,
                                   tensor::DimOp, cf::AssertOp>(inner) ||
                               isPureArithmetic(&inner);
                      }) &&
         llvm::all_of(op.getDpsInitsMutable(), isWhole) &&
         (reduced.empty() || Combiner::find(op, cause));
}

TensorProgram::TensorProgram(Operation *member)
    : host(member), function(member->getParentOfType<func::FuncOp>()) {
  while (member->getPrevNode() && !endsStage(member->getPrevNode()))
    member = member->getPrevNode();
  for (; !endsStage(member); member = member->getNextNode())
    ops.push_back(member);
}

bool TensorProgram::isInput(Value tensor) {
  return tensor.getDefiningOp<ToTensorOp>();
}

Product TensorProgram::resolve(const Product &product) const {
  Product resolved = product.constant;
  for (Value value : product.values) {
    auto known = equals.find(value);
    resolved = resolved * (known == equals.end() ? Product::of(value)
                                                 : resolve(known->second));
  }
  return resolved;
}

SmallVector<Product> TensorProgram::getExtents(Value tensor) const {
  return llvm::map_to_vector(extents.at(tensor),
                             [&](const Product &it) { return resolve(it); });
}

View TensorProgram::getView(Value buffer) {
  View view = reader.read(buffer);
  for (Product &stride : view.strides)
    stride = resolve(stride);
  return view;
}

Value TensorProgram::getBuffer(Value tensor) {
  if (isInput(tensor))
    return tensor.getDefiningOp()->getOperand(0);
  Value &workspace = workspaces[tensor];
  Type element = getValueType(tensor.getType());
  auto named = dyn_cast<NameLoc>(tensor.getLoc());
  if (!workspace)
    workspace = allocateTemporary(
        host,
        llvm::map_to_vector(getExtents(tensor),
                            [&](const Product &it) { return it.emit(host); }),
        element.isIndex() ? host.getI64Type() : element,
        named ? named.getName().strref() : "temporary");
  return workspace;
}

void TensorProgram::equate(const Product &first, const Product &second) {
  Product a = resolve(first), b = resolve(second);
  if (a == b)
    return;
  if (Value holds = host.compare(CmpIPredicate::eq, host.index(a.emit(host)),
                                 host.index(b.emit(host))))
    cf::AssertOp::create(host, holds,
                         "the extents of the arguments do not agree");
  for (auto [lone, other] : {std::tie(b, a), std::tie(a, b)}) {
    if (lone.constant == 1 && lone.values.size() == 1 &&
        !llvm::is_contained(other.values, lone.values.front())) {
      equals[lone.values.front()] = other;
      return;
    }
  }
}

void TensorProgram::define(Value tensor, ArrayRef<Product> shape) {
  for (auto [extent, declared] : llvm::zip_equal(shape, getShape(tensor)))
    if (!ShapedType::isDynamic(declared))
      equate(declared, extent);
  extents[tensor].assign(shape.begin(), shape.end());
}

SmallVector<Product> TensorProgram::getLoopExtents(linalg::LinalgOp op) const {
  SmallVector<Product> loops(op.getNumLoops());
  for (OpOperand &use : llvm::reverse(op->getOpOperands()))
    for (auto [dim, index] :
         llvm::enumerate(op.getMatchingIndexingMap(&use).getResults()))
      if (auto loop = dyn_cast<AffineDimExpr>(index))
        loops[loop.getPosition()] = resolve(extents.at(use.get())[dim]);
  return loops;
}

LogicalResult TensorProgram::readLinalg(linalg::LinalgOp op) {
  if (!isFusible(op))
    return emitNeedsPass(op, "convert-linalg-to-tile");
  if (failed(checkDivisors(op)))
    return failure();
  for (auto dim : llvm::to_vector(op.getBlock()->getOps<tensor::DimOp>()))
    if (failed(read(dim)))
      return failure();
  if (Operation *cause = nullptr; !getReducedLoops(op).empty())
    combiners.emplace(op, *Combiner::find(op, cause));
  if (hasAssertions(*op.getBlock()))
    unchecked.insert(op);

  SmallVector<Product> loops = getLoopExtents(op);
  for (OpOperand &use : op->getOpOperands())
    for (auto [dim, index] :
         llvm::enumerate(op.getMatchingIndexingMap(&use).getResults()))
      if (auto loop = dyn_cast<AffineDimExpr>(index))
        equate(loops[loop.getPosition()], extents.at(use.get())[dim]);
  for (auto [result, init] :
       llvm::zip_equal(op->getResults(), op.getDpsInits()))
    define(result, getExtents(init));
  return success();
}

void TensorProgram::readView(Operation *op) {
  SmallVector<Product> source = getExtents(op->getOperand(0)), shape;
  if (auto slice = dyn_cast<tensor::ExtractSliceOp>(op)) {
    // A view is not checked as it is read.
    guardSlice(
        host, slice,
        llvm::map_to_vector(
            llvm::zip_equal(source, slice.getMixedSizes()), [&](auto pair) {
              auto [whole, size] = pair;
              return parse(size) == whole ? size : whole.emit(host);
            }));
    llvm::SmallBitVector dropped = slice.getDroppedDims();
    for (auto [dim, size] : llvm::enumerate(slice.getMixedSizes()))
      if (!dropped[dim])
        shape.push_back(parse(size));
  } else if (auto expand = dyn_cast<tensor::ExpandShapeOp>(op)) {
    for (OpFoldResult size : expand.getMixedOutputShape())
      shape.push_back(parse(size));
    for (auto [whole, group] :
         llvm::zip_equal(source, expand.getReassociationIndices())) {
      Product product;
      for (int64_t dim : group)
        product = product * shape[dim];
      equate(whole, product);
    }
  } else if (auto collapse = dyn_cast<tensor::CollapseShapeOp>(op)) {
    for (const ReassociationIndices &group :
         collapse.getReassociationIndices()) {
      Product &product = shape.emplace_back();
      for (int64_t dim : group)
        product = product * source[dim];
    }
  } else {
    shape = source;
  }
  define(op->getResult(0), shape);
}

void TensorProgram::equateAll(ArrayRef<Product> first,
                              ArrayRef<Product> second) {
  for (auto [a, b] : llvm::zip_equal(first, second))
    equate(a, b);
}

void TensorProgram::readAlongDims(Operation *op) {
  SmallVector<Product> source = getExtents(op->getOperand(0)), shape;
  for (auto [dim, extent] : llvm::enumerate(source)) {
    if (isa<PrefixOp>(op) || !contains(getNamedDims(op), dim))
      shape.push_back(extent);
    else if (Value slots = getSlot(op))
      shape.push_back(parse(slots));
  }
  for (OpOperand &use : op->getOpOperands())
    if (isa<TensorType>(use.get().getType()) && &use != getOffsets(op))
      equateAll(isTarget(use) ? shape : source, getExtents(use.get()));
  for (Value result : op->getResults())
    define(result, shape);
}

void TensorProgram::readDot(DotOp op) {
  SmallVector<Product> a = getExtents(op.getA()), b = getExtents(op.getB());
  equate(a.back(), b.back());
  equateAll(ArrayRef(a).take_back(b.size()).drop_back(2),
            ArrayRef(b).drop_back(2));
  a.back() = b[b.size() - 2];
  define(op, a);
}

LogicalResult TensorProgram::read(Operation *op) {
  for (Value value : llvm::concat<Value>(op->getOperands(), op->getResults())) {
    auto type = dyn_cast<TensorType>(value.getType());
    if (type && (!type.hasRank() || type.getRank() > kMaxFusionRank ||
                 !isScalarType(getValueType(type))))
      return op->emitOpError() << "cannot be fused with " << type;
  }
  for (Value used : getUsedValues(op))
    if (isa<TensorType>(used.getType()) && !extents.contains(used))
      return emitNeedsPass(op, "convert-linalg-to-tile");

  if (auto dim = dyn_cast<tensor::DimOp>(op)) {
    SmallVector<Product> shape = getExtents(dim.getSource());
    auto which = static_cast<size_t>(dim.getConstantIndex().value_or(-1));
    if (which >= shape.size())
      return op->emitOpError("needs a constant dimension to be fused");
    dim.replaceAllUsesWith(host.index(shape[which].emit(host)));
    dim.erase();
    return success();
  }
  tensorOps.push_back(op);
  if (auto input = dyn_cast<ToTensorOp>(op)) {
    if (failed(verifyBuffer(op, input.getBuffer())))
      return failure();
    if (llvm::any_of(results, [&](const Result &result) {
          return getRoot(result.buffer) == getRoot(input.getBuffer());
        }))
      return op->emitOpError("reads a result's memref; use the tensor instead");
    define(input, reader.read(input.getBuffer()).extents);
  } else if (auto output = dyn_cast<MaterializeInDestinationOp>(op)) {
    if (op->getNumResults() != 0)
      return op->emitOpError("must write to a memref");
    if (failed(verifyBuffer(op, output.getDest())))
      return failure();
    equateAll(getExtents(output.getSource()),
              reader.read(output.getDest()).extents);
    results.push_back({output.getSource(), output.getDest()});
  } else if (auto empty = dyn_cast<tensor::EmptyOp>(op)) {
    define(empty,
           llvm::map_to_vector(empty.getMixedSizes(),
                               [&](OpFoldResult it) { return parse(it); }));
  } else if (SplatElementsAttr splat; matchPattern(op, m_Constant(&splat))) {
    define(op->getResult(0),
           llvm::to_vector_of<Product>(getShape(op->getResult(0))));
  } else if (isa<tensor::CastOp, tensor::BitcastOp, tensor::ExpandShapeOp,
                 tensor::CollapseShapeOp, tensor::ExtractSliceOp,
                 linalg::SoftmaxOp>(op)) {
    readView(op);
  } else if (auto locate = dyn_cast<LocateOp>(op)) {
    for (Value result : op->getResults())
      define(result, parse(locate.getIndex()));
  } else if (auto dot = dyn_cast<DotOp>(op)) {
    readDot(dot);
  } else if (runsAlongDims(op)) {
    readAlongDims(op);
  } else if (auto structured = dyn_cast<linalg::LinalgOp>(op)) {
    return readLinalg(structured);
  } else {
    return op->emitOpError("is not among the ops on tensors that Tilefold "
                           "takes; lower it to linalg first");
  }
  return success();
}

LogicalResult TensorProgram::read() {
  // An extent is taken from the array of the highest rank that has its name,
  // since a call specialises on that one.
  auto arrays = llvm::filter_to_vector(function.getArguments(), [](Value it) {
    auto type = dyn_cast<MemRefType>(it.getType());
    return type && type.isStrided();
  });
  std::ranges::sort(arrays, {}, [](BlockArgument it) {
    return std::pair(-std::ssize(getShape(it)), it.getArgNumber());
  });
  host.setInsertionPointToStart(&function.front());
  for (Value array : arrays)
    reader.read(array);

  Operation *last = *llvm::find_if(llvm::reverse(ops),
                                   llvm::IsaPred<MaterializeInDestinationOp>);
  for (Operation *op : ops) {
    host.setInsertionPoint(op);
    host.setLoc(CodeBuilder(op).getLoc());
    if (isOnTensors(op) && failed(read(op)))
      return failure();
  }
  host.setInsertionPoint(last);
  host.setLoc(function.getLoc());
  return success();
}

LogicalResult TensorProgram::eraseTensorOps() {
  for (Operation *op : llvm::reverse(tensorOps)) {
    if (!op->use_empty())
      return emitNeedsPass(*op->user_begin(), "convert-linalg-to-tile");
    op->erase();
  }
  for (Operation &op :
       llvm::make_early_inc_range(llvm::reverse(function.front())))
    if (op.getNumResults() > 0 && isOpTriviallyDead(&op))
      op.erase();
  return success();
}
