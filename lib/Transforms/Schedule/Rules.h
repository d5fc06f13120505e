//===- Rules.h - From a problem's shape to its schedule ---------*- C++ -*-===//

#ifndef TILE_LIB_TRANSFORMS_SCHEDULE_RULES_H
#define TILE_LIB_TRANSFORMS_SCHEDULE_RULES_H

#include "Schedule/Problem.h"
#include "Schedule/Schedule.h"

namespace mlir::tile {

Schedule chooseSchedule(const Problem &problem);

/// Why the schedule cannot run the problem, or else nothing.
StringRef findFault(const Problem &problem, const Schedule &schedule);

} // namespace mlir::tile

#endif // TILE_LIB_TRANSFORMS_SCHEDULE_RULES_H
