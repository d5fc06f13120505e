//===- Prefetch.h - Brings a tile into the L2 cache -------------*- C++ -*-===//

#ifndef TILE_LIB_TRANSFORMS_SCHEDULE_PREFETCH_H
#define TILE_LIB_TRANSFORMS_SCHEDULE_PREFETCH_H

#include "CodeBuilder.h"

namespace mlir::tile {

/// Does nothing unless the view's rows are contiguous.
void prefetchLines(CodeBuilder &b, StridedViewOp view);

} // namespace mlir::tile

#endif // TILE_LIB_TRANSFORMS_SCHEDULE_PREFETCH_H
