//===- SelectRules.cpp - Schedules for selections and cut-offs ------------===//

#include "Schedule/SelectRules.h"

#include "Schedule/Demands.h"
#include "Schedule/Faults.h"
#include "Selection/Threshold.h"
#include "tile/Dialect/Limits.h"

using namespace mlir;
using namespace mlir::tile;

/// What a thread takes of a tile that is sorted, and of one that streams.
static constexpr int64_t kSortedElements = 16;
static constexpr int64_t kStreamedElements = 16;
/// Every tile of a selection ends in a barrier, so its loads must find L2
/// ready.
static constexpr int64_t kStreamLookahead = 1;
/// Short rows share a block up to so many elements. Small blocks hide each
/// other's barriers.
static constexpr int64_t kSharedElements = 2048;
/// With more rows than these, each is left to one block.
static constexpr int64_t kMostSharedRows = 64;
static constexpr int64_t kLeastPartTiles = 4;
/// One block selects among the parts, so it must not get more entries.
static constexpr int64_t kMostPartEntries = 128 << 10;

int64_t tile::getLongestRow(const FusedProblem &problem) {
  int64_t bound = problem.getRowDim().bound;
  return ShapedType::isDynamic(bound) ? kLongestUnboundedRow : bound;
}

int64_t tile::getMostSelected(const FusedProblem &problem) {
  int64_t bound = problem.getSlotDim().bound, longest = getLongestRow(problem);
  return std::max<int64_t>(
      ShapedType::isDynamic(bound) ? longest : std::min(bound, longest), 1);
}

EntryFormat tile::getEntryFormat(const FusedProblem &problem, Operation *op) {
  Type type = op->getOperand(0).getType();
  if (op->hasAttr("unsigned_sources") && type.isInteger() && !type.isInteger(1))
    type = IntegerType::get(op->getContext(), type.getIntOrFloatBitWidth(),
                            IntegerType::Unsigned);
  return {type, isa<CutoffOp>(op) || op->hasAttr("descending"),
          getLongestRow(problem)};
}

/// A bound on the number of rows.
static int64_t countRows(const FusedProblem &problem) {
  uint64_t rows = 1;
  for (int dim : listDims(problem.all & ~problem.row)) {
    int64_t bound = problem.dims[dim].bound;
    rows = llvm::SaturatingMultiply<uint64_t>(
        rows, ShapedType::isDynamic(bound) ? kLongExtent : bound);
  }
  return static_cast<int64_t>(std::clamp<uint64_t>(rows, 1, kLongExtent));
}

static Schedule streamCutoffs(const FusedProblem &problem, Schedule schedule) {
  int64_t length =
      std::min(ceilToPower(std::max<int64_t>(getLongestRow(problem), 1)),
               kMaxThreads * kStreamedElements);
  schedule.tile[llvm::countr_zero(problem.row)] = length;
  schedule.threads =
      std::clamp(2 * length / kStreamedElements, kFewThreads, kMaxThreads);
  return schedule;
}

/// Short rows share a block, but leave enough blocks to fill the GPU.
static void holdRows(const FusedProblem &problem, int64_t mostEntries,
                     Schedule &schedule) {
  int64_t length = std::max<int64_t>(getLongestRow(problem), 1);
  if (int64_t groups =
          countGroups(getEntryFormat(problem, problem.structure.getSelect()),
                      length, getMostSelected(problem)))
    length = llvm::alignTo(length, groups);
  int64_t room = floorToPower(
      std::min(std::min(mostEntries, kSharedElements) / length,
               countRows(problem) / Device::of(problem.op).multiprocessors));
  int64_t size = schedule.tile[llvm::countr_zero(problem.row)] = length;
  SmallVector<int> kept = listDims(problem.all & ~problem.row);
  for (int dim : llvm::reverse(kept)) {
    int64_t bound = problem.dims[dim].bound;
    schedule.tile[dim] = ShapedType::isDynamic(bound)
                             ? room
                             : std::clamp<int64_t>(bound, 1, room);
    room /= ceilToPower(schedule.tile[dim]);
    size *= schedule.tile[dim];
  }
  schedule.strategy = Strategy::Persistent;
  schedule.threads =
      std::clamp(ceilToPower(llvm::divideCeilSigned(size, kSortedElements)),
                 kFewThreads, kManyThreads);
}

