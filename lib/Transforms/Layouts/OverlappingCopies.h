//===- OverlappingCopies.h - Copies that must read first --------*- C++ -*-===//

#ifndef TILE_LIB_TRANSFORMS_LAYOUTS_OVERLAPPINGCOPIES_H
#define TILE_LIB_TRANSFORMS_LAYOUTS_OVERLAPPINGCOPIES_H

#include "CodeBuilder.h"

namespace mlir::tile {

struct Overlap;

/// Builds the parts of a copy. Indices count along its axes.
struct CopyElements {
  ArrayRef<OpFoldResult> extents;
  function_ref<void(ArrayRef<OpFoldResult>, function_ref<void(ValueRange)>)>
      forEach;
  /// Gives it in the destination's type.
  function_ref<Value(ValueRange)> read;
  function_ref<void(Value, ValueRange)> write;
};

/// Emits a copy that acts as if it read everything first.
LogicalResult copyThroughRegisters(CodeBuilder &b, const Overlap &overlap,
                                   const CopyElements &elements);

} // namespace mlir::tile

#endif // TILE_LIB_TRANSFORMS_LAYOUTS_OVERLAPPINGCOPIES_H
