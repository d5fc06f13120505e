//===- Scan.cpp - Scans in registers --------------------------------------===//
//
// As in Sklansky's scan, each stage merges totals for the next, and puts the
// earlier totals before all that the later ones cover. Each chunk thus comes to
// know what is before it, and its elements are mapped a second time to give the
// results.
//
// A monotonic scan keeps each element's prefix instead. So a group's total is
// its last prefix, bit for bit, and the next group starts from just that.
//
//===----------------------------------------------------------------------===//

#include "Reductions/Exchange.h"
#include "Reductions/Operands.h"

using namespace mlir;
using namespace mlir::tile;

using arith::CmpIPredicate;

namespace {

class ScanEmitter {
public:
  explicit ScanEmitter(const Partials &partials)
      : partials(partials), reducer(partials.getReducer()),
        input(partials.getReduction().inputs.front()),
        dests(partials.getReduction().outputs.front().dests),
        stages(partials.getPlan().stages), totals(partials.getStates()),
        starts(partials.getCarried()), op(cast<ScanOp>(input.op)), b(op) {}

  void emit() {
    if (isMonotonic())
      scanChunks();
    else
      foldChunks(b, partials, input, op.getReverse(),
                 [&](Value slot, const State &total) {
                   totals.store(b, slot, total);
                   starts.store(b, slot, reducer.identity(b));
                 });
    for (const ReductionStage &stage : stages.drop_front())
      runStage(stage);
    partials.finishRun(b);
    b.step([&] {
      takeCarry(stages.back());
      writeResults();
    });
  }

private:
  bool isMonotonic() const { return reducer.getTraits().isMonotonic; }

  const ReductionStage &getBelow(const ReductionStage &stage) const {
    return *std::prev(&stage);
  }

  /// The `turn`-th of a stage's states, in the direction of the scan.
  Value orient(const ReductionStage &stage, Value turn) {
    return op.getReverse() ? b.sub(b.index(stage.radix - 1), turn) : turn;
  }

  Value getSlotBelow(const ReductionStage &stage, Value slot, Value turn) {
    return getMergedSlot(b, partials.getPlan(), stage, slot,
                         orient(stage, turn));
  }

  void forEachSlot(const ReductionStage &stage,
                   function_ref<void(Value)> body) {
    b.unroll(stage.slots, "slot", body);
  }

  /// Passes `use` the result of each element of a chunk, as a state.
  State scanChunk(Value slot, const State &start,
                  function_ref<void(Value reg, const State &)> use) {
    SourceChunk chunk(b, partials, input, slot, op.getReverse());
    return chunk.foldWithRegisters(
        start, [&](const State &running, const Element &element, Value reg) {
          State next =
              reducer.combine(b, running, reducer.mapOrIdentity(b, element));
          use(reg, op.getExclusive() ? running : next);
          return next;
        });
  }

  /// Prefixes wait in the destinations, if those can hold them.
  void allocatePrefixes() {
    ArrayRef<Type> types = reducer.getTraits().stateTypes;
    if (!reducer.getTraits().hasFinish &&
        llvm::equal(llvm::map_range(
                        dests, [](Value dest) { return getElementType(dest); }),
                    types))
      return;
    prefixes = StateBuffer::allocate(
        b,
        getLayout(input.sources.front()).getValue().getCount(Level::Register),
        types, partials.getReduction().getName() + "_prefix");
  }

  State loadPrefix(Value reg) {
    return prefixes ? prefixes->load(b, reg)
                    : loadState(b, reducer, dests, reg);
  }

  void storePrefix(Value reg, const State &prefix) {
    if (prefixes)
      prefixes->store(b, reg, prefix);
    else
      storeValues(b, prefix, dests, reg);
  }

  void scanChunks() {
    allocatePrefixes();
    auto keep = [&](Value reg, const State &prefix) {
      storePrefix(reg, prefix);
    };
    b.step([&] {
      forEachSlot(stages.front(), [&](Value slot) {
        totals.store(b, slot, scanChunk(slot, reducer.identity(b), keep));
      });
    });
  }

  /// Visits the chunks that a stage's slot covers.
  void forEachChunk(const ReductionStage &stage, Value slot,
                    function_ref<void(Value)> body) {
    if (&stage == stages.begin())
      return body(slot);
    if (stage.level != Level::Register)
      return forEachChunk(getBelow(stage), slot, body);
    b.unroll(stage.radix, "r", [&](Value turn) {
      forEachChunk(getBelow(stage), getSlotBelow(stage, slot, turn), body);
    });
  }

  /// Puts `before` in front of all that a stage's slot covers, if `applies`.
  void prepend(State before, const ReductionStage &stage, Value slot,
               Value applies = nullptr) {
    // One select then serves all the elements.
    if (isMonotonic())
      before = selectState(b, applies, before, reducer.identity(b));
    forEachChunk(stage, slot, [&](Value chunk) {
      if (!isMonotonic()) {
        State start = starts.load(b, chunk);
        return starts.store(
            b, chunk,
            selectState(b, applies, reducer.combine(b, before, start), start));
      }
      SourceChunk(b, partials, input, chunk).forEachRegister([&](Value reg) {
        storePrefix(reg, reducer.combine(b, before, loadPrefix(reg)));
      });
    });
  }

