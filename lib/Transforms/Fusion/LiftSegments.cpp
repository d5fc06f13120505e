//===- LiftSegments.cpp - tile-lift-segments ------------------------------===//

#include "Fusion/Editing.h"
#include "Reducers.h"
#include "tile/Transforms/Passes.h"

namespace mlir::tile {
#define GEN_PASS_DEF_LIFTSEGMENTSPASS
#include "tile/Transforms/Passes.h.inc"
} // namespace mlir::tile

using namespace mlir;
using namespace mlir::tile;

static void lift(PrefixOp op) {
  CodeBuilder b(op);
  FoldLike fold{op};
  std::unique_ptr<Reducer> reducer = fold.getReducer();
  auto scan = PrefixOp::create(
      b, op.getResultTypes(), op.getSources(),
      b.getNamedAttr("reducer",
                     defineSegmented(fold, *reducer, /*finishes=*/true)));
  scan.setDimsAttr(op.getDimsAttr());
  scan.setExclusive(op.getExclusive());
  scan.setReverse(op.getReverse());
  State results = scan.getResults();
  if (op.getExclusive())
    results = selectState(
        b, op.getSources().back(),
        llvm::to_vector<4>(reducer->finish(b, reducer->identity(b))), results);
  op.replaceAllUsesWith(results);
  op.erase();
}

namespace {
struct LiftSegments : tile::impl::LiftSegmentsPassBase<LiftSegments> {
  void runOnOperation() override {
    SmallVector<FusionOp> fusions;
    getOperation().walk([&](FusionOp fusion) {
      if (hasSegmentsToLift(fusion))
        fusions.push_back(fusion);
    });
    if (fusions.empty())
      return markAllAnalysesPreserved();
    for (FusionOp fusion : fusions) {
      for (auto op : llvm::to_vector(fusion.getOps<PrefixOp>()))
        if (op.getSegmented())
          lift(op);
      simplify(fusion);
    }
  }
};
} // namespace
