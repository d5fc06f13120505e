//===- DotRules.h - The schedule of a fusion with products ------*- C++ -*-===//

#ifndef TILE_LIB_TRANSFORMS_SCHEDULE_DOTRULES_H
#define TILE_LIB_TRANSFORMS_SCHEDULE_DOTRULES_H

#include "Schedule/FusedProblem.h"
#include "Schedule/Schedule.h"

namespace mlir::tile {

/// Whether one tile of its products can span the row.
bool canSpanRowWithDots(const FusedProblem &problem);

/// Why its first product must go through memory, or nothing.
StringRef findReasonToSpillDot(const FusedProblem &problem);

/// Into how many parts the sums are best cut, so that a small result fills the
/// GPU.
int64_t countDotParts(const FusedProblem &problem);

Schedule chooseDotSchedule(const FusedProblem &problem);

/// What `findFault` adds for products.
StringRef findDotFault(const FusedProblem &problem, const Schedule &schedule);

} // namespace mlir::tile

#endif // TILE_LIB_TRANSFORMS_SCHEDULE_DOTRULES_H
