//===- SplitFusions.cpp - tile-split-fusions ------------------------------===//

#include "Extents.h"
#include "Fusion/Editing.h"
#include "Linalg/Host.h"
#include "Schedule/DotRules.h"
#include "Schedule/FusedRules.h"
#include "Schedule/Views.h"
#include "mlir/IR/IRMapping.h"
#include "tile/Dialect/Annotations.h"
#include "tile/Transforms/Passes.h"

#include <map>

namespace mlir::tile {
#define GEN_PASS_DEF_SPLITFUSIONSPASS
#include "tile/Transforms/Passes.h.inc"
} // namespace mlir::tile

using namespace mlir;
using namespace mlir::tile;

static SmallVector<Value> getIndices(FusionOp fusion, DimSet dims) {
  return llvm::map_to_vector(listDims(dims), [&](int dim) -> Value {
    return fusion.getIndices()[dim];
  });
}

static SmallVector<OpFoldResult> getExtents(FusionOp fusion, DimSet dims) {
  SmallVector<OpFoldResult> all = fusion.getExtents();
  return llvm::map_to_vector(listDims(dims), [&](int dim) { return all[dim]; });
}

/// Has these stores write to workspaces, which are copied afterwards.
static SmallVector<FusionOp> divertOverwrites(FusionOp fusion) {
  SmallVector<FusionOp> copies;
  Operation *last = fusion;
  for (StoreOp store : findOverwritingStores(fusion)) {
    CodeBuilder b(fusion);
    Value dest = store.getBuffer();
    auto extents = llvm::map_to_vector(store.getIndices(), [&](Value index) {
      auto own = dyn_cast<BlockArgument>(index);
      return own ? fusion.getExtents()[own.getArgNumber()]
                 : OpFoldResult(b.getIndexAttr(1));
    });
    Value temporary = allocateTemporary(b, extents, getElementType(dest),
                                        getBufferName(dest) + "_new");
    store.getBufferMutable().set(temporary);
    b.setInsertionPointAfter(last);
    copies.push_back(emitCopy(b, temporary, dest));
    if (Attribute reason = last->getAttr(kReasonAttr))
      copies.back()->setAttr(kReasonAttr, reason);
    setReason(last, "a result overlaps an operand, so it is copied afterwards");
    last = copies.back();
  }
  return copies;
}

/// A fusion before `fusion` that does these stores, over the dimensions that
/// they need.
static FusionOp extract(FusionOp fusion, ArrayRef<StoreOp> stores) {
  FusionStructure structure(fusion);
  SmallVector<Value> operands;
  DimSet dims = 0;
  for (StoreOp store : stores) {
    llvm::append_range(operands, store->getOperands());
    dims |=
        structure.getDomain(store) | structure.getReducedDims(store.getValue());
  }
  CodeBuilder b(fusion);
  auto part = FusionOp::create(b, getExtents(fusion, dims));
  b.setInsertionPointToStart(part.getBody());
  IRMapping mapping;
  mapping.map(getIndices(fusion, dims), part.getIndices());
  for (Operation *op : getSlice(fusion, operands)) {
    Operation *copy = b.clone(*op, mapping);
    if (runsAlongDims(op))
      copy->setAttr("dims", b.getDenseI64ArrayAttr(llvm::map_to_vector(
                                listDims(getNamedDims(op)), [&](int dim) {
                                  return int64_t{llvm::popcount(
                                      dims & (getDimSet(dim) - 1))};
                                })));
  }
  for (StoreOp store : stores)
    b.clone(*store, mapping);
  return part;
}

