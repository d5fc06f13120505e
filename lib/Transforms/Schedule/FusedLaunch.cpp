//===- FusedLaunch.cpp - The launch for a fusion --------------------------===//
//
// Without slots, every strategy is one nest. A block takes a tile of the kept
// dimensions. It walks its share of the tiles along the shared ones, if there
// are any: the column, or under `split` the row. At each it goes over the
// private ones, the row otherwise, in registers or with a loop for each level
// of folds. Under `look_back` it takes one tile of the row.
//
//===----------------------------------------------------------------------===//

#include "Schedule/FusedLaunch.h"

#include "Schedule/Faults.h"
#include "Schedule/FusedMerge.h"
#include "Schedule/FusedRows.h"
#include "Schedule/LookBack.h"
#include "Schedule/SegmentLaunch.h"
#include "Schedule/SelectLaunch.h"

using namespace mlir;
using namespace mlir::tile;

using arith::CmpIPredicate;

namespace {

class FusedLaunch {
public:
  FusedLaunch(CodeBuilder &b, const FusedProblem &problem,
              const Schedule &schedule)
      : b(b), problem(problem), schedule(schedule), rows(b, problem, schedule) {
  }

  void emit() {
    Value groups = rows.countTiles(rows.kept);
    if (rows.shared)
      return emitShared(groups);
    if (schedule.strategy == Strategy::LookBack)
      return emitLookBack(groups);
    Value block = schedule.enterLaunch(b, problem.op, groups);
    FusedTile tile(b, problem, schedule.tile);
    if (schedule.strategy == Strategy::Elementwise)
      // What was read or written last is the likeliest to be in the cache.
      block = b.max(b.sub(b.add(groups, -1), block), b.index(0));
    else if (schedule.lookahead > 0 && spans(problem, schedule.tile, rows.own))
      prefetch(tile, rows.kept, b.add(block, schedule.lookahead), groups);
    rows.select(tile, rows.kept, block);
    rows.emit(tile, {});
  }

private:
  /// Part p takes tiles p, p + parts and so on, so that the blocks that run
  /// together read neighbouring memory. To keep an order, it takes one range.
  void emitShared(Value groups) {
    Value tiles = rows.countTiles(rows.shared);
    Value some = b.max(tiles, b.index(1)), steps;
    bool isPairwise = llvm::any_of(
        rows.sharedFolds, [&](FoldLike it) { return problem.isPairwise(it); });
    if (isPairwise || problem.keepsOrder(rows.shared))
      steps = schedule.countSteps(b, groups, some, isPairwise);
    Value parts = b.min(
        steps ? b.divideCeil(some, steps)
              : b.min(schedule.countParts(b, groups, some), some),
        b.index(isPairwise ? schedule.countMostParts(problem.getRowDim().bound,
                                                     problem.getRank() - 1)
                           : schedule.mostBlocks));
    FusedMerge merge(b, problem, schedule, rows.shared, groups, parts);

    Value block = schedule.enterLaunch(b, problem.op, b.mul(groups, parts));
    Value group = b.divide(block, parts), part = b.wrap(block, parts);
    merge.begin(group);
    FusedTile tile(b, problem, schedule.tile);
    rows.select(tile, rows.kept, group);
    auto states = llvm::map_to_vector(rows.sharedFolds, [&](FoldLike fold) {
      return tile.begin(fold, /*keepsState=*/true);
    });
    Value first = steps ? b.mul(part, steps) : part;
    Value stride = steps ? b.index(1) : parts;
    auto countBelow = [&](Value end) {
      Value left = b.max(b.sub(end, first), b.index(0));
      return steps ? b.min(left, steps) : b.divideCeil(left, parts);
    };
    auto visit = [&](Value step, bool isWhole) {
      Value number = b.add(b.mul(step, stride), first);
      if (schedule.lookahead > 0 && (isWhole || !peelsLastTile()))
        prefetch(tile, rows.shared,
                 b.add(number, b.mul(stride, schedule.lookahead)),
                 steps ? b.min(tiles, b.add(first, steps)) : tiles);
      FusedTile current = tile;
      rows.select(current, rows.shared, number, isWhole);
      rows.emit(current, states);
    };
    Value count = countBelow(tiles), whole = count;
    if (int dim = llvm::countr_zero(rows.shared); peelsLastTile())
      whole = countBelow(b.divide(b.index(problem.dims[dim].extent),
                                  b.index(schedule.tile[dim])));
    b.loop(whole, 1, "step", [&](Value step) { visit(step, peelsLastTile()); });
    if (peelsLastTile())
      b.when(b.test(CmpIPredicate::slt, whole, count),
             [&] { visit(whole, /*isWhole=*/false); });
    merge.emit(tile, states, group, part, rows.lastStores);
  }

  /// A ragged last tile of a split row gets code of its own, so that the others
  /// need no masks.
  bool peelsLastTile() const {
    int dim = llvm::countr_zero(rows.shared);
    return schedule.strategy == Strategy::Split &&
           llvm::has_single_bit(rows.shared) &&
           !spans(problem, schedule.tile, rows.shared) &&
           getConstantIntValue(problem.dims[dim].extent).value_or(1) %
                   schedule.tile[dim] !=
               0;
  }

  void emitLookBack(Value groups) {
    ArrayRef<FoldLike> prefixes = problem.structure.prefixes;
    SmallVector<std::unique_ptr<Reducer>> reducers;
    SmallVector<LookBack::Scan, 1> scans;
    for (FoldLike prefix : prefixes)
      scans.push_back({prefix.op, *reducers.emplace_back(prefix.getReducer()),
                       getName(prefix), problem.isPairwise(prefix)});
    SmallVector<int64_t> stateShape = schedule.tile;
    for (int dim : listDims(rows.own))
      stateShape[dim] = 1;
    Value turns = rows.countTiles(rows.own);
    DimSet inner = rows.kept & ~(getDimSet(schedule.splitDim) - 1);
    LookBack lookBack(b, schedule,
                      {groups, turns, rows.countTiles(inner), stateShape,
                       prefixes.front().isReverse()},
                      scans);

    Value block = schedule.enterLaunch(b, problem.op, b.mul(groups, turns));
    FusedTile tile(b, problem, schedule.tile);
    auto moveTo = [&](Value group, Value number) {
      rows.select(tile, rows.kept, group);
      rows.select(tile, rows.own, number);
    };
    lookBack.takeTile(
        block,
        [&](Value group, Value number) {
          moveTo(group, number);
          tile.prefetch(getInputs({}, rows.stores));
        },
        moveTo);
    tile.sharePrefixes(lookBack);
    tile.store(rows.stores);
    lookBack.clearSpan();
  }

  void prefetch(FusedTile tile, DimSet dims, Value number, Value tiles) {
    b.when(b.compare(CmpIPredicate::slt, number, tiles), [&] {
      rows.select(tile, dims, number);
      tile.prefetch(getInputs(rows.sharedFolds, rows.stores));
    });
  }

  CodeBuilder &b;
  const FusedProblem &problem;
  const Schedule &schedule;
  FusedRows rows;
};

} // namespace

void tile::emitFusedLaunch(CodeBuilder &b, const FusedProblem &problem,
                           const Schedule &schedule) {
  if (problem.structure.getSelect())
    return emitSelectLaunches(b, problem, schedule);
  if (problem.slots)
    return emitSegmentLaunches(b, problem, schedule);
  FusedLaunch(b, problem, schedule).emit();
}
