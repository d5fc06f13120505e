//===- Host.h - Temporaries and guards --------------------------*- C++ -*-===//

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

} // namespace mlir::tile

#endif // TILE_LIB_TRANSFORMS_LINALG_HOST_H
