//===- SpecializeWarps.cpp - tile-specialize-warps ------------------------===//
//
// Each slot of a ring has two mbarriers. For each tile:
//
//   the producer                      the block's own warps
//     waits until the slot is empty
//     starts the copy into it           wait until the slot is full
//                                       use the tile
//                                       say that the slot is empty
//
// Both sides count their way round the ring, through whatever loops the copies
// lie in. So the producer is at the next tile of a product while the others
// finish the last, and no barrier makes one warpgroup wait for another.
//
//===----------------------------------------------------------------------===//

#include "Launches.h"
#include "PassOrder.h"
#include "Threads/AllocateShared.h"
#include "Threads/Rings.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "tile/Analysis/GemmOperands.h"
#include "tile/Dialect/Annotations.h"
#include "tile/Dialect/Architecture.h"
#include "tile/Dialect/CallAnnotations.h"
#include "tile/Dialect/Limits.h"

namespace mlir::tile {
#define GEN_PASS_DEF_SPECIALIZEWARPSPASS
#include "tile/Transforms/Passes.h.inc"
} // namespace mlir::tile

using namespace mlir;
using namespace mlir::tile;

namespace {

/// Where one side is in a ring.
class Cursor {
public:
  Cursor(CodeBuilder &b, int64_t slots, uint64_t phase, const Twine &name)
      : state(b.allocatePrivate(2, b.getI32Type(), name)), slots(slots) {
    write(b, b.integer(b.getI32Type(), 0), b.integer(b.getI32Type(), phase));
  }

  /// Gives the slot and the phase to wait for, and moves on.
  std::pair<Value, Value> take(CodeBuilder &b) const {
    Type word = b.getI32Type();
    Value zero = b.integer(word, 0);
    Value slot =
        slots == 1 ? zero : b.name(b.load(state, b.index(0), word), "slot");
    Value phase = b.name(b.load(state, b.index(1), word), "phase");
    Value next = b.add(slot, b.integer(word, 1));
    Value wraps =
        b.test(arith::CmpIPredicate::eq, next, b.integer(word, slots));
    write(b, b.select(wraps, zero, next),
          b.createOrFold<arith::XOrIOp>(phase, b.resize(wraps, word)));
    return {b.resize(slot, b.getIndexType()),
            b.resize(phase, b.getIndexType())};
  }

private:
  void write(CodeBuilder &b, Value slot, Value phase) const {
    b.store(slot, state, b.index(0));
    b.store(phase, state, b.index(1));
  }

  Value state;
  int64_t slots;
};

/// A ring's memory.
struct Channel {
  const Ring &ring;
  int64_t slots;
  Value tiles, full, empty;
  std::optional<Cursor> writer = {};
};

class Specializer {
public:
  Specializer(LaunchOp launch, ArrayRef<Ring> rings, int64_t mostStages)
      : launch(launch), b(&launch.getBody()->front()) {
    b.setLoc(CodeBuilder(launch).getLoc());
    for (const Ring &ring : rings)
      allocate(ring, std::clamp<int64_t>(ring.stages, 1, mostStages));
  }

  void run() {
    auto producer = ProducerOp::create(b);
    enter(producer.getSetup());
    llvm::for_each(channels, [&](const Channel &it) { initialize(it); });
    enter(producer.getFetches());
    for (Channel &channel : channels)
      channel.writer.emplace(b, channel.slots, /*phase=*/1,
                             getBufferName(channel.tiles) + "_writer");
    IRMapping mapping;
    produce(*launch.getBody(), mapping);
    for (const Channel &channel : channels) {
      b.setInsertionPointAfter(producer);
      consume(channel);
    }
  }

private:
  void enter(Region &region) {
    b.createBlock(&region);
    b.setInsertionPoint(YieldOp::create(b));
  }

  void allocate(const Ring &ring, int64_t slots) {
    AllocOp original = ring.buffer;
    SmallVector<int64_t> shape = {slots};
    llvm::append_range(shape, getShape(original));
    auto tiles = cast<AllocOp>(b.clone(*original));
    tiles.getResult().setType(
        cast<ShapedType>(getReshapedType(original, shape)));
    tiles.setAlignment(ring.fetches.front().copy.getAlignment());
    auto allocateBarriers = [&](StringRef suffix) {
      return b.allocateShared(slots, b.getI64Type(),
                              getBufferName(original) + suffix);
    };
    channels.push_back({ring, slots, tiles, allocateBarriers("_full"),
                        allocateBarriers("_empty")});
  }

  void initialize(const Channel &channel) {
    b.unroll(channel.slots, "slot", [&](Value slot) {
      MBarrierInitOp::create(b, channel.full, slot, /*bytes=*/IntegerAttr());
      MBarrierInitOp::create(b, channel.empty, slot, /*bytes=*/IntegerAttr(),
                             launch.getWarpCount());
    });
  }

