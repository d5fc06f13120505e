//===- Passes.td - From tile programs to the thread IR -----*- tablegen -*-===//

include "mlir/Pass/PassBase.td"

def ConvertLinalgToTilePass : Pass<"convert-linalg-to-tile", "::mlir::ModuleOp"> {
  let summary = "Turns functions of linalg ops into tile programs";
  let description = [{
    A function on tensors takes in the functions that it calls, and gets a memref
    for each argument and each result. Its ops stay on tensors, for
    `tile-form-fusions`. Ops on memrefs become fusions, which are joined where
    they pass values through temporaries. A function that reaches no linalg op
    stays as it is. [From linalg](linalg.md) has the rules.
  }];
  let options = [Option<"function", "function", "std::string", "",
                        "A function to take even if it reaches no linalg op">];
}

def SetTargetPass : Pass<"tile-set-target", "::mlir::ModuleOp"> {
  let summary = "Records the architecture to compile for";
  let options = [Option<"arch", "arch", "std::string", "",
                        "The target, such as sm_90. By default the module's own, else sm_90">,
                 Option<"largestCluster", "largest-cluster", "int64_t", "0",
                        "The most blocks in a cluster. By default, as many as the target takes">,
                 Option<"portable", "portable", "bool", "false",
                        "Use neither wgmma nor TMA, which need sm_90a and tensor maps">];
}

def NormalizePass : Pass<"tile-normalize", "::mlir::ModuleOp"> {
  let summary = "Folds constants, and gives each loop a signed 64-bit induction variable";
  let description = [{
    It folds only what run time would compute to the same bits. An `scf.for`
    that is narrower, or `unsigned`, then counts in `index`, so that the variable
    cannot wrap. A function that has no op of this dialect stays as it is.
  }];
}

def FormFusionsPass : Pass<"tile-form-fusions", "::mlir::ModuleOp"> {
  let summary = "Groups the ops on tensors into the fewest fusions";
  let description = [{
    It follows each result back to the arguments, through element-wise ops,
    views, gathers, reductions and scans, and joins results that share an
    iteration space. A value that cannot be computed where it is used goes
    through a workspace, and `tile.reason` on its fusion says why. Each
    whole-tensor op becomes a fusion of its own.
  }];
}

def LiftSegmentsPass : Pass<"tile-lift-segments", "::mlir::ModuleOp"> {
  let summary = "Turns segmented scans into plain ones";
  let description = [{
    Each gets a reducer whose state also says whether a segment starts in it.
  }];
}

def MergeReductionsPass : Pass<"tile-merge-reductions", "::mlir::ModuleOp"> {
  let summary = "Rewrites dependent reductions of long rows into one pass";
  let description = [{
    Sums weighted by `exp(x - max(x))` become online reducers, a sum of squared
    deviations becomes Welford's, and a factor that is constant along the row
    moves out of a sum. Rows that stay on chip keep the passes that they have.
  }];
}

def RelaxPrecisionPass : Pass<"tile-relax-precision", "::mlir::ModuleOp"> {
  let summary = "Takes cheaper instructions where a fusion's results hide the error";
  let description = [{
    It applies to values from which only floats of 16 bits or fewer are made.
  }];
}

def SplitFusionsPass : Pass<"tile-split-fusions", "::mlir::ModuleOp"> {
  let summary = "Splits each fusion that no strategy runs well in one launch";
  let description = [{
    Where a few long rows must be spread over the GPU, a reduction's result goes
    through a workspace to the fusion that uses it.
  }];
}

def ChooseSchedulePass : Pass<"tile-choose-schedule", "::mlir::ModuleOp"> {
  let summary = "Writes a schedule on each fusion that has none";
  let description = [{
    The choice depends on the fusion, the bounds on its extents and the device.
    The pass changes nothing else.
  }];
}

def ApplySchedulePass : Pass<"tile-apply-schedule", "::mlir::ModuleOp"> {
  let summary = "Turns each fusion into a launch, as scheduled";
  let description = [{
    Blocks that share a reduction or a scan do so as a cluster or through a
    workspace, in an order that is fixed. `--tile-schedule` runs the passes from
    `tile-form-fusions` to this one.
  }];
}

def ExpandSortsPass : Pass<"tile-expand-sorts", "::mlir::ModuleOp"> {
  let summary = "Turns each `tile.sort` into a merge sort in shared memory";
}