  /// Joins a slot to the other half of its group. `isHigh` tells whether the
  /// slot's own half has the higher positions.
  void joinHalves(const ReductionStage &stage, Value slot, const State &other,
                  Value isHigh) {
    Value isLater = op.getReverse() ? b.negate(isHigh) : isHigh;
    prepend(other, stage, slot, isLater);
    totals.store(b, slot,
                 combinePair(b, reducer, totals.load(b, slot), other, isLater));
  }

  void runStage(const ReductionStage &stage) {
    if (stage.usesScratch()) {
      partials.publish(b, stage);
      partials.awaitPeers(b, stage);
    }
    b.step([&] {
      if (stage.level == Level::Register)
        scanRegisters(stage);
      else if (stage.level == Level::Lane)
        scanLanes(stage);
      else if (stage.isPairwise)
        scanWarpsInPairs(stage);
      else
        scanWarps(stage);
    });
  }

  void scanRegisters(const ReductionStage &stage) {
    forEachSlot(stage, [&](Value slot) {
      auto add = [&](Value done, const State &total) {
        Value at = getSlotBelow(stage, slot, b.add(done, 1));
        prepend(total, getBelow(stage), at);
        return reducer.combine(b, total, totals.load(b, at));
      };
      State first = totals.load(b, getSlotBelow(stage, slot, b.index(0)));
      totals.store(b, slot, b.unroll(stage.radix - 1, "r", first, add));
    });
  }

  void scanLanes(const ReductionStage &stage) {
    forEachLaneBit(b, stage.place, [&](Value mask) {
      Value isHigh = hasLaneBit(b, mask);
      forEachSlot(stage, [&](Value slot) {
        joinHalves(stage, slot, shuffle(b, totals.load(b, slot), mask), isHigh);
      });
    });
  }

  void scanWarps(const ReductionStage &stage) {
    Value mine = b.evaluateOnThread(stage.place);
    forEachSlot(stage, [&](Value slot) {
      totals.store(b, slot, reducer.identity(b));
      // The slot holds what comes before this warp, until the total is known.
      auto add = [&](Value turn, const State &total) {
        Value warp = orient(stage, turn);
        totals.store(b, slot,
                     selectState(b, b.test(CmpIPredicate::eq, warp, mine),
                                 total, totals.load(b, slot)));
        return reducer.combine(b, total, partials.read(b, stage, slot, warp));
      };
      State total = b.unroll(stage.radix, "warp", reducer.identity(b), add);
      prepend(totals.load(b, slot), stage, slot);
      totals.store(b, slot, total);
    });
  }

  void scanWarpsInPairs(const ReductionStage &stage) {
    Value mine = b.evaluateOnThread(stage.place);
    forEachSlot(stage, [&](Value slot) {
      for (int64_t half = 1; half < stage.radix; half *= 2) {
        Value own = b.roundDown(mine, half);
        Value other = arith::XOrIOp::create(b, own, b.index(half));
        joinHalves(stage, slot, readSubtree(stage, slot, other, half),
                   b.test(CmpIPredicate::ult, other, own));
      }
    });
  }

  /// The total of `count` warps, of which some may not exist.
  State readSubtree(const ReductionStage &stage, Value slot, Value first,
                    int64_t count) {
    SmallVector<State> states;
    for (int64_t turn : llvm::seq(count)) {
      Value warp = b.add(first, op.getReverse() ? count - 1 - turn : turn);
      Value exists;
      if (stage.radix % (2 * count) != 0)
        exists = b.test(CmpIPredicate::ult, warp, b.index(stage.radix));
      State state =
          partials.read(b, stage, slot, b.select(exists, warp, b.index(0)));
      states.push_back(selectState(b, exists, state, reducer.identity(b)));
    }
    return mergeInPairs(states, [&](const State &earlier, const State &later) {
      return reducer.combine(b, earlier, later);
    });
  }

  void takeCarry(const ReductionStage &last) {
    forEachSlot(last, [&](Value slot) {
      State total = totals.load(b, slot);
      if (!op.getCarryIn().empty()) {
        State carry = loadState(b, reducer, op.getCarryIn(), slot);
        prepend(carry, last, slot);
        total = reducer.combine(b, carry, total);
      }
      if (op.getCarryOut().empty())
        return;
      for (auto [value, type, dest] : llvm::zip_equal(
               total, reducer.getTraits().stateTypes, op.getCarryOut()))
        value = convertScalar(b, value, type, getElementType(dest));
      storeValues(b, total, op.getCarryOut(), slot);
    });
  }

  void writeResults() {
    if (isMonotonic() && !prefixes)
      return;
    auto write = [&](Value reg, const State &state) {
      storeValues(b, reducer.finish(b, state), dests, reg);
    };
    forEachSlot(stages.front(), [&](Value slot) {
      if (!isMonotonic()) {
        scanChunk(slot, starts.load(b, slot), write);
        return;
      }
      SourceChunk(b, partials, input, slot).forEachRegister([&](Value reg) {
        write(reg, loadPrefix(reg));
      });
    });
  }

  const Partials &partials;
  const Reducer &reducer;
  const Reduction::Input &input;
  ValueRange dests;
  ArrayRef<ReductionStage> stages;
  /// Of each slot of the last stage so far; and what comes before each chunk.
  StateBuffer totals, starts;
  ScanOp op;
  CodeBuilder b;
  /// Of a monotonic scan, by register.
  std::optional<StateBuffer> prefixes;
};

} // namespace

void tile::emitScan(const Partials &partials) { ScanEmitter(partials).emit(); }
