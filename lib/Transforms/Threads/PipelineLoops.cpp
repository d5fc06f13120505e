//===- PipelineLoops.cpp - tile-pipeline-loops ----------------------------===//
//
// With three stages, a loop that copies a tile and uses it becomes:
//
//   copy 0, commit, copy 1, commit
//   for k:
//     wait for all groups but one        tile k has arrived
//     copy k + 2, commit                 over tile k - 1
//     use k
//
// One barrier after the wait then serves twice: it publishes tile k, and sees
// off the readers of tile k - 1. A copy past the end is skipped, but its group
// is committed, so every wait is the same and none is left for after the loop.
//
// With two stages, that would leave one copy in flight at a time, and only a
// gemm takes long enough to hide it. So any other loop starts the next copy
// before it waits, at the price of a second barrier.
//
//===----------------------------------------------------------------------===//

#include "CodeBuilder.h"
#include "Launches.h"
#include "PassOrder.h"
#include "Threads/AllocateShared.h"
#include "Threads/Fetches.h"
#include "Threads/Waits.h"
#include "mlir/IR/IRMapping.h"
#include "tile/Dialect/Annotations.h"
#include "tile/Dialect/Architecture.h"

namespace mlir::tile {
#define GEN_PASS_DEF_PIPELINELOOPSPASS
#include "tile/Transforms/Passes.h.inc"
} // namespace mlir::tile

using namespace mlir;
using namespace mlir::tile;

/// In an op of the thread IR, a buffer's offset is the operand after it.
static void moveToSlot(OpOperand &use, Value slots, Value start) {
  use.set(slots);
  Operation *op = use.getOwner();
  if (isa<AsyncWaitOp>(op))
    return;
  OpOperand &offset = op->getOpOperand(use.getOperandNumber() + 1);
  // A constant term comes last, and stays there.
  CodeBuilder b(op);
  auto sum = offset.get().getDefiningOp<arith::AddIOp>();
  offset.set(sum ? b.add(b.add(sum.getLhs(), start), sum.getRhs())
                 : b.add(offset.get(), start));
}

/// If one gemm is all that uses the tile, the gemm's unrolled loop along K.
static scf::ForOp findProducts(scf::ForOp loop, const Fetch &fetch) {
  scf::ForOp products;
  for (OpOperand *use : fetch.uses) {
    Operation *load = use->getOwner();
    auto step = load->getParentOfType<StepOp>();
    if (!isa<LdMatrixOp>(load) || !step || step->getParentOp() != loop)
      return nullptr;
    auto own =
        dyn_cast<scf::ForOp>(step.getBody()->findAncestorOpInBlock(*load));
    if (!own || !own->hasAttrOfType<UnitAttr>(kUnrollAttr) ||
        (products && own != products))
      return nullptr;
    products = own;
  }
  return products;
}

/// The last op of a block that has an `ldmatrix`.
static Operation *getLastLoad(Block *block) {
  Operation *last = nullptr;
  block->walk([&](LdMatrixOp load) { last = load; });
  return block->findAncestorOpInBlock(*last);
}

namespace {

class Pipeliner {
public:
  Pipeliner(scf::ForOp loop, SmallVector<Fetch> fetches, int64_t stages)
      : loop(loop), fetches(std::move(fetches)), stages(stages), b(loop) {}

  void run() {
    for (Fetch &fetch : fetches)
      allocateSlots(fetch);
    step = toIndex(loop.getStep());
    end = toIndex(loop.getUpperBound());
    Value first = toIndex(loop.getLowerBound());
    b.unroll(stages - 1, "stage", [&](Value stage) {
      fetchAt(b.add(first, b.mul(stage, step)), stage,
              llvm::to_vector(llvm::seq(fetches.size())));
      AsyncCommitOp::create(b);
    });

    auto [slot, freed] = addSlotCounters();
    SetVector<Value> buffers;
    for (auto [fetch, buffer] : llvm::zip_equal(fetches, slots))
      for (Value named : fetch.wait.getBuffers())
        buffers.insert(named == fetch.buffer.getResult() ? buffer : named);
    bool fetchesFirst = stages == 2 && collectOps<MmaOp, WgmmaOp>(loop).empty();
    if (!fetchesFirst)
      AsyncWaitOp::create(b, stages - 2, buffers.getArrayRef());
    Value ahead =
        b.add(toIndex(loop.getInductionVar()), b.mul(step, stages - 1));
    for (auto [fetch, buffer] : llvm::zip_equal(fetches, slots)) {
      Value start = getStart(buffer, slot);
      for (OpOperand *use : fetch.uses)
        moveToSlot(*use, buffer, start);
    }
    fetchInLoop(ahead, freed);
    if (fetchesFirst)
      AsyncWaitOp::create(b, stages - 1, buffers.getArrayRef());
    eraseOriginals();
  }

private:
  void allocateSlots(Fetch &fetch) {
    auto type = cast<MemRefType>(fetch.buffer.getType());
    auto size = static_cast<int64_t>(llvm::alignTo(
        type.getNumElements(), kMaxAccessBytes / getStorageBytes(type)));
    Value buffer = b.clone(*fetch.buffer)->getResult(0);
    buffer.setType(type.clone(ArrayRef<int64_t>{stages * size}));
    slots.push_back(buffer);
  }

