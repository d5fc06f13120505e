//===- Rereading.h - A fragment's elements, from their source ---*- C++ -*-===//

#ifndef TILE_LIB_TRANSFORMS_LAYOUTS_REREADING_H
#define TILE_LIB_TRANSFORMS_LAYOUTS_REREADING_H

#include "tile/Dialect/Ops.h"

namespace mlir::tile {

/// If these loads are of a fragment that was copied from shared memory, which
/// still holds the same, has them read it there. That spares a second copy.
/// Otherwise it changes none of them.
void rereadSource(ArrayRef<Access> loads);

} // namespace mlir::tile

#endif // TILE_LIB_TRANSFORMS_LAYOUTS_REREADING_H
