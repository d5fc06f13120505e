//===- Passes.td - From tile programs to the thread IR -----*- tablegen -*-===//

include "mlir/Pass/PassBase.td"

def ConvertLinalgToTilePass : Pass<"convert-linalg-to-tile", "::mlir::ModuleOp"> {
  let summary = "Turns linalg ops on memrefs into tile programs";
  let description = [{
    `linalg.reduce` and a `linalg.generic` that reduces become whole-tensor
    reductions where they can. `linalg.softmax` and the other structured ops
    become launches, and `memref.alloc` a workspace. A function with no linalg
    op stays as it is. [From linalg](linalg.md) has the rules.
  }];
}

def SetTargetPass : Pass<"tile-set-target", "::mlir::ModuleOp"> {
  let summary = "Records the architecture to compile for";
  let options = [Option<"arch", "arch", "std::string", "",
                        "The target, such as sm_90. By default the module's own, else sm_90">];
}

def NormalizePass : Pass<"tile-normalize", "::mlir::ModuleOp"> {
  let summary = "Folds constants, and gives each loop a signed 64-bit counter";
  let description = [{
    It folds only what run time would compute to the same bits. An `scf.for`
    that is narrower, or `unsigned`, then counts in `index`, so that its counter
    cannot wrap. Linalg ops and programs in nested modules are errors, since no
    later pass would lower them.
  }];
}

def SchedulePass : Pass<"tile-schedule", "::mlir::ModuleOp"> {
  let summary = "Turns each reduce and scan outside a launch into a launch";
  let description = [{
    It merges dimensions, and chooses the grid and the threads from the shape.
    With few outputs, blocks share a reduction or a scan, as a cluster or through
    a workspace, in an order that is fixed.
  }];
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

def InferLayoutPass : Pass<"tile-infer-layout"> {
  let summary = "Gives every fragment and parallel loop a layout";
  let description = [{
    It first brings a launch to the few forms that have layouts. Copies and
    fills become parallel loops, and a loop with no bound is cut into tiles. A
    reduction or a scan gets fragments for its operands, and streams a long one
    tile by tile. A tile whose rows are misaligned goes through a slab of shared
    memory.

    Layouts are then chosen by cost: coalescing, vector width, bank conflicts,
    shuffles, barriers and registers. A use that does not fit its fragment's
    layout gets a conversion, which takes the fragment through shared memory.
  }];
  let options = [Option<"remarks", "remarks", "bool", "false",
                        "Report each layout and conversion as a remark">];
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
