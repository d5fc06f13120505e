//===- InsertBarriers.cpp - tile-insert-barriers --------------------------===//
//
// Each op is summed up by the accesses that can meet what comes before it, and
// those that can meet what comes after. A barrier goes between two ops whose
// accesses conflict, as late as it can and outside as many loops as it can.
//
// The blocks of a cluster share only global memory. Its conflicts are settled
// first, with the cluster's barrier.
//
//===----------------------------------------------------------------------===//

#include "Launches.h"
#include "PassOrder.h"
#include "Threads/ProxyFences.h"
#include "Threads/Reach.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "tile/Dialect/Annotations.h"

namespace mlir::tile {
#define GEN_PASS_DEF_INSERTBARRIERSPASS
#include "tile/Transforms/Passes.h.inc"
} // namespace mlir::tile

using namespace mlir;
using namespace mlir::tile;

namespace {

/// Atomic additions whose results are dropped may happen in any order.
enum class Use : uint8_t { Read, Write, Add };
/// On a root.
using Effect = llvm::PointerIntPair<Value, 2, Use>;
using Effects = llvm::SmallSetVector<Effect, 4>;

struct Summary {
  /// What it may do before its first barrier, and after its last.
  Effects exposed, pending;
  /// Every path through it has a barrier.
  bool syncs = false;
};

class BarrierInserter {
public:
  explicit BarrierInserter(bool ordersCluster) : ordersCluster(ordersCluster) {}

  /// Orders the ops of a block, given what may be `pending` at its start.
  Summary order(Block &block, Effects pending);

private:
  Summary summarize(Operation *op);
  Summary summarizeRegions(Operation *op);
  bool meets(StepOp earlier, Operation *op, const Effects &exposed);

  bool ordersCluster;
  DenseMap<Operation *, Summary> summaries;
};

} // namespace

static bool overlap(Value a, Value b) {
  auto first = a.getDefiningOp<AllocOp>();
  auto second = b.getDefiningOp<AllocOp>();
  if (!first || !second)
    return mayAlias(a, b);
  return *first.getOffset() < *second.getOffset() + getAllocatedBytes(second) &&
         *second.getOffset() < *first.getOffset() + getAllocatedBytes(first);
}

static bool conflict(Effect earlier, Effect later) {
  // A word of scratch is written again only two exchanges later, and the
  // barrier of the one between has seen its readers off.
  auto alloc = earlier.getPointer().getDefiningOp<AllocOp>();
  if (alloc && alloc.getScratch() && alloc.getResult() == later.getPointer())
    return earlier.getInt() == Use::Write && later.getInt() == Use::Read;
  return (earlier.getInt() == Use::Write ||
          earlier.getInt() != later.getInt()) &&
         overlap(earlier.getPointer(), later.getPointer());
}

static bool conflict(const Effects &earlier, const Effects &later) {
  return llvm::any_of(earlier, [&](Effect first) {
    return llvm::any_of(later,
                        [&](Effect next) { return conflict(first, next); });
  });
}

static Effects getEffects(Operation *step) {
  Effects effects;
  step->walk([&](MemoryEffectOpInterface op) {
    // An exchange through an mbarrier, or between blocks, orders itself.
    if (isa<ClusterStoreOp, ClusterSendOp, MBarrierInitOp, MBarrierArriveOp,
            MBarrierWaitOp>(*op))
      return;
    if (auto atomic = dyn_cast<RmwOp>(*op);
        atomic && atomic.getKind() == AtomicKind::Add && atomic->use_empty()) {
      effects.insert({getRoot(atomic.getBuffer()), Use::Add});
      return;
    }
    SmallVector<MemoryEffects::EffectInstance> instances;
    op.getEffects(instances);
    for (const MemoryEffects::EffectInstance &it : instances)
      if (it.getValue() && isInMemory(it.getValue()) &&
          isa<MemoryEffects::Read, MemoryEffects::Write>(it.getEffect()))
        effects.insert({getRoot(it.getValue()),
                        isa<MemoryEffects::Write>(it.getEffect()) ? Use::Write
                                                                  : Use::Read});
  });
  return effects;
}

static Effects getLanded(AsyncWaitOp wait) {
  Effects effects;
  for (Value buffer : wait.getBuffers())
    effects.insert({getRoot(buffer), getScope(buffer) == Scope::Shared
                                         ? Use::Write
                                         : Use::Read});
  return effects;
}

static bool alwaysEntersRegion(Operation *op) {
  if (auto branch = dyn_cast<scf::IfOp>(op))
    return branch.elseBlock() != nullptr;
  auto loop = dyn_cast<scf::ForOp>(op);
  std::optional<APInt> trips = loop ? loop.getStaticTripCount() : std::nullopt;
  return trips && !trips->isZero();
}

Summary BarrierInserter::summarizeRegions(Operation *op) {
  auto orderAll = [&](const Effects &carried) {
    Summary all{{}, {}, alwaysEntersRegion(op)};
    for (Region &region : op->getRegions()) {
      for (Block &block : region) {
        Summary one = order(block, carried);
        all.exposed.set_union(one.exposed);
        all.pending.set_union(one.pending);
        all.syncs &= one.syncs;
      }
    }
    return all;
  };
  Summary summary = orderAll({});
  if (!isa<LoopLikeOpInterface>(op))
    return summary;
  if (op->hasAttr(kTripsApartAttr))
    summary.pending.remove_if([](Effect effect) {
      return getScope(effect.getPointer()) == Scope::Global;
    });
  return orderAll(summary.pending);
}

