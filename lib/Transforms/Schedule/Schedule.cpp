//===- Schedule.cpp - tile-schedule ---------------------------------------===//

#include "Launches.h"
#include "Preliminaries.h"
#include "Schedule/Blocks.h"
#include "Schedule/Overlaps.h"

namespace mlir::tile {
#define GEN_PASS_DEF_SCHEDULEPASS
#include "tile/Transforms/Passes.h.inc"
} // namespace mlir::tile

using namespace mlir;
using namespace mlir::tile;

static void schedule(Operation *op) {
  if (auto cumsum = dyn_cast<CumsumOp>(op))
    op = expandCumsum(cumsum);
  CodeBuilder b(op);
  Problem problem(b, Reduction::get(op));
  Schedule chosen = Schedule::choose(problem);
  Blocks blocks(problem, chosen);
  if (problem.reduction.isScan()) {
    emitScheduledScan(blocks);
  } else {
    if (problem.reduction.getTraits().needsElement)
      guardAgainstNothing(b, problem.reduction, blocks.groups);
    emitScheduledReduce(blocks);
  }
  op->erase();
}

namespace {
struct SchedulePass : tile::impl::SchedulePassBase<SchedulePass> {
  void runOnOperation() override {
    if (failed(separateOverlaps(getOperation())))
      return signalPassFailure();
    SmallVector<Operation *> ops;
    getOperation().walk([&](Operation *op) {
      if (isWholeTensorOp(op))
        ops.push_back(op);
    });
    llvm::for_each(ops, schedule);
  }
};
} // namespace
