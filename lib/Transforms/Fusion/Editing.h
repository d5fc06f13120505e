//===- Editing.h - Small edits that passes make to fusions ------*- C++ -*-===//

#ifndef TILE_LIB_TRANSFORMS_FUSION_EDITING_H
#define TILE_LIB_TRANSFORMS_FUSION_EDITING_H

#include "CodeBuilder.h"
#include "tile/Dialect/Fusion.h"

namespace mlir::tile {

void eraseDeadOps(FusionOp fusion);
/// Also merges ops that are equal.
void simplify(FusionOp fusion);

/// Whether it needs `tile-lift-segments`.
bool hasSegmentsToLift(FusionOp fusion);

/// The narrow float that a source is widened from, if the reducer would do just
/// that by itself. Otherwise the source.
Value skipWidening(FoldLike fold, Value source);

/// Whether either of its operands may overlap the buffer.
bool mayRead(DotOp dot, Value buffer);

/// The stores that could replace an element before another point has read it.
SmallVector<StoreOp> findOverwritingStores(FusionOp fusion);

/// A fusion that copies all of `from`.
FusionOp emitCopy(CodeBuilder &b, Value from, Value to);

void setReason(Operation *op, const Twine &reason);

} // namespace mlir::tile

#endif // TILE_LIB_TRANSFORMS_FUSION_EDITING_H
