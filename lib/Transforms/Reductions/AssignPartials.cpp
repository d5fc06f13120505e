//===- AssignPartials.cpp - tile-assign-partials --------------------------===//

#include "Launches.h"
#include "PassOrder.h"
#include "tile/Analysis/ReductionBufferAnalysis.h"

namespace mlir::tile {
#define GEN_PASS_DEF_ASSIGNPARTIALSPASS
#include "tile/Transforms/Passes.h.inc"
} // namespace mlir::tile

using namespace mlir;
using namespace mlir::tile;

static SmallVector<Value> allocatePartials(const PartialsPlan &info,
                                           Scope scope) {
  Operation *op = info.reduction.op;
  bool isShared = scope == Scope::Shared;
  OpBuilder b(info.accumulation ? info.accumulation->getNest() : op);
  // These are in use from one trip of a loop into the next, or by several ops.
  if (isShared && (info.alternates || info.owner))
    b.setInsertionPoint(
        op->getParentOfType<LaunchOp>().getBody()->findAncestorOpInBlock(*op));
  return llvm::map_to_vector(
      info.getPartialTypes(scope), [&](MemRefType type) -> Value {
        auto alloc = AllocOp::create(b, op->getLoc(), type,
                                     info.reduction.getName() +
                                         (isShared ? "_warps" : "_partial"));
        alloc.setScratch(isShared && info.isScratch());
        return alloc;
      });
}

static void remarkPlan(const PartialsPlan &info) {
  InFlightDiagnostic remark = emitRemark(info.reduction.op->getLoc());
  llvm::interleave(
      info.plan.stages,
      [&](const ReductionStage &stage) {
        remark << stage.radix << " " << getLevelName(stage.level)
               << (stage.scatters ? " (scattering)" : "");
      },
      [&] { remark << ", "; });
  remark << "; shuffles: " << info.plan.getShuffles()
         << ", reducing warps: " << info.plan.getReducingWarps()
         << ", private bytes: " << info.getPrivateBytes()
         << ", shared bytes: " << info.getSharedBytes();
}

namespace {
struct AssignPartials : tile::impl::AssignPartialsPassBase<AssignPartials> {
  using Base::Base;

  void runOnOperation() override {
    const auto &analysis = getAnalysis<ReductionBufferAnalysis>();
    if (failed(checkPlanned(analysis, acceptBounds)))
      return signalPassFailure();
    DenseMap<Operation *, SmallVector<Value>> sharedByOwner;
    for (const PartialsPlan &info : analysis.getPlans()) {
      if (remarks)
        remarkPlan(info);
      if (!info.reduction.getPartials().empty())
        continue;
      SmallVector<Value> partials = allocatePartials(info, Scope::Private);
      SmallVector<Value> &shared =
          sharedByOwner[info.owner ? info.owner : info.reduction.op];
      if (shared.empty())
        shared = allocatePartials(info, Scope::Shared);
      partials.append(shared);
      info.reduction.getPartials().assign(partials);
    }
    for (const PartialsPlan &info : analysis.getPlans())
      if (failed(checkMaterialized(info)))
        return signalPassFailure();
  }
};
} // namespace