  Value getStart(Value buffer, Value slot) {
    return b.mul(slot, getShape(buffer).front() / stages);
  }

  Value toIndex(Value value) {
    if (value.getType().isIndex())
      return value;
    if (loop.getUnsignedCmp())
      return b.createOrFold<arith::IndexCastUIOp>(b.getIndexType(), value);
    return b.createOrFold<arith::IndexCastOp>(b.getIndexType(), value);
  }

  /// Starts some fetches of the iteration `iv`, if there is one.
  void fetchAt(Value iv, Value slot, ArrayRef<size_t> numbers) {
    using enum arith::CmpIPredicate;
    b.when(b.compare(loop.getUnsignedCmp() ? ult : slt, iv, end), [&] {
      IRMapping mapping;
      Value own = loop.getInductionVar();
      if (!own.getType().isIndex())
        iv = b.createOrFold<arith::IndexCastOp>(own.getType(), iv);
      mapping.map(own, iv);
      for (size_t which : numbers)
        cloneFetch(fetches[which], slots[which], slot, mapping);
    });
  }

  /// A burst of copies holds up the loads behind it. So, given a stage to
  /// spare, a gemm's fetches are spread among its products.
  void fetchInLoop(Value iv, Value slot) {
    SmallVector<size_t> atOnce;
    llvm::MapVector<Operation *, SmallVector<size_t>> spread;
    for (auto [number, fetch] : llvm::enumerate(fetches)) {
      scf::ForOp products = stages > 2 ? findProducts(loop, fetch) : nullptr;
      (products ? spread[products] : atOnce).push_back(number);
    }
    if (!atOnce.empty())
      fetchAt(iv, slot, atOnce);
    Operation *last = b.getInsertionPoint()->getPrevNode();
    for (auto &[products, numbers] : spread) {
      fetchAmong(cast<scf::ForOp>(products), iv, slot, numbers);
      if (last->isBeforeInBlock(products->getParentOp()))
        last = products->getParentOp();
    }
    b.setInsertionPointAfter(last);
    AsyncCommitOp::create(b);
  }

  /// Each fetch takes the middle of its share of the steps.
  void fetchAmong(scf::ForOp products, Value iv, Value slot,
                  ArrayRef<size_t> numbers) {
    int64_t steps = products.getStaticTripCount()->getSExtValue();
    int64_t count = std::ssize(numbers);
    b.setInsertionPointAfter(getLastLoad(products.getBody()));
    for (int64_t share : llvm::seq(count)) {
      Value turn = b.index((2 * share + 1) * steps / (2 * count));
      b.when(
          b.compare(arith::CmpIPredicate::eq, products.getInductionVar(), turn),
          [&] { fetchAt(iv, slot, numbers[share]); });
    }
    inlineSteps(products);
  }

  void cloneFetch(Fetch &fetch, Value buffer, Value slot, IRMapping &mapping) {
    for (Operation *op : fetch.slice)
      if (!mapping.contains(op))
        b.clone(*op, mapping);
    Value start = getStart(buffer, slot);
    auto copy = cast<StepOp>(b.clone(*fetch.step, mapping));
    copy.setWhole(false);
    for (OpOperand &use : llvm::make_early_inc_range(fetch.buffer->getUses()))
      if (copy->isAncestor(use.getOwner()))
        moveToSlot(use, buffer, start);
  }

