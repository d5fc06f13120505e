//===- ChooseSchedule.cpp - tile-choose-schedule --------------------------===//

#include "Launches.h"
#include "Schedule/Candidates.h"
#include "Schedule/CostModel.h"
#include "Schedule/FusedRules.h"
#include "Schedule/Views.h"
#include "tile/Dialect/Annotations.h"
#include "tile/Dialect/CallAnnotations.h"
#include "tile/Transforms/Passes.h"
#include "llvm/Support/ScopedPrinter.h"

namespace mlir::tile {
#define GEN_PASS_DEF_CHOOSESCHEDULEPASS
#include "tile/Transforms/Passes.h.inc"
} // namespace mlir::tile

using namespace mlir;
using namespace mlir::tile;

static void describeCandidates(const Demands &demands) {
  FusionOp fusion = demands.problem.op;
  CostModel model(demands);
  llvm::json::Array described;
  for (const Schedule &schedule : listCandidates(demands))
    described.push_back(llvm::json::Object{
        {"schedule",
         llvm::to_string(schedule.getAttribute(fusion.getContext()))},
        {"cost", model.estimate(demands, schedule)},
        {"calls", model.describe(schedule)}});
  emitRemark(UnknownLoc::get(fusion.getContext()))
      << "candidates: "
      << llvm::to_string(llvm::json::Value(std::move(described)));
}

/// `forced` is the module's `tile.candidates`, and the fusion has that `place`.
static Schedule choose(FusionOp fusion, DenseI64ArrayAttr forced,
                       int64_t place) {
  ScratchScope scratch(fusion);
  CodeBuilder b(fusion);
  FusedProblem problem(b, fusion);
  if (!forced || problem.slots || problem.selects() || !problem.dots.empty())
    return chooseSchedule(problem);
  if (forced.empty())
    describeCandidates(Demands(problem));
  if (place >= forced.size() || forced[place] < 0)
    return chooseSchedule(problem);
  std::vector<Schedule> candidates = listCandidates(Demands(problem));
  return candidates[forced[place] % candidates.size()];
}

namespace {
struct ChooseSchedule : tile::impl::ChooseSchedulePassBase<ChooseSchedule> {
  void runOnOperation() override {
    auto forced =
        getOperation()->getAttrOfType<DenseI64ArrayAttr>(kCandidatesAttr);
    for (auto [place, op] :
         llvm::enumerate(collectOps<FusionOp>(getOperation())))
      if (!op->hasAttr(kScheduleAttr))
        op->setAttr(kScheduleAttr, choose(cast<FusionOp>(op), forced,
                                          static_cast<int64_t>(place))
                                       .getAttribute(&getContext()));
  }
};
} // namespace