def MergeBlocksPass : Pass<"tile-merge-blocks", "::mlir::ModuleOp"> {
  let summary = "Expands the reductions whose results blocks share";
  let description = [{
    Under `across`, each block leaves its state in a workspace. At the end of the
    launch it counts itself in, once for all reductions across the same blocks,
    and whichever comes last merges the states in order. `atomic` becomes a loop
    of atomics, and a given arrangement of threads becomes a layout.
  }];
}

def SettleClusterPass : Pass<"tile-settle-cluster", "::mlir::ModuleOp"> {
  let summary = "Decides whether a launch keeps its cluster";
  let description = [{
    The pipeline `tile-infer-layout` is this pass and those after it, up to
    `tile-hoist-broadcasts`. This one tries the others on a copy of the launch.
    If the blocks could not share the work, or the target has no clusters, one
    block does it all.
  }];
}

def StageGemmsPass : Pass<"tile-stage-gemms"> {
  let summary = "Copies the operands of a gemm that cannot be used in place";
  let description = [{
    They go to shared memory or to a fragment, padded to whole tensor-core
    tiles.
  }];
}

def StageReductionsPass : Pass<"tile-stage-reductions"> {
  let summary = "Gives reductions and scans fragments for their operands";
  let description = [{
    A long source in memory is streamed through a fragment, tile by tile.
  }];
}

def StageMisalignedRowsPass : Pass<"tile-stage-misaligned-rows"> {
  let summary = "Sends large tiles with misaligned rows through shared memory";
  let description = [{
    If the rows lie end to end in global memory, they move to or from a staging
    buffer as one contiguous range, in wide accesses.
  }];
}

def NormalizeAccessesPass : Pass<"tile-normalize-accesses"> {
  let summary = "Turns copies and fills into parallel loops with bounds";
  let description = [{
    A parallel loop whose extent has no bound is cut into tiles.
  }];
}

def ResolveCollidingStoresPass : Pass<"tile-resolve-colliding-stores"> {
  let summary = "Handles stores by which threads would overwrite each other";
  let description = [{
    In thread-level code, an update of an element that threads share becomes an
    atomic. A store that is known to lose a value is an error.
  }];
}

def OrderThreadsPass : Pass<"tile-order-threads"> {
  let summary = "Removes races inside control flow that differs by thread";
  let description = [{
    No barrier can go there, so the control flow is split at each place that
    needs one.
  }];
}

def StageAccumulationsPass : Pass<"tile-stage-accumulations"> {
  let summary = "Gives each `tile.accumulate` in a parallel loop its totals";
  let description = [{
    The loop reduces into these fragments, and a later loop adds them to the
    accumulators.
  }];
}

def FoldViewsPass : Pass<"tile-fold-views"> {
  let summary = "Folds slices of fragments into loads and stores";
  let description = [{
    Each access then indexes a whole fragment, under the bounds of the slice.
  }];
}

def AssignLayoutsPass : Pass<"tile-assign-layouts"> {
  let summary = "Gives every fragment and parallel loop a layout";
  let description = [{
    Layouts are chosen by cost: coalescing, vector width, bank conflicts,
    shuffles, barriers and registers. A use that does not fit its fragment's
    layout gets a conversion, which takes the fragment through shared memory.
  }];
  let options = [Option<"remarks", "remarks", "bool", "false",
                        "Report each layout and conversion as a remark">];
}

def ArrangeSharedTilesPass : Pass<"tile-arrange-shared-tiles"> {
  let summary = "Arranges shared memory for gemms";
  let description = [{
    Narrow stores of an accumulator to global memory go through shared memory,
    and the shared tiles of a gemm are swizzled against bank conflicts.
  }];
}

def HoistBroadcastsPass : Pass<"tile-hoist-broadcasts"> {
  let summary = "Computes once what a thread's iterations have in common";
  let description = [{
    Costly arithmetic that depends on only some indices of a parallel loop moves
    to a loop of its own.
  }];
}

def WidenAccessesPass : Pass<"tile-widen-accesses"> {
  let summary = "Moves the aligned body of each misaligned row in wide accesses";
  let description = [{
    The row goes through a staging buffer in shared memory. This takes what
    `tile-stage-misaligned-rows` leaves: any parallel loop, rows with gaps
    between them, misaligned arrays, and rows that span a cluster.
  }];
}

def SinkSharedBuffersPass : Pass<"tile-sink-shared-buffers"> {
  let summary = "Frees shared memory for the rest of a loop's trip";
  let description = [{
    Where a launch is short of shared memory, a buffer that each trip of a loop
    overwrites before any read is allocated in that loop. Other buffers, such as
    those that stage a fragment, can then have its bytes.
  }];
}