  /// Makes the loop carry the slot of its iteration and that of the one before,
  /// which is cheaper than a remainder. Leaves the builder after them.
  std::pair<Value, Value> addSlotCounters() {
    auto constant = [&](int64_t value) -> Value {
      return arith::ConstantIntOp::create(b, value, 32);
    };
    Value zero = constant(0), one = constant(1), last = constant(stages - 1);
    auto advance = [&](OpBuilder &at, Location loc,
                       ArrayRef<BlockArgument> now) -> SmallVector<Value> {
      Value wraps = arith::CmpIOp::create(at, loc, arith::CmpIPredicate::eq,
                                          now[0], last);
      Value next = arith::AddIOp::create(at, loc, now[0], one);
      return {arith::SelectOp::create(at, loc, wraps, zero, next), now[0]};
    };
    IRRewriter rewriter(loop.getContext());
    Location ivLoc = loop.getInductionVar().getLoc();
    loop = cast<scf::ForOp>(*loop.replaceWithAdditionalYields(
        rewriter, ValueRange{zero, last},
        /*replaceInitOperandUsesInLoop=*/false, advance));
    loop.getInductionVar().setLoc(ivLoc);
    b.setInsertionPointToStart(loop.getBody());
    auto get = [&](Value carried, StringRef name) -> Value {
      carried.setLoc(NameLoc::get(b.getStringAttr(name), b.getLoc()));
      return arith::IndexCastUIOp::create(b, b.getIndexType(), carried);
    };
    ValueRange counters = loop.getRegionIterArgs().take_back(2);
    Value slot = get(counters[0], "slot");
    return {slot, get(counters[1], "freed")};
  }

  void eraseOriginals() {
    SetVector<Operation *> buffers;
    for (Fetch &fetch : fetches) {
      fetch.wait.erase();
      fetch.commit.erase();
      fetch.step.erase();
      buffers.insert(fetch.buffer);
    }
    for (Operation *buffer : buffers)
      if (buffer->use_empty())
        buffer->erase();
  }

  scf::ForOp loop;
  SmallVector<Fetch> fetches;
  int64_t stages;
  CodeBuilder b;
  /// For each fetch, a buffer with a slot for each stage.
  SmallVector<Value> slots;
  Value step, end;
};

} // namespace

static SmallVector<scf::ForOp> getStagedLoops(LaunchOp launch) {
  SmallVector<scf::ForOp> loops;
  launch.walk([&](scf::ForOp loop) {
    if (loop->hasAttr(kStagesAttr))
      loops.push_back(loop);
  });
  return loops;
}

/// A slot that no iteration would fill is not worth having.
static int64_t getWantedStages(scf::ForOp loop) {
  int64_t stages = loop->getAttrOfType<IntegerAttr>(kStagesAttr).getInt();
  std::optional<APInt> trips = loop.getStaticTripCount();
  return trips ? static_cast<int64_t>(trips->getLimitedValue(stages)) : stages;
}

static void pipeline(scf::ForOp loop, int64_t mostStages, bool remarks) {
  int64_t wanted = getWantedStages(loop);
  int64_t stages = std::min(wanted, mostStages);
  loop->removeAttr(kStagesAttr);
  auto remark = [&](Operation *op, const Twine &message) {
    if (remarks)
      emitRemark(op->getLoc(), message);
  };
  if (wanted < 2)
    return;
  SmallVector<Fetch> fetches = findFetches(loop, remark);
  if (fetches.empty())
    return remark(loop, "no copy runs ahead of this loop");
  if (stages < wanted)
    remark(loop, "shared memory has room for " + Twine(stages) + " of " +
                     Twine(wanted) + " stages");
  if (stages < 2)
    return;
  for (Fetch &fetch : fetches)
    remark(fetch.step, "'" + getBufferName(fetch.buffer) + "' has " +
                           Twine(stages) + " stages");
  Pipeliner(loop, std::move(fetches), stages).run();
}

static void pipelineAll(LaunchOp launch, int64_t mostStages, bool remarks) {
  for (scf::ForOp loop : getStagedLoops(launch))
    pipeline(loop, mostStages, remarks);
  postponeWaits(launch);
}

/// Buffers share memory as their lifetimes allow, so only trying tells.
static bool fits(LaunchOp launch, int64_t mostStages) {
  OwningOpRef<LaunchOp> trial =
      cast<LaunchOp>(OpBuilder(launch).clone(*launch));
  pipelineAll(*trial, mostStages, /*remarks=*/false);
  return placeSharedBuffers(*trial) <= Architecture::of(launch).maxSharedBytes;
}

namespace {
struct PipelineLoops : tile::impl::PipelineLoopsPassBase<PipelineLoops> {
  using Base::Base;

  LogicalResult transform(LaunchOp launch) {
    if (failed(checkDistributed(launch)))
      return failure();
    int64_t stages = 1;
    for (scf::ForOp loop : getStagedLoops(launch))
      stages = std::max(stages, getWantedStages(loop));
    while (stages > 1 && !fits(launch, stages))
      --stages;
    pipelineAll(launch, stages, remarks);
    return success();
  }

  void runOnOperation() override {
    if (failed(forEachLaunch(getOperation(), [&](LaunchOp launch) {
          return transform(launch);
        })))
      signalPassFailure();
  }
};
} // namespace
