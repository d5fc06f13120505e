//===- Pipeline.cpp - From tile programs to the thread IR -----------------===//

#include "tile/Transforms/Pipeline.h"

#include "Layouts/InferLayout.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Pass/PassRegistry.h"
#include "tile/Dialect/Annotations.h"
#include "tile/Dialect/CallAnnotations.h"
#include "tile/Dialect/Dialect.h"
#include "tile/Transforms/Passes.h"

namespace mlir::tile {
#define GEN_PASS_DEF_SETTARGETPASS
#define GEN_PASS_REGISTRATION
#include "tile/Transforms/Passes.h.inc"
} // namespace mlir::tile

using namespace mlir;

namespace {
struct SetTarget : tile::impl::SetTargetPassBase<SetTarget> {
  using Base::Base;

  void runOnOperation() override {
    StringRef name = arch.empty() ? tile::Architecture::of(getOperation()).name
                                  : StringRef(arch);
    if (llvm::Error error = tile::Architecture::parse(name).takeError()) {
      emitError(getOperation().getLoc(), toString(std::move(error)));
      return signalPassFailure();
    }
    getOperation()->setAttr(tile::kArchAttr,
                            StringAttr::get(&getContext(), name));
    if (portable)
      getOperation()->setAttr(tile::kPortableAttr,
                              UnitAttr::get(&getContext()));
    auto known =
        getOperation()->getAttrOfType<IntegerAttr>(tile::kLargestClusterAttr);
    if (largestCluster > 0 && (!known || largestCluster < known.getInt()))
      getOperation()->setAttr(
          tile::kLargestClusterAttr,
          Builder(&getContext()).getI64IntegerAttr(largestCluster));
  }
};
} // namespace

void tile::buildSchedulePipeline(OpPassManager &pm) {
  pm.addPass(createFormFusionsPass());
  pm.addPass(createLiftSegmentsPass());
  pm.addPass(createMergeReductionsPass());
  pm.addPass(createRelaxPrecisionPass());
  pm.addPass(createSplitFusionsPass());
  pm.addPass(createChooseSchedulePass());
  pm.addPass(createApplySchedulePass());
}

void tile::buildTileToLayoutsPipeline(OpPassManager &pm,
                                      const PipelineOptions &options) {
  pm.addPass(createSetTargetPass(
      {options.arch, options.largestCluster, options.portable}));
  pm.addPass(createNormalizePass());
  buildSchedulePipeline(pm);
  pm.addPass(createExpandSortsPass());
  pm.addPass(createMergeBlocksPass());
  buildInferLayoutPipeline(pm);
}

void tile::buildTileToThreadsPipeline(OpPassManager &pm,
                                      const PipelineOptions &options) {
  buildTileToLayoutsPipeline(pm, options);
  pm.addPass(createAssignPartialsPass());
  pm.addPass(createLowerWarpReductionsPass());
  pm.addPass(createSpecializeWarpsPass());
  pm.addPass(createDistributePass());
  pm.addPass(createPipelineLoopsPass());
  pm.addPass(createAllocateSharedPass());
  pm.addPass(createInsertBarriersPass());
  pm.addPass(createCheckBudgetPass());
  pm.addPass(createOutlineKernelsPass());
  pm.addPass(createVerifyThreadsPass());
}

void tile::registerTransforms() {
  registerTilePasses();
  PassPipelineRegistration<>(
      "tile-schedule",
      "Make launches of formulas on tensors, fusions and whole-tensor ops",
      buildSchedulePipeline);
  registerInferLayoutPipeline();
  PassPipelineRegistration<PipelineOptions>(
      "tile-to-threads", "Lower tile programs and linalg to the thread IR",
      [](OpPassManager &pm, const PipelineOptions &options) {
        pm.addPass(createConvertLinalgToTilePass());
        buildTileToThreadsPipeline(pm, options);
      });
}
