//===- FusionOps.cpp - Formulas, before they are scheduled ----------------===//

#include "FormulaOps.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/TypeUtilities.h"
#include "mlir/Interfaces/ViewLikeInterface.h"
#include "tile/Dialect/Annotations.h"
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

static LogicalResult verifyArithmetic(Operation *outer) {
  WalkResult walk = outer->walk([](Operation *op) -> WalkResult {
    return isScalarControlFlow(op) ? success() : verifyFusible(op);
  });
  return failure(walk.wasInterrupted());
}

static LogicalResult verifyOwnIndices(Operation *op, ValueRange indices) {
  llvm::SmallDenseSet<Value> seen;
  for (Value index : indices) {
    bool isOwn =
        isa<BlockArgument>(index) && index.getParentBlock() == op->getBlock();
    if (isOwn ? !seen.insert(index).second : !isZeroInteger(index))
      return op->emitOpError(
          "takes distinct indices of its fusion, or 0, as indices");
  }
  return success();
}

LogicalResult FusionOp::verifyRegions() {
  if (getBody()->back().getNumOperands() != 0)
    return emitOpError("has no results to yield");
  for (Operation &op : getBody()->without_terminator()) {
    auto store = dyn_cast<StoreOp>(op);
    if (store ? failed(verifyOwnIndices(store, store.getIndices()))
              : !isa<LoadOp, CheckedOp, LocateOp, DotOp>(op) &&
                    !runsAlongDims(&op) && failed(verifyArithmetic(&op)))
      return failure();
  }
  FusionStructure structure(*this);
  if (structure.obstacle)
    return structure.obstacle->emitOpError(structure.complaint);
  return success();
}

LogicalResult FoldOp::verify() {
  return verifyFormulaOp(*this, getSources(), {.takesSeveralDims = true});
}

LogicalResult PrefixOp::verify() {
  if (failed(verifyFormulaOp(*this, getSources(), {.keepsDim = true})))
    return failure();
  if (getSegmented() &&
      (getSources().size() < 2 ||
       !getElementTypeOrSelf(getSources().back()).isInteger(1)))
    return emitOpError(
        "is segmented, so it takes flags of i1 after its sources");
  return success();
}

static LogicalResult verifyRows(DotOp op, Value buffer, ValueRange indices) {
  if (!isa<MemRefType>(buffer.getType()) || getScope(buffer) != Scope::Global ||
      getShape(buffer).size() != indices.size() + 1)
    return op.emitOpError("expects a global memref, with an index for each "
                          "dimension but the last");
  return success(succeeded(verifyBuffer(op, buffer)) &&
                 succeeded(verifyOwnIndices(op, indices)));
}

static LogicalResult verifyOnTensors(DotOp op) {
  if (op->getNumOperands() != 2 ||
      !llvm::all_of(
          llvm::concat<Value>(op->getOperands(), op->getResults()),
          [](Value it) { return isa<RankedTensorType>(it.getType()); }))
    return op.emitOpError("takes two tensors and gives one, outside a fusion");
  ArrayRef<int64_t> a = getShape(op.getA()), b = getShape(op.getB());
  ArrayRef<int64_t> product = getShape(op.getResult());
  if (b.size() < 2 || a.size() < b.size() || product.size() != a.size() ||
      !llvm::equal(a.drop_back(), product.drop_back(), mayBeEqual) ||
      !mayBeEqual(b[b.size() - 2], product.back()) ||
      !llvm::equal(a.take_back(b.size()).drop_back(2), b.drop_back(2),
                   mayBeEqual))
    return op.emitOpError() << "cannot make " << formatShape(product) << " of "
                            << formatShape(a) << " and " << formatShape(b);
  return success();
}

LogicalResult DotOp::verify() {
  Type element = getElementType(getA());
  if (!element.isFloat(16) || getElementType(getB()) != element ||
      !getElementTypeOrSelf(getType()).isF32())
    return emitOpError("multiplies two operands of f16 or of bf16, into f32");
  if (!isa<FusionOp>((*this)->getParentOp())
          ? failed(verifyOnTensors(*this))
          : failed(verifyRows(*this, getA(), getAIndices())) ||
                failed(verifyRows(*this, getB(), getBIndices())))
    return failure();
  if (isa<MemRefType>(getA().getType()) && !getType().isF32())
    return emitOpError("gives an f32 in a fusion");
  if (!mayBeEqual(getShape(getA()).back(), getShape(getB()).back()))
    return emitOpError("expects operands whose last extents are equal");
  if (getPart() && (!getParts() || getPartsAttr().getInt() < 1))
    return emitOpError("expects a positive number of parts");
  if (getPart() && failed(verifyOwnIndices(*this, getPart())))
    return failure();
  return verifyOptionNames(*this);
}

LogicalResult CheckedOp::verify() { return verifyOptionNames(*this); }

LogicalResult FoldOp::verifySymbolUses(SymbolTableCollection &) {
  return success(FoldLike{*this}.getReducer() != nullptr);
}

LogicalResult PrefixOp::verifySymbolUses(SymbolTableCollection &) {
  return success(FoldLike{*this}.getReducer() != nullptr);
}

LogicalResult
ScheduleAttr::verify(function_ref<InFlightDiagnostic()> emitError, Strategy,
                     DenseI64ArrayAttr tile, int64_t threads, int64_t cluster,
                     int64_t split, int64_t steps, int64_t leastBlocks,
                     int64_t mostBlocks, int64_t bundle, int64_t piece,
                     DenseI64ArrayAttr windows, int64_t lookahead,
                     int64_t residentBlocks, int64_t depth, int64_t stages,
                     int64_t blocks, int64_t band) {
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
        Range{"bundle", bundle, 1, kLarge}, Range{"piece", piece, 0, kLarge},
        Range{"windows", members, 1, kMaxThreads},
        Range{"lookahead", lookahead, 0, kLarge},
        Range{"resident_blocks", residentBlocks, 0, kMostResidentBlocks},
        Range{"depth", depth, 0, kMaxThreads},
        Range{"stages", stages, 1, kMaxStages},
        Range{"blocks", blocks, 0, kLarge}, Range{"band", band, 1, kLarge}}) {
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
