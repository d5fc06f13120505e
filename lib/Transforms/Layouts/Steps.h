//===- Steps.h - The steps of tile-infer-layout -----------------*- C++ -*-===//

#ifndef TILE_LIB_TRANSFORMS_LAYOUTS_STEPS_H
#define TILE_LIB_TRANSFORMS_LAYOUTS_STEPS_H

#include "CodeBuilder.h"
#include "tile/Analysis/LayoutAnalysis.h"

namespace mlir::tile {

struct Overlap;

/// Afterwards the launch has a cluster only if its blocks can share the work.
/// `infer` runs all the steps below, and is tried on a copy.
LogicalResult settleCluster(LaunchOp launch,
                            function_ref<LogicalResult(LaunchOp)> infer);

/// Afterwards every operand of a gemm is used in place.
LogicalResult stageGemms(LaunchOp launch);

/// Afterwards reductions and scans read fragments or views of their corners,
/// and write whole fragments.
void stageReductions(LaunchOp launch);

/// Sends large tiles whose rows are misaligned through shared memory.
void stageOddRows(LaunchOp launch);

/// Afterwards there are no copies or fills, and every parallel loop has a
/// bound.
LogicalResult normalizeAccesses(LaunchOp launch);

/// Builds the parts of a copy. Indices count along its axes.
struct CopyElements {
  ArrayRef<OpFoldResult> extents;
  function_ref<void(ArrayRef<OpFoldResult>, function_ref<void(ValueRange)>)>
      forEach;
  /// Gives it in the destination's type.
  function_ref<Value(ValueRange)> read;
  function_ref<void(Value, ValueRange)> write;
};

/// Emits a copy that acts as if it read everything first.
LogicalResult copyThroughRegisters(CodeBuilder &b, const Overlap &overlap,
                                   const CopyElements &elements);

/// Afterwards no store of thread-level code is known to lose a thread's value.
LogicalResult settleCollidingStores(LaunchOp launch);

/// Afterwards no two threads can race within control flow that diverges.
void orderThreads(LaunchOp launch);

/// Afterwards each accumulation that has a bounded footprint has totals.
void stageAccumulations(LaunchOp launch);

/// Afterwards no load or store is of a slice of a fragment.
void foldViews(LaunchOp launch);

/// Makes every port fit, once the IR has its layouts.
void insertConversions(LaunchOp launch, const LayoutAnalysis &layouts,
                       bool remarks);

/// Takes narrow stores of accumulators to global memory through shared memory.
void widenAccumulatorStores(LaunchOp launch);

/// Swizzles the shared buffers that gemms and their accumulators go down.
void swizzleSharedTiles(LaunchOp launch);

/// Moves costly arithmetic that a thread's iterations have in common to a loop
/// of its own, once every port fits.
void hoistBroadcasts(LaunchOp launch);

} // namespace mlir::tile

#endif // TILE_LIB_TRANSFORMS_LAYOUTS_STEPS_H