Summary BarrierInserter::summarize(Operation *op) {
  if (isa<ProducerOp>(op))
    return {};
  if (isa<gpu::BarrierOp>(op))
    return {{}, {}, !ordersCluster};
  if (auto arrive = dyn_cast<ClusterArriveOp>(op))
    return {
        {}, {}, !arrive.getRelaxed() && isa<ClusterWaitOp>(op->getNextNode())};
  if (auto known = summaries.find(op); known != summaries.end())
    return known->second;
  Summary summary;
  // An asynchronous copy meets what comes before its start, and what comes
  // after its wait. Nothing between the two touches the same elements.
  auto step = dyn_cast<StepOp>(op);
  if (auto wait = dyn_cast<AsyncWaitOp>(op))
    summary.pending = getLanded(wait);
  else if (step && step.getAsync())
    summary.exposed = getEffects(op);
  else if (step || op->getNumRegions() == 0)
    summary.exposed = summary.pending = getEffects(op);
  else
    summary = summarizeRegions(op);
  if (ordersCluster)
    for (Effects *effects : {&summary.exposed, &summary.pending})
      effects->remove_if([](Effect effect) {
        return getScope(effect.getPointer()) != Scope::Global;
      });
  return summaries[op] = summary;
}

/// Two steps may work on different parts of one array.
bool BarrierInserter::meets(StepOp earlier, Operation *op,
                            const Effects &exposed) {
  auto later = dyn_cast<StepOp>(op);
  for (Effect first : summarize(earlier).pending) {
    Value root = first.getPointer();
    for (Effect next : exposed)
      if (conflict(first, next) && !(later && next.getPointer() == root &&
                                     areApart(earlier, later, root)))
        return true;
  }
  return false;
}

Summary BarrierInserter::order(Block &block, Effects pending) {
  Summary whole;
  // The block's own steps since the last barrier are kept out of `pending`.
  SmallVector<StepOp> steps;
  auto sync = [&] {
    steps.clear();
    pending.clear();
    whole.pending.clear();
    whole.syncs = true;
  };
  for (Operation &op : block) {
    Summary next = summarize(&op);
    if (conflict(pending, next.exposed) ||
        (!next.exposed.empty() && llvm::any_of(steps, [&](StepOp step) {
          return meets(step, &op, next.exposed);
        }))) {
      OpBuilder b(&op);
      if (ordersCluster) {
        ClusterArriveOp::create(b, op.getLoc(), /*relaxed=*/false);
        ClusterWaitOp::create(b, op.getLoc());
      } else {
        gpu::BarrierOp::create(b, op.getLoc());
      }
      sync();
    }
    if (!whole.syncs)
      whole.exposed.set_union(next.exposed);
    if (next.syncs)
      sync();
    if (isa<StepOp>(op) && !next.pending.empty())
      steps.push_back(cast<StepOp>(op));
    else
      pending.set_union(next.pending);
    whole.pending.set_union(next.pending);
  }
  return whole;
}

/// A block may write to a peer once it knows that the peer has started, and has
/// set up its mbarriers. It says so of itself at once, and waits late.
static void introducePeers(LaunchOp launch) {
  Block *body = launch.getBody();
  OpBuilder b = OpBuilder::atBlockBegin(body);
  SmallVector<Operation *> users;
  launch.walk([&](Operation *op) {
    if (isa<MBarrierInitOp>(op))
      b.setInsertionPointAfter(body->findAncestorOpInBlock(*op));
    else if (isa<ClusterStoreOp, ClusterSendOp, ClusterArriveOp>(op))
      users.push_back(op);
  });
  // A barrier that comes first, and always runs, shows the same.
  if (llvm::all_of(users, llvm::IsaPred<ClusterArriveOp>) ||
      users.front()->getBlock() == body)
    return;
  ClusterArriveOp::create(b, launch.getLoc(), /*relaxed=*/true);
  b.setInsertionPoint(body->findAncestorOpInBlock(*users.front()));
  ClusterWaitOp::create(b, launch.getLoc());
}

static LogicalResult insertBarriers(LaunchOp launch) {
  if (failed(checkAllocated(launch)))
    return failure();
  for (Operation *op : collectOps<BarrierOp>(launch)) {
    OpBuilder b(op);
    gpu::BarrierOp::create(b, op->getLoc());
    op->erase();
  }
  insertProxyFences(launch);
  if (launch.getCluster() > 1)
    BarrierInserter(/*ordersCluster=*/true).order(*launch.getBody(), {});
  BarrierInserter(/*ordersCluster=*/false).order(*launch.getBody(), {});
  introducePeers(launch);
  launch.walk([](scf::ForOp loop) { loop->removeAttr(kTripsApartAttr); });
  return success();
}

namespace {
struct InsertBarriers : tile::impl::InsertBarriersPassBase<InsertBarriers> {
  void runOnOperation() override {
    if (failed(forEachLaunch(getOperation(), insertBarriers)))
      signalPassFailure();
  }
};
} // namespace
