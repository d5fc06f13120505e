//===- TensorProgram.cpp - The ops on tensors in a function ---------------===//

#include "Fusion/TensorProgram.h"

#include "Fusion/Checks.h"
#include "Linalg/Host.h"
#include "Linalg/Prepare.h"
#include "mlir/Analysis/SliceAnalysis.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/Matchers.h"
#include "tile/Dialect/Fusion.h"
#include "tile/Dialect/ThreadArithmetic.h"
#include "llvm/ADT/TypeSwitch.h"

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

std::optional<LinalgReduction> LinalgReduction::find(linalg::LinalgOp op,
                                                     unsigned result) {
  SmallVector<Operation *, 1> combiners;
  Value term = matchReduction(op.getRegionOutputArgs(), result, combiners);
  if (!term || combiners.size() != 1)
    return std::nullopt;
  using enum Operator;
  using Found = std::optional<LinalgReduction>;
  auto as = [&](StringRef kind, Operator which) -> Found {
    return LinalgReduction{combiners.front(), term, kind, which};
  };
  // A sum of booleans is their `or`, and a boolean is unsigned.
  if (term.getType().isIndex() ||
      (term.getType().isInteger(1) &&
       !isa<arith::AndIOp, arith::OrIOp, arith::XOrIOp>(combiners.front())))
    return std::nullopt;
  return TypeSwitch<Operation *, Found>(combiners.front())
      .Case([&](arith::AddFOp) { return as("sum", AddF); })
      .Case([&](arith::AddIOp) { return as("sum", AddI); })
      .Case([&](arith::MulFOp) { return as("prod", MulF); })
      .Case([&](arith::MulIOp) { return as("prod", MulI); })
      .Case([&](arith::MaximumFOp) { return as("max", Maximum); })
      .Case([&](arith::MaxNumFOp) { return as("max", MaxNum); })
      .Case([&](arith::MaxSIOp) { return as("max", MaxS); })
      .Case([&](arith::MaxUIOp) { return as("max", MaxU); })
      .Case([&](arith::MinimumFOp) { return as("min", Minimum); })
      .Case([&](arith::MinNumFOp) { return as("min", MinNum); })
      .Case([&](arith::MinSIOp) { return as("min", MinS); })
      .Case([&](arith::MinUIOp) { return as("min", MinU); })
      .Case([&](arith::AndIOp) { return as("bitand", And); })
      .Case([&](arith::OrIOp) { return as("bitor", Or); })
      .Case([&](arith::XOrIOp) { return as("bitxor", Xor); })
      .Default(std::nullopt);
}

static bool isOnTensors(Operation *op) {
  return llvm::any_of(op->getOperandTypes(), llvm::IsaPred<TensorType>) ||
         llvm::any_of(op->getResultTypes(), llvm::IsaPred<TensorType>);
}

TensorProgram::TensorProgram(func::FuncOp function)
    : host(&function.front().front()), function(function) {}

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
  if (!op.hasPureTensorSemantics())
    return op->emitOpError("takes both tensors and memrefs");
  if (failed(checkDivisors(op)))
    return failure();
  for (Operation &inner :
       llvm::make_early_inc_range(op.getBlock()->without_terminator()))
    if (isa<tensor::DimOp>(inner)
            ? failed(read(&inner))
            : !isa<linalg::IndexOp, tensor::ExtractOp, cf::AssertOp>(inner) &&
                  failed(verifyFusible(&inner)))
      return failure();
  if (hasAssertions(*op.getBlock()))
    unchecked.insert(op);

  SmallVector<Product> loops = getLoopExtents(op);
  for (OpOperand &use : op->getOpOperands())
    for (auto [dim, index] :
         llvm::enumerate(op.getMatchingIndexingMap(&use).getResults()))
      if (auto loop = dyn_cast<AffineDimExpr>(index))
        equate(loops[loop.getPosition()], extents.at(use.get())[dim]);
  for (auto [result, init] :
       llvm::zip_equal(op->getResults(), op.getDpsInitsMutable())) {
    AffineMap map = op.getMatchingIndexingMap(&init);
    if (!llvm::all_of(llvm::zip_equal(map.getResults(), getShape(result)),
                      [](auto pair) {
                        auto [index, extent] = pair;
                        return isa<AffineDimExpr>(index) || extent == 1;
                      }) ||
        !map.isProjectedPermutation(/*allowZeroInResults=*/true))
      return op->emitOpError("must write each element of a result by loops of "
                             "its own to be fused; bufferize it first");
    bool reduces = !llvm::all_of(llvm::seq(op.getNumLoops()), [&](unsigned d) {
      return map.isFunctionOfDim(d);
    });
    if ((reduces && !LinalgReduction::find(op, result.getResultNumber())) ||
        (!reduces && map.getNumResults() > 0 && op.getNumReductionLoops() > 0))
      return op->emitOpError("has a body that is not known to be associative, "
                             "so it cannot be fused; bufferize it first");
    define(result, getExtents(init.get()));
  }
  return success();
}

