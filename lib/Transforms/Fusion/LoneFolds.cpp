//===- LoneFolds.cpp - Fusions that are one reduction or scan -------------===//

#include "Fusion/LoneFolds.h"

#include "Fusion/Editing.h"
#include "Reducers.h"
#include "Schedule/Views.h"
#include "tile/Dialect/Annotations.h"
#include "tile/Dialect/Limits.h"

using namespace mlir;
using namespace mlir::tile;

/// Whether the access goes over all of its buffer, along `dims` in order.
static bool isWhole(FusionOp fusion, const Access &access, DimSet dims) {
  ScratchScope scratch(fusion);
  CodeBuilder b(fusion);
  ViewReader reader(b);
  SmallVector<Value> indices;
  SmallVector<Product> extents;
  for (int dim : listDims(dims)) {
    indices.push_back(fusion.getIndices()[dim]);
    extents.push_back(reader.parse(fusion.getExtents()[dim]));
  }
  return llvm::equal(access.indices, indices) &&
         reader.read(access.getBuffer()).extents == extents;
}

static Value findSource(FusionOp fusion, FoldLike fold, Value source, Type type,
                        DimSet all) {
  Value element = skipWidening(fold, source);
  Operation *extension = source.getDefiningOp();
  // These kinds convert each element to their result's type.
  bool isExtended =
      isa_and_nonnull<arith::ExtSIOp, arith::ExtUIOp>(extension) &&
      llvm::is_contained({"sum", "prod"}, fold.getKind()) &&
      source.getType() == fold.op->getResult(0).getType() &&
      !fold.op->hasAttr("accumulator");
  auto load =
      (isExtended ? extension->getOperand(0) : element).getDefiningOp<LoadOp>();
  if (!load || !isWhole(fusion, *Access::get(load), all))
    return nullptr;
  bool isWantedUnsigned =
      isExtended ? isa<arith::ExtUIOp>(extension) : isUnsigned(type);
  return isUnsigned(getElementType(load.getBuffer())) == isWantedUnsigned
             ? load.getBuffer()
             : nullptr;
}

static Value findDest(FusionOp fusion, FoldLike fold, Value result, Type type,
                      DimSet dims) {
  // A kind accumulates in f32 for a narrow destination too.
  if (result.hasOneUse() && result.getType().isF32() && !fold.getKind().empty())
    if (auto narrow = dyn_cast<arith::TruncFOp>(*result.user_begin());
        narrow && narrow.getType().getIntOrFloatBitWidth() == 16)
      result = narrow;
  auto store =
      result.hasOneUse() ? dyn_cast<StoreOp>(*result.user_begin()) : nullptr;
  if (!store || !isWhole(fusion, *Access::get(store), dims) ||
      isUnsigned(getElementType(store.getBuffer())) != isUnsigned(type))
    return nullptr;
  return store.getBuffer();
}

LogicalResult tile::replaceLoneFold(FusionOp fusion) {
  FusionStructure structure(fusion);
  if (structure.folds.size() + structure.prefixes.size() != 1 ||
      structure.slots || hasSegmentsToLift(fusion) ||
      std::ssize(fusion.getIndices()) > kMaxRank)
    return failure();
  FoldLike fold =
      structure.folds.empty() ? structure.prefixes[0] : structure.folds[0];
  if (structure.stores.size() != fold.op->getNumResults())
    return failure();
  SmallVector<Value> sources, dests;
  for (auto [source, type] :
       llvm::zip_equal(fold.op->getOperands(), fold.getSourceTypes()))
    sources.push_back(findSource(fusion, fold, source, type, structure.all));
  for (auto [result, type] :
       llvm::zip_equal(fold.op->getResults(), fold.getResultTypes()))
    dests.push_back(findDest(fusion, fold, result, type,
                             fold.isPrefix() ? structure.all
                                             : structure.all & ~structure.row));
  if (llvm::is_contained(llvm::concat<Value>(sources, dests), nullptr))
    return failure();

  CodeBuilder b(fusion);
  b.setLoc(CodeBuilder(fold.op).getLoc());
  Attribute reducer = fold.op->getAttr("reducer");
  DenseI64ArrayAttr dims = b.getDenseI64ArrayAttr(
      llvm::to_vector_of<int64_t>(listDims(structure.row)));
  Operation *op;
  if (auto prefix = dyn_cast<PrefixOp>(fold.op))
    op = ScanOp::create(b, reducer, sources, dests, ValueRange(), ValueRange(),
                        /*position=*/nullptr, ValueRange(), dims,
                        prefix.getExclusiveAttr(), prefix.getReverseAttr(),
                        TypeAttr(), UnitAttr(), IntegerAttr(), UnitAttr());
  else
    op = ReduceOp::create(b, reducer, sources, dests, dims);
  copyOptions(fold.op, op, /*keepsState=*/false);
  op->setDiscardableAttrs(fusion->getDiscardableAttrDictionary());
  fusion.erase();
  return success();
}
