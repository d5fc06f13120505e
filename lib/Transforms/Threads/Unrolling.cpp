//===- Unrolling.cpp - Short loops that are unrolled unasked --------------===//

#include "Threads/Unrolling.h"

#include "Launches.h"
#include "Threads/Addressing.h"
#include "tile/Analysis/Slices.h"
#include "tile/Dialect/Annotations.h"

using namespace mlir;
using namespace mlir::tile;

/// Of a loop whose unrolling keeps a buffer in registers,
static constexpr int64_t kMostAddedOps = 4096;
/// and of one that it only makes faster.
static constexpr int64_t kMostOverlappedOps = 2048;
/// Of a thread's private buffers, which leave it registers to spare.
static constexpr int64_t kMostPrivateBytes = 384;

/// Counts the ops of `op`, as if the `unrolled` loops were too.
static int64_t measure(Operation *op, const SetVector<Operation *> &unrolled) {
  int64_t size = 1;
  for (Region &region : op->getRegions())
    for (Operation &nested : region.getOps())
      if (!nested.hasTrait<OpTrait::ConstantLike>() &&
          !nested.hasTrait<OpTrait::IsTerminator>())
        size += measure(&nested, unrolled);
  auto loop = dyn_cast<scf::ForOp>(op);
  if (loop &&
      (unrolled.contains(op) || op->hasAttrOfType<UnitAttr>(kUnrollAttr)))
    if (std::optional<APInt> trips = loop.getStaticTripCount())
      size *= static_cast<int64_t>(trips->getLimitedValue(kMostAddedOps));
  return std::min(size, kMostAddedOps);
}

static void unrollLoopsOver(Operation *alloc) {
  SetVector<Operation *> loops;
  for (Operation *user : alloc->getUsers()) {
    std::optional<Access> access = Access::get(user);
    if (!access)
      return;
    for (Value index : llvm::make_filter_range(access->indices,
                                               std::not_fn(isUnrolledAway))) {
      FailureOr<SmallVector<Operation *, 2>> own = getLoopsToUnroll(index);
      if (failed(own))
        return;
      loops.insert_range(*own);
    }
  }
  // One with a factor has been told otherwise.
  if (llvm::any_of(loops, [&](Operation *loop) {
        return loop->hasAttrOfType<IntegerAttr>(kUnrollAttr) ||
               loop->hasAttr(kStagesAttr) ||
               measure(loop, loops) >= kMostAddedOps;
      }))
    return;
  for (Operation *loop : loops)
    loop->setAttr(kUnrollAttr, UnitAttr::get(loop->getContext()));
}

void tile::unrollLoopsOverPrivateBuffers(LaunchOp launch) {
  for (Operation *alloc : collectOps<AllocOp>(launch))
    if (getScope(alloc->getResult(0)) == Scope::Private)
      unrollLoopsOver(alloc);
}

bool tile::hasRegistersToSpare(LaunchOp launch) {
  int64_t bytes = 0;
  for (Operation *alloc : collectOps<AllocOp>(launch))
    if (getScope(alloc->getResult(0)) == Scope::Private)
      bytes += getAllocatedBytes(alloc->getResult(0));
  return bytes <= kMostPrivateBytes;
}

bool tile::isSmallEnoughToCopy(scf::ForOp loop) {
  return measure(loop, {}) < kMostAddedOps;
}

void tile::unrollIfShort(scf::ForOp loop) {
  SetVector<Operation *> loops;
  loops.insert(loop);
  std::optional<APInt> trips = loop.getStaticTripCount();
  if (!loop->hasAttr(kUnrollAttr) && trips && trips->ule(kMostUnrolledTrips) &&
      measure(loop, loops) < kMostOverlappedOps)
    loop->setAttr(kUnrollAttr, UnitAttr::get(loop.getContext()));
}
