//===- SegmentRules.h - Schedules for segmented reductions ------*- C++ -*-===//

#ifndef TILE_LIB_TRANSFORMS_SCHEDULE_SEGMENTRULES_H
#define TILE_LIB_TRANSFORMS_SCHEDULE_SEGMENTRULES_H

#include "Schedule/Demands.h"
#include "Schedule/Schedule.h"

namespace mlir::tile {

Schedule chooseSegmentSchedule(const Demands &demands);

} // namespace mlir::tile

#endif // TILE_LIB_TRANSFORMS_SCHEDULE_SEGMENTRULES_H
