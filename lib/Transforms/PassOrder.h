//===- PassOrder.h - Refuses IR that a pass is not ready for ----*- C++ -*-===//

#ifndef TILE_LIB_TRANSFORMS_PASSORDER_H
#define TILE_LIB_TRANSFORMS_PASSORDER_H

#include "tile/Analysis/ReductionBufferAnalysis.h"

namespace mlir::tile {

InFlightDiagnostic emitNeedsPass(Operation *op, StringRef pass);

/// No reduction shares its result among blocks.
LogicalResult checkMerged(LaunchOp launch);
/// There are no copies or fills, and every parallel loop has a bound.
LogicalResult checkNormalized(LaunchOp launch);
/// All that is left are the few forms that have layouts.
LogicalResult checkStaged(LaunchOp launch);
/// Every fragment and parallel loop has its layout.
LogicalResult checkLaidOut(LaunchOp launch);

/// Report a launch that has not been through `tile-distribute`, or through
/// `tile-allocate-shared` as well.
LogicalResult checkDistributed(LaunchOp launch);
LogicalResult checkAllocated(LaunchOp launch);

/// Reports a reduction that has no exact footprint, or no plan yet.
LogicalResult checkPlanned(const ReductionBufferAnalysis &analysis,
                           bool acceptBounds);
/// Reports one whose partials are not those of its plan.
LogicalResult checkMaterialized(const PartialsPlan &info);

} // namespace mlir::tile

#endif // TILE_LIB_TRANSFORMS_PASSORDER_H
