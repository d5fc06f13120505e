//===- Faults.h - Whether a schedule fits a fusion --------------*- C++ -*-===//

#ifndef TILE_LIB_TRANSFORMS_SCHEDULE_FAULTS_H
#define TILE_LIB_TRANSFORMS_SCHEDULE_FAULTS_H

#include "Schedule/FusedProblem.h"
#include "Schedule/Schedule.h"

namespace mlir::tile {

/// Whether one tile covers these dimensions.
bool spans(const FusedProblem &problem, ArrayRef<int64_t> tile, DimSet dims);

/// Whether blocks can share a row: nothing in the launch needs all of it.
bool canSplitRows(const FusedProblem &problem);
/// Whether blocks can share its scans: each result is a tile's own.
bool canLookBack(const FusedProblem &problem);

/// Why a schedule cannot be applied, or nothing. Its tile has the right rank.
StringRef findFault(const FusedProblem &problem, const Schedule &schedule);

} // namespace mlir::tile

#endif // TILE_LIB_TRANSFORMS_SCHEDULE_FAULTS_H
