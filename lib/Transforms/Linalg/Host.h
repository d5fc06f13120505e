//===- Host.h - Temporaries and guards --------------------------*- C++ -*-===//

#ifndef TILE_LIB_TRANSFORMS_LINALG_HOST_H
#define TILE_LIB_TRANSFORMS_LINALG_HOST_H

#include "CodeBuilder.h"

namespace mlir::tile {

/// A dense array in a workspace.
Value allocateTemporary(CodeBuilder &b, ArrayRef<OpFoldResult> extents,
                        Type element, const Twine &name);

/// The numbers of a constant, also if they lie in a resource. Otherwise null.
DenseElementsAttr readElements(Attribute constant);
/// A view of a `tile.table`, in the shape of its elements.
Value createTable(CodeBuilder &b, DenseElementsAttr elements);

/// Makes the host refuse a call unless `holds`, and blame a buffer's dimension.
void guard(CodeBuilder &b, Value holds, Value buffer, unsigned dim,
           StringRef fault);
void guardExtent(CodeBuilder &b, Value buffer, unsigned dim,
                 OpFoldResult extent);
/// The same unless a slice lies within these extents.
void guardSlice(CodeBuilder &b, OffsetSizeAndStrideOpInterface slice,
                ArrayRef<OpFoldResult> extents);

} // namespace mlir::tile

#endif // TILE_LIB_TRANSFORMS_LINALG_HOST_H
