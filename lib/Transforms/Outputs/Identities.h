//===- Identities.h - What an update leaves out of its result ---*- C++ -*-===//

#ifndef TILE_LIB_TRANSFORMS_OUTPUTS_IDENTITIES_H
#define TILE_LIB_TRANSFORMS_OUTPUTS_IDENTITIES_H

#include "Outputs/BufferUses.h"

namespace mlir::tile {

/// What becomes of the old value that a use reads.
struct Update {
  /// Of `uses[position]`, where `uses` are all those of one root.
  static Update find(ArrayRef<BufferUse> uses, size_t position);

  /// The old value that would change nothing, in the buffer's value type. Null
  /// if the use is no update, or if no such value is known.
  TypedAttr identity;
  /// The element's new value is made from its old one, whatever the data.
  bool isUnconditional = false;
};

/// What the destination gets if there are no elements. Null if only running the
/// reducer's code would tell.
TypedAttr getResultOfNothing(const ReductionResult &result);

} // namespace mlir::tile

#endif // TILE_LIB_TRANSFORMS_OUTPUTS_IDENTITIES_H
