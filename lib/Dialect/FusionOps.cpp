//===- FusionOps.cpp - Formulas, before they are scheduled ----------------===//

#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Interfaces/ViewLikeInterface.h"
#include "tile/Dialect/Fusion.h"
#include "tile/Dialect/Limits.h"
#include "tile/Dialect/ThreadArithmetic.h"

using namespace mlir;
using namespace mlir::tile;

void FusionOp::build(OpBuilder &builder, OperationState &result,
                     ArrayRef<OpFoldResult> extents) {
  auto [staticExtents, dynamicExtents] = decomposeMixedValues(extents);
  build(builder, result, dynamicExtents, staticExtents);
  Region &body = *result.regions.front();
  ensureTerminator(body, builder, result.location);
  for (size_t dim = 0; dim < extents.size(); ++dim)
    body.addArgument(builder.getIndexType(), result.location);
}

SmallVector<OpFoldResult> FusionOp::getExtents() {
  return getMixedValues(getStaticExtents(), getDynamicExtents(), getContext());
}

LogicalResult FusionOp::verify() {
  ArrayRef<int64_t> extents = getStaticExtents();
  if (extents.size() > kMaxFusionRank)
    return emitError() << "a fusion has at most " << kMaxFusionRank
                       << " dimensions, but found " << extents.size();
  if (failed(verifyListOfOperandsOrIntegers(*this, "extent", extents.size(),
                                            extents, getDynamicExtents())))
    return failure();
  for (int64_t extent : extents)
    if (extent < 0 && !ShapedType::isDynamic(extent))
      return emitError() << "an extent cannot be negative, but found "
                         << extent;
  if (getIndices().size() != extents.size() ||
      !llvm::all_of(getBody()->getArgumentTypes(), llvm::IsaPred<IndexType>))
    return emitOpError() << "expected an index for each of " << extents.size()
                         << " extents, but found " << getIndices().size();
  return verifyOptionNames(*this);
}

LogicalResult tile::verifyFusible(Operation *op) {
  if (isSourceArithmetic(op))
    return success();
  return op->emitOpError("is not among the ops that a fusion may hold");
}

static LogicalResult verifyStore(StoreOp store) {
  llvm::SmallDenseSet<Value> seen;
  for (Value index : store.getIndices()) {
    bool isOwn = isa<BlockArgument>(index) &&
                 index.getParentBlock() == store->getBlock();
    if (isOwn ? !seen.insert(index).second : !isZeroInteger(index))
      return store.emitOpError(
          "takes distinct indices of its fusion, or 0, as indices");
  }
  return success();
}

LogicalResult FusionOp::verifyRegions() {
  if (getBody()->back().getNumOperands() != 0)
    return emitOpError("has no results to yield");
  for (Operation &op : getBody()->without_terminator()) {
    auto store = dyn_cast<StoreOp>(op);
    if (store ? failed(verifyStore(store))
              : !isa<LoadOp, FoldOp, PrefixOp, CheckedOp>(op) &&
                    failed(verifyFusible(&op)))
      return failure();
  }
  FusionStructure structure(*this);
  if (structure.obstacle)
    return structure.obstacle->emitOpError(structure.complaint);
  return success();
}

static LogicalResult verifyTypes(FoldLike fold) {
  Operation *op = fold.op;
  bool isInFusion = isa<FusionOp>(op->getParentOp());
  if (op->getNumOperands() == 0 || op->getNumResults() == 0)
    return op->emitOpError("needs a source and a result");
  for (TypeRange types :
       {TypeRange(op->getOperandTypes()), TypeRange(op->getResultTypes())}) {
    for (Type type : types) {
      Type element = getElementTypeOrSelf(type);
      if ((isInFusion ? type != element : !isa<RankedTensorType>(type)) ||
          !isScalarType(element) || element.isIndex())
        return op->emitOpError()
               << "expected " << (isInFusion ? "scalars" : "tensors")
               << " of floats or signless integers, but found " << type;
    }
  }
  return success();
}

static LogicalResult verifyDims(FoldLike fold) {
  auto dims = fold.op->getAttrOfType<DenseI64ArrayAttr>("dims");
  int64_t rank = fold.getRank();
  auto isInRange = [&](int64_t dim) { return -rank <= dim && dim < rank; };
  bool mayHaveNone = !isa<FusionOp>(fold.op->getParentOp()) && !fold.isPrefix();
  if (!dims || rank > kMaxFusionRank ||
      !llvm::all_of(dims.asArrayRef(), isInRange) ||
      llvm::popcount(fold.getDims()) != dims.size() ||
      (dims.empty() && !mayHaveNone) || (fold.isPrefix() && dims.size() != 1))
    return fold.op->emitOpError()
           << "expected 'dim' with "
           << (fold.isPrefix() ? "one dimension" : "distinct dimensions")
           << " of " << rank;
  return success();
}

