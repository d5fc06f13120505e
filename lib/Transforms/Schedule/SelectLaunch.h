//===- SelectLaunch.h - The launches for a selection ------------*- C++ -*-===//

#ifndef TILE_LIB_TRANSFORMS_SCHEDULE_SELECTLAUNCH_H
#define TILE_LIB_TRANSFORMS_SCHEDULE_SELECTLAUNCH_H

#include "Schedule/FusedProblem.h"
#include "Schedule/Schedule.h"

namespace mlir::tile {

/// For a fusion that has a `tile.select`.
void emitSelectLaunches(CodeBuilder &b, const FusedProblem &problem,
                        const Schedule &schedule);

} // namespace mlir::tile

#endif // TILE_LIB_TRANSFORMS_SCHEDULE_SELECTLAUNCH_H
