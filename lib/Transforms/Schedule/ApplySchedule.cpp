//===- ApplySchedule.cpp - tile-apply-schedule ----------------------------===//

#include "Fusion/Editing.h"
#include "Launches.h"
#include "PassOrder.h"
#include "Schedule/Faults.h"
#include "Schedule/FusedLaunch.h"
#include "Schedule/Overlaps.h"
#include "tile/Dialect/Annotations.h"
#include "tile/Dialect/Limits.h"
#include "tile/Transforms/Passes.h"

namespace mlir::tile {
#define GEN_PASS_DEF_APPLYSCHEDULEPASS
#include "tile/Transforms/Passes.h.inc"
} // namespace mlir::tile

using namespace mlir;
using namespace mlir::tile;

static LogicalResult check(Operation *op, const FusedProblem &problem,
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

static LogicalResult apply(FusionOp fusion) {
  auto attribute = fusion->getAttrOfType<ScheduleAttr>(kScheduleAttr);
  if (!attribute)
    return emitNeedsPass(fusion, "tile-choose-schedule");
  if (hasSegmentsToLift(fusion))
    return emitNeedsPass(fusion, "tile-lift-segments");
  if (!findOverwritingStores(fusion).empty())
    return emitNeedsPass(fusion, "tile-split-fusions");
  eraseDeadOps(fusion);
  if (fusion.getOps<StoreOp>().empty())
    return success();
  CodeBuilder b(fusion);
  FusedProblem problem(b, fusion);
  Schedule schedule = Schedule::read(attribute);
  if (failed(check(fusion, problem, schedule)))
    return failure();
  emitFusedLaunch(b, problem, schedule);
  return success();
}

namespace {
struct ApplySchedule : tile::impl::ApplySchedulePassBase<ApplySchedule> {
  void runOnOperation() override {
    for (Operation *op : collectOps<ReduceOp, ScanOp, CumsumOp>(getOperation()))
      if (isWholeTensorOp(op)) {
        emitNeedsPass(op, "tile-form-fusions");
        return signalPassFailure();
      }
    if (failed(separateOverlaps(getOperation())))
      return signalPassFailure();
    for (Operation *op : collectOps<FusionOp>(getOperation())) {
      if (failed(apply(cast<FusionOp>(op))))
        return signalPassFailure();
      op->erase();
    }
  }
};
} // namespace
