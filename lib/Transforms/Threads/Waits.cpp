//===- Waits.cpp - Lets copies run beside other work ----------------------===//

#include "Threads/Waits.h"

#include "Launches.h"
#include "Threads/Reach.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::tile;

/// The most groups that a wait can leave in flight.
static constexpr uint64_t kMostPendingGroups = 63;

/// The step whose copies a wait that has not moved yet stands for. Null for the
/// wait of a pipelined loop, which stands for those of earlier trips.
static StepOp findCopies(AsyncWaitOp wait) {
  Operation *commit = wait->getPrevNode();
  if (wait.getPending() != 0 || !isa_and_nonnull<AsyncCommitOp>(commit))
    return nullptr;
  auto step = dyn_cast_or_null<StepOp>(commit->getPrevNode());
  return step && step.getAsync() ? step : nullptr;
}

/// Whether the `copies` that `wait` stands for may still be in flight in `op`.
static bool canPass(AsyncWaitOp wait, StepOp copies, Operation *op) {
  auto orders = [](Operation *nested) {
    return WalkResult(
        failure(nested->hasTrait<MayRelease>() || isa<gpu::BarrierOp>(nested)));
  };
  auto isNeeded = [&](Value buffer) {
    if (getScope(buffer) != Scope::Shared)
      return mayWrite(op, buffer);
    bool touches = llvm::any_of(buffer.getUsers(), [&](Operation *user) {
      return op->isAncestor(user);
    });
    return touches && !(copies && areApart(copies, op, buffer));
  };
  return !op->hasTrait<OpTrait::IsTerminator>() &&
         !op->walk(orders).wasInterrupted() &&
         llvm::none_of(wait.getBuffers(), isNeeded);
}

/// A prefetch is often under a condition. Where that fails, there is just
/// nothing to wait for.
static bool leaveBranch(AsyncWaitOp wait, StepOp copies) {
  auto branch = dyn_cast<scf::IfOp>(wait->getParentOp());
  if (!branch || !wait->getNextNode()->hasTrait<OpTrait::IsTerminator>() ||
      llvm::any_of(wait.getBuffers(), [&](Value buffer) {
        return branch->isAncestor(buffer.getParentRegion()->getParentOp());
      }))
    return false;
  Operation *next = branch->getNextNode();
  while (next->getNumResults() > 0 && isMemoryEffectFree(next))
    next = next->getNextNode();
  if (!canPass(wait, copies, next))
    return false;
  wait->moveAfter(branch);
  return true;
}

static void postpone(AsyncWaitOp wait) {
  StepOp copies = findCopies(wait);
  while (true) {
    Operation *next = wait->getNextNode();
    if (!canPass(wait, copies, next)) {
      if (leaveBranch(wait, copies))
        continue;
      return;
    }
    if (auto later = dyn_cast<AsyncWaitOp>(next);
        later && later.getPending() <= wait.getPending()) {
      for (Value buffer : wait.getBuffers())
        if (!llvm::is_contained(later.getBuffers(), buffer))
          later.getBuffersMutable().append(buffer);
      return wait.erase();
    }
    if (isa<AsyncCommitOp>(next))
      wait.setPending(std::min(wait.getPending() + 1, kMostPendingGroups));
    wait->moveAfter(next);
  }
}

void tile::postponeWaits(LaunchOp launch) {
  SmallVector<Operation *> waits = collectOps<AsyncWaitOp>(launch);
  for (Operation *wait : llvm::reverse(waits))
    postpone(cast<AsyncWaitOp>(wait));
}
