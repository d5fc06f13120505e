//===- AssignLayouts.cpp - tile-assign-layouts ----------------------------===//

#include "Layouts/Conversions.h"
#include "Layouts/LaunchPass.h"
#include "PassOrder.h"
#include "llvm/Support/ScopedPrinter.h"

namespace mlir::tile {
#define GEN_PASS_DEF_ASSIGNLAYOUTSPASS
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
struct AssignLayouts
    : LaunchPass<tile::impl::AssignLayoutsPassBase<AssignLayouts>> {
  using LaunchPass::LaunchPass;

  FailureOr<bool> runOnLaunch(LaunchOp launch) override {
    if (failed(checkStaged(launch)))
      return failure();
    LayoutAnalysis layouts(launch);
    applyLayouts(launch, layouts, remarks);
    insertConversions(launch, layouts, remarks);
    return true;
  }
};
} // namespace
