//===- Lowerings.h - The tile programs for linalg ops -----------*- C++ -*-===//
//
// Each builds before the op, and leaves it to the caller to erase.
//
//===----------------------------------------------------------------------===//

#ifndef TILE_LIB_TRANSFORMS_LINALG_LOWERINGS_H
#define TILE_LIB_TRANSFORMS_LINALG_LOWERINGS_H

#include "Linalg/Combiner.h"
#include "Linalg/Nest.h"

namespace mlir::tile {

/// Why the nest cannot be a fusion, whatever it reduces; or else nothing.
std::string findReasonToLoop(const Nest &nest);

/// A `tile.fusion`, for a nest that reduces nothing.
void emitFusion(const Nest &nest);
/// This erases the fills that it makes needless.
void emitFusion(const Nest &nest, Combiner &combiner);
void emitSoftmax(Operation *op, Value source, Value dest, int dim);

/// A thread takes a point of the parallel loops, and runs the others in order.
/// This is right for any body.
void emitThreadPerResult(const Nest &nest);

} // namespace mlir::tile

#endif // TILE_LIB_TRANSFORMS_LINALG_LOWERINGS_H
