//===- FusedLaunch.h - The launch for a fusion ------------------*- C++ -*-===//

#ifndef TILE_LIB_TRANSFORMS_SCHEDULE_FUSEDLAUNCH_H
#define TILE_LIB_TRANSFORMS_SCHEDULE_FUSEDLAUNCH_H

#include "Schedule/FusedTile.h"
#include "Schedule/Schedule.h"

namespace mlir::tile {

/// Builds before the fusion. The schedule has no fault.
void emitFusedLaunch(CodeBuilder &b, const FusedProblem &problem,
                     const Schedule &schedule);

} // namespace mlir::tile

#endif // TILE_LIB_TRANSFORMS_SCHEDULE_FUSEDLAUNCH_H
