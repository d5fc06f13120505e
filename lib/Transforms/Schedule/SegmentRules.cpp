//===- SegmentRules.cpp - Schedules for segmented reductions --------------===//

#include "Schedule/SegmentRules.h"

using namespace mlir;
using namespace mlir::tile;

/// What a tile takes of neighbouring columns.
static constexpr int64_t kRunBytes = 256;
/// Beside single values, the offsets of short segments take most of the time,
/// so parts of equal length are uneven work.
static constexpr int64_t kWavesOfValues = 8;

/// Long rows are split into as many parts as the GPU runs at once, or more.
Schedule tile::chooseSegmentSchedule(const Demands &demands) {
  const FusedProblem &problem = demands.problem;
  int64_t multiprocessors = demands.device.multiprocessors;
  Schedule schedule;
  schedule.tile.assign(problem.getRank(), 1);
  schedule.threads = kFewThreads;
  schedule.residentBlocks = 4;
  int64_t size =
      schedule.threads * demands.countMostElements(demands.heldBytes);
  auto getRoom = [&] {
    return size / ceilToPower(getTileSize(schedule.tile, problem.all));
  };
  int64_t columns = demands.countPoints(demands.beside);
  int64_t run = kRunBytes / demands.itemBytes;
  // Whole rows of the array leave no gaps.
  demands.widen(schedule.tile, demands.beside,
                columns <= 2 * run ? columns : run);
  demands.widen(schedule.tile, problem.row, getRoom());
  DimSet outer = problem.all & ~problem.row & ~demands.beside;
  demands.widen(schedule.tile, outer,
                std::min(getRoom(), floorToPower(demands.countPoints(outer) /
                                                 multiprocessors)));
  DimSet kept = problem.all & ~problem.row;
  // A bound is up to eight times a number of rows.
  int64_t groups = demands.countPoints(kept) / getTileSize(schedule.tile, kept);
  if (groups > 16 * multiprocessors ||
      demands.countPoints(problem.row) <=
          2 * getTileSize(schedule.tile, problem.row))
    return schedule;
  schedule.strategy = Strategy::Split;
  schedule.splitDim = llvm::countr_zero(problem.row);
  schedule.mostBlocks = multiprocessors * schedule.residentBlocks *
                        (demands.beside ? 1 : kWavesOfValues);
  return schedule;
}
