//===- Pairwise.cpp - Keeps a pairwise order across threads ---------------===//

#include "Reductions/Pairwise.h"

#include "Reductions/Exchange.h"

using namespace mlir;
using namespace mlir::tile;

using arith::CmpIPredicate;

State tile::mergeRuns(CodeBuilder &b, const StateBuffer &states, int64_t count,
                      ArrayRef<ReductionStage> stages, Chunk::Merge merge,
                      bool isSymmetric) {
  auto replaceEach = [&](function_ref<State(Value)> get) {
    b.unroll(count, "run", [&](Value run) { states.store(b, run, get(run)); });
  };
  auto mergeWithLane = [&](Value mask, const State &kept, const State &sent) {
    State received = shuffle(b, sent, mask);
    if (isSymmetric)
      return merge(kept, received);
    Value isLater = hasLaneBit(b, mask);
    State earlier = selectState(b, isLater, received, kept);
    return merge(earlier, selectState(b, isLater, kept, received));
  };

  for (const ReductionStage &stage : stages) {
    if (stage.level == Level::Register) {
      count /= stage.radix;
      replaceEach([&](Value run) {
        SmallVector<State> parts;
        for (int64_t part : llvm::seq(stage.radix))
          parts.push_back(states.load(b, b.add(b.mul(run, stage.radix), part)));
        return mergeInPairs(parts, merge);
      });
      continue;
    }
    count /= stage.scatters ? 2 : 1;
    forEachLaneBit(b, stage.place, [&](Value mask) {
      replaceEach([&](Value run) {
        State low = states.load(b, run);
        if (!stage.scatters)
          return mergeWithLane(mask, low, low);
        State high = states.from(count).load(b, run);
        Value keepsHigh = hasLaneBit(b, mask);
        State kept = selectState(b, keepsHigh, high, low);
        return mergeWithLane(mask, kept, selectState(b, keepsHigh, low, high));
      });
    });
  }
  return states.load(b, b.index(0));
}

static Value getWord(CodeBuilder &b, int64_t number) {
  return b.integer(b.getI32Type(), number);
}

static Value shiftRight(CodeBuilder &b, Value number, Value by) {
  return arith::ShRUIOp::create(b, number, by);
}

static Value isOdd(CodeBuilder &b, Value number) {
  return b.test(CmpIPredicate::ne,
                arith::AndIOp::create(b, number, getWord(b, 1)), getWord(b, 0));
}

PairwiseCarry::PairwiseCarry(const Partials &partials)
    : partials(partials), plan(partials.getPlan()),
      stack(partials.getCarried().from(plan.results)) {
  CodeBuilder b(partials.getReduction().op);
  counter = b.allocatePrivate(1, b.getI32Type(),
                              partials.getReduction().getName() + "_tiles");
  b.step([&] {
    b.store(getWord(b, 0), counter, b.index(0));
    b.unroll(plan.hasStack ? plan.results : 0, "slot", [&](Value slot) {
      stack.store(b, slot, partials.getReducer().identity(b));
    });
  });
}

Value PairwiseCarry::loadCount(CodeBuilder &b) const {
  return b.load(counter, b.index(0), b.getI32Type());
}

Value PairwiseCarry::countPushes(CodeBuilder &b) const {
  return b.divide(loadCount(b), getWord(b, kWarpSize));
}

void PairwiseCarry::takeTile(CodeBuilder &b) const {
  mergeWithinWarps(b, partials);
  StateBuffer carried = partials.getCarried();
  // Every thread counts the same.
  auto step = StepOp::create(b, b.getI1Type(), /*varies=*/false);
  {
    OpBuilder::InsertionGuard guard(b);
    b.createBlock(&step.getRegion());
    Value lanes = getWord(b, plan.tileLanes), done = loadCount(b);
    Value isMine = b.test(CmpIPredicate::eq, b.wrap(getLane(b), lanes),
                          b.wrap(done, lanes));
    b.unroll(plan.results, "slot", [&](Value slot) {
      State total = partials.getStates().load(b, slot);
      carried.store(b, slot,
                    selectState(b, isMine, total, carried.load(b, slot)));
    });
    done = b.add(done, getWord(b, 1));
    b.store(done, counter, b.index(0));
    YieldOp::create(
        b, b.test(CmpIPredicate::eq, b.wrap(done, lanes), getWord(b, 0)));
  }
  if (plan.hasStack)
    b.when(b.name(step.getResult(0), "is_full"), [&] { push(b); });
}

State PairwiseCarry::prependLevel(CodeBuilder &b, Value slot, Value level,
                                  const State &state) const {
  State earlier = shuffle(b, stack.load(b, slot),
                          arith::XOrIOp::create(b, getLane(b), level));
  return partials.getReducer().combine(b, earlier, state);
}

/// As in adding 1 to a binary number, each level that is taken is carried on.
void PairwiseCarry::push(CodeBuilder &b) const {
  const StateBuffer &states = partials.getStates();
  StateBuffer carried = partials.getCarried();
  b.step([&] {
    b.unroll(plan.results, "slot", [&](Value slot) {
      states.store(b, slot, carried.load(b, slot));
      carried.store(b, slot, partials.getReducer().identity(b));
    });
  });
  exchangeAcrossThreads(b, &partials);
  b.step([&] {
    Value earlier = b.sub(countPushes(b), getWord(b, 1));
    Value top = b.repeat(
        {getWord(b, 0)},
        [&](const State &level) {
          return isOdd(b, shiftRight(b, earlier, level[0]));
        },
        [&](const State &level) {
          b.unroll(plan.results, "slot", [&](Value slot) {
            states.store(b, slot,
                         prependLevel(b, slot, level[0], states.load(b, slot)));
          });
          return State{b.add(level[0], getWord(b, 1))};
        })[0];
    Value isMine = b.test(CmpIPredicate::eq, getLane(b), top);
    b.unroll(plan.results, "slot", [&](Value slot) {
      State total = states.load(b, slot);
      stack.store(b, slot, selectState(b, isMine, total, stack.load(b, slot)));
    });
  });
}

void PairwiseCarry::mergeStack(CodeBuilder &b) const {
  if (!plan.hasStack)
    return;
  const StateBuffer &states = partials.getStates();
  b.step([&] {
    Value pushes = countPushes(b);
    b.repeat(
        {getWord(b, 0)},
        [&](const State &level) {
          return b.test(CmpIPredicate::ne, shiftRight(b, pushes, level[0]),
                        getWord(b, 0));
        },
        [&](const State &level) {
          Value isTaken = isOdd(b, shiftRight(b, pushes, level[0]));
          b.unroll(plan.results, "slot", [&](Value slot) {
            State later = states.load(b, slot);
            states.store(b, slot,
                         selectState(b, isTaken,
                                     prependLevel(b, slot, level[0], later),
                                     later));
          });
          return State{b.add(level[0], getWord(b, 1))};
        });
  });
}
