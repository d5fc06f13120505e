//===- LayoutCost.h - What a layout costs -----------------------*- C++ -*-===//
//
// Costs are rough counts of a warp's issue slots. Only their order matters.
//
//===----------------------------------------------------------------------===//

#ifndef TILE_LIB_ANALYSIS_LAYOUTCOST_H
#define TILE_LIB_ANALYSIS_LAYOUTCOST_H

#include "tile/Analysis/AccessPattern.h"
#include "tile/Analysis/PartialsPlan.h"

namespace mlir::tile {

/// Of a layout that passes a limit.
constexpr double kRefusalCost = 1e15;

/// `bodyOps` counts what one iteration computes.
double getLoopCost(const Layout &layout, ArrayRef<int64_t> bounds,
                   int64_t bodyOps, ArrayRef<AccessPattern> accesses);
double getReductionCost(const PartialsPlan &info);
/// Of keeping a fragment in registers.
double getRegisterCost(const Layout &layout, Type elementType);
/// Of taking a fragment through shared memory for a constraint that does not
/// fit.
double getConversionCost(Value fragment, int64_t warps);
/// A guess at how often `op` runs in a block.
double getFrequency(Operation *op);

} // namespace mlir::tile

#endif // TILE_LIB_ANALYSIS_LAYOUTCOST_H
