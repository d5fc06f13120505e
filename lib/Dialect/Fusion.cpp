//===- Fusion.cpp - What the values of a fusion depend on -----------------===//

#include "tile/Dialect/Fusion.h"

#include "mlir/IR/TypeUtilities.h"
#include "mlir/Transforms/RegionUtils.h"
#include "tile/Dialect/Reduction.h"
#include "llvm/ADT/TypeSwitch.h"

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
  return kind && !keepsState() ? kind.strref() : "";
}

bool FoldLike::needsOrder() const {
  Reducer::Traits traits = getReducer()->getTraits();
  return traits.usesPosition || (!traits.commutes && !isPrefix());
}

SmallVector<Value> tile::getUsedValues(Operation *op) {
  SmallVector<Value> values = op->getOperands();
  visitUsedValuesDefinedAbove(
      op->getRegions(), [&](OpOperand *use) { values.push_back(use->get()); });
  return values;
}

int64_t tile::getSpaceRank(Operation *op) {
  auto fusion = dyn_cast<FusionOp>(op->getParentOp());
  return fusion ? std::ssize(fusion.getStaticExtents())
                : std::ssize(getShape(op->getOperand(0)));
}

DimSet tile::getNamedDims(Operation *op) {
  DimSet dims = 0;
  for (int64_t dim : op->getAttrOfType<DenseI64ArrayAttr>("dims").asArrayRef())
    dims |= getDimSet(dim < 0 ? dim + getSpaceRank(op) : dim);
  return dims;
}

Value tile::getSlot(Operation *op) {
  return TypeSwitch<Operation *, Value>(op)
      .Case<SegmentOp, SelectionOp>([](auto op) { return op.getSlot(); })
      .Default(nullptr);
}

OpOperand *tile::getOffsets(Operation *op) {
  return TypeSwitch<Operation *, OpOperand *>(op)
      .Case<LocateOp, SegmentOp>(
          [](auto op) { return &op.getOffsetsMutable(); })
      .Default(nullptr);
}

bool tile::runsAlongDims(Operation *op) {
  return isa<FoldOp, PrefixOp, CutoffOp>(op) || getSlot(op);
}

