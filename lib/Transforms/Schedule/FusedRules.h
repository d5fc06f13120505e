//===- FusedRules.h - From a fusion's shape to its schedule -----*- C++ -*-===//

#ifndef TILE_LIB_TRANSFORMS_SCHEDULE_FUSEDRULES_H
#define TILE_LIB_TRANSFORMS_SCHEDULE_FUSEDRULES_H

#include "Schedule/FusedProblem.h"
#include "Schedule/Schedule.h"

namespace mlir::tile {

/// Whether going over a row again costs no read of memory.
bool keepsRowsOnChip(const FusedProblem &problem);

/// Why the fusion should take several launches, or else nothing.
StringRef findReasonToSplit(const FusedProblem &problem);

/// For one launch. It is valid unless there is a reason to split.
Schedule chooseSchedule(const FusedProblem &problem);

/// Why the schedule cannot run the problem, or else nothing.
StringRef findFault(const FusedProblem &problem, const Schedule &schedule);

/// Whether a tile of that shape spans the dimensions.
bool spans(const FusedProblem &problem, ArrayRef<int64_t> tile, DimSet dims);

bool scansBothWays(const FusedProblem &problem);

} // namespace mlir::tile

#endif // TILE_LIB_TRANSFORMS_SCHEDULE_FUSEDRULES_H
