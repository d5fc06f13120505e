//===- Exchange.cpp - Merges partial results across threads ---------------===//

#include "Reductions/Exchange.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"

using namespace mlir;
using namespace mlir::tile;

namespace {

/// A form of `redux.sync`. All exist from sm_80 on, for 32-bit integers;
/// narrower ones are widened first.
struct Redux {
  Operator op;
  gpu::AllReduceOperation instruction;
  bool isSigned = false;
};

constexpr Redux kReduxes[] = {
    {Operator::AddI, gpu::AllReduceOperation::ADD},
    {Operator::MaxS, gpu::AllReduceOperation::MAXSI, true},
    {Operator::MinS, gpu::AllReduceOperation::MINSI, true},
    {Operator::MaxU, gpu::AllReduceOperation::MAXUI},
    {Operator::MinU, gpu::AllReduceOperation::MINUI},
    {Operator::And, gpu::AllReduceOperation::AND},
    {Operator::Or, gpu::AllReduceOperation::OR},
    {Operator::Xor, gpu::AllReduceOperation::XOR},
};

/// The parts of a state that must cross lanes together: all of them, or one
/// that has an operator of its own.
struct Strand {
  State combine(CodeBuilder &b, const State &mine, const State &theirs,
                Value isLater) const {
    if (op)
      return {applyOperator(b, *op, mine.front(), theirs.front())};
    return combinePair(b, *reducer, mine, theirs, isLater);
  }

  StateBuffer states;
  const Reducer *reducer;
  std::optional<Operator> op;
  const Redux *redux = nullptr;
};

} // namespace

/// Over fewer lanes than all, shuffles are faster.
bool tile::usesRedux(const Reducer::Traits &traits, size_t part,
                     const ReductionStage &stage) {
  return !traits.operators.empty() && stage.radix == kWarpSize &&
         getStorageBytes(traits.stateTypes[part]) <= 4 &&
         std::ranges::count(kReduxes, traits.operators[part], &Redux::op) != 0;
}

static void addStrands(const Reducer &reducer, const StateBuffer &states,
                       const ReductionStage &stage,
                       SmallVectorImpl<Strand> &strands) {
  const Reducer::Traits &traits = reducer.getTraits();
  if (traits.operators.empty())
    strands.push_back({states, &reducer, std::nullopt});
  for (auto [part, op] : llvm::enumerate(traits.operators)) {
    strands.push_back({states.getPart(part), &reducer, op});
    if (usesRedux(traits, part, stage))
      strands.back().redux = std::ranges::find(kReduxes, op, &Redux::op);
  }
}

static void emitRedux(CodeBuilder &b, const Strand &strand, Value slot) {
  Value value = strand.states.load(b, slot).front();
  Type type = value.getType();
  Type word = b.getI32Type();
  if (type != word)
    value = strand.redux->isSigned
                ? Value(arith::ExtSIOp::create(b, word, value))
                : Value(arith::ExtUIOp::create(b, word, value));
  value = gpu::SubgroupReduceOp::create(b, value, strand.redux->instruction,
                                        /*uniform=*/true);
  strand.states.store(b, slot, {convertScalar(b, value, word, type)});
}

static void mergeAcrossLanes(CodeBuilder &b, const ReductionStage &stage,
                             SmallVector<Strand, 2> strands) {
  for (const Strand &strand : strands)
    if (strand.redux)
      b.unroll(stage.slots, "slot",
               [&](Value slot) { emitRedux(b, strand, slot); });
  llvm::erase_if(strands, [](const Strand &strand) { return strand.redux; });
  if (strands.empty())
    return;

  forEachLaneBit(b, stage.place, [&](Value mask) {
    Value isLater = hasLaneBit(b, mask);
    b.unroll(stage.slots, "slot", [&](Value slot) {
      for (const Strand &strand : strands) {
        State mine = strand.states.load(b, slot);
        State theirs = shuffle(b, mine, mask);
        strand.states.store(b, slot, strand.combine(b, mine, theirs, isLater));
      }
    });
  });
}

namespace {

/// Reductions with the same stages.
class Bundle {
public:
  Bundle(CodeBuilder &b, const Partials *first, ArrayRef<ReductionStage> stages)
      : b(b), members({first}), pending(stages) {}

  bool tryAdd(const Partials *partials) {
    const ReductionPlan &plan = members.front()->getPlan();
    if (plan.results != partials->getPlan().results ||
        pending != partials->getPlan().getExchange())
      return false;
    members.push_back(partials);
    return true;
  }

  bool isDone() const { return pending.empty(); }

  /// Runs stages until one needs other warps or blocks, and publishes for it.
  void runToBarrier() {
    for (; !pending.empty(); pending = pending.drop_front()) {
      const ReductionStage &stage = pending.front();
      if (stage.usesScratch()) {
        for (const Partials *member : members)
          member->publish(b, stage);
        return;
      }
      b.step([&] {
        if (stage.level == Level::Register)
          mergeRegisters(stage);
        else if (stage.scatters)
          scatterAcrossLanes(stage);
        else
          mergeLanes(stage);
      });
    }
  }

