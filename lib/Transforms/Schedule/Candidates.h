//===- Candidates.h - The schedules that a fusion could take ----*- C++ -*-===//

#ifndef TILE_LIB_TRANSFORMS_SCHEDULE_CANDIDATES_H
#define TILE_LIB_TRANSFORMS_SCHEDULE_CANDIDATES_H

#include "Schedule/Demands.h"
#include "Schedule/Schedule.h"

#include <vector>

namespace mlir::tile {

/// Of a fusion with no slots and no cut-off; there is at least one. Along rows,
/// all give the same bits.
std::vector<Schedule> listCandidates(const Demands &demands);

/// Those in which blocks share each row, whether or not the fusion allows that.
std::vector<Schedule> listSplits(const Demands &demands);

} // namespace mlir::tile

#endif // TILE_LIB_TRANSFORMS_SCHEDULE_CANDIDATES_H
