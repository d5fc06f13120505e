//===- SettleCluster.cpp - Whether a launch keeps its cluster -------------===//
//
// The blocks of a cluster act as one. They share the iterations of parallel
// loops and the elements of fragments. All else, shared memory and thread-level
// code included, each block repeats for itself, and only the first writes the
// outcome to global memory.
//
// That is right as long as the blocks' copies stay equal. Where they would not,
// or the target has no clusters, one block with more threads does all the work.
//
//===----------------------------------------------------------------------===//

#include "Layouts/InferLayout.h"
#include "Layouts/LaunchPass.h"
#include "PassOrder.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Verifier.h"
#include "tile/Dialect/Annotations.h"
#include "tile/Dialect/Architecture.h"
#include "tile/Dialect/CallAnnotations.h"
#include "tile/Dialect/Host.h"
#include "tile/Dialect/Limits.h"
#include "tile/Dialect/Uniformity.h"

namespace mlir::tile {
#define GEN_PASS_DEF_SETTLECLUSTERPASS
#include "tile/Transforms/Passes.h.inc"
} // namespace mlir::tile

using namespace mlir;
using namespace mlir::tile;

namespace {
/// What keeps the blocks from sharing the work.
struct Obstacle {
  Location loc;
  std::string reason;
};
} // namespace

/// Replaces each layout that the launch has. Gives whether there is any.
static bool mapLayouts(LaunchOp launch,
                       function_ref<Layout(const Layout &)> map) {
  bool found = false;
  launch.walk([&](Operation *op) {
    if (auto loop = dyn_cast<ParallelOp>(op); loop && loop.getLayoutAttr()) {
      loop.setLayoutAttr(LayoutAttr::get(op->getContext(),
                                         map(loop.getLayoutAttr().getValue())));
      found = true;
    } else if (auto alloc = dyn_cast<AllocOp>(op);
               alloc && getScope(alloc) == Scope::Fragment &&
               getLayout(alloc)) {
      setLayout(alloc, map(getLayout(alloc).getValue()));
      found = true;
    }
  });
  return found;
}

static bool isSafeInCluster(Operation *op) {
  if (auto atomic = dyn_cast<AtomicOp>(op))
    return !atomic.getAcquire() && !atomic.getRelease();
  return op->hasTrait<OpTrait::HasRecursiveMemoryEffects>() ||
         isMemoryEffectFree(op) || op->hasTrait<ClusterSafe>();
}

static bool isUsedOutside(Operation *statement, Value buffer) {
  return llvm::any_of(buffer.getUsers(), [&](Operation *user) {
    return !statement->isAncestor(user);
  });
}

/// A statement is a parallel loop, or thread-level code that all threads reach.
static std::optional<Obstacle> findObstacle(Operation *statement) {
  auto loop = dyn_cast<ParallelOp>(statement);
  bool writesGlobal = writesTo(statement, Scope::Global);
  bool spans = loop && loop.getLayoutAttr().getValue().spansBlocks();
  for (const Access &access : Access::collect(statement)) {
    Value root = getRoot(access.getBuffer());
    Scope scope = getScope(root);
    if (!access.writes() || scope == Scope::Global ||
        (scope == Scope::Fragment && loop) ||
        (scope == Scope::Private && !isUsedOutside(statement, root)))
      continue;
    if (spans || writesGlobal || isa<AtomicOp>(access.op))
      return Obstacle{access.op->getLoc(), "their copies of '" +
                                               getBufferName(root) +
                                               "' would differ"};
  }
  auto accumulates = [](AccumulateOp) { return WalkResult::interrupt(); };
  if (!loop && writesGlobal &&
      (!statement->use_empty() ||
       statement->walk(accumulates).wasInterrupted()))
    return Obstacle{statement->getLoc(),
                    "only one of them can write to global memory here, and "
                    "all need the result"};
  return std::nullopt;
}

