//===- Lowerings.h - The tile programs for linalg ops -----------*- C++ -*-===//
//
// Each builds before the op, and leaves it to the caller to erase.
//
//===----------------------------------------------------------------------===//

#ifndef TILE_LIB_TRANSFORMS_LINALG_LOWERINGS_H
#define TILE_LIB_TRANSFORMS_LINALG_LOWERINGS_H

#include "Linalg/Combiner.h"

namespace mlir::tile {

/// One `tile.reduce` outside a launch, which gets every schedule. It erases the
/// fills that it makes needless. Fails, and builds nothing, unless the terms
/// come from plain views of the inputs.
LogicalResult emitWholeTensorReduce(const Nest &nest, const Combiner &combiner);

/// A block takes an element of the accumulators, and its threads share the
/// reduced loops.
void emitBlockPerResult(const Nest &nest, const Combiner &combiner);

/// A thread takes a point of the parallel loops, and runs the others in order.
/// This is right for any body.
void emitThreadPerResult(const Nest &nest);

/// A launch that readies the accumulators of an argmax or an argmin, so that
/// either reduction above treats NaN as the loops do. It may add one to both
/// `nest` and `combiner`.
void emitPrologue(Nest &nest, Combiner &combiner);

void emitSoftmax(Operation *op, Value source, Value dest, int dim);

} // namespace mlir::tile

#endif // TILE_LIB_TRANSFORMS_LINALG_LOWERINGS_H
