//===- Scan.cpp - Scans in registers --------------------------------------===//
//
// On the way up, each stage leaves its totals for the next. A lane or warp
// stage also overwrites the states that it started from with what comes before
// each within the stage. On the way down, every slot is replaced with all that
// comes before it, and the elements are mapped a second time to give the
// results.
//
// A monotonic scan has no way down. It keeps each element's prefix, and each
// stage puts what comes before into all of them. So a group's total is its last
// prefix, bit for bit, and the next group starts from just that.
//
//===----------------------------------------------------------------------===//

#include "Reductions/Exchange.h"
#include "Reductions/Operands.h"

using namespace mlir;
using namespace mlir::tile;

namespace {

class ScanEmitter {
public:
  explicit ScanEmitter(const Partials &partials)
      : partials(partials), reducer(partials.getReducer()),
        input(partials.getReduction().inputs.front()),
        dests(partials.getReduction().outputs.front().dests),
        stages(partials.getPlan().stages), op(cast<ScanOp>(input.op)), b(op) {}

  void emit() {
    if (isMonotonic())
      scanChunks();
    else
      foldChunks(b, partials, input, op.getReverse(),
                 [&](Value slot, const State &total) {
                   partials.after(stages.front()).store(b, slot, total);
                 });
    for (const ReductionStage &stage : stages.drop_front())
      sweepUp(stage, partials.after(getBelow(stage)), partials.after(stage));
    partials.finishRun(b);

    b.step([&] {
      takeCarry(stages.back());
      if (isMonotonic())
        return finishPrefixes();
      for (const ReductionStage &stage : llvm::reverse(stages.drop_front()))
        sweepDown(stage, partials.after(getBelow(stage)),
                  partials.after(stage));
      writeResults(stages.front());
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
    int64_t registers =
        getLayout(input.sources.front()).getValue().getCount(Level::Register);
    auto allocate = [&](Type type) {
      return b.allocatePrivate(registers, type,
                               partials.getReduction().getName() + "_prefix");
    };
    prefixes.emplace(llvm::map_to_vector(types, allocate), types);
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
        State total = scanChunk(slot, reducer.identity(b), keep);
        partials.after(stages.front()).store(b, slot, total);
      });
    });
  }

  /// Puts `before` into the prefix of each element that a stage's slot covers.
  void prepend(const State &before, const ReductionStage &stage, Value slot) {
    if (&stage == stages.begin())
      return SourceChunk(b, partials, input, slot)
          .forEachRegister([&](Value reg) {
            storePrefix(reg, reducer.combine(b, before, loadPrefix(reg)));
          });
    if (stage.level != Level::Register)
      return prepend(before, getBelow(stage), slot);
    b.unroll(stage.radix, "r", [&](Value turn) {
      prepend(before, getBelow(stage), getSlotBelow(stage, slot, turn));
    });
  }

  void sweepUp(const ReductionStage &stage, const StateBuffer &below,
               const StateBuffer &totals) {
    if (stage.usesScratch()) {
      partials.publish(b, stage, below);
      partials.awaitPeers(b, stage);
    }
    b.step([&] {
      if (stage.level == Level::Register)
        totalRegisters(stage, below, totals);
      else if (stage.level == Level::Lane)
        scanLanes(stage, below, totals);
      else
        scanWarps(stage, below, totals);
    });
  }

  void totalRegisters(const ReductionStage &stage, const StateBuffer &below,
                      const StateBuffer &totals) {
    forEachSlot(stage, [&](Value slot) {
      auto add = [&](Value turn, const State &total) {
        Value at = getSlotBelow(stage, slot, turn);
        if (isMonotonic())
          prepend(total, getBelow(stage), at);
        return reducer.combine(b, total, below.load(b, at));
      };
      totals.store(b, slot,
                   b.unroll(stage.radix, "r", reducer.identity(b), add));
    });
  }

  /// Each round doubles the group of lanes that a total covers. The later half
  /// adds the earlier half's total to what comes before it.
  void scanLanes(const ReductionStage &stage, const StateBuffer &below,
                 const StateBuffer &totals) {
    forEachSlot(stage, [&](Value slot) {
      totals.store(b, slot, below.load(b, slot));
      if (!isMonotonic())
        below.store(b, slot, reducer.identity(b));
    });
    forEachLaneBit(b, stage.place, [&](Value mask) {
      Value isLater = hasLaneBit(b, mask);
      if (op.getReverse())
        isLater = arith::XOrIOp::create(b, isLater,
                                        createScalar(b, b.getI1Type(), 1));
      forEachSlot(stage, [&](Value slot) {
        State mine = totals.load(b, slot);
        State theirs = shuffle(b, mine, mask);
        if (isMonotonic()) {
          prepend(selectState(b, isLater, theirs, reducer.identity(b)),
                  getBelow(stage), slot);
        } else {
          State before = below.load(b, slot);
          State more = reducer.combine(b, theirs, before);
          below.store(b, slot, selectState(b, isLater, more, before));
        }
        totals.store(b, slot, combinePair(b, reducer, mine, theirs, isLater));
      });
    });
  }

  void scanWarps(const ReductionStage &stage, const StateBuffer &below,
                 const StateBuffer &totals) {
    Value mine = b.evaluateOnThread(stage.place);
    forEachSlot(stage, [&](Value slot) {
      below.store(b, slot, reducer.identity(b));
      auto add = [&](Value turn, const State &total) {
        Value warp = orient(stage, turn);
        Value isMine =
            arith::CmpIOp::create(b, arith::CmpIPredicate::eq, warp, mine);
        below.store(b, slot,
                    selectState(b, isMine, total, below.load(b, slot)));
        return reducer.combine(b, total, partials.read(b, stage, slot, warp));
      };
      totals.store(b, slot,
                   b.unroll(stage.radix, "warp", reducer.identity(b), add));
      if (isMonotonic())
        prepend(below.load(b, slot), getBelow(stage), slot);
    });
  }

  void takeCarry(const ReductionStage &last) {
    StateBuffer totals = partials.after(last);
    forEachSlot(last, [&](Value slot) {
      State carry = op.getCarryIn().empty()
                        ? reducer.identity(b)
                        : loadState(b, reducer, op.getCarryIn(), slot);
      if (!op.getCarryOut().empty()) {
        State total = reducer.combine(b, carry, totals.load(b, slot));
        for (auto [value, type, dest] : llvm::zip_equal(
                 total, reducer.getTraits().stateTypes, op.getCarryOut()))
          value = convertScalar(b, value, type, getElementType(dest));
        storeValues(b, total, op.getCarryOut(), slot);
      }
      totals.store(b, slot, carry);
    });
  }

  void sweepDown(const ReductionStage &stage, const StateBuffer &below,
                 const StateBuffer &before) {
    forEachSlot(stage, [&](Value slot) {
      State start = before.load(b, slot);
      if (stage.level != Level::Register)
        return below.store(b, slot,
                           reducer.combine(b, start, below.load(b, slot)));
      b.unroll(stage.radix, "r", start, [&](Value turn, const State &running) {
        Value at = getSlotBelow(stage, slot, turn);
        State next = reducer.combine(b, running, below.load(b, at));
        below.store(b, at, running);
        return next;
      });
    });
  }

  void writeResult(Value reg, const State &state) {
    storeValues(b, reducer.finish(b, state), dests, reg);
  }

  void writeResults(const ReductionStage &first) {
    forEachSlot(first, [&](Value slot) {
      scanChunk(
          slot, partials.after(first).load(b, slot),
          [&](Value reg, const State &state) { writeResult(reg, state); });
    });
  }

  void finishPrefixes() {
    const ReductionStage &last = stages.back();
    if (!op.getCarryIn().empty())
      forEachSlot(last, [&](Value slot) {
        prepend(partials.after(last).load(b, slot), last, slot);
      });
    if (!prefixes)
      return;
    forEachSlot(stages.front(), [&](Value slot) {
      SourceChunk(b, partials, input, slot).forEachRegister([&](Value reg) {
        writeResult(reg, loadPrefix(reg));
      });
    });
  }

  const Partials &partials;
  const Reducer &reducer;
  const Reduction::Input &input;
  ValueRange dests;
  ArrayRef<ReductionStage> stages;
  ScanOp op;
  CodeBuilder b;
  /// Of a monotonic scan, by register.
  std::optional<StateBuffer> prefixes;
};

} // namespace

void tile::emitScan(const Partials &partials) { ScanEmitter(partials).emit(); }
