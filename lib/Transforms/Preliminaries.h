//===- Preliminaries.h - What precedes scheduling or staging ----*- C++ -*-===//

#ifndef TILE_LIB_TRANSFORMS_PRELIMINARIES_H
#define TILE_LIB_TRANSFORMS_PRELIMINARIES_H

#include "CodeBuilder.h"
#include "tile/Dialect/Reduction.h"

namespace mlir::tile {

/// Replaces the op.
ScanOp expandCumsum(CumsumOp op);

/// Makes the host refuse a call that would reduce nothing in a grid that runs.
void guardAgainstNothing(CodeBuilder &b, const Reduction &reduction,
                         ValueRange grid);

} // namespace mlir::tile

#endif // TILE_LIB_TRANSFORMS_PRELIMINARIES_H
