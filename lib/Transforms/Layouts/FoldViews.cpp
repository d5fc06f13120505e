//===- FoldViews.cpp - tile-fold-views ------------------------------------===//

#include "CodeBuilder.h"
#include "Layouts/LaunchPass.h"
#include "Layouts/ShiftLoops.h"
#include "tile/Dialect/IndexAnalysis.h"

namespace mlir::tile {
#define GEN_PASS_DEF_FOLDVIEWSPASS
#include "tile/Transforms/Passes.h.inc"
} // namespace mlir::tile

using namespace mlir;
using namespace mlir::tile;

/// Moves an access from a view to the view's source.
static Access foldView(const Access &access, ViewOp view) {
  CodeBuilder b(access.op);
  SmallVector<Value> indices;
  Value isInside;
  for (auto [index, offset, extent, room] :
       llvm::zip_equal(access.indices, view.getOffsets(), view.getExtents(),
                       getShape(view.getSource()))) {
    indices.push_back(b.add(index, b.index(offset)));
    if (isKnownInRange(index, extent) ||
        (isZeroInteger(offset) && isConstantIntValue(extent, room)))
      continue;
    Value length = b.createOrFold<arith::MaxSIOp>(b.index(extent), b.index(0));
    isInside =
        b.both(isInside, b.compare(arith::CmpIPredicate::ult, index, length));
  }

  Operation *folded = nullptr;
  if (auto load = dyn_cast<LoadOp>(access.op)) {
    Value pad =
        load.getPad() ? load.getPad() : createScalar(b, load.getType(), 0);
    load.replaceAllUsesWith(b.choose(
        isInside,
        [&] {
          folded = LoadOp::create(b, load.getLoc(), load.getType(),
                                  view.getSource(), indices, load.getPad());
          return folded->getResult(0);
        },
        pad));
  } else {
    b.when(isInside, [&] {
      folded = StoreOp::create(b, access.op->getOperand(0), view.getSource(),
                               indices);
    });
  }
  access.op->erase();
  return *Access::get(folded);
}

namespace {
struct FoldViews : LaunchPass<tile::impl::FoldViewsPassBase<FoldViews>> {
  FailureOr<bool> runOnLaunch(LaunchOp launch) override {
    bool changed = false;
    for (Access access : Access::collect(launch))
      while (auto view = access.getBuffer().getDefiningOp<ViewOp>()) {
        access = foldView(access, view);
        changed = true;
      }
    for (Operation *op : collectOps<ParallelOp>(launch))
      changed |= shiftOntoFragment(cast<ParallelOp>(op));
    return changed;
  }
};
} // namespace
