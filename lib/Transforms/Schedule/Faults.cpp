//===- Faults.cpp - Whether a schedule fits a fusion ----------------------===//

#include "Schedule/Faults.h"

#include "Schedule/DotRules.h"
#include "Schedule/Handoff.h"
#include "Schedule/SelectRules.h"

using namespace mlir;
using namespace mlir::tile;

bool tile::spans(const FusedProblem &problem, ArrayRef<int64_t> tile,
                 DimSet dims) {
  return llvm::all_of(listDims(dims), [&](int dim) {
    int64_t bound = problem.dims[dim].bound;
    return !ShapedType::isDynamic(bound) && bound <= tile[dim];
  });
}

bool tile::canSplitRows(const FusedProblem &problem) {
  return problem.row && !problem.column && problem.structure.prefixes.empty() &&
         problem.countLevels() == 1 && !problem.storesAfterFolds();
}

bool tile::canLookBack(const FusedProblem &problem) {
  const FusionStructure &structure = problem.structure;
  auto isWhole = [&](Operation *op) {
    return problem.getDomain(op) == problem.all;
  };
  return !structure.prefixes.empty() && structure.folds.empty() &&
         !problem.runsBothWays() && llvm::all_of(structure.stores, isWhole) &&
         llvm::all_of(structure.prefixes,
                      [&](FoldLike prefix) { return isWhole(prefix.op); });
}

/// Whether a tile is one range of the positions along `dims`.
static bool isOneRange(const FusedProblem &problem, ArrayRef<int64_t> tile,
                       DimSet dims) {
  for (int dim : listDims(dims)) {
    dims &= ~getDimSet(dim);
    if (tile[dim] > 1)
      break;
  }
  return spans(problem, tile, dims);
}

static StringRef findLookBackFault(const FusedProblem &problem,
                                   const Schedule &schedule) {
  if (!canLookBack(problem))
    return "a look-back is for scans in one direction, with no fold";
  if (schedule.windows.empty() || schedule.cluster > 1 ||
      schedule.splitDim != llvm::countr_zero(problem.row))
    return "a look-back needs 'windows' and the row's first dimension as "
           "'split', and forms no cluster";
  if (!isOneRange(problem, schedule.tile, problem.row))
    return "a scan needs a tile that is one range of its positions";
  return "";
}

StringRef tile::findFault(const FusedProblem &problem,
                          const Schedule &schedule) {
  Strategy strategy = schedule.strategy;
  bool holdsRows = spans(problem, schedule.tile, problem.row);
  bool isShared = strategy == Strategy::Split || problem.column;
  if (problem.slots && schedule.tile[llvm::countr_zero(problem.slots)] != 1)
    return "the tile has 1 for the slots";
  if (StringRef fault =
          problem.dots.empty() ? "" : findDotFault(problem, schedule);
      !fault.empty())
    return fault;
  if (schedule.blocks > 0 && schedule.piece > 0)
    return "blocks that share a merge take no work in turn";
  if (problem.selects())
    return findSelectFault(problem, schedule);
  if (strategy == Strategy::RadixSelect || strategy == Strategy::MergeSort)
    return "this strategy is for a selection";
  if (problem.slots) {
    bool fits = strategy == Strategy::Looped ||
                (strategy == Strategy::Split && schedule.mostBlocks > 0);
    return fits && schedule.cluster == 1
               ? ""
               : "segments need 'looped', or 'split' with 'most_blocks', and "
                 "form no cluster";
  }
  if (strategy == Strategy::LookBack)
    return findLookBackFault(problem, schedule);
  if ((strategy == Strategy::Elementwise) != (problem.row == 0))
    return "'elementwise' is the strategy exactly where nothing is reduced";
  if ((strategy == Strategy::InnerOuter) != (problem.column != 0))
    return "'inner_outer' is the strategy exactly where rows and columns are "
           "both reduced";
  if (strategy == Strategy::Split && !canSplitRows(problem))
    return "blocks cannot share a row whose result the same launch needs";
  if (!holdsRows &&
      (strategy == Strategy::Persistent || strategy == Strategy::Cluster ||
       problem.hasWideColumns() || problem.runsBothWays()))
    return "the tile must span the row, whose length must have a bound";
  if (isShared && (schedule.mostBlocks < 1 || schedule.cluster > 1))
    return "blocks that merge need 'most_blocks', and form no cluster";
  if (schedule.piece > 0 &&
      (schedule.bundle > 1 || schedule.mostBlocks > Crew::kMostBlocks))
    return "'piece' takes no 'bundle', and fewer than 32,768 blocks";
  DimSet shared = problem.column ? problem.column : problem.row;
  if (schedule.splitDim != kNoDim &&
      !(isShared && contains(shared, schedule.splitDim)))
    return "'split' names a dimension that blocks do not share";
  for (FoldLike fold : problem.structure.folds)
    if (fold.needsOrder() &&
        !isOneRange(problem, schedule.tile, problem.getDims(fold)))
      return "this reducer needs a tile that is one range of its positions";
  return "";
}
