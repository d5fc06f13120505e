//===- Lifetimes.cpp - When each buffer is in use -------------------------===//

#include "tile/Analysis/Lifetimes.h"

#include "mlir/Interfaces/LoopLikeInterface.h"

using namespace mlir;
using namespace mlir::tile;

SmallVector<Lifetime> tile::getLifetimes(LaunchOp launch, Scope scope) {
  DenseMap<Operation *, std::pair<int64_t, int64_t>> positions;
  int64_t next = 0;
  launch->walk([&](Operation *op, const WalkStage &stage) {
    if (stage.isBeforeAllRegions())
      positions[op].first = next++;
    if (stage.isAfterAllRegions())
      positions[op].second = next++;
  });

  SmallVector<Lifetime> lifetimes;
  launch.walk([&](AllocOp alloc) {
    if (getScope(alloc) != scope)
      return;
    Lifetime &life = lifetimes.emplace_back(Lifetime{alloc});
    SmallVector<Operation *> users(alloc->getUsers());
    while (!users.empty()) {
      Operation *user = users.pop_back_val(), *span = user;
      if (isa<ViewLikeOpInterface>(user))
        llvm::append_range(users, user->getUsers());
      for (Operation *op = user; op != launch; op = op->getParentOp())
        if (isa<StepOp, ParallelOp>(op) ||
            (isa<LoopLikeOpInterface>(op) && !op->isAncestor(alloc)))
          span = op;
      life.first = std::min(life.first, positions[span].first);
      life.last = std::max(life.last, positions[span].second);
    }
  });
  return lifetimes;
}
