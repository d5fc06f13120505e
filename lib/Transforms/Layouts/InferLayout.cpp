//===- InferLayout.cpp - The pipeline tile-infer-layout -------------------===//

#include "Layouts/InferLayout.h"

#include "mlir/Pass/PassRegistry.h"
#include "tile/Transforms/Passes.h"

using namespace mlir;

void tile::addLayoutPasses(OpPassManager &pm, bool remarks) {
  pm.addPass(createStageGemmsPass());
  pm.addPass(createStageReductionsPass());
  pm.addPass(createStageMisalignedRowsPass());
  pm.addPass(createNormalizeAccessesPass());
  pm.addPass(createResolveCollidingStoresPass());
  pm.addPass(createOrderThreadsPass());
  pm.addPass(createStageAccumulationsPass());
  pm.addPass(createFoldViewsPass());
  pm.addPass(createAssignLayoutsPass({remarks}));
  pm.addPass(createArrangeSharedTilesPass());
  pm.addPass(createHoistBroadcastsPass());
}

void tile::buildInferLayoutPipeline(OpPassManager &pm, bool remarks) {
  pm.addPass(createSettleClusterPass());
  addLayoutPasses(pm, remarks);
  pm.addPass(createWidenAccessesPass());
  pm.addPass(createSinkSharedBuffersPass());
}

namespace {
struct InferLayoutOptions : PassPipelineOptions<InferLayoutOptions> {
  Option<bool> remarks{
      *this, "remarks",
      llvm::cl::desc("Report each layout and conversion as a remark")};
};
} // namespace

void tile::registerInferLayoutPipeline() {
  PassPipelineRegistration<InferLayoutOptions>(
      "tile-infer-layout",
      "Stage operands, and give every fragment and parallel loop a layout",
      [](OpPassManager &pm, const InferLayoutOptions &options) {
        buildInferLayoutPipeline(pm, options.remarks);
      });
}
