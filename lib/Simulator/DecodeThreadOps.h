//===- DecodeThreadOps.h - Decodes the ops of ThreadOps.td ------*- C++ -*-===//

#ifndef TILE_LIB_SIMULATOR_DECODETHREADOPS_H
#define TILE_LIB_SIMULATOR_DECODETHREADOPS_H

#include "ProgramBuilder.h"

namespace mlir::tile::sim {

/// False if `op` is not one of those.
bool decodeThreadOp(ProgramBuilder &builder, Operation *op);

} // namespace mlir::tile::sim

#endif // TILE_LIB_SIMULATOR_DECODETHREADOPS_H
