//===- Distribute.cpp - tile-distribute -----------------------------------===//

#include "Launches.h"
#include "PassOrder.h"
#include "Threads/DistributeCopy.h"
#include "Threads/DistributeGemm.h"
#include "Threads/DistributeLoop.h"
#include "Threads/DistributeWgmma.h"
#include "Threads/EarlyLoads.h"
#include "Threads/Iterations.h"
#include "Threads/SelectRegisters.h"
#include "Threads/ThreadLoops.h"
#include "Threads/Trips.h"
#include "Threads/Unrolling.h"
#include "Threads/WholeRuns.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Iterators.h"
#include "tile/Analysis/GemmOperands.h"
#include "tile/Dialect/Annotations.h"

namespace mlir::tile {
#define GEN_PASS_DEF_DISTRIBUTEPASS
#include "tile/Transforms/Passes.h.inc"
} // namespace mlir::tile

using namespace mlir;
using namespace mlir::tile;

static LogicalResult checkReady(LaunchOp launch) {
  if (failed(checkLaidOut(launch)))
    return failure();
  for (Operation *op : collectOps<CopyOp, FillOp>(launch))
    return emitNeedsPass(op, "tile-infer-layout");
  Uniformity uniformity(launch);
  for (const Access &access : Access::collect(launch))
    if (getScope(access.getBuffer()) == Scope::Fragment &&
        (access.getBuffer() != getUnsliced(access.getBuffer()) ||
         !getLayoutConstraint(access, uniformity).fits(getPlacement(access))))
      return emitNeedsPass(access.op, "tile-infer-layout");
  for (Operation *op : collectOps<GemmOp>(launch))
    if (!isReadyToDistribute(cast<GemmOp>(op)))
      return emitNeedsPass(op, "tile-infer-layout");
  for (Operation *op :
       collectOps<ReduceOp, ReduceBeginOp, ScanOp, CumsumOp, AccumulateOp,
                  ShuffleOp, WarpReduceOp>(launch))
    return emitNeedsPass(op, "tile-lower-warp-reductions");
  return success();
}

/// Moves `op` into a step of its own. Where `runs` does not hold, the step
/// skips it and gives zeros.
static void wrapInStep(Operation *op, Value runs, bool varies) {
  CodeBuilder b(op);
  auto step = StepOp::create(b, op->getResultTypes(),
                             varies && op->getNumResults() > 0);
  op->replaceAllUsesWith(step);
  b.createBlock(&step.getRegion());
  if (!runs) {
    op->moveBefore(YieldOp::create(b, op->getResults()));
    return;
  }
  auto branch = scf::IfOp::create(
      b, runs,
      [&](OpBuilder &, Location) {
        op->moveBefore(scf::YieldOp::create(b, op->getResults()));
      },
      [&](OpBuilder &, Location) {
        scf::YieldOp::create(
            b, llvm::map_to_vector(op->getResultTypes(), [&](Type type) {
              return createScalar(b, type, 0);
            }));
      });
  YieldOp::create(b, branch.getResults());
}

/// Which threads run a statement outside parallel loops.
static Value getRunners(Operation *statement, const Uniformity &uniformity) {
  CodeBuilder b(statement);
  std::optional<Access> access = Access::get(statement);
  Value runs;
  if (!uniformity.isUniform(statement))
    runs = b.isUserThread();
  else if (isa<gpu::PrintfOp>(statement) ||
           (access && access->writes() && isInMemory(access->getBuffer())))
    runs = b.isZero(b.getThread());
  if (b.getLaunch().getCluster() > 1 && writesTo(statement, Scope::Global))
    runs = b.both(runs, b.isZero(b.getRank()));
  return runs;
}

