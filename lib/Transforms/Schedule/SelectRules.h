//===- SelectRules.h - Schedules for selections and cut-offs ----*- C++ -*-===//

#ifndef TILE_LIB_TRANSFORMS_SCHEDULE_SELECTRULES_H
#define TILE_LIB_TRANSFORMS_SCHEDULE_SELECTRULES_H

#include "Schedule/FusedProblem.h"
#include "Schedule/Schedule.h"
#include "Selection/Entries.h"

namespace mlir::tile {

/// The shared memory that a block's entries may take. Every target has room for
/// that beside the rest, and an H100 for two such blocks.
constexpr int64_t kPoolBytes = 64 << 10;

/// Bounds on the row's length, and on k.
int64_t getLongestRow(const FusedProblem &problem);
int64_t getMostSelected(const FusedProblem &problem);
/// Of a `tile.select` or a `tile.cutoff`.
EntryFormat getEntryFormat(const FusedProblem &problem, Operation *op);

/// These three are for a fusion that `selects`.
Schedule chooseSelectSchedule(const FusedProblem &problem);
StringRef findReasonToSplitSelect(const FusedProblem &problem);
StringRef findSelectFault(const FusedProblem &problem,
                          const Schedule &schedule);

} // namespace mlir::tile

#endif // TILE_LIB_TRANSFORMS_SCHEDULE_SELECTRULES_H