  void runAfterBarrier() {
    if (pending.empty())
      return;
    for (const Partials *member : members)
      member->awaitPeers(b, pending.front());
    for (const Partials *member : members)
      b.step([&] { mergeWarps(pending.front(), *member); });
    pending = pending.drop_front();
  }

private:
  /// Stores to each slot the combination of `count` states, in order.
  void foldIntoSlots(const ReductionStage &stage, const Partials &member,
                     int64_t count, StringRef counter,
                     function_ref<State(Value slot, Value turn)> get) {
    auto merge = [&](const State &earlier, const State &later) {
      return member.getReducer().combine(b, earlier, later);
    };
    b.unroll(stage.slots, "slot", [&](Value slot) {
      SmallVector<State> states;
      for (int64_t turn : llvm::seq(stage.isPairwise ? count : 1))
        states.push_back(get(slot, b.index(turn)));
      State total = b.unroll(count - std::ssize(states), counter,
                             mergeInPairs(states, merge),
                             [&](Value turn, const State &so) {
                               return merge(so, get(slot, b.add(turn, 1)));
                             });
      member.getStates().store(b, slot, total);
    });
  }

  void mergeRegisters(const ReductionStage &stage) {
    for (const Partials *member : members)
      foldIntoSlots(
          stage, *member, stage.radix, "r", [&](Value slot, Value turn) {
            return member->getStates().load(
                b, getMergedSlot(b, member->getPlan(), stage, slot, turn));
          });
  }

  void mergeWarps(const ReductionStage &stage, const Partials &member) {
    int64_t readers = stage.scratch.turn.getCount();
    int64_t each = stage.radix / readers;
    foldIntoSlots(stage, member, each, "warp", [&](Value slot, Value turn) {
      Value reader = b.evaluateOnThread(stage.scratch.turn);
      return member.read(b, stage, slot,
                         stage.isPairwise
                             ? b.add(b.mul(reader, each), turn)
                             : b.add(reader, b.mul(turn, readers)));
    });
  }

  void mergeLanes(const ReductionStage &stage) {
    SmallVector<Strand, 2> strands;
    for (const Partials *member : members)
      addStrands(member->getReducer(), member->getStates(), stage, strands);
    mergeAcrossLanes(b, stage, strands);
  }

  /// Each lane of a pair sends the half of its slots that the other keeps.
  void scatterAcrossLanes(const ReductionStage &stage) {
    forEachLaneBit(b, stage.place, [&](Value mask) {
      Value keepsHigh = hasLaneBit(b, mask);
      b.unroll(stage.slots, "slot", [&](Value slot) {
        for (const Partials *member : members) {
          StateBuffer states = member->getStates();
          State low = states.load(b, slot);
          State high = states.from(stage.slots).load(b, slot);
          State kept = selectState(b, keepsHigh, high, low);
          State received =
              shuffle(b, selectState(b, keepsHigh, low, high), mask);
          states.store(b, slot,
                       member->getReducer().combine(b, kept, received));
        }
      });
    });
  }

  CodeBuilder &b;
  SmallVector<const Partials *> members;
  ArrayRef<ReductionStage> pending;
};

} // namespace

void tile::exchangeAcrossThreads(CodeBuilder &b,
                                 ArrayRef<const Partials *> group) {
  SmallVector<Bundle> bundles;
  for (const Partials *partials : group)
    if (llvm::none_of(bundles, [&](Bundle &it) { return it.tryAdd(partials); }))
      bundles.emplace_back(b, partials, partials->getPlan().getExchange());

  while (!llvm::all_of(bundles, std::mem_fn(&Bundle::isDone))) {
    for (Bundle &bundle : bundles)
      bundle.runToBarrier();
    for (Bundle &bundle : bundles)
      bundle.runAfterBarrier();
  }
  for (const Partials *partials : group)
    partials->finishRun(b);
}

void tile::mergeWithinWarps(CodeBuilder &b, const Partials &partials) {
  Bundle(b, &partials, partials.getPlan().getTileStages()).runToBarrier();
}

void tile::lowerWarpReduce(WarpReduceOp op) {
  std::unique_ptr<Reducer> reducer = getReducer(op);
  ArrayRef<Type> types = reducer->getTraits().stateTypes;
  ReductionStage stage;
  stage.radix = kWarpSize;
  stage.place.addDense(1, kWarpSize);

  CodeBuilder b(op);
  auto step = StepOp::create(b, op.getType(), /*varies=*/true);
  b.createBlock(&step.getRegion());
  auto states = StateBuffer::allocate(b, 1, types, "lanes");
  Value lane = b.evaluateOnThread(stage.place);
  states.store(
      b, b.index(0),
      reducer->mapOrIdentity(
          b,
          {{op.getValue()}, lane, b.both(b.isUserThread(), op.getCounts())}));
  SmallVector<Strand, 2> strands;
  addStrands(*reducer, states, stage, strands);
  mergeAcrossLanes(b, stage, strands);
  YieldOp::create(b, reducer->finish(b, states.load(b, b.index(0))));
  op->replaceAllUsesWith(step);
  op.erase();
}

/// An xor with the thread's own lane folds into the instruction. Any other lane
/// is named as it is, so that ptxas sees when all lanes get one value.
void tile::lowerShuffle(ShuffleOp op) {
  CodeBuilder b(op);
  auto step = StepOp::create(b, op.getType(), /*varies=*/true);
  b.createBlock(&step.getRegion());
  bool isXor = op.getLane().getDefiningOp<arith::XOrIOp>() != nullptr;
  Value source = b.select(b.isUserThread(), op.getLane(), b.getThread());
  if (isXor)
    source = b.createOrFold<arith::XOrIOp>(source, b.getThread());
  source = arith::IndexCastOp::create(
      b, b.getI32Type(),
      b.createOrFold<arith::AndIOp>(source, b.index(kWarpSize - 1)));
  YieldOp::create(
      b, shuffle(b, {op.getValue()}, source,
                 isXor ? gpu::ShuffleMode::XOR : gpu::ShuffleMode::IDX));
  op->replaceAllUsesWith(step);
  op.erase();
}
