//===- InferLayout.cpp - tile-infer-layout --------------------------------===//

#include "Launches.h"
#include "Layouts/Steps.h"
#include "PassOrder.h"
#include "tile/Dialect/Merge.h"
#include "llvm/Support/ScopedPrinter.h"

namespace mlir::tile {
#define GEN_PASS_DEF_INFERLAYOUTPASS
#include "tile/Transforms/Passes.h.inc"
} // namespace mlir::tile

using namespace mlir;
using namespace mlir::tile;

static void applyLayouts(LaunchOp launch, const LayoutAnalysis &layouts,
                         bool remarks) {
  MLIRContext *context = launch.getContext();
  launch.walk([&](AllocOp alloc) {
    if (getScope(alloc) != Scope::Fragment)
      return;
    setLayout(alloc, layouts.getLayout(alloc));
    if (remarks)
      emitRemark(alloc.getLoc())
          << "'" << getBufferName(alloc)
          << "': " << llvm::to_string(layouts.getLayout(alloc));
  });
  launch.walk([&](ParallelOp loop) {
    loop.setLayoutAttr(
        LayoutAttr::get(context, layouts.getPlacement(loop).layout));
  });
}

namespace {
struct InferLayout : tile::impl::InferLayoutPassBase<InferLayout> {
  using Base::Base;

  static LogicalResult infer(LaunchOp launch, bool remarks) {
    for (Operation *op : collectOps<ReduceOp, ReduceFinishOp>(launch))
      if (hasMergeOptions(op))
        return emitNeedsPass(op, "tile-merge-blocks");
    if (failed(stageGemms(launch)))
      return failure();
    stageReductions(launch);
    stageOddRows(launch);
    if (failed(normalizeAccesses(launch)) ||
        failed(settleCollidingStores(launch)))
      return failure();
    orderThreads(launch);
    stageAccumulations(launch);
    foldViews(launch);
    LayoutAnalysis layouts(launch);
    applyLayouts(launch, layouts, remarks);
    insertConversions(launch, layouts, remarks);
    widenAccumulatorStores(launch);
    swizzleSharedTiles(launch);
    hoistBroadcasts(launch);
    return success();
  }

  void runOnOperation() override {
    auto quietly = [](LaunchOp trial) { return infer(trial, false); };
    auto run = [&](LaunchOp launch) {
      return success(succeeded(settleCluster(launch, quietly)) &&
                     succeeded(infer(launch, remarks)));
    };
    if (failed(forEachLaunch(getOperation(), run)))
      signalPassFailure();
  }
};
} // namespace
