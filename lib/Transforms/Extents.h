//===- Extents.h - How far a buffer reaches at run time ---------*- C++ -*-===//

#ifndef TILE_LIB_TRANSFORMS_EXTENTS_H
#define TILE_LIB_TRANSFORMS_EXTENTS_H

#include "CodeBuilder.h"

namespace mlir::tile {

/// How far a buffer reaches along `dim`. A view ends where its source does.
OpFoldResult getExtent(CodeBuilder &b, Value buffer, unsigned dim);
SmallVector<OpFoldResult> getExtents(CodeBuilder &b, Value buffer);

/// Of a whole buffer or a `tile.strided_view`. Only the host can ask for those
/// of a strided argument.
SmallVector<OpFoldResult> getStrides(CodeBuilder &b, Value buffer);

/// How many values of a register digit lie below `bound`. A run stays whole.
int64_t getLiveRadix(const Digit &digit, int64_t bound);

} // namespace mlir::tile

#endif // TILE_LIB_TRANSFORMS_EXTENTS_H
