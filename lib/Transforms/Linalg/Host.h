//===- Host.h - Temporaries, guards and grids -------------------*- C++ -*-===//

#ifndef TILE_LIB_TRANSFORMS_LINALG_HOST_H
#define TILE_LIB_TRANSFORMS_LINALG_HOST_H

#include "CodeBuilder.h"

namespace mlir::tile {

/// A dense array in a workspace.
Value allocateTemporary(CodeBuilder &b, ArrayRef<OpFoldResult> extents,
                        Type element, const Twine &name);

/// Makes the host refuse a call unless `holds`, and blame a buffer's dimension.
void guard(CodeBuilder &b, Value holds, Value buffer, unsigned dim,
           StringRef fault);
void guardExtent(CodeBuilder &b, Value buffer, unsigned dim,
                 OpFoldResult extent);

/// Widens `tile` along `dims`, from the last on, by a factor of about `room`.
void widenTile(MutableArrayRef<int64_t> tile, ArrayRef<OpFoldResult> extents,
               ArrayRef<int> dims, int64_t room);

/// Opens a launch whose blocks take the tiles that cover `dims`, in row-major
/// order, and leaves `b` in it. Gives the block's corner, which is 0 along the
/// other dimensions.
SmallVector<Value> launchOverTiles(CodeBuilder &b,
                                   ArrayRef<OpFoldResult> extents,
                                   ArrayRef<int> dims, ArrayRef<int64_t> tile,
                                   int64_t threads);

} // namespace mlir::tile

#endif // TILE_LIB_TRANSFORMS_LINALG_HOST_H
