//===- SinkSharedBuffers.cpp - tile-sink-shared-buffers -------------------===//
//
// A buffer that is allocated before a loop lives through all of it. If each
// trip overwrites it first, it can be allocated there instead, and the rest of
// the trip has its memory. That costs barriers, so it waits until memory is
// short.
//
//===----------------------------------------------------------------------===//

#include "Layouts/LaunchPass.h"
#include "PassOrder.h"
#include "Threads/AllocateShared.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "tile/Dialect/Architecture.h"

namespace mlir::tile {
#define GEN_PASS_DEF_SINKSHAREDBUFFERSPASS
#include "tile/Transforms/Passes.h.inc"
} // namespace mlir::tile

using namespace mlir;
using namespace mlir::tile;

/// For the partials of reductions, which later passes allocate.
static constexpr int64_t kReservedBytes = 32 << 10;

/// Whether the store, in `loop`, reaches every element of its buffer.
static bool coversBuffer(const Access &store, ParallelOp loop) {
  SmallVector<OpFoldResult> extents = loop.getExtents();
  SmallVector<Value> unused(loop.getIndices());
  for (auto [index, extent] :
       llvm::zip_equal(store.indices, getShape(store.getBuffer()))) {
    if (extent == 1 && isZeroInteger(index))
      continue;
    Value *own = llvm::find(unused, index);
    if (own == unused.end() ||
        getConstantIntValue(extents[own - unused.begin()]).value_or(0) < extent)
      return false;
    *own = nullptr;
  }
  return llvm::all_of(extents, [](OpFoldResult extent) {
    return getConstantIntValue(extent).value_or(0) > 0;
  });
}

/// Whether nothing that `buffer` held before `statement` can be seen again.
static bool overwrites(Operation *statement, Value buffer) {
  auto loop = dyn_cast<ParallelOp>(statement);
  bool covers = false;
  for (Operation *user : buffer.getUsers()) {
    if (!statement->isAncestor(user))
      continue;
    if (!loop || !isa<StoreOp>(user))
      return false;
    covers |=
        user->getParentOp() == loop && coversBuffer(*Access::get(user), loop);
  }
  return covers;
}

/// The first statement that uses it, in the innermost block that has all uses.
static Operation *findFirstStatement(AllocOp alloc) {
  Operation *first = *alloc->user_begin();
  for (Operation *user : alloc->getUsers()) {
    while (!first->getBlock()->findAncestorOpInBlock(*user))
      first = first->getParentOp();
    Operation *own = first->getBlock()->findAncestorOpInBlock(*user);
    if (own->isBeforeInBlock(first))
      first = own;
  }
  return first;
}

namespace {
struct SinkSharedBuffers
    : LaunchPass<tile::impl::SinkSharedBuffersPassBase<SinkSharedBuffers>> {
  FailureOr<bool> runOnLaunch(LaunchOp launch) override {
    if (failed(checkNormalized(launch)))
      return failure();
    int64_t bytes = measureSharedBytes(launch, [](Lifetime &, int64_t &) {});
    if (bytes + kReservedBytes <= Architecture::of(launch).maxSharedBytes)
      return false;
    for (Operation *op : collectOps<AllocOp>(launch)) {
      auto alloc = cast<AllocOp>(op);
      if (getScope(alloc) != Scope::Shared || alloc->use_empty())
        continue;
      Operation *first = findFirstStatement(alloc);
      if (first->getBlock() != alloc->getBlock() && overwrites(first, alloc))
        alloc->moveBefore(first);
    }
    return true;
  }
};
} // namespace
