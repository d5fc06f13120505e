//===- Interior.h - Whether a tile lies clear of every edge -----*- C++ -*-===//

#ifndef TILE_LIB_TRANSFORMS_THREADS_INTERIOR_H
#define TILE_LIB_TRANSFORMS_THREADS_INTERIOR_H

#include "Threads/Addressing.h"

namespace mlir::tile {

/// Emits a test that none of the warp's iterations lies past the loop's
/// extents, and that each stays inside the memory that it touches. Null if that
/// is known either way, or two corners cannot settle it.
Value testInterior(CodeBuilder &b, ParallelOp loop,
                   const Addressing &addressing);

} // namespace mlir::tile

#endif // TILE_LIB_TRANSFORMS_THREADS_INTERIOR_H
