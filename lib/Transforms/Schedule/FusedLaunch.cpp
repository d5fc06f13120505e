//===- FusedLaunch.cpp - The launch for a fusion --------------------------===//
//
// Every strategy is one nest. A block takes a tile of the kept dimensions. It
// walks its share of the tiles along the shared ones, if there are any: the
// column, or under `split` the row. At each it goes over the private ones,
// the row otherwise, in registers or with a loop for each level of folds.
// Under `look_back` it takes one tile of the row.
//
//===----------------------------------------------------------------------===//

#include "Schedule/FusedLaunch.h"

#include "Schedule/FusedMerge.h"
#include "Schedule/FusedRules.h"
#include "Schedule/LookBack.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"

using namespace mlir;
using namespace mlir::tile;

using arith::CmpIPredicate;

static SmallVector<Value> getInputs(ArrayRef<FoldLike> folds,
                                    ArrayRef<StoreOp> stores) {
  SmallVector<Value> values;
  for (FoldLike fold : folds)
    llvm::append_range(values, fold.op->getOperands());
  for (StoreOp store : stores)
    values.push_back(store.getValue());
  return values;
}

namespace {

class FusedLaunch {
public:
  FusedLaunch(CodeBuilder &b, const FusedProblem &problem,
              const Schedule &schedule)
      : b(b), problem(problem), schedule(schedule),
        shared(schedule.strategy == Strategy::Split ? problem.row
                                                    : problem.column),
        own(problem.row & ~shared), kept(problem.all & ~own & ~shared),
        sharedFolds(problem.getFolds(shared)) {
    for (auto [dim, tile] : llvm::zip_equal(problem.dims, schedule.tile))
      tileCounts.push_back(b.divideCeil(b.index(dim.extent), b.index(tile)));
    for (StoreOp store : problem.structure.stores)
      (shared & ~problem.getDomain(store) ? lastStores : stores)
          .push_back(store);
  }

  void emit() {
    Value groups = countTiles(kept);
    guardAgainstNothing();
    if (shared)
      return emitShared(groups);
    if (schedule.strategy == Strategy::LookBack)
      return emitLookBack(groups);
    Value block = schedule.enterLaunch(b, problem.op, groups);
    FusedTile tile(b, problem, schedule.tile);
    select(tile, kept, block);
    emitRows(tile, {});
  }

private:
  Value countTiles(DimSet dims) {
    Value count = b.index(1);
    for (int dim : listDims(dims))
      count = b.mul(count, tileCounts[dim]);
    return count;
  }

  void guardAgainstNothing() {
    auto hasElements = [&](DimSet dims) {
      return b.createOrFold<arith::CmpIOp>(CmpIPredicate::sgt, countTiles(dims),
                                           b.index(0));
    };
    for (FoldLike fold : problem.structure.folds) {
      DimSet dims = problem.getDims(fold);
      if (!fold.getReducer()->getTraits().needsElement)
        continue;
      if (Value holds = b.compare(CmpIPredicate::uge, hasElements(dims),
                                  hasElements(problem.all & ~dims)))
        cf::AssertOp::create(b, holds,
                             "a dimension that is reduced is empty, so there "
                             "is no position to give");
    }
  }

  /// Tiles are numbered in row-major order.
  void select(FusedTile &tile, DimSet dims, Value number) {
    SmallVector<int> order = listDims(dims);
    for (int dim : llvm::reverse(order)) {
      Value place = number;
      if (dim != llvm::countr_zero(dims)) {
        place = b.wrap(number, tileCounts[dim]);
        number = b.divide(number, tileCounts[dim]);
      }
      tile.select(dim, b.mul(place, schedule.tile[dim]),
                  /*isWhole=*/schedule.tile[dim] == 1);
    }
  }

  /// Part p takes tiles p, p + parts and so on, so that the blocks that run
  /// together read neighbouring memory.
  void emitShared(Value groups) {
    Value tiles = countTiles(shared);
    Value some = b.createOrFold<arith::MaxSIOp>(tiles, b.index(1));
    Value parts = b.min(b.min(schedule.countParts(b, groups, some), some),
                        b.index(schedule.mostBlocks));
    FusedMerge merge(b, problem, schedule, shared, groups, parts);

    Value block = schedule.enterLaunch(b, problem.op, b.mul(groups, parts));
    Value group = b.divide(block, parts), part = b.wrap(block, parts);
    FusedTile tile(b, problem, schedule.tile);
    select(tile, kept, group);
    auto states = llvm::map_to_vector(sharedFolds, [&](FoldLike fold) {
      return tile.begin(fold, /*keepsState=*/true);
    });
    b.loop(b.divideCeil(b.sub(tiles, part), parts), 1, "step", [&](Value step) {
      Value number = b.add(b.mul(step, parts), part);
      if (schedule.lookahead > 0)
        prefetch(tile, b.add(number, b.mul(parts, schedule.lookahead)), tiles);
      FusedTile current = tile;
      select(current, shared, number);
      emitRows(current, states);
    });
    merge.emit(tile, states, group, part, lastStores);
  }

