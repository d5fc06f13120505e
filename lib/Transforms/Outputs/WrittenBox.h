//===- WrittenBox.h - Elements that a write is sure to reach ----*- C++ -*-===//

#ifndef TILE_LIB_TRANSFORMS_OUTPUTS_WRITTENBOX_H
#define TILE_LIB_TRANSFORMS_OUTPUTS_WRITTENBOX_H

#include "Outputs/BufferUses.h"
#include "Outputs/Conditions.h"

namespace mlir::tile {

/// Elements of an argument that an op writes, over all blocks and iterations.
/// It may write more. Each value is one of `Conditions`.
struct WrittenBox {
  /// Fails if the indices or the control flow around them are not understood.
  static FailureOr<WrittenBox> find(const BufferUse &write, Conditions &host);

  struct Range {
    Value begin, end;
    /// Of the argument.
    Value extent;
  };

  /// If this is false, nothing is known.
  Value holds;
  /// One for each dimension; or one of offsets, for a write through a reshape.
  SmallVector<Range> ranges;
};

} // namespace mlir::tile

#endif // TILE_LIB_TRANSFORMS_OUTPUTS_WRITTENBOX_H
