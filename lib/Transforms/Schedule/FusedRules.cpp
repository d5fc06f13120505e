//===- FusedRules.cpp - From a fusion's shape to its schedule -------------===//

#include "Schedule/FusedRules.h"

#include "Schedule/Candidates.h"
#include "Schedule/CostModel.h"
#include "Schedule/DotRules.h"
#include "Schedule/Faults.h"
#include "Schedule/SegmentRules.h"
#include "Schedule/SelectRules.h"
#include "tile/Dialect/Limits.h"

using namespace mlir;
using namespace mlir::tile;

/// What a tile must take of neighbouring columns for their rows to count as on
/// chip, where they are aligned and where they are not.
static constexpr int64_t kLeastRunBytes = 32, kLeastStraddlingBytes = 256;

bool tile::keepsRowsOnChip(const FusedProblem &problem) {
  if (!problem.dots.empty())
    return canSpanRowWithDots(problem);
  Demands demands(problem);
  int64_t threads = kManyThreads;
  if (problem.structure.locates.empty() &&
      (problem.storesAfterFolds() || problem.hasWideColumns()))
    threads = std::max(
        kMaxThreads,
        (demands.beside ? kUsualThreads : kMaxThreads) *
            (demands.allowsClusters() ? demands.device.largestCluster : 1));
  int64_t length = demands.countPoints(problem.row);
  int64_t rows =
      std::min(demands.countPoints(demands.beside),
               (demands.isAligned ? kLeastRunBytes : kLeastStraddlingBytes) /
                   demands.itemBytes);
  if (threads * demands.countMostElements(demands.heldBytes) / length < rows)
    return false;
  // Beside a lone vector, a weight is as large as the row.
  int64_t most = threads * demands.countMostElements(demands.heldBytes +
                                                     demands.weightBytes);
  int64_t step = floorToPower(most / 2);
  return !demands.isPairwise || length <= most / step * step;
}

/// Gives its cost too.
static std::pair<Schedule, double> findCheapest(const CostModel &model,
                                                const Demands &work,
                                                ArrayRef<Schedule> candidates) {
  auto costs = llvm::map_to_vector(
      candidates, [&](const Schedule &it) { return model.estimate(work, it); });
  const double *least = llvm::min_element(costs);
  return {candidates[least - costs.begin()], *least};
}

/// Each level of folds and each scan then reads the rows in a launch of its
/// own, and one more writes what waited for them.
static double estimateSharing(const CostModel &model, const Demands &demands) {
  const FusedProblem &problem = demands.problem;
  Demands pass = demands;
  pass.passes = 1;
  std::vector<Schedule> splits = listSplits(pass);
  double writing = findCheapest(model, pass, splits).second;
  pass.writtenBytes = 0;
  double reading = findCheapest(model, pass, splits).second;
  auto writers = static_cast<double>(problem.structure.prefixes.size() +
                                     (demands.writtenBytes > 0));
  return problem.countLevels() * reading + writers * writing;
}

/// Counting itself in for a merge lengthens the life of a block with a short
/// row by up to a third. From some size on, a launch for the merge costs less.
static bool mergesTooOften(const Demands &demands) {
  constexpr int64_t kLeastRowBytes = 2 << 10, kMostRowBytes = 64 << 10;
  constexpr int64_t kLeastBytes = 256 << 20;
  const FusedProblem &problem = demands.problem;
  int64_t rowBytes = demands.countPoints(problem.row) * demands.readBytes;
  return problem.column && !demands.reusesRows() &&
         problem.structure.prefixes.empty() && demands.levels == 1 &&
         rowBytes >= kLeastRowBytes && rowBytes <= kMostRowBytes &&
         demands.countPoints(problem.all) >= kLeastBytes / demands.readBytes;
}

StringRef tile::findReasonToSplit(const FusedProblem &problem) {
  if (!problem.dots.empty())
    return findReasonToSpillDot(problem);
  if (problem.selects())
    return findReasonToSplitSelect(problem);
  if (!problem.row || problem.slots || canSplitRows(problem) ||
      canLookBack(problem))
    return "";
  Demands demands(problem);
  CostModel model(demands);
  auto [schedule, cost] = findCheapest(model, demands, listCandidates(demands));
  bool isHeld = spans(problem, schedule.tile, problem.row);
  if (mergesTooOften(demands))
    return "its blocks are many and brief, so their results are merged sooner "
           "by a launch than by themselves";
  // Rows keep their bits that way. Columns may be held in runs that are short.
  if (isHeld && (!demands.beside || problem.hasWideColumns() ||
                 problem.runsBothWays() || schedule.cluster == 1))
    return "";
  if (problem.hasWideColumns())
    return "its rows are too long for a block to keep a partial result for "
           "each column";
  if (problem.runsBothWays())
    return "its rows are too long to scan in both directions on chip";
  if (estimateSharing(model, demands) < cost)
    return "its rows are few and long, so all blocks share each, and the "
           "result is complete only when they end";
  return "";
}

Schedule tile::chooseSchedule(const FusedProblem &problem) {
  if (!problem.dots.empty())
    return chooseDotSchedule(problem);
  if (problem.selects())
    return chooseSelectSchedule(problem);
  Demands demands(problem);
  if (problem.slots)
    return chooseSegmentSchedule(demands);
  return findCheapest(CostModel(demands), demands, listCandidates(demands))
      .first;
}