static LogicalResult verifyShapes(FoldLike fold) {
  Operation *op = fold.op;
  ArrayRef<int64_t> source = getShape(op->getOperand(0));
  SmallVector<int64_t> result;
  for (auto [dim, extent] : llvm::enumerate(source))
    if (fold.isPrefix() || !contains(fold.getDims(), dim))
      result.push_back(extent);
  auto expect = [&](ValueRange values, ArrayRef<int64_t> shape) {
    for (Value value : values)
      if (!llvm::equal(getShape(value), shape, mayBeEqual))
        return LogicalResult(op->emitOpError()
                             << "expected the shape [" << formatShape(shape)
                             << "], but found " << value.getType());
    return success();
  };
  return success(succeeded(expect(op->getOperands(), source)) &&
                 succeeded(expect(op->getResults(), result)));
}

static LogicalResult verifyFoldLike(Operation *op) {
  FoldLike fold{op};
  if (!isa<FusionOp, func::FuncOp>(op->getParentOp()))
    return op->emitOpError("must stand directly in a function or a fusion");
  return success(
      succeeded(verifyOptionNames(op)) && succeeded(verifyTypes(fold)) &&
      succeeded(verifyDims(fold)) &&
      (isa<FusionOp>(op->getParentOp()) || succeeded(verifyShapes(fold))));
}

LogicalResult FoldOp::verify() { return verifyFoldLike(*this); }
LogicalResult PrefixOp::verify() { return verifyFoldLike(*this); }

LogicalResult CheckedOp::verify() { return verifyOptionNames(*this); }

LogicalResult FoldOp::verifySymbolUses(SymbolTableCollection &) {
  std::unique_ptr<Reducer> reducer = FoldLike{*this}.getReducer();
  if (reducer && !reducer->getTraits().commutes)
    return emitOpError("needs a commutative reducer; 'tile.reduce' takes any");
  return success(reducer != nullptr);
}

LogicalResult PrefixOp::verifySymbolUses(SymbolTableCollection &) {
  return success(FoldLike{*this}.getReducer() != nullptr);
}

LogicalResult ScheduleAttr::verify(function_ref<InFlightDiagnostic()> emitError,
                                   Strategy, DenseI64ArrayAttr tile,
                                   int64_t threads, int64_t cluster,
                                   int64_t split, int64_t steps,
                                   int64_t leastBlocks, int64_t mostBlocks,
                                   bool, int64_t bundle,
                                   DenseI64ArrayAttr windows, int64_t lookahead,
                                   int64_t residentBlocks) {
  constexpr int64_t kLarge = int64_t{1} << 24;
  constexpr int64_t kMostResidentBlocks = 16;
  struct Range {
    StringRef key;
    ArrayRef<int64_t> numbers;
    int64_t least, most;
  };
  ArrayRef<int64_t> members = windows ? windows : ArrayRef<int64_t>();
  for (auto [key, numbers, least, most] :
       {Range{"tile", tile, 1, kLarge},
        Range{"threads", threads, 1, kMaxThreads},
        Range{"cluster", cluster, 1, kMaxClusterSize},
        Range{"split", split, -1, tile.size() - 1},
        Range{"steps", steps, 1, kLarge},
        Range{"least_blocks", leastBlocks, 0, mostBlocks},
        Range{"most_blocks", mostBlocks, 0, kLarge},
        Range{"bundle", bundle, 1, kLarge},
        Range{"windows", members, 1, kMaxThreads},
        Range{"lookahead", lookahead, 0, kLarge},
        Range{"resident_blocks", residentBlocks, 0, kMostResidentBlocks}}) {
    uint64_t product = 1;
    for (int64_t number : numbers) {
      if (number < least || number > most)
        return emitError() << "expected '" << key << "' from " << least
                           << " to " << most << ", but found " << number;
      product = llvm::SaturatingMultiply<uint64_t>(product, std::abs(number));
    }
    if (product > kLarge)
      return emitError() << "the product of '" << key << "' is at most "
                         << kLarge;
  }
  return success();
}
