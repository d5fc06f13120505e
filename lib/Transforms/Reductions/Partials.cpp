//===- Partials.cpp - States in private and shared buffers ----------------===//

#include "Reductions/Partials.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"

using namespace mlir;
using namespace mlir::tile;

/// The integer whose bits stand for a float in a buffer of words. Null unless
/// the buffer holds one in that way.
static Type getBitsType(Value buffer, Type type) {
  return isa<FloatType>(type) && getElementType(buffer).isInteger()
             ? IntegerType::get(type.getContext(), type.getIntOrFloatBitWidth())
             : Type();
}

StateBuffer StateBuffer::allocate(CodeBuilder &b, int64_t count,
                                  ArrayRef<Type> types, const Twine &name) {
  auto allocate = [&](Type type) {
    return b.allocatePrivate(count, type, name);
  };
  return {llvm::map_to_vector(types, allocate), types};
}

State StateBuffer::load(CodeBuilder &b, Value slot) const {
  slot = b.add(slot, offset);
  State state;
  for (auto [buffer, type] : llvm::zip_equal(buffers, types)) {
    Type bits = getBitsType(buffer, type);
    state.push_back(b.load(buffer, slot, bits ? bits : type));
    if (bits)
      state.back() = arith::BitcastOp::create(b, type, state.back());
  }
  return state;
}

State StateBuffer::encode(CodeBuilder &b, const State &state) const {
  State stored = state;
  for (auto [buffer, value] : llvm::zip_equal(buffers, stored)) {
    if (Type bits = getBitsType(buffer, value.getType()))
      value = arith::BitcastOp::create(b, bits, value);
    value = convertScalar(b, value, value.getType(), getElementType(buffer));
  }
  return stored;
}

void StateBuffer::store(CodeBuilder &b, Value slot, const State &state) const {
  slot = b.add(slot, offset);
  for (auto [buffer, value] : llvm::zip_equal(buffers, encode(b, state)))
    b.store(value, buffer, slot);
}

StateBuffer StateBuffer::from(int64_t first) const {
  StateBuffer moved = *this;
  moved.offset += first;
  return moved;
}

StateBuffer StateBuffer::getPart(unsigned part) const {
  return StateBuffer(buffers[part], types[part]).from(offset);
}

Partials::Partials(const PartialsPlan &info) : info(&info) {
  ArrayRef<Type> types = info.reduction.getTraits().stateTypes;
  own = StateBuffer(info.getPartials(Scope::Private), types);
  shared = StateBuffer(info.getPartials(Scope::Shared), types);
  if (!info.alternates) {
    allocateMBarriers();
    return;
  }

  CodeBuilder b(info.reduction.op);
  b.setInsertionPoint(
      b.getLaunch().getBody()->findAncestorOpInBlock(*info.reduction.op));
  half =
      b.allocatePrivate(1, b.getI32Type(), info.reduction.getName() + "_half");
  b.step(
      [&] { b.store(createScalar(b, b.getI32Type(), 0), half, b.index(0)); });
}

Value Partials::getSharedSlot(CodeBuilder &b, const ReductionStage &stage,
                              Value slot, Value warp) const {
  const ScratchLayout &scratch = stage.scratch;
  Value start = b.add(b.evaluateOnThread(scratch.group), scratch.offset);
  if (half) {
    Value which = arith::IndexCastUIOp::create(
        b, b.getIndexType(), b.load(half, b.index(0), b.getI32Type()));
    // The mask changes nothing, but shows that the offset is small.
    which = arith::AndIOp::create(b, which, b.index(1));
    start = b.add(start, b.mul(which, getPlan().sharedStates));
  }
  start = b.add(start, b.mul(slot, scratch.slotStride));
  return b.add(start, b.mul(warp, scratch.warpStride));
}

void Partials::publish(CodeBuilder &b, const ReductionStage &stage) const {
  if (stage.level == Level::Block)
    return sendToPeers(b, stage);
  b.step([&] {
    b.when(b.isFirstOf(stage.scratch.copy), [&] {
      b.unroll(stage.slots, "slot", [&](Value slot) {
        Value to =
            getSharedSlot(b, stage, slot, b.evaluateOnThread(stage.place));
        shared.store(b, to, own.load(b, slot));
      });
    });
  });
}

State Partials::read(CodeBuilder &b, const ReductionStage &stage, Value slot,
                     Value warp) const {
  return shared.load(b, getSharedSlot(b, stage, slot, warp));
}