/// In a launch that has its layouts.
static std::optional<Obstacle> findObstacle(LaunchOp launch) {
  Uniformity uniformity(launch);
  std::optional<Obstacle> found;
  launch.getBody()->walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (!isSafeInCluster(op))
      found = {op->getLoc(), "'" + op->getName().getStringRef().str() +
                                 "' works within one block"};
    else if ((isa<ParallelOp>(op) || Access::get(op) ||
              uniformity.diverges(op)) &&
             uniformity.getStatement(op) == op)
      found = findObstacle(op);
    return found ? WalkResult::interrupt() : WalkResult::advance();
  });
  bool spans = false;
  mapLayouts(launch, [&](const Layout &layout) {
    spans |= layout.spansBlocks();
    return layout;
  });
  if (!found && !spans)
    found = {launch.getLoc(), "no loop or fragment can be spread over them"};
  return found;
}

/// The block takes over the cluster's threads, unless the program could tell.
static LogicalResult useOneBlock(LaunchOp launch) {
  bool hasLayouts = mapLayouts(launch, std::mem_fn(&Layout::inOneBlock));
  WalkResult seesThreads = launch.walk([](Operation *op) {
    bool sees =
        (isa<ThreadIdOp, ShuffleOp, WarpReduceOp>(op) && !op->use_empty()) ||
        (isa<AtomicOp>(op) && !op->getParentOfType<ParallelOp>()) ||
        (isa<AllocOp>(op) && getScope(op->getResult(0)) == Scope::Private &&
         !op->getParentOfType<ParallelOp>());
    return sees ? WalkResult::interrupt() : WalkResult::advance();
  });
  if (!hasLayouts && !seesThreads.wasInterrupted()) {
    launch.setThreads(std::min(launch.getSpanThreads(), kMaxThreads));
    launch->removeAttr(kResidentBlocksAttr);
  }
  launch.removeClusterAttr();
  // Its threads may not have room.
  return verify(launch);
}

namespace {
struct SettleCluster
    : LaunchPass<tile::impl::SettleClusterPassBase<SettleCluster>> {
  FailureOr<bool> runOnLaunch(LaunchOp launch) override {
    if (failed(checkMerged(launch)))
      return failure();
    if (launch.getCluster() == 1 || !collectOps<StepOp>(launch).empty())
      return false;
    if (failed(settle(launch)))
      return failure();
    return true;
  }

  LogicalResult settle(LaunchOp launch);
  LogicalResult tryCluster(LaunchOp launch, std::optional<Obstacle> &obstacle);
};
} // namespace

/// Lays out a copy of the launch. A pipeline needs an isolated op to run on,
/// and staging adds to the host's code too, so the whole function is copied.
LogicalResult SettleCluster::tryCluster(LaunchOp launch,
                                        std::optional<Obstacle> &obstacle) {
  Operation *function = launch->getParentOp();
  IRMapping mapping;
  OwningOpRef<Operation *> copy = OpBuilder(function).clone(*function, mapping);
  auto trial = cast<LaunchOp>(mapping.lookup(launch.getOperation()));
  copy.get()->walk([&](LaunchOp other) {
    if (other != trial)
      other.erase();
  });

  OpPassManager pipeline;
  addLayoutPasses(pipeline);
  if (failed(runPipeline(pipeline, *copy)))
    return failure();
  obstacle = findObstacle(trial);
  return success();
}

LogicalResult SettleCluster::settle(LaunchOp launch) {
  uint64_t largest = Architecture::of(launch).getLargestCluster();
  if (auto limit = findModuleNumber(launch, kLargestClusterAttr))
    largest = std::min<uint64_t>(largest, limit.getInt());
  if (launch.getCluster() > largest) {
    if (largest == 1 || mapLayouts(launch, std::identity()))
      return useOneBlock(launch);
    launch.setCluster(largest);
  }
  mapLayouts(launch, [&](const Layout &layout) {
    return layout.spansBlocks()
               ? layout
               : layout.withBlocks({Digit::replica(launch.getCluster())});
  });

  std::optional<Obstacle> obstacle;
  if (failed(tryCluster(launch, obstacle)))
    return failure();
  if (!obstacle)
    return success();
  emitWarning(obstacle->loc)
      << "one block does the work of the cluster's " << launch.getCluster()
      << ", since " << obstacle->reason;
  return useOneBlock(launch);
}
