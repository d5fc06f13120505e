//===- Dots.h - A tile of a matrix product ----------------------*- C++ -*-===//

#ifndef TILE_LIB_TRANSFORMS_SCHEDULE_DOTS_H
#define TILE_LIB_TRANSFORMS_SCHEDULE_DOTS_H

#include "Schedule/FusedProblem.h"
#include "Schedule/Schedule.h"

namespace mlir::tile {

/// The dimensions along which only the first operand changes, and only the
/// second.
std::array<DimSet, 2> getOwnDims(const FusedProblem::Dot &dot);

/// Emits the pipeline along the sum, for the tile at `origins`. Gives a
/// fragment of `shape`, in which each operand has at most one dimension over 1.
Value emitDot(CodeBuilder &b, const FusedProblem &problem, DotOp op,
              const Schedule &schedule, ArrayRef<int64_t> shape,
              ValueRange origins);

} // namespace mlir::tile

#endif // TILE_LIB_TRANSFORMS_SCHEDULE_DOTS_H
