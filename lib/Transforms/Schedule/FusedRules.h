//===- FusedRules.h - From a fusion's shape to its schedule -----*- C++ -*-===//

#ifndef TILE_LIB_TRANSFORMS_SCHEDULE_FUSEDRULES_H
#define TILE_LIB_TRANSFORMS_SCHEDULE_FUSEDRULES_H

#include "Schedule/FusedProblem.h"
#include "Schedule/Schedule.h"

namespace mlir::tile {

/// Whether a row could stay in registers. The answer changes bits, so it
/// depends on nothing but the row's size class and the largest cluster.
bool keepsRowsOnChip(const FusedProblem &problem);

/// Why the fusion must be several launches, or is quicker so; or nothing.
StringRef findReasonToSplit(const FusedProblem &problem);

Schedule chooseSchedule(const FusedProblem &problem);

} // namespace mlir::tile

#endif // TILE_LIB_TRANSFORMS_SCHEDULE_FUSEDRULES_H
