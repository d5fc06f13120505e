//===- ApplySchedule.cpp - tile-apply-schedule ----------------------------===//

#include "Fusion/Editing.h"
#include "PassOrder.h"
#include "Preliminaries.h"
#include "Schedule/Blocks.h"
#include "Schedule/FusedLaunch.h"
#include "Schedule/FusedRules.h"
#include "Schedule/Overlaps.h"
#include "Schedule/Rules.h"
#include "tile/Dialect/Annotations.h"
#include "tile/Dialect/Limits.h"
#include "tile/Transforms/Passes.h"

namespace mlir::tile {
#define GEN_PASS_DEF_APPLYSCHEDULEPASS
#include "tile/Transforms/Passes.h.inc"
} // namespace mlir::tile

using namespace mlir;
using namespace mlir::tile;

template <typename AnyProblem>
static LogicalResult check(Operation *op, const AnyProblem &problem,
                           const Schedule &schedule) {
  if (problem.getRank() > kMaxRank)
    return op->emitError() << "this has " << problem.getRank()
                           << " dimensions that cannot be merged, but a kernel "
                              "takes at most "
                           << kMaxRank;
  if (std::ssize(schedule.tile) != problem.getRank())
    return op->emitError() << "expected a tile of " << problem.getRank()
                           << " dimensions, which remain once neighbours are "
                              "merged, but found "
                           << schedule.tile.size();
  if (StringRef fault = findFault(problem, schedule); !fault.empty())
    return op->emitError() << "the schedule does not fit: " << fault;
  return success();
}

static LogicalResult apply(FusionOp fusion, const Schedule &schedule) {
  if (hasSegmentsToLift(fusion))
    return emitNeedsPass(fusion, "tile-lift-segments");
  if (!findOverwritingStores(fusion).empty())
    return emitNeedsPass(fusion, "tile-split-fusions");
  eraseDeadOps(fusion);
  if (fusion.getOps<StoreOp>().empty())
    return success();
  CodeBuilder b(fusion);
  FusedProblem problem(b, fusion);
  if (failed(check(fusion, problem, schedule)))
    return failure();
  emitFusedLaunch(b, problem, schedule);
  return success();
}

static LogicalResult apply(Reduction reduction, const Schedule &schedule) {
  CodeBuilder b(reduction.op);
  Problem problem(b, reduction);
  if (failed(check(reduction.op, problem, schedule)))
    return failure();
  Blocks blocks(problem, schedule);
  if (reduction.isScan()) {
    emitScheduledScan(blocks);
    return success();
  }
  if (reduction.getTraits().needsElement)
    guardAgainstNothing(b, reduction, blocks.groups);
  emitScheduledReduce(blocks);
  return success();
}

static LogicalResult apply(Operation *op) {
  auto attribute = op->getAttrOfType<ScheduleAttr>(kScheduleAttr);
  if (!attribute)
    return emitNeedsPass(op, "tile-choose-schedule");
  if (auto cumsum = dyn_cast<CumsumOp>(op)) {
    op = expandCumsum(cumsum);
    op->setAttr(kScheduleAttr, attribute);
  }
  Schedule schedule = Schedule::read(attribute);
  auto fusion = dyn_cast<FusionOp>(op);
  if (failed(fusion ? apply(fusion, schedule)
                    : apply(Reduction::get(op), schedule)))
    return failure();
  op->erase();
  return success();
}

namespace {
struct ApplySchedule : tile::impl::ApplySchedulePassBase<ApplySchedule> {
  void runOnOperation() override {
    if (failed(separateOverlaps(getOperation())))
      return signalPassFailure();
    for (Operation *op : collectScheduledOps(getOperation()))
      if (failed(apply(op)))
        return signalPassFailure();
  }
};
} // namespace