/// Stores stay together unless they differ in dimensions that nothing reduces
/// any more.
static void extractAll(FusionOp fusion, ArrayRef<StoreOp> stores,
                       ArrayRef<DimSet> criteria,
                       SmallVectorImpl<FusionOp> &parts) {
  if (stores.empty())
    return;
  FusionOp part = extract(fusion, stores);
  if (criteria.empty() || !FusionStructure(part).obstacle)
    return parts.push_back(part);
  part.erase();
  FusionStructure structure(fusion);
  std::map<DimSet, SmallVector<StoreOp>> groups;
  for (StoreOp store : stores)
    groups[structure.getDomain(store) & criteria.front()].push_back(store);
  for (const auto &[dims, group] : groups)
    extractAll(fusion, group, criteria.drop_front(), parts);
}

namespace {
/// A value that is to go through a workspace with these dimensions.
struct Spill {
  Value value;
  DimSet dims;
};
} // namespace

/// Its first product; or else the folds and cut-offs of the row that wait for
/// nothing, or else its first scan, or else its selection.
static SmallVector<Spill> chooseSpills(const FusionStructure &structure) {
  SmallVector<Spill> spills;
  auto addResults = [&](Operation *op) {
    for (Value result : op->getResults())
      if (!result.use_empty())
        spills.push_back({result, structure.getDims(result)});
  };
  if (!structure.dots.empty()) {
    Operation *dot = structure.dots.front();
    bool isRounded =
        dot->hasOneUse() && isa<arith::TruncFOp>(*dot->user_begin());
    addResults(isRounded ? *dot->user_begin() : dot);
    return spills;
  }
  auto waits = [&](Value it) { return structure.getReducedDims(it) != 0; };
  for (FoldLike fold : structure.folds)
    if (fold.getDims() == structure.row &&
        llvm::none_of(fold.op->getOperands(), waits))
      addResults(fold.op);
  for (CutoffOp op : structure.cutoffs)
    if (llvm::none_of(op->getOperands(), waits))
      addResults(op);
  if (spills.empty() && structure.prefixes.empty())
    addResults(structure.getSelect());
  if (!spills.empty())
    return spills;

  FoldLike prefix = *llvm::find_if(structure.prefixes, [&](FoldLike it) {
    return llvm::none_of(it.op->getOperands(), waits);
  });
  addResults(prefix.op);
  bool isAll = llvm::all_of(structure.stores, [&](StoreOp store) {
    return store.getValue().getDefiningOp() == prefix.op;
  });
  return isAll ? SmallVector<Spill>() : spills;
}

/// Has a fusion of its own compute the parts of a product's sum, which `fusion`
/// then adds in order.
static FusionOp cutSum(FusionOp fusion, DotOp dot, int64_t parts) {
  DimSet dims = FusionStructure(fusion).getDims(dot);
  CodeBuilder b(fusion);
  SmallVector<OpFoldResult> extents = getExtents(fusion, dims);
  extents.insert(extents.begin(), b.getIndexAttr(parts));
  Value sums = allocateTemporary(b, extents, dot.getType(), "partial_sums");
  SmallVector<OpFoldResult> strides = getStrides(b, sums);
  auto slices =
      llvm::map_to_vector(llvm::seq(parts), [&](int64_t part) -> Value {
        return StridedViewOp::create(
            b, getRoot(sums),
            getAsOpFoldResult(b.mul(b.index(strides.front()), part)),
            ArrayRef(extents).drop_front(), ArrayRef(strides).drop_front());
      });

  auto first = FusionOp::create(b, extents);
  setReason(first, "the product is small, so blocks share its sum");
  b.setInsertionPointToStart(first.getBody());
  IRMapping mapping;
  mapping.map(getIndices(fusion, dims), first.getIndices().drop_front());
  for (Operation *op : getSlice(fusion, dot.getResult()))
    b.clone(*op, mapping);
  auto part = mapping.lookup(dot.getResult()).getDefiningOp<DotOp>();
  part.getPartMutable().assign(first.getIndices().front());
  part.setParts(parts);
  StoreOp::create(b, part, sums, first.getIndices());

  b.setInsertionPoint(dot);
  Value total;
  for (Value slice : slices) {
    Value term = b.read(slice, getIndices(fusion, dims));
    total = total ? arith::AddFOp::create(b, total, term) : term;
  }
  dot.replaceAllUsesWith(total);
  dot.erase();
  return first;
}

