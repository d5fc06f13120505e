//===- FusedRows.cpp - A block's passes over its rows ---------------------===//

#include "Schedule/FusedRows.h"

#include "Schedule/Cutoff.h"
#include "Schedule/Faults.h"
#include "Selection/Entries.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"

using namespace mlir;
using namespace mlir::tile;

using arith::CmpIPredicate;

SmallVector<Value> tile::getInputs(ArrayRef<FoldLike> folds,
                                   ArrayRef<StoreOp> stores) {
  SmallVector<Value> values;
  for (FoldLike fold : folds)
    llvm::append_range(values, fold.op->getOperands());
  for (StoreOp store : stores)
    values.push_back(store.getValue());
  return values;
}

FusedRows::FusedRows(CodeBuilder &b, const FusedProblem &problem,
                     const Schedule &schedule)
    : shared(schedule.strategy == Strategy::Split && !problem.slots
                 ? problem.row
                 : problem.column),
      own(problem.row & ~shared), kept(problem.all & ~own & ~shared),
      sharedFolds(problem.getFolds(shared)), b(b), problem(problem),
      schedule(schedule) {
  const FusionStructure &structure = problem.structure;
  for (auto [dim, tile] : llvm::zip_equal(problem.dims, schedule.tile))
    tileCounts.push_back(b.divideCeil(b.index(dim.extent), b.index(tile)));
  for (StoreOp store : structure.stores) {
    bool isLast = shared & ~problem.getDomain(store) || structure.isLate(store);
    (isLast ? lastStores : stores).push_back(store);
  }
  guardAgainstNothing();

  for (LocateOp op : structure.locates)
    guardOffsets(b, op.getOffsets(), nullptr);
  if (problem.selects() && ShapedType::isDynamic(problem.getRowDim().bound))
    if (Value holds =
            b.compare(CmpIPredicate::sle, b.index(problem.getRowDim().extent),
                      b.index(kLongestUnboundedRow)))
      cf::AssertOp::create(b, holds,
                           "a selection from 2^31 elements or more needs a "
                           "static length, or a bound on it");
}

Value FusedRows::countTiles(DimSet dims) {
  Value count = b.index(1);
  for (int dim : listDims(dims))
    count = b.mul(count, tileCounts[dim]);
  return count;
}

void FusedRows::guardAgainstNothing() {
  auto hasElements = [&](DimSet dims) {
    return b.test(CmpIPredicate::sgt, countTiles(dims), b.index(0));
  };
  auto require = [&](DimSet dims) {
    if (Value holds = b.compare(CmpIPredicate::uge, hasElements(dims),
                                hasElements(problem.all & ~dims)))
      cf::AssertOp::create(b, holds,
                           "a dimension that is reduced is empty, so there "
                           "is no position to give");
  };
  for (FoldLike fold : llvm::concat<const FoldLike>(
           problem.structure.folds, problem.structure.slotFolds))
    if (!fold.isPrefix() && fold.getReducer()->getTraits().needsElement)
      require(problem.getDims(fold));
  if (!problem.structure.cutoffs.empty())
    require(problem.row);
}

void FusedRows::select(FusedTile &tile, DimSet dims, Value number,
                       bool isWhole) {
  SmallVector<int> order = listDims(dims);
  for (int dim : llvm::reverse(order)) {
    Value place = number;
    if (dim != llvm::countr_zero(dims)) {
      place = b.wrap(number, tileCounts[dim]);
      number = b.divide(number, tileCounts[dim]);
    }
    // An origin that is known to be 0 keeps the tile's alignment in sight.
    if (spans(problem, schedule.tile, getDimSet(dim)))
      place = b.index(0);
    tile.select(dim, b.mul(place, schedule.tile[dim]),
                isWhole || schedule.tile[dim] == 1);
  }
}

SmallVector<FoldLike> FusedRows::getFolds(int level) const {
  return llvm::filter_to_vector(problem.getFolds(own), [&](FoldLike fold) {
    return problem.structure.getLevel(fold.op->getResult(0)) == level;
  });
}

void FusedRows::emit(FusedTile &tile, ValueRange states) {
  int levels = own ? problem.countLevels() : 0;
  if (!spans(problem, schedule.tile, own) || !problem.structure.cutoffs.empty())
    return stream(tile, states, levels);
  tile.load(getInputs(sharedFolds, stores));
  for (int level : llvm::seq_inclusive(0, levels)) {
    if (level > 0)
      tile.reduce(getFolds(level));
    // An early store frees its registers, but not one over what is yet to be
    // read.
    tile.store(llvm::filter_to_vector(stores, [&](StoreOp store) {
      return level == (isRead(store)
                           ? levels
                           : problem.structure.getLevel(store.getValue()));
    }));
  }
  tile.update(sharedFolds, states);
}

bool FusedRows::isRead(StoreOp store) const {
  return llvm::any_of(Access::collect(problem.op), [&](const Access &access) {
    return !access.writes() && mayAlias(access.getBuffer(), store.getBuffer());
  });
}

