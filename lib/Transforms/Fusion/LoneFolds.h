//===- LoneFolds.h - Fusions that are one reduction or scan -----*- C++ -*-===//

#ifndef TILE_LIB_TRANSFORMS_FUSION_LONEFOLDS_H
#define TILE_LIB_TRANSFORMS_FUSION_LONEFOLDS_H

#include "tile/Dialect/Ops.h"

namespace mlir::tile {

/// If the fusion only folds or scans its operands, and converts as a reducer
/// would by itself, replaces it with that whole-tensor op. Such an op streams
/// straight from memory, and a scan can then take a look-back.
LogicalResult replaceLoneFold(FusionOp fusion);

} // namespace mlir::tile

#endif // TILE_LIB_TRANSFORMS_FUSION_LONEFOLDS_H