def PrintIndexFactsPass : Pass<"tile-print-index-facts"> {
  let summary = "Gives what the index analysis knows, as remarks";
  let description = [{
    Each integer gets its range, the power of two that divides it, and its
    stride along each index of the parallel loop around it. The IR does not
    change.
  }];
}

def AssignPartialsPass : Pass<"tile-assign-partials"> {
  let summary = "Allocates the partial results of reductions and scans";
  let description = [{
    `ReductionBufferAnalysis` gives the sizes. Each reduction gets private
    partials, and shared ones if it crosses warps.
  }];
  let options = [Option<"remarks", "remarks", "bool", "false",
                        "Report each reduction's plan as a remark">,
                 Option<"acceptBounds", "accept-bounds", "bool", "false",
                        "Size a conservative bound as if it were exact, to learn "
                        "its costs; the result must not be run">];
}

def ReportPartialsPass : Pass<"tile-report-partials", "::mlir::ModuleOp"> {
  let summary = "Prints what `ReductionBufferAnalysis` finds, as JSON";
  let description = [{
    It succeeds whatever the status of each reduction, and changes nothing.
  }];
  let options = [Option<"remarks", "remarks", "bool", "false",
                        "Give each record as a remark instead">];
}

def LowerWarpReductionsPass : Pass<"tile-lower-warp-reductions"> {
  let summary = "Lowers reductions and scans to folds, shuffles and exchanges";
  let description = [{
    A thread folds its registers, lanes merge by xor shuffles or `redux.sync`,
    and warps exchange once through the shared partials. Independent reductions
    next to each other share their shuffle rounds and their barrier.
  }];
}

def SpecializeWarpsPass : Pass<"tile-specialize-warps"> {
  let summary = "Has an added warp fetch the tiles of products, by TMA";
  let description = [{
    In a launch whose gemms run on warpgroups, each shared buffer that is only
    filled by copies which TMA can make becomes a ring of `tile.stages` slots. A
    `tile.producer` gets the copies, and the control flow around them. Where a
    copy was, the block waits for its slot, and frees it after the last use. A
    tile that is written out whole leaves by TMA too.
  }];
  let options = [Option<"remarks", "remarks", "bool", "false",
                        "Report each buffer's stages, or why TMA does not fetch it">];
}

def DistributePass : Pass<"tile-distribute"> {
  let summary = "Turns parallel loops, loads and stores into per-thread code";
  let description = [{
    Buffers become flat. An access to memory is as wide as its layout and its
    proved alignment allow, up to 16 bytes, and is masked at ragged edges. A
    loop that only copies from global to shared memory becomes asynchronous
    copies and a wait, if they are wide enough.
  }];
}

def PipelineLoopsPass : Pass<"tile-pipeline-loops"> {
  let summary = "Makes loops fetch their shared tiles ahead";
  let description = [{
    In a loop with `tile.stages = n`, a shared buffer that each iteration fills
    by asynchronous copies gets `n` slots, and its copies start `n - 1`
    iterations early. A copy that cannot stays where it is. Loops get fewer
    stages if shared memory is short.

    Every other wait then moves down to the first op that needs it.
  }];
  let options = [Option<"remarks", "remarks", "bool", "false",
                        "Report each buffer's stages, or why it has none">];
}

def AllocateSharedPass : Pass<"tile-allocate-shared"> {
  let summary = "Gives each shared buffer its offset";
  let description = [{
    Buffers whose lifetimes do not meet take the same bytes. Reuse costs a
    barrier, so small buffers and scratch stay apart while there is room.
  }];
}

def InsertBarriersPass : Pass<"tile-insert-barriers"> {
  let summary = "Puts a barrier wherever one step could race with another";
  let description = [{
    It follows reads and writes of shared bytes and of global arguments, through
    branches and around loops.
  }];
}

def CheckBudgetPass : Pass<"tile-check-budget"> {
  let summary = "Checks shared memory and registers against the target";
  let description = [{
    The error lists each buffer with its bytes, at its source line.
  }];
}

def OutlineKernelsPass : Pass<"tile-outline-kernels", "::mlir::ModuleOp"> {
  let summary = "Moves each launch into a kernel, and leaves the launch plan";
  let description = [{
    The kernel is then simplified, and its arithmetic on narrow floats is done
    in `f32`.
  }];
}

def VerifyThreadsPass : Pass<"tile-verify-threads", "::mlir::ModuleOp"> {
  let summary = "Checks that kernels hold only the ops of the thread IR";
}
