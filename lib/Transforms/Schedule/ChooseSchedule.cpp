//===- ChooseSchedule.cpp - tile-choose-schedule --------------------------===//

#include "Schedule/FusedRules.h"
#include "Schedule/Rules.h"
#include "Schedule/Views.h"
#include "tile/Dialect/Annotations.h"
#include "tile/Transforms/Passes.h"

namespace mlir::tile {
#define GEN_PASS_DEF_CHOOSESCHEDULEPASS
#include "tile/Transforms/Passes.h.inc"
} // namespace mlir::tile

using namespace mlir;
using namespace mlir::tile;

static Schedule choose(Operation *op) {
  ScratchScope scratch(op);
  CodeBuilder b(op);
  if (auto fusion = dyn_cast<FusionOp>(op))
    return chooseSchedule(FusedProblem(b, fusion));
  return chooseSchedule(Problem(b, Reduction::get(op)));
}

namespace {
struct ChooseSchedule : tile::impl::ChooseSchedulePassBase<ChooseSchedule> {
  void runOnOperation() override {
    for (Operation *op : collectScheduledOps(getOperation()))
      if (!op->hasAttr(kScheduleAttr))
        op->setAttr(kScheduleAttr, choose(op).getAttribute(&getContext()));
  }
};
} // namespace
