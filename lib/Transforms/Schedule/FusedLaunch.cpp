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
    DimSet last = rows.kept & getDimSet(problem.getRank() - 1);
    forEachItem(rows.countTiles(rows.kept & ~last), rows.countTiles(last),
                [&](Value block) { emitOwn(block, groups); });
  }

private:
  /// Opens the launch. `body` gets the number, in row-major order, of each of
  /// the block's items of work.
  void forEachItem(Value down, Value across, function_ref<void(Value)> body) {
    Value count = b.mul(down, across);
    auto visit = [&](Value turn) {
      if (schedule.band == 1)
        return body(turn);
      Value band = b.index(schedule.band), each = b.mul(band, across);
      Value top = b.mul(b.divide(turn, each), band),
            within = b.wrap(turn, each);
      Value height = b.min(b.sub(down, top), band);
      body(b.add(b.mul(b.add(top, b.wrap(within, height)), across),
                 b.divide(within, height)));
    };
    if (schedule.blocks == 0)
      return visit(schedule.enterLaunch(b, problem.op, count));
    Value block = schedule.enterLaunch(b, problem.op,
                                       b.min(count, b.index(schedule.blocks)));
    b.loop(b.sub(count, block), schedule.blocks, "done",
           [&](Value done) { visit(b.add(done, block)); });
  }

  void emitOwn(Value block, Value groups) {
    FusedTile tile(b, problem, schedule.tile);
    if (schedule.strategy == Strategy::Elementwise && problem.dots.empty())
      // What was read or written last is the likeliest to be in the cache.
      block = b.max(b.sub(b.add(groups, -1), block), b.index(0));
    else if (schedule.lookahead > 0 && spans(problem, schedule.tile, rows.own))
      prefetch(tile, rows.kept, b.add(block, schedule.lookahead), groups);
    rows.select(tile, rows.kept, block);
    rows.emit(tile, {});
  }

  /// Part p takes tiles p, p + parts and so on, so that the blocks that run
  /// together read neighbouring memory. To keep an order, it takes one range.
  void emitShared(Value groups) {
    Value tiles = rows.countTiles(rows.shared);
    Value some = b.max(tiles, b.index(1)), steps;
    bool isPairwise = llvm::any_of(
        rows.sharedFolds, [&](FoldLike it) { return problem.isPairwise(it); });
    if (isPairwise || problem.keepsOrder(rows.shared))
      steps = schedule.countSteps(b, groups, some, isPairwise);
    Value parts =
        b.min(steps ? b.divideCeil(some, steps)
                    : b.min(schedule.countParts(b, groups, some), some),
              b.index(countMostParts(isPairwise)));
    FusedMerge merge(b, problem, schedule, rows.shared, groups, parts);
    forEachItem(groups, parts, [&](Value block) {
      emitPart(merge, b.divide(block, parts), b.wrap(block, parts), parts,
               tiles, steps);
    });
  }

  int64_t countMostParts(bool isPairwise) const {
    int last = problem.getRank() - 1;
    int64_t bound = problem.dims[last].bound;
    if (isPairwise)
      return schedule.countMostParts(bound, last);
    if (problem.dots.empty() || rows.shared != getDimSet(last) ||
        schedule.leastBlocks > 0 || ShapedType::isDynamic(bound))
      return schedule.mostBlocks;
    return std::clamp<int64_t>(
        llvm::divideCeilSigned(bound, schedule.tile[last] * schedule.steps), 1,
        schedule.mostBlocks);
  }

  /// `steps` is null unless a part is one range.
  void emitPart(FusedMerge &merge, Value group, Value part, Value parts,
                Value tiles, Value steps) {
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
    return schedule.strategy == Strategy::Split && problem.dots.empty() &&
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
    // Rows take turns, so that the tiles that a block waits for started well
    // before it.
    if (!inner)
      inner = rows.kept;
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
      // A block that walks rows would wait for each one's statistics.
      tile.prefetch(getInputs(rows.sharedFolds, rows.stores),
                    dims & problem.column);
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
