//===- Trips.h - Loops whose trips work on different elements ---*- C++ -*-===//

#ifndef TILE_LIB_TRANSFORMS_THREADS_TRIPS_H
#define TILE_LIB_TRANSFORMS_THREADS_TRIPS_H

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "tile/Dialect/Uniformity.h"

namespace mlir::tile {

/// Marks the loops whose trips need no barrier between them for global memory's
/// sake. Gives those whose loads could all be in flight at once, inner first.
/// The accesses are not lowered yet.
SmallVector<scf::ForOp> markTripsApart(LaunchOp launch,
                                       const Uniformity &uniformity);

} // namespace mlir::tile

#endif // TILE_LIB_TRANSFORMS_THREADS_TRIPS_H
