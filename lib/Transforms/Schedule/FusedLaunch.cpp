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
    rows.select(tile, rows.kept, block);
    rows.emit(tile, {});
  }

private:
  /// Part p takes tiles p, p + parts and so on, so that the blocks that run
  /// together read neighbouring memory. Pairwise, it must take one range.
  void emitShared(Value groups) {
    Value tiles = rows.countTiles(rows.shared);
    Value some = b.max(tiles, b.index(1)), steps;
    if (llvm::any_of(rows.sharedFolds,
                     [&](FoldLike fold) { return problem.isPairwise(fold); }))
      steps = schedule.countSteps(b, groups, some, /*isPairwise=*/true);
    Value parts =
        b.min(steps ? b.divideCeil(some, steps)
                    : b.min(schedule.countParts(b, groups, some), some),
              b.index(steps ? schedule.countMostParts(problem.getRowDim().bound,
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
    Value left = b.sub(tiles, first);
    Value count = steps ? b.min(left, steps) : b.divideCeil(left, parts);
    b.loop(count, 1, "step", [&](Value step) {
      Value number = b.add(b.mul(step, stride), first);
      if (schedule.lookahead > 0)
        prefetch(tile, b.add(number, b.mul(stride, schedule.lookahead)), tiles);
      FusedTile current = tile;
      rows.select(current, rows.shared, number);
      rows.emit(current, states);
    });
    merge.emit(tile, states, group, part, rows.lastStores);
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

  void prefetch(FusedTile tile, Value number, Value tiles) {
    b.when(b.compare(CmpIPredicate::slt, number, tiles), [&] {
      rows.select(tile, rows.shared, number);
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