void FusedRows::stream(FusedTile &tile, ValueRange states, int levels) {
  const FusionStructure &structure = problem.structure;
  SmallVector<StoreOp> wide, narrow;
  bool needsOwnPass = levels == 0 || !structure.cutoffs.empty();
  for (StoreOp store : stores) {
    bool isWide = problem.getDomain(store) & own;
    (isWide ? wide : narrow).push_back(store);
    needsOwnPass |= isWide && structure.getLevel(store.getValue()) == levels;
  }
  for (int level = 1; level <= levels; ++level) {
    emitPass(tile, getFolds(level),
             level == levels && !needsOwnPass ? ArrayRef(wide)
                                              : ArrayRef<StoreOp>());
    for (CutoffOp op : structure.cutoffs)
      if (structure.getLevel(op.getValue()) == level)
        emitCutoff(b, problem, *this, tile, op);
  }
  if (needsOwnPass)
    emitPass(tile, {}, wide);
  tile.update(sharedFolds, states);
  tile.store(narrow);
}

void FusedRows::emitPass(FusedTile &tile, ArrayRef<FoldLike> folds,
                         ArrayRef<StoreOp> written) {
  if (folds.empty() && written.empty())
    return;
  SmallVector<Value> inputs = getInputs(folds, written);
  tile.hoist(inputs, own);
  auto states = llvm::map_to_vector(folds, [&](FoldLike fold) {
    return tile.begin(fold, /*keepsState=*/false);
  });
  walk(
      tile, inputs,
      [&](FusedTile &current) {
        // A product's tile leaves while it is reduced.
        if (!problem.dots.empty())
          current.store(written);
        current.update(folds, states);
        if (problem.dots.empty())
          current.store(written);
      },
      folds.empty() ? b.integer(b.getI1Type(), 1) : nullptr);
  auto results = llvm::map_to_vector(
      folds, [&](FoldLike fold) { return tile.allocateResults(fold); });
  for (auto [fold, state, dests] : llvm::zip_equal(folds, states, results))
    ReduceFinishOp::create(b, state, dests, /*clear=*/true, fold.keepsState());
}

void FusedRows::walk(FusedTile &tile, ValueRange inputs,
                     function_ref<void(FusedTile &)> body, Value turnsBack) {
  if (!problem.structure.prefixes.empty() || problem.slots)
    turnsBack = nullptr;
  FusedTile carrying = tile;
  carrying.carryPrefixes(inputs);
  forEachTile(carrying, listDims(own), turnsBack, [&](FusedTile &current) {
    if (!problem.structure.cutoffs.empty() ||
        (!problem.slots && !shared && llvm::has_single_bit(own)))
      prefetchAhead(tile, current.getOrigin(llvm::countr_zero(own)), inputs,
                    turnsBack);
    current.load(inputs);
    body(current);
  });
}

void FusedRows::prefetchAhead(FusedTile tile, Value origin, ValueRange inputs,
                              Value turnsBack) {
  int dim = llvm::countr_zero(own);
  if (schedule.lookahead == 0 || spans(problem, schedule.tile, own))
    return;
  int64_t distance = schedule.lookahead * schedule.tile[dim];
  Value ahead =
      b.add(origin, turnsBack ? b.select(turnsBack, b.index(-distance),
                                         b.index(distance))
                              : b.index(distance));
  b.when(b.test(CmpIPredicate::ult, ahead, b.index(problem.dims[dim].extent)),
         [&] {
           tile.select(dim, b.max(ahead, b.index(0)));
           tile.prefetch(inputs);
         });
}

/// A ragged last tile of a row gets code of its own, so that the others need no
/// masks.
void FusedRows::forEachTile(const FusedTile &tile, ArrayRef<int> dims,
                            Value turnsBack,
                            function_ref<void(FusedTile &)> body) {
  int dim = dims.front();
  int64_t length = schedule.tile[dim];
  auto visit = [&](Value origin, bool isWhole) {
    FusedTile current = tile;
    current.select(dim, origin, isWhole);
    if (dims.size() > 1)
      forEachTile(current, dims.drop_front(), turnsBack, body);
    else
      body(current);
  };
  if (spans(problem, schedule.tile, getDimSet(dim)))
    return visit(b.index(0), /*isWhole=*/false);

  Value extent = b.index(problem.dims[dim].extent);
  ArrayRef<FoldLike> prefixes = problem.structure.prefixes;
  if (!prefixes.empty() && prefixes.front().isReverse()) {
    Value last = b.mul(b.add(tileCounts[dim], -1), length);
    // The clamp changes nothing, but shows that no tile starts below 0.
    return b.loop(extent, length, "done", [&](Value done) {
      visit(b.max(b.sub(last, done), b.index(0)), /*isWhole=*/false);
    });
  }
  // A second copy of a product would need shared memory of its own.
  if (!problem.dots.empty())
    return b.loop(extent, length, "start",
                  [&](Value start) { visit(start, /*isWhole=*/false); });
  Value end = b.mul(b.divide(extent, b.index(length)), length);
  b.loop(end, length, "start", [&](Value start) {
    if (turnsBack)
      start =
          b.select(turnsBack,
                   b.max(b.sub(b.add(end, -length), start), b.index(0)), start);
    visit(start, /*isWhole=*/true);
  });
  if (length > 1 && getConstantIntValue(extent).value_or(1) % length != 0)
    b.when(b.compare(CmpIPredicate::slt, end, extent),
           [&] { visit(end, /*isWhole=*/false); });
}