void Partials::finishRun(CodeBuilder &b) const {
  if (!half)
    return;
  b.step([&] {
    Value current = b.load(half, b.index(0), b.getI32Type());
    Value other =
        arith::XOrIOp::create(b, current, createScalar(b, b.getI32Type(), 1));
    b.store(other, half, b.index(0));
  });
}

/// A shuffle moves 32 bits.
static Value shuffleValue(CodeBuilder &b, Value value, Value source,
                          gpu::ShuffleMode mode) {
  Type type = value.getType();
  Type word = b.getI32Type();
  if (type.isF32() || type == word)
    return gpu::ShuffleOp::create(b, value, source,
                                  createScalar(b, word, kWarpSize), mode)
        .getShuffleResult();

  auto move = [&](Value part) { return shuffleValue(b, part, source, mode); };
  unsigned width = type.getIntOrFloatBitWidth();
  if (isa<FloatType>(type)) {
    Value bits = arith::BitcastOp::create(b, b.getIntegerType(width), value);
    return arith::BitcastOp::create(b, type, move(bits));
  }
  if (width < 32) {
    Value wide = arith::ExtUIOp::create(b, word, value);
    return arith::TruncIOp::create(b, type, move(wide));
  }

  auto shuffleLow = [&](Value whole) -> Value {
    Value low = arith::TruncIOp::create(b, word, whole);
    return arith::ExtUIOp::create(b, type, move(low));
  };
  Value shift = createScalar(b, type, 32);
  Value low = shuffleLow(value);
  Value high = shuffleLow(arith::ShRUIOp::create(b, value, shift));
  return arith::OrIOp::create(b, low, arith::ShLIOp::create(b, high, shift));
}

State tile::shuffle(CodeBuilder &b, const State &state, Value source,
                    gpu::ShuffleMode mode) {
  return llvm::map_to_vector<4>(
      state, [&](Value value) { return shuffleValue(b, value, source, mode); });
}

State tile::foldLaneBits(CodeBuilder &b, const Fields &place, State state,
                         function_ref<State(Value, const State &)> round) {
  Type word = b.getI32Type();
  for (const Field &field : place) {
    auto takeBit = [&](Value bit, const State &so) {
      return round(b.createOrFold<arith::ShLIOp>(
                       b.integer(word, field.unit),
                       b.createOrFold<arith::IndexCastOp>(word, bit)),
                   so);
    };
    state = b.unroll(llvm::Log2_64(field.radix), "bit", state, takeBit);
  }
  return state;
}

void tile::forEachLaneBit(CodeBuilder &b, const Fields &place,
                          function_ref<void(Value)> round) {
  foldLaneBits(b, place, {}, [&](Value mask, const State &) {
    round(mask);
    return State();
  });
}

Value tile::getLane(CodeBuilder &b) {
  return b.resize(b.wrap(b.getThread(), b.index(kWarpSize)), b.getI32Type());
}

Value tile::hasLaneBit(CodeBuilder &b, Value mask) {
  Value thread = arith::IndexCastOp::create(b, mask.getType(), b.getThread());
  return arith::CmpIOp::create(b, arith::CmpIPredicate::ne,
                               arith::AndIOp::create(b, thread, mask),
                               createScalar(b, mask.getType(), 0));
}

State tile::combinePair(CodeBuilder &b, const Reducer &reducer,
                        const State &mine, const State &theirs, Value isLater) {
  if (reducer.getTraits().isSymmetric)
    return reducer.combine(b, mine, theirs);
  State earlier = selectState(b, isLater, theirs, mine);
  return reducer.combine(b, earlier, selectState(b, isLater, mine, theirs));
}

State tile::mergeInPairs(ArrayRef<State> states, Chunk::Merge merge) {
  if (states.size() == 1)
    return states.front();
  size_t half = llvm::bit_ceil(states.size()) / 2;
  State earlier = mergeInPairs(states.take_front(half), merge);
  return merge(earlier, mergeInPairs(states.drop_front(half), merge));
}

Value tile::getMergedSlot(CodeBuilder &b, const ReductionPlan &plan,
                          const ReductionStage &stage, Value slot, Value turn) {
  Fields spread;
  spread.add({1, plan.results, 1});
  spread.add(
      {plan.results, stage.slots / plan.results, plan.results * stage.radix});
  return b.add(b.evaluate(spread, slot, stage.slots),
               b.mul(turn, plan.results));
}