/// A view is not checked as it is read.
void TensorProgram::guardSlice(Operation *op) {
  auto slice = cast<tensor::ExtractSliceOp>(op);
  for (auto [whole, offset, size, step] :
       llvm::zip_equal(getExtents(slice.getSource()), slice.getMixedOffsets(),
                       slice.getMixedSizes(), slice.getMixedStrides())) {
    if (isZeroInteger(offset) && isOneInteger(step) && parse(size) == whole)
      continue;
    Value first = host.index(offset), count = host.index(size);
    Value last =
        host.add(first, host.mul(host.add(count, -1), host.index(step)));
    Value zero = host.index(0), end = host.index(whole.emit(host));
    Value fits = host.both(host.compare(CmpIPredicate::ult, first, end),
                           host.compare(CmpIPredicate::ult, last, end));
    fits = host.both(fits, host.compare(CmpIPredicate::ule, count, end));
    fits = host.both(fits,
                     host.compare(CmpIPredicate::sgt, host.index(step), zero));
    if (Value holds = host.either(fits, host.isZero(count));
        holds && !matchPattern(holds, m_One()))
      cf::AssertOp::create(host, holds, "a slice leaves its tensor");
  }
}

void TensorProgram::readView(Operation *op) {
  SmallVector<Product> source = getExtents(op->getOperand(0)), shape;
  if (auto slice = dyn_cast<tensor::ExtractSliceOp>(op)) {
    guardSlice(op);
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

LogicalResult TensorProgram::read(Operation *op) {
  for (Value value : llvm::concat<Value>(op->getOperands(), op->getResults())) {
    auto type = dyn_cast<TensorType>(value.getType());
    if (type && (!type.hasRank() || type.getRank() > kMaxFusionRank ||
                 !isScalarType(getValueType(type))))
      return op->emitOpError() << "cannot be fused with " << type;
    if (type && isa<BlockArgument>(value))
      return op->emitOpError(
          "takes a tensor that is an argument; pass a "
          "memref, and read it with bufferization.to_tensor");
  }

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
  } else if (runsAlongDims(op)) {
    readAlongDims(op);
  } else if (auto structured = dyn_cast<linalg::LinalgOp>(op)) {
    return readLinalg(structured);
  } else {
    return op->emitOpError("is not among the ops on tensors that can be fused");
  }
  return success();
}

LogicalResult TensorProgram::read() {
  if (!function.getBody().hasOneBlock())
    return function.emitError("a function on tensors must be one block");
  prepareArithmetic(function);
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

  auto ops = llvm::to_vector(llvm::make_pointer_range(function.front()));
  Operation *last = *llvm::find_if(llvm::reverse(ops),
                                   llvm::IsaPred<MaterializeInDestinationOp>);
  for (Operation *op : ops) {
    host.setInsertionPoint(op);
    host.setLoc(CodeBuilder(op).getLoc());
    if (isOnTensors(op)) {
      if (failed(read(op)))
        return failure();
    } else if (op->getNumRegions() > 0 ||
               (!tensorOps.empty() && op->isBeforeInBlock(last) &&
                !isMemoryEffectFree(op) && !isa<cf::AssertOp>(op))) {
      return op->emitOpError("cannot stand among ops on tensors; move it to a "
                             "function of its own");
    }
  }
  host.setInsertionPoint(last);
  host.setLoc(function.getLoc());
  return success();
}

void TensorProgram::eraseTensorOps() {
  for (Operation *op : llvm::reverse(tensorOps))
    op->erase();
  for (Operation &op :
       llvm::make_early_inc_range(llvm::reverse(function.front())))
    if (op.getNumResults() > 0 && isOpTriviallyDead(&op))
      op.erase();
}