OperandRange FoldLike::getSources() const {
  if (auto segment = dyn_cast<SegmentOp>(op))
    return segment.getSources();
  return op->getOperands().drop_back(op->hasAttr("segmented"));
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
  return getElementTypes(getSources().getTypes(),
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

void FusionStructure::add(Operation *op) {
  Facts found = merge(getUsedValues(op));
  if (auto store = dyn_cast<StoreOp>(op))
    stores.push_back(store);
  if (auto locate = dyn_cast<LocateOp>(op))
    locates.push_back(locate);
  if (auto dot = dyn_cast<DotOp>(op))
    dots.push_back(dot);
  if (runsAlongDims(op)) {
    DimSet dims = getNamedDims(op);
    bool isPrefix = isa<PrefixOp>(op);
    found.dims = isPrefix ? found.dims | dims : found.dims & ~dims;
    found.reduced |= dims;
    found.latest = isPrefix ? found.latest | dims : dims;
    if (Value slot = getSlot(op)) {
      compactions.push_back(op);
      slots |= getDims(slot);
      found.reduced |= getDims(slot);
    } else if (auto cutoff = dyn_cast<CutoffOp>(op)) {
      cutoffs.push_back(cutoff);
    } else {
      (isPrefix ? prefixes : folds).push_back({op});
    }
    found.level += isa<FoldOp, CutoffOp>(op);
    if (!first)
      first = dims;
    else if (!second && !(dims & first))
      second = dims;
  }
  for (Value result : op->getResults())
    facts[result] = found;
}

FusionStructure::FusionStructure(FusionOp fusion, int nearestDim) {
  for (BlockArgument index : fusion.getIndices()) {
    facts[index].dims = getDimSet(index.getArgNumber());
    all |= getDimSet(index.getArgNumber());
  }
  for (Operation &op : fusion.getBody()->without_terminator())
    add(&op);
  if (!compactions.empty()) {
    classifyCompactions();
    return;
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
  return merge(op->getOperands()).dims | getNamedDims(op);
}

SelectionOp FusionStructure::getSelect() const {
  return compactions.empty() ? nullptr
                             : dyn_cast<SelectionOp>(compactions.front());
}

void FusionStructure::require(bool holds, Operation *op, StringRef otherwise) {
  if (holds || obstacle)
    return;
  obstacle = op;
  complaint = otherwise;
}

static constexpr StringLiteral kOffRow =
    "runs along other dimensions than the fusion's row";
static constexpr StringLiteral kLacksIndex =
    "lacks an index that its value depends on";

void FusionStructure::classify(DimSet asRow, DimSet asColumn) {
  row = asRow;
  column = asColumn;
  obstacle = nullptr;
  for (FoldLike fold : llvm::concat<FoldLike>(folds, prefixes)) {
    DimSet dims = fold.getDims();
    require(dims == row || (dims == column && !fold.isPrefix()), fold.op,
            kOffRow);
    require(!(merge(fold.op->getOperands()).reduced & column), fold.op,
            "uses a reduction along other dimensions");
  }
  classifyCutoffs();
  for (StoreOp store : stores) {
    Facts value = facts.lookup(store.getValue());
    DimSet lacking = all & ~getDomain(store);
    require(!(value.dims & lacking), store, kLacksIndex);
    require(llvm::is_contained({DimSet{0}, row, column, row | column}, lacking),
            store, "lacks indices other than those of the row or the column");
    require(!(value.latest & (lacking & column ? row : column)), store,
            "needs reductions along rows and along columns to be complete");
  }
}

void FusionStructure::classifyCutoffs() {
  for (CutoffOp op : cutoffs) {
    require(getNamedDims(op) == row, op, kOffRow);
    require(!column, op, "cannot share a fusion with folds down a column");
    require(!(getDims(op.getTarget()) & row), op,
            "has a target that changes along the row");
  }
}

void FusionStructure::classifyCompactions() {
  Operation *leader = compactions.front();
  row = getNamedDims(leader);
  bool selects = isa<SelectionOp>(leader);
  auto takesLate = [&](ValueRange values) {
    return llvm::any_of(values, [&](Value it) { return isLate(it); });
  };
  for (Operation *op : compactions) {
    bool isAlike =
        op == leader || (!selects && getOffsets(op) &&
                         getOffsets(op)->get() == getOffsets(leader)->get());
    require(isAlike && getNamedDims(op) == row &&
                getDims(getSlot(op)) == getDims(getSlot(leader)),
            op, "differs from the fusion's other segments or selection");
    require(!(slots & row) && !takesLate(op->getOperands().drop_back()), op,
            "uses its own slots");
  }

  for (FoldLike fold : llvm::concat<FoldLike>(folds, prefixes)) {
    require(selects, fold.op, "cannot share a fusion with segments");
    require(fold.getDims() == row || fold.getDims() == slots, fold.op, kOffRow);
    if (fold.getDims() == slots)
      slotFolds.push_back(fold);
  }
  llvm::sort(slotFolds, [](FoldLike a, FoldLike b) {
    return a.op->isBeforeInBlock(b.op);
  });
  for (SmallVector<FoldLike> *list : {&folds, &prefixes})
    llvm::erase_if(*list, [&](FoldLike it) { return it.getDims() == slots; });
  for (CutoffOp op : cutoffs)
    require(false, op, "cannot share a fusion with segments or a selection");
  for (LocateOp op : locates)
    require(!isLate(op.getIndex()), op, "runs along the slots");

  for (Operation &op : leader->getBlock()->without_terminator()) {
    if (op.getNumResults() == 0 || getSlot(&op))
      continue;
    DimSet dims =
        runsAlongDims(&op) ? getDomain(&op) : getDims(op.getResult(0));
    require(!(dims & row) || !isLate(op.getResult(0)), &op,
            "depends on both the row and the slots");
  }
  for (StoreOp store : stores) {
    DimSet lacking = all & ~getDomain(store);
    require(!(getDims(store.getValue()) & lacking), store, kLacksIndex);
    require(lacking == (isLate(store) ? row : slots) ||
                (selects && lacking == (row | slots)),
            store, "must lack the index of either the row or the slots");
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
      llvm::append_range(pending, getUsedValues(op));
  }
  auto slice = llvm::to_vector(found);
  llvm::sort(slice,
             [](Operation *a, Operation *b) { return a->isBeforeInBlock(b); });
  return slice;
}
