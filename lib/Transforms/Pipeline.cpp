//===- Pipeline.cpp - From tile programs to the thread IR -----------------===//

#include "tile/Transforms/Pipeline.h"

#include "mlir/Pass/PassManager.h"
#include "mlir/Pass/PassRegistry.h"
#include "tile/Dialect/Annotations.h"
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
  }
};
} // namespace

void tile::buildTileToLayoutsPipeline(OpPassManager &pm,
                                      const PipelineOptions &options) {
  pm.addPass(createSetTargetPass({options.arch}));
  pm.addPass(createNormalizePass());
  pm.addPass(createSchedulePass());
  pm.addPass(createMergeBlocksPass());
  pm.addPass(createInferLayoutPass());
}

void tile::buildTileToThreadsPipeline(OpPassManager &pm,
                                      const PipelineOptions &options) {
  buildTileToLayoutsPipeline(pm, options);
  pm.addPass(createAssignPartialsPass());
  pm.addPass(createLowerWarpReductionsPass());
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
  PassPipelineRegistration<PipelineOptions>(
      "tile-to-threads", "Lower tile programs and linalg to the thread IR",
      [](OpPassManager &pm, const PipelineOptions &options) {
        pm.addPass(createConvertLinalgToTilePass());
        buildTileToThreadsPipeline(pm, options);
      });
}
