//===- PassOrder.cpp - Refuses IR that a pass is not ready for ------------===//

#include "PassOrder.h"

#include "Launches.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "tile/Analysis/GemmOperands.h"
#include "tile/Analysis/Placement.h"
#include "tile/Dialect/Merge.h"

using namespace mlir;
using namespace mlir::tile;

InFlightDiagnostic tile::emitNeedsPass(Operation *op, StringRef pass) {
  return op->emitOpError() << "is not ready for this pass; run '" << pass
                           << "' first";
}

LogicalResult tile::checkMerged(LaunchOp launch) {
  if (auto sorts = collectOps<SortOp>(launch); !sorts.empty())
    return emitNeedsPass(sorts.front(), "tile-expand-sorts");
  for (Operation *op : collectOps<ReduceOp, ReduceFinishOp>(launch))
    if (hasMergeOptions(op))
      return emitNeedsPass(op, "tile-merge-blocks");
  return success();
}

LogicalResult tile::checkNormalized(LaunchOp launch) {
  for (Operation *op :
       collectOps<ParallelOp, CopyOp, FillOp, memref::LoadOp, memref::StoreOp>(
           launch))
    if (auto loop = dyn_cast<ParallelOp>(op);
        !loop || ShapedType::isDynamicShape(loop.getBounds()))
      return emitNeedsPass(op, "tile-normalize-accesses");
  return success();
}

static bool isStaged(const Reduction &reduction) {
  return !isa<CumsumOp>(reduction.op) &&
         llvm::all_of(getLayoutConstraints(reduction),
                      [](const LayoutConstraint &constraint) {
                        return isInRegisters(constraint.use->get());
                      });
}

LogicalResult tile::checkStaged(LaunchOp launch) {
  if (failed(checkMerged(launch)))
    return failure();
  for (Operation *op : collectOps<GemmOp>(launch))
    if (!llvm::all_of(op->getOpOperands(), isUsedInPlace))
      return emitNeedsPass(op, "tile-stage-gemms");
  for (const Reduction &reduction : Reduction::collect(launch))
    if (!isStaged(reduction))
      return emitNeedsPass(reduction.op, "tile-stage-reductions");
  if (failed(checkNormalized(launch)))
    return failure();
  for (Operation *op : collectOps<AccumulateOp>(launch))
    if (auto accumulate = cast<AccumulateOp>(op);
        accumulate.getTotals().empty() && !accumulate.getUnsupported())
      return emitNeedsPass(op, "tile-stage-accumulations");
  for (const Access &access : Access::collect(launch))
    if (access.getBuffer().getDefiningOp<ViewOp>())
      return emitNeedsPass(access.op, "tile-fold-views");
  return success();
}

LogicalResult tile::checkLaidOut(LaunchOp launch) {
  for (Operation *op : collectOps<AllocOp, ParallelOp>(launch)) {
    auto alloc = dyn_cast<AllocOp>(op);
    if (alloc ? getScope(alloc) == Scope::Fragment && !getLayout(alloc)
              : !cast<ParallelOp>(op).getLayoutAttr())
      return emitNeedsPass(op, "tile-infer-layout");
  }
  return success();
}

LogicalResult tile::checkDistributed(LaunchOp launch) {
  WalkResult walk =
      launch.getBody()->walk<WalkOrder::PreOrder>([](Operation *op) {
        auto alloc = dyn_cast<AllocOp>(op);
        if (alloc ? getScope(alloc) == Scope::Fragment
                  : Access::get(op) ||
                        isa<WarpReduceOp, ShuffleOp, AccumulateOp, ThreadIdOp,
                            CopyOp, FillOp>(op) ||
                        (isCollective(op) && !isa<BarrierOp>(op)))
          return WalkResult(emitNeedsPass(op, "tile-distribute"));
        return WalkResult::advance();
      });
  return failure(walk.wasInterrupted());
}

LogicalResult tile::checkAllocated(LaunchOp launch) {
  if (failed(checkDistributed(launch)))
    return failure();
  WalkResult walk = launch.walk([](AllocOp alloc) {
    if (getScope(alloc) == Scope::Shared && !alloc.getOffset())
      return WalkResult(emitNeedsPass(alloc, "tile-allocate-shared"));
    return WalkResult::advance();
  });
  return failure(walk.wasInterrupted());
}

LogicalResult tile::checkPlanned(const ReductionBufferAnalysis &analysis,
                                 bool acceptBounds) {
  for (const ReductionBufferInfo &info : analysis.getInfos()) {
    if (info.status == FootprintStatus::Unsupported ||
        (info.status == FootprintStatus::ConservativeBound && !acceptBounds))
      return info.op->emitError(info.diagnostic);
    if (!info.plan)
      return emitNeedsPass(info.op, "tile-infer-layout");
  }
  return success();
}

LogicalResult tile::checkMaterialized(const PartialsPlan &info) {
  if (info.isMaterialized())
    return success();
  Operation *op = info.reduction.op;
  if (info.reduction.getPartials().empty())
    return emitNeedsPass(op, "tile-assign-partials");
  auto expected =
      llvm::to_vector_of<Type>(info.getPartialTypes(Scope::Private));
  llvm::append_range(expected, info.getPartialTypes(Scope::Shared));
  return op->emitError()
         << "the partials do not match the analysis: expected buffers of ("
         << expected << ") that nothing else uses, but found ("
         << OperandRange(info.reduction.getPartials()).getTypes() << ")";
}
