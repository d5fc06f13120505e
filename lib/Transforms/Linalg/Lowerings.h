//===- Lowerings.h - The tile programs for linalg ops -----------*- C++ -*-===//
//
// Each builds before the op, and leaves it to the caller to erase.
//
//===----------------------------------------------------------------------===//

#ifndef TILE_LIB_TRANSFORMS_LINALG_LOWERINGS_H
#define TILE_LIB_TRANSFORMS_LINALG_LOWERINGS_H

#include "Linalg/Combiner.h"

namespace mlir::tile {

/// Whether the body has no control flow, strided views can show the outputs,
/// and no iteration of a reduced loop may read what another one stores. A body
/// that asserts must also store in every iteration.
bool canFuse(const Nest &nest);

/// A `tile.fusion`, for a nest that reduces nothing.
void emitFusion(const Nest &nest);
/// This erases the fills that it makes needless.
void emitFusion(const Nest &nest, const Combiner &combiner);
void emitSoftmax(Operation *op, Value source, Value dest, int dim);

/// One `tile.reduce` outside a launch, which keeps the terms in order. Fails,
/// and builds nothing, unless they come from plain views of the inputs.
LogicalResult emitWholeTensorReduce(const Nest &nest, const Combiner &combiner);

/// A thread takes a point of the parallel loops, and runs the others in order.
/// This is right for any body.
void emitThreadPerResult(const Nest &nest);

/// A launch that readies the accumulators of an argmax or an argmin, so that
/// a fusion or a `tile.reduce` treats NaN as the loops do. It may add one to
/// both `nest` and `combiner`.
void emitPrologue(Nest &nest, Combiner &combiner);

} // namespace mlir::tile

#endif // TILE_LIB_TRANSFORMS_LINALG_LOWERINGS_H