Schedule tile::chooseSelectSchedule(const FusedProblem &problem) {
  Schedule schedule;
  schedule.tile.assign(problem.getRank(), 1);
  SelectionOp select = problem.structure.getSelect();
  if (!select)
    return streamCutoffs(problem, schedule);

  int row = llvm::countr_zero(problem.row);
  int64_t length = getLongestRow(problem), k = getMostSelected(problem);
  int64_t entries = floorToPower(
      kPoolBytes /
      std::max<int64_t>(getEntryFormat(problem, select).getBytes(), 8));
  int64_t batch = entries / 2;
  bool isFew = k <= batch / 2;
  if (length <= (isFew ? batch : entries)) {
    holdRows(problem, batch, schedule);
    return schedule;
  }
  schedule.tile[row] = batch;
  if (!isFew) {
    schedule.strategy = Strategy::MergeSort;
    schedule.threads = kUsualThreads;
    return schedule;
  }
  schedule.strategy = Strategy::RadixSelect;
  // Where few entries pass, a tile's fixed costs count for more than the
  // pool's.
  schedule.threads = k <= kUsualThreads ? kUsualThreads : kManyThreads;
  schedule.residentBlocks = kMaxThreads / schedule.threads;
  schedule.lookahead = kStreamLookahead;
  if (countRows(problem) <= kMostSharedRows &&
      length > 2 * kLeastPartTiles * batch) {
    schedule.splitDim = row;
    schedule.steps = kLeastPartTiles;
    schedule.mostBlocks =
        Device::of(problem.op).multiprocessors * schedule.residentBlocks;
    schedule.bundle = kMostPartEntries / k;
  }
  return schedule;
}

/// Whether something before or after the selection needs more of its block than
/// the strategy gives.
static StringRef findMisfit(const FusedProblem &problem,
                            const Schedule &schedule) {
  const FusionStructure &structure = problem.structure;
  bool holdsRows = spans(problem, schedule.tile, problem.row);
  if (!holdsRows && problem.runsBothWays())
    return "its rows are too long to scan in both directions on chip";
  if (!structure.getSelect() || schedule.strategy == Strategy::Persistent)
    return "";
  bool isShared =
      schedule.strategy == Strategy::MergeSort || schedule.splitDim != kNoDim;
  if (!structure.prefixes.empty() || (isShared && !structure.folds.empty()))
    return "the selection takes its long rows in parts, so what it needs of a "
           "whole row comes first";
  if (schedule.strategy == Strategy::MergeSort && !structure.slotFolds.empty())
    return "what follows needs all that is selected, which no block holds";
  return "";
}

StringRef tile::findReasonToSplitSelect(const FusedProblem &problem) {
  return findMisfit(problem, chooseSelectSchedule(problem));
}

StringRef tile::findSelectFault(const FusedProblem &problem,
                                const Schedule &schedule) {
  Strategy strategy = schedule.strategy;
  if (!problem.structure.getSelect() && strategy != Strategy::Looped)
    return "a cut-off needs 'looped'";
  if (problem.structure.getSelect() &&
      !llvm::is_contained(
          {Strategy::Persistent, Strategy::RadixSelect, Strategy::MergeSort},
          strategy))
    return "a selection needs 'persistent', 'radix_select' or 'merge_sort'";
  if (schedule.cluster > 1)
    return "a selection forms no cluster";
  if (strategy == Strategy::Persistent
          ? !spans(problem, schedule.tile, problem.row)
          : ShapedType::getNumElements(schedule.tile) !=
                schedule.tile[llvm::countr_zero(problem.row)])
    return "the tile must span rows that stay on chip, and have one row "
           "otherwise";
  if (schedule.splitDim != kNoDim &&
      (strategy != Strategy::RadixSelect || schedule.mostBlocks < 1 ||
       !contains(problem.row, schedule.splitDim)))
    return "only 'radix_select' takes a 'split', of the row and with "
           "'most_blocks'";
  if (strategy == Strategy::RadixSelect &&
      getMostSelected(problem) > kPoolBytes)
    return "'radix_select' needs a bound on k that shared memory can hold";
  return findMisfit(problem, schedule);
}