  void fetch(const Channel &channel, const TensorCopy &copy,
             const IRMapping &mapping) {
    b.setLoc(CodeBuilder(copy.loop).getLoc());
    auto [slot, phase] = channel.writer->take(b);
    Value buffer = copy.getBuffer();
    MBarrierWaitOp::create(b, channel.empty, slot, phase);
    MBarrierArriveOp::create(b, channel.full, slot,
                             b.getI64IntegerAttr(getAllocatedBytes(buffer)));
    copy.emitLoad(b, mapping, StorageOp::create(b, channel.tiles),
                  b.mul(slot, ShapedType::getNumElements(getShape(buffer))),
                  channel.full, slot);
  }

  void produceAround(Operation *op, IRMapping &mapping) {
    auto map = [&](Value value) { return mapping.lookupOrDefault(value); };
    if (auto branch = dyn_cast<scf::IfOp>(op)) {
      auto otherwise = [&] { produce(*branch.elseBlock(), mapping); };
      return b.when(
          map(branch.getCondition()),
          [&] { produce(*branch.thenBlock(), mapping); },
          branch.elseBlock() ? function_ref<void()>(otherwise) : nullptr);
    }
    auto loop = cast<scf::ForOp>(op);
    auto own =
        scf::ForOp::create(b, map(loop.getLowerBound()),
                           map(loop.getUpperBound()), map(loop.getStep()));
    own.setUnsignedCmp(loop.getUnsignedCmp());
    own->setAttr(kUnrollAttr, b.getI64IntegerAttr(1));
    mapping.map(loop.getInductionVar(),
                b.nameAfter(own.getInductionVar(), loop.getInductionVar()));
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPointToStart(own.getBody());
    produce(*loop.getBody(), mapping);
  }

  /// Repeats what the block does towards its fetches.
  void produce(Block &block, IRMapping &mapping) {
    for (Operation &op : block) {
      bool isNeeded = false, holdsFetch = false;
      for (const Channel &channel : channels) {
        isNeeded |= channel.ring.slice.contains(&op);
        for (const Ring::Fetch &each : channel.ring.fetches) {
          holdsFetch |= op.isProperAncestor(each.copy.loop);
          if (&op == each.copy.loop)
            fetch(channel, each.copy, mapping);
        }
      }
      if (holdsFetch)
        produceAround(&op, mapping);
      else if (isNeeded)
        b.clone(op, mapping);
    }
  }

  void consume(const Channel &channel) {
    AllocOp original = channel.ring.buffer;
    Cursor reader(b, channel.slots, /*phase=*/0,
                  getBufferName(original) + "_reader");
    for (const auto &[copy, users] : channel.ring.fetches) {
      Operation *first = users.empty() ? copy.loop : users.front();
      b.setLoc(CodeBuilder(copy.loop).getLoc());
      b.setInsertionPoint(first);
      auto [slot, phase] = reader.take(b);
      MBarrierWaitOp::create(b, channel.full, slot, phase);
      Value tile = SlotOp::create(b, original.getType(), channel.tiles, slot);
      original.getResult().replaceUsesWithIf(tile, [&](OpOperand &use) {
        return llvm::is_contained(
            users, first->getBlock()->findAncestorOpInBlock(*use.getOwner()));
      });
      b.setInsertionPointAfter(users.empty() ? first : users.back());
      MBarrierArriveOp::create(b, channel.empty, slot, /*bytes=*/IntegerAttr());
    }
  }

  LaunchOp launch;
  CodeBuilder b;
  SmallVector<Channel, 0> channels;
};

} // namespace

/// Whether nothing else in the launch touches the array, and parallel loops
/// fill the buffer.
static bool canLeaveLate(const TensorCopy &copy, LaunchOp launch) {
  WalkResult walk = launch.walk([&](Operation *op) {
    bool touches = llvm::any_of(op->getOperands(), [&](Value it) {
      return isa<MemRefType>(it.getType()) && mayAlias(it, copy.getArray());
    });
    return WalkResult(success(!touches || isMemoryEffectFree(op) ||
                              op->getParentOp() == copy.loop));
  });
  return !walk.wasInterrupted() &&
         llvm::all_of(copy.getBuffer()->getUsers(), [](Operation *user) {
           return isa<LoadOp, StoreOp>(user) &&
                  user->getParentOfType<ParallelOp>();
         });
}

static bool mayFollow(Operation *later, Operation *earlier) {
  return earlier->getParentOfType<LoopLikeOpInterface>() ||
         later->getBlock() != earlier->getBlock() ||
         earlier->isBeforeInBlock(later);
}