  void emitLookBack(Value groups) {
    ArrayRef<FoldLike> prefixes = problem.structure.prefixes;
    SmallVector<std::unique_ptr<Reducer>> reducers;
    SmallVector<LookBack::Scan, 1> scans;
    for (FoldLike prefix : prefixes)
      scans.push_back({prefix.op, *reducers.emplace_back(prefix.getReducer()),
                       getName(prefix)});
    SmallVector<int64_t> stateShape = schedule.tile;
    for (int dim : listDims(own))
      stateShape[dim] = 1;
    Value turns = countTiles(own);
    DimSet inner = kept & ~(getDimSet(schedule.splitDim) - 1);
    LookBack lookBack(b, schedule,
                      {groups, turns, countTiles(inner), stateShape,
                       prefixes.front().isReverse()},
                      scans);

    Value block = schedule.enterLaunch(b, problem.op, b.mul(groups, turns));
    FusedTile tile(b, problem, schedule.tile);
    auto moveTo = [&](Value group, Value number) {
      select(tile, kept, group);
      select(tile, own, number);
    };
    lookBack.takeTile(
        block,
        [&](Value group, Value number) {
          moveTo(group, number);
          tile.prefetch(getInputs({}, stores));
        },
        moveTo);
    tile.sharePrefixes(lookBack);
    tile.store(stores);
    lookBack.clearSpan();
  }

  void prefetch(FusedTile tile, Value number, Value tiles) {
    b.when(b.compare(CmpIPredicate::slt, number, tiles), [&] {
      select(tile, shared, number);
      tile.prefetch(getInputs(sharedFolds, stores));
    });
  }

  SmallVector<FoldLike> getFolds(int level) const {
    return llvm::filter_to_vector(problem.getFolds(own), [&](FoldLike fold) {
      return problem.structure.getLevel(fold.op->getResult(0)) == level;
    });
  }

  void emitRows(FusedTile &tile, ValueRange states) {
    int levels = own ? problem.countLevels() : 0;
    if (!spans(problem, schedule.tile, own))
      return streamRows(tile, states, levels);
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

  bool isRead(StoreOp store) const {
    return llvm::any_of(Access::collect(problem.op), [&](const Access &access) {
      return !access.writes() &&
             mayAlias(access.getBuffer(), store.getBuffer());
    });
  }

  void streamRows(FusedTile &tile, ValueRange states, int levels) {
    SmallVector<StoreOp> wide, narrow;
    bool needsOwnPass = levels == 0;
    for (StoreOp store : stores) {
      bool isWide = problem.getDomain(store) & own;
      (isWide ? wide : narrow).push_back(store);
      needsOwnPass |=
          isWide && problem.structure.getLevel(store.getValue()) == levels;
    }
    for (int level = 1; level <= levels; ++level)
      emitPass(tile, getFolds(level),
               level == levels && !needsOwnPass ? ArrayRef(wide)
                                                : ArrayRef<StoreOp>());
    if (needsOwnPass)
      emitPass(tile, {}, wide);
    tile.update(sharedFolds, states);
    tile.store(narrow);
  }

  void emitPass(FusedTile &tile, ArrayRef<FoldLike> folds,
                ArrayRef<StoreOp> written) {
    SmallVector<Value> inputs = getInputs(folds, written);
    tile.hoist(inputs, own);
    auto states = llvm::map_to_vector(folds, [&](FoldLike fold) {
      return tile.begin(fold, /*keepsState=*/false);
    });
    FusedTile carrying = tile;
    carrying.carryPrefixes(inputs);
    forEachTile(carrying, listDims(own), [&](FusedTile &current) {
      current.load(inputs);
      current.update(folds, states);
      current.store(written);
    });
    auto results = llvm::map_to_vector(
        folds, [&](FoldLike fold) { return tile.allocateResults(fold); });
    for (auto [state, dests] : llvm::zip_equal(states, results))
      ReduceFinishOp::create(b, state, dests, /*clear=*/true,
                             /*keepsState=*/false);
  }

  /// A ragged last tile of a row gets code of its own, so that the others need
  /// no masks.
  void forEachTile(const FusedTile &tile, ArrayRef<int> dims,
                   function_ref<void(FusedTile &)> body) {
    int dim = dims.front();
    int64_t length = schedule.tile[dim];
    auto visit = [&](Value origin, bool isWhole) {
      FusedTile current = tile;
      current.select(dim, origin, isWhole);
      if (dims.size() > 1)
        forEachTile(current, dims.drop_front(), body);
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
        visit(b.createOrFold<arith::MaxSIOp>(b.sub(last, done), b.index(0)),
              /*isWhole=*/false);
      });
    }
    Value end = b.mul(b.divide(extent, b.index(length)), length);
    b.loop(end, length, "start", [&](Value start) { visit(start, true); });
    if (length > 1 && getConstantIntValue(extent).value_or(1) % length != 0)
      b.when(b.compare(CmpIPredicate::slt, end, extent),
             [&] { visit(end, /*isWhole=*/false); });
  }

  CodeBuilder &b;
  const FusedProblem &problem;
  const Schedule &schedule;
  DimSet shared, own, kept;
  SmallVector<FoldLike> sharedFolds;
  /// What every block stores, and what only the last of a group does.
  SmallVector<StoreOp> stores, lastStores;
  SmallVector<Value> tileCounts;
};

} // namespace

void tile::emitFusedLaunch(CodeBuilder &b, const FusedProblem &problem,
                           const Schedule &schedule) {
  FusedLaunch(b, problem, schedule).emit();
}