/// Gives the fusions that replace it, if any do.
static SmallVector<FusionOp> split(FusionOp fusion) {
  StringRef reason;
  std::optional<FusionStructure> structure;
  int64_t sumParts = 1;
  {
    ScratchScope scratch(fusion);
    CodeBuilder b(fusion);
    FusedProblem problem(b, fusion);
    reason = findReasonToSplit(problem);
    structure = problem.structure;
    if (reason.empty() && !problem.dots.empty())
      sumParts = countDotParts(problem);
  }
  if (sumParts > 1) {
    auto parts = llvm::map_to_vector(structure->dots, [&](DotOp dot) {
      return cutSum(fusion, dot, sumParts);
    });
    parts.push_back(fusion);
    return parts;
  }
  SmallVector<Spill> spills;
  if (!reason.empty())
    spills = chooseSpills(*structure);
  if (spills.empty())
    return {};

  // A result of the same shape that needs no more goes with them.
  auto isSpilled = [&](Value value) {
    return llvm::is_contained(
        llvm::map_range(spills, std::mem_fn(&Spill::value)), value);
  };
  SmallVector<StoreOp> early, late;
  for (StoreOp store : structure->stores) {
    bool isReady = structure->getDomain(store) == spills.front().dims &&
                   llvm::none_of(getSlice(fusion, store.getValue(), isSpilled),
                                 [](Operation *op) {
                                   return runsAlongDims(op) || isa<DotOp>(op);
                                 }) &&
                   llvm::none_of(structure->dots,
                                 [&](DotOp dot) {
                                   return mayRead(dot, store.getBuffer());
                                 }) &&
                   llvm::none_of(fusion.getOps<LoadOp>(), [&](LoadOp load) {
                     return mayAlias(load.getBuffer(), store.getBuffer());
                   });
    (isReady ? early : late).push_back(store);
  }
  CodeBuilder host(fusion), b(fusion.getBody()->getTerminator());
  SmallVector<StoreOp> spilling;
  for (Spill spill : spills) {
    const StoreOp *given = llvm::find_if(early, [&](StoreOp store) {
      return store.getValue() == spill.value &&
             structure->getDomain(store) == spill.dims;
    });
    if (given == early.end()) {
      Value temporary = allocateTemporary(host, getExtents(fusion, spill.dims),
                                          spill.value.getType(), "temporary");
      given = &early.emplace_back(StoreOp::create(
          b, spill.value, temporary, getIndices(fusion, spill.dims)));
    }
    spilling.push_back(*given);
  }

  SmallVector<FusionOp> parts;
  std::array criteria = {structure->row, structure->all};
  extractAll(fusion, early, criteria, parts);
  for (StoreOp store : spilling) {
    b.setInsertionPointToStart(fusion.getBody());
    Value value = store.getValue();
    value.replaceAllUsesWith(LoadOp::create(
        b, value.getType(), store.getBuffer(), store.getIndices(), nullptr));
  }
  extractAll(fusion, late, criteria, parts);
  for (FusionOp part : llvm::drop_end(parts))
    setReason(part, reason);
  if (Attribute outer = fusion->getAttr(kReasonAttr))
    parts.back()->setAttr(kReasonAttr, outer);
  fusion.erase();
  return parts;
}

namespace {
struct SplitFusions : tile::impl::SplitFusionsPassBase<SplitFusions> {
  void runOnOperation() override {
    SmallVector<FusionOp> pending;
    getOperation().walk([&](FusionOp fusion) { pending.push_back(fusion); });
    while (!pending.empty()) {
      FusionOp fusion = pending.pop_back_val();
      eraseDeadOps(fusion);
      pending.append(divertOverwrites(fusion));
      if (!fusion->hasAttr(kScheduleAttr))
        pending.append(split(fusion));
    }
  }
};
} // namespace
