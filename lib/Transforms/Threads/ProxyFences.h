//===- ProxyFences.h - Shows stores to wgmma and to TMA ---------*- C++ -*-===//

#ifndef TILE_LIB_TRANSFORMS_THREADS_PROXYFENCES_H
#define TILE_LIB_TRANSFORMS_THREADS_PROXYFENCES_H

#include "tile/Dialect/Ops.h"

namespace mlir::tile {

/// Puts a `tile.proxy_fence` after each step or wait with which threads write a
/// shared buffer that `tile.wgmma` or TMA goes over.
void insertProxyFences(LaunchOp launch);

} // namespace mlir::tile

#endif // TILE_LIB_TRANSFORMS_THREADS_PROXYFENCES_H