/// The first thread starts the store, and waits for it only when the buffer is
/// written again.
static void storeLate(const TensorCopy &copy, LaunchOp launch) {
  AllocOp buffer = copy.getBuffer();
  buffer.setAlignment(copy.getAlignment());
  if (Operation *first = &launch.getBody()->front(); buffer != first)
    buffer->moveBefore(first);
  auto waitBefore = [&](Operation *op, bool stores) {
    CodeBuilder b(op);
    b.setLoc(CodeBuilder(copy.loop).getLoc());
    b.step([&] {
      b.when(b.isZero(b.getThread()), [&] {
        TensorWaitOp::create(b, StorageOp::create(b, buffer));
        if (stores)
          copy.emitStore(b);
      });
    });
  };
  SetVector<Operation *> writers;
  for (Operation *user : buffer->getUsers())
    if (isa<StoreOp>(user))
      writers.insert(user->getParentOfType<ParallelOp>());
  for (Operation *writer : writers)
    if (mayFollow(writer, copy.loop))
      waitBefore(writer, /*stores=*/false);
  waitBefore(copy.loop, /*stores=*/true);
  waitBefore(launch.getBody()->getTerminator(), /*stores=*/false);
}

static SmallVector<TensorCopy, 0> findLateStores(LaunchOp launch,
                                                 ArrayRef<Ring> rings) {
  SmallVector<TensorCopy, 0> stores;
  for (Operation *op : collectOps<ParallelOp>(launch))
    if (std::optional<TensorCopy> copy = TensorCopy::match(
            cast<ParallelOp>(op), Scope::Shared, [](const Twine &) {});
        copy && canLeaveLate(*copy, launch) &&
        !llvm::is_contained(llvm::map_range(rings, std::mem_fn(&Ring::buffer)),
                            copy->getBuffer()))
      stores.push_back(*copy);
  return stores;
}

/// A ring is in use from the start, and from one turn of a loop to the next.
/// What is stored late is in use until the end.
static bool fits(LaunchOp launch, ArrayRef<Ring> rings,
                 ArrayRef<TensorCopy> stores, int64_t mostStages) {
  int64_t bytes = measureSharedBytes(launch, [&](Lifetime &life,
                                                 int64_t &size) {
    if (const Ring *ring = std::ranges::find(rings, life.alloc, &Ring::buffer);
        ring != rings.end()) {
      life.first = 0;
      if (life.alloc->getParentOp() != launch)
        life.last = INT64_MAX;
      size *= std::clamp<int64_t>(ring->stages, 1, mostStages);
    }
    if (std::ranges::find(stores, life.alloc, &TensorCopy::getBuffer) !=
        stores.end())
      life.last = INT64_MAX;
  });
  int64_t barriers = std::ssize(rings) * 2 *
                     static_cast<int64_t>(llvm::alignTo(
                         mostStages * sizeof(int64_t), kMaxAccessBytes));
  return bytes + barriers + kSwizzlePeriodBytes <=
         Architecture::of(launch).maxSharedBytes;
}

static bool mayTakeProducer(LaunchOp launch) {
  int64_t widest = 0;
  launch.walk([&](GemmOp op) {
    if (runsOnWarpgroups(op))
      widest = std::max(widest, getLayout(op.getC()).getValue().getWarpSpan(1));
  });
  int64_t threads = launch.getWarpCount() * kWarpSize + kWarpgroupThreads;
  return widest > 0 && !launch->hasAttr(kCooperativeAttr) &&
         threads <= std::min(kMaxThreads, countMostWgmmaThreads(widest));
}

static void specialize(LaunchOp launch, bool remarks) {
  auto remark = [&](Operation *op, const Twine &message) {
    if (remarks)
      emitRemark(op->getLoc(), message);
  };
  SmallVector<Ring, 0> rings = findRings(launch, remark);
  SmallVector<TensorCopy, 0> stores = findLateStores(launch, rings);
  int64_t stages = 0;
  for (const Ring &ring : rings)
    stages = std::max(stages, ring.stages);
  while (stages > 0 && !fits(launch, rings, stores, stages))
    --stages;
  if (stages == 0)
    return remark(launch, "no warp fetches ahead of this launch's loops");

  for (const TensorCopy &store : stores)
    storeLate(store, launch);
  Specializer(launch, rings, stages).run();
  for (TensorCopy &store : stores)
    store.loop.erase();
  for (Ring &ring : rings) {
    remark(ring.buffer, "'" + getBufferName(ring.buffer) + "' has " +
                            Twine(std::clamp<int64_t>(ring.stages, 1, stages)) +
                            " stages, which TMA fills");
    for (Ring::Fetch &fetch : ring.fetches)
      fetch.copy.loop.erase();
    ring.buffer.erase();
  }
}

namespace {
struct SpecializeWarps : tile::impl::SpecializeWarpsPassBase<SpecializeWarps> {
  using Base::Base;

  void runOnOperation() override {
    auto run = [&](LaunchOp launch) {
      if (failed(checkLaidOut(launch)))
        return failure();
      if (mayTakeProducer(launch))
        specialize(launch, remarks);
      return success();
    };
    if (failed(forEachLaunch(getOperation(), run)))
      signalPassFailure();
  }
};
} // namespace
