//===- Cutoff.h - A block finds a row's cut-off -----------------*- C++ -*-===//

#ifndef TILE_LIB_TRANSFORMS_SCHEDULE_CUTOFF_H
#define TILE_LIB_TRANSFORMS_SCHEDULE_CUTOFF_H

#include "Schedule/FusedRows.h"

namespace mlir::tile {

/// Gives the op's results to `tile`, which has one row.
void emitCutoff(CodeBuilder &b, const FusedProblem &problem, FusedRows &rows,
                FusedTile &tile, CutoffOp op);

} // namespace mlir::tile

#endif // TILE_LIB_TRANSFORMS_SCHEDULE_CUTOFF_H
