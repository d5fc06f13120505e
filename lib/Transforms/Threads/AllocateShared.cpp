//===- AllocateShared.cpp - tile-allocate-shared --------------------------===//

#include "Threads/AllocateShared.h"

#include "Launches.h"
#include "PassOrder.h"
#include "tile/Analysis/Lifetimes.h"
#include "tile/Dialect/Annotations.h"
#include "tile/Dialect/Architecture.h"

namespace mlir::tile {
#define GEN_PASS_DEF_ALLOCATESHAREDPASS
#include "tile/Transforms/Passes.h.inc"
} // namespace mlir::tile

using namespace mlir;
using namespace mlir::tile;

/// Below this, saving the bytes is not worth a barrier.
static constexpr int64_t kSmallBufferBytes = 1024;

namespace {
struct Buffer {
  bool isWorthReusing() {
    return bytes >= kSmallBufferBytes && !life.alloc.getScratch();
  }

  Lifetime life;
  int64_t bytes;
  int64_t offset = 0;
};
} // namespace

/// Gives each buffer, largest first, the lowest offset that is free for it.
/// Returns the bytes taken.
static int64_t place(MutableArrayRef<Buffer> buffers, bool reusesAll) {
  auto order = llvm::to_vector(llvm::make_pointer_range(buffers));
  std::ranges::sort(order, {},
                    [](Buffer *it) { return std::pair(-it->bytes, it); });
  SmallVector<Buffer *> placed;
  int64_t total = 0;
  for (Buffer *buffer : order) {
    buffer->offset = 0;
    for (Buffer *other : placed) {
      bool canShare =
          !buffer->life.meets(other->life) &&
          (reusesAll || (buffer->isWorthReusing() && other->isWorthReusing()));
      if (!canShare && other->offset < buffer->offset + buffer->bytes)
        buffer->offset = std::max<int64_t>(
            buffer->offset,
            llvm::alignTo(other->offset + other->bytes,
                          getSharedAlignment(buffer->life.alloc)));
    }
    placed.insert(
        std::ranges::upper_bound(placed, buffer->offset, {}, &Buffer::offset),
        buffer);
    total = std::max(total, buffer->offset + buffer->bytes);
  }
  return total;
}

static SmallVector<Buffer> listBuffers(LaunchOp launch) {
  SmallVector<Buffer> buffers;
  for (Lifetime life : getLifetimes(launch, Scope::Shared)) {
    // A peer, or a producer, may be at any other point of the program.
    if (llvm::any_of(
            life.alloc->getUsers(),
            llvm::IsaPred<ClusterStoreOp, ClusterSendOp, MBarrierInitOp>))
      life = {life.alloc, 0, INT64_MAX};
    buffers.push_back({life, getAllocatedBytes(life.alloc)});
  }
  return buffers;
}

int64_t
tile::measureSharedBytes(LaunchOp launch,
                         function_ref<void(Lifetime &, int64_t &)> adjust) {
  SmallVector<Buffer> buffers = listBuffers(launch);
  for (Buffer &buffer : buffers)
    adjust(buffer.life, buffer.bytes);
  return place(buffers, /*reusesAll=*/true);
}

int64_t tile::placeSharedBuffers(LaunchOp launch) {
  SmallVector<Buffer> buffers = listBuffers(launch);
  int64_t total = place(buffers, /*reusesAll=*/false);
  if (total > Architecture::of(launch).maxSharedBytes)
    total = place(buffers, /*reusesAll=*/true);
  for (Buffer &buffer : buffers)
    buffer.life.alloc.setOffset(buffer.offset);
  return total;
}

static LogicalResult allocateShared(LaunchOp launch) {
  if (failed(checkDistributed(launch)))
    return failure();
  int64_t total = placeSharedBuffers(launch);
  launch->setAttr(kSharedBytesAttr, Builder(launch).getI64IntegerAttr(total));
  return success();
}

namespace {
struct AllocateShared : tile::impl::AllocateSharedPassBase<AllocateShared> {
  void runOnOperation() override {
    if (failed(forEachLaunch(getOperation(), allocateShared)))
      signalPassFailure();
  }
};
} // namespace
