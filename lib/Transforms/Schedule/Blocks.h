//===- Blocks.h - Builds the launch for a whole-tensor op -------*- C++ -*-===//

#ifndef TILE_LIB_TRANSFORMS_SCHEDULE_BLOCKS_H
#define TILE_LIB_TRANSFORMS_SCHEDULE_BLOCKS_H

#include "Reducers.h"
#include "Schedule/Handoff.h"
#include "Schedule/Problem.h"
#include "Schedule/Schedule.h"

namespace mlir::tile {

/// What every schedule does alike. A group is the blocks that share one tile of
/// the kept dimensions.
class Blocks {
public:
  Blocks(const Problem &problem, const Schedule &schedule);

  /// Opens a launch with `blocksPerGroup` blocks for each group, and builds in
  /// it from now on. Gives the block's number.
  Value launch(Value blocksPerGroup);
  /// Narrow what `view` shows. `selectGroup` starts afresh.
  void selectGroup(Value group);
  void select(int dim, Value start, OpFoldResult length);

  /// How many groups the dimensions after `dim` make.
  Value countGroupsAfter(int dim);
  OpFoldResult getExtent(int dim) const { return extents[dim]; }
  /// Of the selection's first element in an operand.
  Value getOffset(const Problem::Operand &operand);
  /// The selection. A result has extent 1 along the reduced dimensions.
  SmallVector<Value> view(const Problem::Operands &operands,
                          bool isResult = false);
  /// The schedule's tile, with `length` along the reduced dimensions.
  SmallVector<int64_t> getTileShape(int64_t length) const;
  /// The position of the selection's first element, if the reducer asks.
  Value getPosition();

  Value countIn(Value counters, Value which, Value count, Ordering ordering) {
    return tile::countIn(b, counters, which, count, ordering);
  }
  Attribute defineMerger(bool finishes) const {
    return tile::defineMerger(problem.reduction.op, *problem.reduction.reducer,
                              finishes);
  }
  /// Copies of the op, on other operands and along the problem's dimensions.
  ReduceOp reduce(ValueRange sources, ValueRange dests,
                  bool keepsState = false);
  ScanOp scan(ValueRange sources, ValueRange dests, ValueRange carryIn,
              ValueRange carryOut);
  Value beginReduction();
  /// With a reducer of `defineMerger`, along one dimension.
  ReduceOp merge(Attribute merger, ValueRange states, ValueRange dests,
                 int dim);

  const Problem &problem;
  const Schedule &schedule;
  CodeBuilder b;
  /// How many there are.
  Value groups;

private:
  DenseI64ArrayAttr getReducedDims();

  SmallVector<Value> tileCounts, starts;
  SmallVector<OpFoldResult> wholeExtents, extents;
};

void emitScheduledReduce(Blocks &blocks);
void emitScheduledScan(Blocks &blocks);

} // namespace mlir::tile

#endif // TILE_LIB_TRANSFORMS_SCHEDULE_BLOCKS_H
