//===- PassOrder.cpp - Refuses IR that a pass is not ready for ------------===//

#include "PassOrder.h"

using namespace mlir;
using namespace mlir::tile;

InFlightDiagnostic tile::emitNeedsPass(Operation *op, StringRef pass) {
  return op->emitOpError() << "is not ready for this pass; run '" << pass
                           << "' first";
}

LogicalResult tile::checkDistributed(LaunchOp launch) {
  WalkResult walk =
      launch.getBody()->walk<WalkOrder::PreOrder>([](Operation *op) {
        auto alloc = dyn_cast<AllocOp>(op);
        if (alloc ? getScope(alloc) == Scope::Fragment
                  : Access::get(op) ||
                        isa<WarpReduceOp, AccumulateOp, ThreadIdOp, CopyOp,
                            FillOp>(op) ||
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
