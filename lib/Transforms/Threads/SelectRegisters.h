//===- SelectRegisters.h - Picks from private buffers -----------*- C++ -*-===//

#ifndef TILE_LIB_TRANSFORMS_THREADS_SELECTREGISTERS_H
#define TILE_LIB_TRANSFORMS_THREADS_SELECTREGISTERS_H

#include "tile/Dialect/Uniformity.h"

namespace mlir::tile {

/// An index that differs by thread would put a private buffer in local memory.
/// If it is small, and only loads have one, they read it all and select.
void selectRegisters(LaunchOp launch, const Uniformity &uniformity);

} // namespace mlir::tile

#endif // TILE_LIB_TRANSFORMS_THREADS_SELECTREGISTERS_H
