//===- LongProducts.h - Multiplies long rows in f64 -------------*- C++ -*-===//

#ifndef TILE_LIB_TRANSFORMS_FUSION_LONGPRODUCTS_H
#define TILE_LIB_TRANSFORMS_FUSION_LONGPRODUCTS_H

#include "tile/Dialect/Ops.h"

namespace mlir::tile {

/// Two factors near 1 round downwards more often than upwards, so a tree of a
/// million f32 products loses a third of a percent. A long one takes f64.
void widenLongProducts(FusionOp fusion);

} // namespace mlir::tile

#endif // TILE_LIB_TRANSFORMS_FUSION_LONGPRODUCTS_H
