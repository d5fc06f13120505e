//===- HopperPTX.h - The PTX of wgmma and of TMA ----------------*- C++ -*-===//

#ifndef TILE_LIB_CONVERSION_HOPPERPTX_H
#define TILE_LIB_CONVERSION_HOPPERPTX_H

#include "tile/Conversion/InlinePTX.h"

namespace mlir::tile {

/// For the ops of WarpgroupOps.td and TensorCopyOps.td; otherwise nothing.
std::optional<InlinePTX> describeHopperOp(Operation *op);

} // namespace mlir::tile

#endif // TILE_LIB_CONVERSION_HOPPERPTX_H
