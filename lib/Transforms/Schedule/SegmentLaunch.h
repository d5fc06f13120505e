//===- SegmentLaunch.h - The launches for segmented reductions --*- C++ -*-===//

#ifndef TILE_LIB_TRANSFORMS_SCHEDULE_SEGMENTLAUNCH_H
#define TILE_LIB_TRANSFORMS_SCHEDULE_SEGMENTLAUNCH_H

#include "Schedule/FusedProblem.h"
#include "Schedule/Schedule.h"

namespace mlir::tile {

/// For a fusion that has a `tile.segment`.
void emitSegmentLaunches(CodeBuilder &b, const FusedProblem &problem,
                         const Schedule &schedule);

} // namespace mlir::tile

#endif // TILE_LIB_TRANSFORMS_SCHEDULE_SEGMENTLAUNCH_H
