//===- Fusion.cpp - What the values of a fusion depend on -----------------===//

#include "tile/Dialect/Fusion.h"

#include "mlir/IR/TypeUtilities.h"
#include "tile/Dialect/Reduction.h"

using namespace mlir;
using namespace mlir::tile;

SmallVector<int> tile::listDims(DimSet dims) {
  SmallVector<int> list;
  for (; dims; dims &= dims - 1)
    list.push_back(llvm::countr_zero(dims));
  return list;
}

std::optional<FoldLike> FoldLike::get(Operation *op) {
  if (!isa_and_nonnull<FoldOp, PrefixOp>(op))
    return std::nullopt;
  return FoldLike{op};
}

StringRef FoldLike::getKind() const {
  auto kind = op->getAttrOfType<StringAttr>("reducer");
  return kind ? kind.strref() : "";
}

int64_t FoldLike::getRank() const {
  auto fusion = dyn_cast<FusionOp>(op->getParentOp());
  return fusion ? std::ssize(fusion.getStaticExtents())
                : std::ssize(getShape(op->getOperand(0)));
}

DimSet FoldLike::getDims() const {
  DimSet dims = 0;
  for (int64_t dim : op->getAttrOfType<DenseI64ArrayAttr>("dims").asArrayRef())
    dims |= getDimSet(dim < 0 ? dim + getRank() : dim);
  return dims;
}

static SmallVector<Type, 2> getElementTypes(TypeRange types, bool isUnsigned) {
  return llvm::map_to_vector<2>(types, [&](Type type) -> Type {
    type = getElementTypeOrSelf(type);
    if (!isUnsigned || !type.isInteger() || type.isInteger(1))
      return type;
    return IntegerType::get(type.getContext(), type.getIntOrFloatBitWidth(),
                            IntegerType::Unsigned);
  });
}

SmallVector<Type, 2> FoldLike::getSourceTypes() const {
  return getElementTypes(op->getOperandTypes(),
                         op->hasAttr("unsigned_sources"));
}

SmallVector<Type, 2> FoldLike::getResultTypes() const {
  return getElementTypes(op->getResultTypes(), op->hasAttr("unsigned_results"));
}

std::unique_ptr<Reducer> FoldLike::getReducer() const {
  return tile::getReducer(op, getSourceTypes(), getResultTypes());
}

FusionStructure::Facts FusionStructure::merge(ValueRange operands) const {
  Facts merged;
  for (Value operand : operands) {
    Facts known = facts.lookup(operand);
    merged.dims |= known.dims;
    merged.reduced |= known.reduced;
    merged.latest |= known.latest;
    merged.level = std::max(merged.level, known.level);
  }
  return merged;
}

FusionStructure::FusionStructure(FusionOp fusion, int nearestDim) {
  for (BlockArgument index : fusion.getIndices()) {
    facts[index].dims = getDimSet(index.getArgNumber());
    all |= getDimSet(index.getArgNumber());
  }
  DimSet first = 0, second = 0;
  for (Operation &op : fusion.getBody()->without_terminator()) {
    Facts found = merge(op.getOperands());
    if (auto store = dyn_cast<StoreOp>(op))
      stores.push_back(store);
    if (std::optional<FoldLike> fold = FoldLike::get(&op)) {
      DimSet dims = fold->getDims();
      (fold->isPrefix() ? prefixes : folds).push_back(*fold);
      found.dims = fold->isPrefix() ? found.dims | dims : found.dims & ~dims;
      found.reduced |= dims;
      found.latest = fold->isPrefix() ? found.latest | dims : dims;
      found.level += fold->isPrefix() ? 0 : 1;
      if (!first)
        first = dims;
      else if (!second && !(dims & first))
        second = dims;
    }
    for (Value result : op.getResults())
      facts[result] = found;
  }

  if (nearestDim != kNoDim && contains(second, nearestDim))
    std::swap(first, second);
  classify(first, second);
  if (!obstacle || !second)
    return;
  classify(second, first);
  if (obstacle)
    classify(first, second);
}

DimSet FusionStructure::getDomain(Operation *op) const {
  if (auto store = dyn_cast<StoreOp>(op))
    return merge(store.getIndices()).dims;
  return merge(op->getOperands()).dims | FoldLike{op}.getDims();
}

void FusionStructure::classify(DimSet asRow, DimSet asColumn) {
  row = asRow;
  column = asColumn;
  obstacle = nullptr;
  auto require = [&](bool holds, Operation *op, StringRef otherwise) {
    if (holds || obstacle)
      return;
    obstacle = op;
    complaint = otherwise;
  };
  for (FoldLike fold : llvm::concat<FoldLike>(folds, prefixes)) {
    DimSet dims = fold.getDims();
    require(dims == row || (dims == column && !fold.isPrefix()), fold.op,
            "runs along other dimensions than the fusion's row");
    require(!(merge(fold.op->getOperands()).reduced & column), fold.op,
            "uses a reduction along other dimensions");
  }
  for (StoreOp store : stores) {
    Facts value = facts.lookup(store.getValue());
    DimSet lacking = all & ~getDomain(store);
    require(!(value.dims & lacking), store,
            "lacks an index that its value depends on");
    require(llvm::is_contained({DimSet{0}, row, column, row | column}, lacking),
            store, "lacks indices other than those of the row or the column");
    require(!(value.latest & (lacking & column ? row : column)), store,
            "needs reductions along rows and along columns to be complete");
  }
}

SmallVector<Operation *> tile::getSlice(FusionOp fusion, ValueRange values,
                                        function_ref<bool(Value)> isGiven) {
  SetVector<Operation *> found;
  SmallVector<Value> pending(values);
  while (!pending.empty()) {
    Value value = pending.pop_back_val();
    Operation *op = value.getDefiningOp();
    if (op && op->getParentOp() == fusion && !(isGiven && isGiven(value)) &&
        found.insert(op))
      llvm::append_range(pending, op->getOperands());
  }
  auto slice = llvm::to_vector(found);
  llvm::sort(slice,
             [](Operation *a, Operation *b) { return a->isBeforeInBlock(b); });
  return slice;
}
