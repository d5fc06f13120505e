//===- Rings.cpp - The shared buffers that a producer can fill ------------===//

#include "Threads/Rings.h"

#include "Launches.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "tile/Dialect/Annotations.h"
#include "tile/Dialect/Fusion.h"
#include "tile/Dialect/InductionVar.h"
#include "tile/Dialect/ThreadArithmetic.h"

using namespace mlir;
using namespace mlir::tile;

/// Whether another thread gets the same result at any time.
static bool isRepeatable(Operation *outer, LaunchOp launch) {
  WalkResult walk = outer->walk([&](Operation *op) -> WalkResult {
    if (auto load = dyn_cast<LoadOp>(op))
      return success(getScope(load.getBuffer()) == Scope::Global &&
                     !mayWrite(launch, load.getBuffer()));
    return success(
        isSourceArithmetic(op) || isScalarControlFlow(op) ||
        isa<memref::DimOp, memref::SubViewOp, memref::CastOp, StridedViewOp>(
            op));
  });
  return !walk.wasInterrupted();
}

static LogicalResult collectSlice(const TensorCopy &copy, LaunchOp launch,
                                  SetVector<Operation *> &slice) {
  SmallVector<Value> pending = copy.getInputs();
  for (Operation *op = copy.loop->getParentOp(); op != launch;
       op = op->getParentOp()) {
    if (auto loop = dyn_cast<scf::ForOp>(op))
      pending.append(
          {loop.getLowerBound(), loop.getUpperBound(), loop.getStep()});
    else if (auto branch = dyn_cast<scf::IfOp>(op))
      pending.push_back(branch.getCondition());
    else
      return failure();
  }
  while (!pending.empty()) {
    Value value = pending.pop_back_val();
    Operation *op = value.getDefiningOp();
    if (!op) {
      if (value.getParentRegion()->getParentOfType<LaunchOp>() &&
          value.getParentBlock() != launch.getBody() &&
          !getLoopOfInductionVar(value))
        return failure();
    } else if (launch->isAncestor(op) && slice.insert(op)) {
      if (!isRepeatable(op, launch))
        return failure();
      llvm::append_range(pending, getUsedValues(op));
    }
  }
  return success();
}

/// The latest fetch before `user` in a block around it, if there is only one
/// such block.
static Ring::Fetch *findOwner(Ring &ring, Operation *user) {
  Ring::Fetch *owner = nullptr;
  for (Ring::Fetch &fetch : ring.fetches) {
    Block *block = fetch.copy.loop->getBlock();
    Operation *statement = block->findAncestorOpInBlock(*user);
    if (!statement || !fetch.copy.loop->isBeforeInBlock(statement))
      continue;
    if (owner && owner->copy.loop->getBlock() != block)
      return nullptr;
    owner = &fetch;
  }
  return owner;
}

/// Whether another fetch runs between this one and its last user.
static bool isInterrupted(const Ring &ring, const Ring::Fetch &fetch) {
  Operation *start = fetch.copy.loop;
  return llvm::any_of(ring.fetches, [&](const Ring::Fetch &other) {
    Operation *statement =
        start->getBlock()->findAncestorOpInBlock(*other.copy.loop);
    return statement && !fetch.users.empty() &&
           start->isBeforeInBlock(statement) &&
           !fetch.users.back()->isBeforeInBlock(statement);
  });
}

static LogicalResult collectUsers(Ring &ring) {
  SmallVector<std::pair<Operation *, Ring::Fetch *>> pending;
  for (Operation *user : ring.buffer->getUsers())
    if (llvm::none_of(ring.fetches, [&](const Ring::Fetch &fetch) {
          return user->getParentOp() == fetch.copy.loop;
        }))
      pending.emplace_back(user, findOwner(ring, user));
  while (!pending.empty()) {
    auto [user, owner] = pending.pop_back_val();
    // These take only a whole allocation.
    if (!owner || owner != findOwner(ring, user) ||
        isa<ReshapeOp, StridedViewOp, StorageOp>(user))
      return failure();
    owner->users.push_back(
        owner->copy.loop->getBlock()->findAncestorOpInBlock(*user));
    if (isa<ViewLikeOpInterface>(user))
      for (Operation *next : user->getUsers())
        pending.emplace_back(next, owner);
  }
  for (Ring::Fetch &fetch : ring.fetches)
    llvm::sort(fetch.users, std::mem_fn(&Operation::isBeforeInBlock));
  return success(llvm::none_of(ring.fetches, [&](const Ring::Fetch &fetch) {
    return isInterrupted(ring, fetch);
  }));
}

/// Of the nearest pipelined loop. A slot that no fetch would fill is not worth
/// having.
static int64_t getWantedStages(Operation *op) {
  auto loop = op->getParentOfType<scf::ForOp>();
  while (loop && !loop->hasAttr(kStagesAttr))
    loop = loop->getParentOfType<scf::ForOp>();
  if (!loop)
    return 0;
  int64_t stages = loop->getAttrOfType<IntegerAttr>(kStagesAttr).getInt();
  std::optional<APInt> trips = loop.getStaticTripCount();
  if (!trips || loop->getParentOfType<scf::ForOp>())
    return stages;
  return std::max(static_cast<int64_t>(trips->getLimitedValue(stages)),
                  int64_t{1});
}

/// Completes the ring, or says why it is none.
static std::string findObstacle(Ring &ring, LaunchOp launch) {
  for (const Ring::Fetch &fetch : ring.fetches) {
    if (mayWrite(launch, fetch.copy.getArray()))
      return "the launch may write '" + getBufferName(fetch.copy.getArray()) +
             "'";
    if (failed(collectSlice(fetch.copy, launch, ring.slice)))
      return "where it comes from depends on what the block computes";
    ring.stages = std::max(ring.stages, getWantedStages(fetch.copy.loop));
  }
  return succeeded(collectUsers(ring))
             ? ""
             : "some use of it does not follow one copy";
}

SmallVector<Ring, 0>
tile::findRings(LaunchOp launch,
                function_ref<void(Operation *, const Twine &)> refuse) {
  llvm::MapVector<Operation *, Ring> byBuffer;
  for (Operation *op : collectOps<ParallelOp>(launch)) {
    if (std::optional<TensorCopy> copy =
            TensorCopy::match(cast<ParallelOp>(op), Scope::Global,
                              [&](const Twine &why) { refuse(op, why); })) {
      Ring &ring = byBuffer[copy->getBuffer()];
      ring.buffer = copy->getBuffer();
      ring.fetches.push_back({*copy, {}});
    }
  }
  SmallVector<Ring, 0> rings;
  for (Ring &ring : llvm::make_second_range(byBuffer)) {
    if (std::string obstacle = findObstacle(ring, launch); obstacle.empty())
      rings.push_back(std::move(ring));
    else
      refuse(ring.fetches.front().copy.loop, "TMA does not move '" +
                                                 getBufferName(ring.buffer) +
                                                 "': " + obstacle);
  }
  return rings;
}
