//===- FusionOps.cpp - Formulas, before they are scheduled ----------------===//

#include "FormulaOps.h"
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

static LogicalResult verifyArithmetic(Operation *outer) {
  WalkResult walk = outer->walk([](Operation *op) -> WalkResult {
    return isScalarControlFlow(op) ? success() : verifyFusible(op);
  });
  return failure(walk.wasInterrupted());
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
              : !isa<LoadOp, CheckedOp, LocateOp>(op) && !runsAlongDims(&op) &&
                    failed(verifyArithmetic(&op)))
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

LogicalResult CheckedOp::verify() { return verifyOptionNames(*this); }

LogicalResult FoldOp::verifySymbolUses(SymbolTableCollection &) {
  return success(FoldLike{*this}.getReducer() != nullptr);
}

LogicalResult PrefixOp::verifySymbolUses(SymbolTableCollection &) {
  return success(FoldLike{*this}.getReducer() != nullptr);
}

LogicalResult ScheduleAttr::verify(function_ref<InFlightDiagnostic()> emitError,
                                   Strategy, DenseI64ArrayAttr tile,
                                   int64_t threads, int64_t cluster,
                                   int64_t split, int64_t steps,
                                   int64_t leastBlocks, int64_t mostBlocks,
                                   int64_t bundle, int64_t piece,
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
        Range{"bundle", bundle, 1, kLarge}, Range{"piece", piece, 0, kLarge},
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