static void distributeStatements(LaunchOp launch,
                                 const Addressing &addressing) {
  Uniformity uniformity(launch);
  SmallVector<scf::ForOp> overlapping = markTripsApart(launch, uniformity);
  bool mayOverlap = hasRegistersToSpare(launch);
  SmallVector<ParallelOp> loops;
  SmallVector<std::tuple<Operation *, Value, bool>> statements;
  launch.walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (auto loop = dyn_cast<ParallelOp>(op))
      loops.push_back(loop);
    else if (Access::get(op) || isa<AssertOp, gpu::PrintfOp>(op) ||
             uniformity.diverges(op))
      statements.emplace_back(op, getRunners(op, uniformity),
                              !uniformity.isUniform(op));
    else if (isa<scf::ForOp>(op) &&
             keepsThreadsApart(cast<scf::ForOp>(op), uniformity))
      statements.emplace_back(op, nullptr, false);
    else if (!isa<StepOp>(op))
      return WalkResult::advance();
    return WalkResult::skip();
  });

  for (ParallelOp loop : loops) {
    if (failed(distributeAsyncCopy(loop, addressing)))
      distributeLoop(loop, addressing, uniformity);
    loop.erase();
  }
  SmallVector<Operation *> gemms = collectOps<GemmOp>(launch);
  for (auto gemm : llvm::map_range(gemms, llvm::CastTo<GemmOp>))
    (runsOnWarpgroups(gemm) ? distributeWgmma : distributeGemm)(gemm,
                                                                addressing);
  for (Operation *gemm : gemms)
    gemm->erase();
  DenseMap<Operation *, LayoutConstraint> constraints;
  for (const Access &access : Access::collect(launch))
    if (getScope(access.getBuffer()) == Scope::Fragment)
      constraints.try_emplace(access.op,
                              getLayoutConstraint(access, uniformity));
  SmallVector<scf::ForOp> unrolled;
  for (auto [statement, runs, varies] : statements) {
    if (auto loop = dyn_cast<scf::ForOp>(statement); loop && mayOverlap)
      unrollIfShort(loop);
    wrapInStep(statement, runs, varies);
    for (Operation *loop : collectOps<scf::ForOp>(statement))
      if (loop->hasAttrOfType<UnitAttr>(kUnrollAttr))
        unrolled.push_back(cast<scf::ForOp>(loop));
  }
  for (scf::ForOp loop : unrolled)
    vectorizeThreadLoop(loop, addressing);
  for (const Access &access : Access::collect(launch)) {
    if (getScope(access.getBuffer()) != Scope::Fragment) {
      addressing.lower(access, addressing.getUnprovedDims(access));
      continue;
    }
    const LayoutConstraint &constraint = constraints.at(access.op);
    CodeBuilder b(access.op);
    Value registers = StorageOp::create(b, constraint.getFragment());
    replaceWithRegister(access, registers,
                        getFirstRegister(b, access, constraint));
  }
  if (!mayOverlap)
    return;
  for (scf::ForOp loop : llvm::reverse(unrolled)) {
    loadEarly(loop);
    copyForWholeRuns(loop);
  }
  llvm::for_each(overlapping, unrollIfShort);
}

static void eraseDeadOps(func::FuncOp function) {
  function->walk<WalkOrder::PostOrder, ReverseIterator>([](Operation *op) {
    if (isOpTriviallyDead(op))
      op->erase();
  });
}

static void flatten(Operation *alloc) {
  MemRefType flat = getFlatType(alloc->getResult(0));
  for (Operation *user : llvm::make_early_inc_range(alloc->getUsers())) {
    if (isa<StorageOp>(user)) {
      user->replaceAllUsesWith(alloc);
      user->erase();
    }
  }
  alloc->getResult(0).setType(flat);
  // The offsets now include it.
  if (auto buffer = dyn_cast<AllocOp>(alloc))
    buffer.removeSwizzleAttr();
}

static LogicalResult distribute(func::FuncOp function) {
  if (function.isExternal() || function.getOps<LaunchOp>().empty())
    return success();
  if (failed(forEachLaunch(function, checkReady)))
    return failure();

  Addressing addressing(function);
  for (LaunchOp launch : function.getOps<LaunchOp>()) {
    unrollLoopsOverPrivateBuffers(launch);
    selectRegisters(launch, Uniformity(launch));
    distributeStatements(launch, addressing);
  }
  function.walk([](ThreadIdOp op) {
    op.replaceAllUsesWith(CodeBuilder(op).getThread());
  });
  eraseDeadOps(function);

  SmallVector<Operation *> allocs;
  function.walk([&](Operation *op) {
    if (isa<AllocOp, WorkspaceOp, TableOp>(op))
      allocs.push_back(op);
  });
  llvm::for_each(allocs, flatten);
  return success();
}

namespace {
struct Distribute : tile::impl::DistributePassBase<Distribute> {
  void runOnOperation() override {
    getOperation()->walk<WalkOrder::PreOrder>([&](func::FuncOp function) {
      if (failed(distribute(function)))
        signalPassFailure();
      return WalkResult::skip();
    });
  }
};
} // namespace
