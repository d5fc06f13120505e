//===- Operands.cpp - The registers that a reduction works on -------------===//

#include "Reductions/Operands.h"

#include "Extents.h"
#include "Reductions/Pairwise.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "tile/Dialect/IndexAnalysis.h"

#include <numeric>

using namespace mlir;
using namespace mlir::tile;

/// What has an instruction on a pair of f16 or bf16, from sm_80 on, whose
/// result is the one that f32 would give.
static constexpr Operator kPackedOperators[] = {
    Operator::MaxNum, Operator::MinNum, Operator::Maximum, Operator::Minimum};
/// Below this, unpacking the pair costs what it saved.
static constexpr int64_t kShortestPackedChunk = 4;

/// A warp with fewer elements does not repay a second copy of its fold.
static constexpr int64_t kLeastWarpSpan = 256;

static Value getRegisters(CodeBuilder &b, Value fragment) {
  return StorageOp::create(b, getRoot(fragment));
}

SourceChunk::SourceChunk(CodeBuilder &b, const Partials &partials,
                         const Reduction::Input &input, Value slot,
                         bool reverse)
    : b(b), reduction(partials.getReduction()), plan(partials.getPlan()),
      input(input), slot(slot), reverse(reverse),
      layout(getLayout(input.sources.front()).getValue()),
      extents(getExtents(b, input.sources.front())),
      chunkDigits(plan.chunkDigits.begin(), plan.chunkDigits.end()) {
  for (PlacedDigit &digit : chunkDigits) {
    // A scan's results need every register, and a tree every leaf.
    if (!reduction.isScan() && !reduction.pairwise)
      digit.radix = getLiveRadix(digit, getUpperBound(extents[digit.dim]));
    count *= digit.radix;
  }
  for (const ReductionStage &stage : plan.getChunkStages())
    for (const Field &field : stage.place)
      lanes |= field.unit * (field.radix - 1);
}

Value SourceChunk::sumDigits(
    Value turn, function_ref<int64_t(const PlacedDigit &)> weigh) const {
  auto sum = [&](ArrayRef<PlacedDigit> digits, Value counter) {
    Fields fields;
    for (const PlacedDigit &digit : digits)
      fields.add({fields.getCount(), digit.radix, weigh(digit)});
    return b.evaluate(fields, counter, fields.getCount());
  };
  Value first = sum(plan.slotDigits, slot);
  return b.add(first, sum(chunkDigits, turn));
}

Value SourceChunk::getRegister(Value turn) const {
  return sumDigits(turn, [](const PlacedDigit &digit) { return digit.unit; });
}

Value SourceChunk::getCoordinate(Value turn, int dim) const {
  Value first = b.evaluateOnThread(layout.getThreadFields(dim));
  return b.add(first, sumDigits(turn, [&](const PlacedDigit &digit) {
                 return digit.dim == dim ? digit.stride : 0;
               }));
}

/// Padding along a kept dimension only ever reaches padding.
bool SourceChunk::isMasked(int dim) const {
  return dim != wholeDim &&
         !isConstantIntValue(extents[dim], layout.getCoverage(dim)) &&
         (reduction.isReduced(dim) || !reduction.getTraits().isSpeculatable);
}

/// Against an extent that only the run knows, a test takes one instruction if
/// it is in 32 bits, and serves a whole run if the extent cannot split one.
Value SourceChunk::isBelowExtent(Value turn, int dim) const {
  Value extent = b.index(extents[dim]);
  if (getConstantIntValue(extent))
    return b.compare(arith::CmpIPredicate::slt, getCoordinate(turn, dim),
                     extent);
  int zeros = IndexAnalysis().getTrailingZeros(extent);
  int64_t run = std::gcd(layout.getRunLength(dim), int64_t{1} << zeros);
  Value local = sumDigits(turn, [&](const PlacedDigit &digit) {
    return digit.dim == dim ? digit.stride : 0;
  });
  auto narrow = [&](Value index) {
    return b.createOrFold<arith::IndexCastOp>(b.getI32Type(), index);
  };
  // A view's extent is at most that of its fragment.
  Value room = b.sub(narrow(b.createOrFold<arith::MaxSIOp>(extent, b.index(0))),
                     narrow(b.evaluateOnThread(layout.getThreadFields(dim))));
  return b.compare(arith::CmpIPredicate::slt, narrow(b.roundDown(local, run)),
                   room);
}

Element SourceChunk::getElement(Value turn, Value reg) const {
  Element element;
  for (Value source : input.sources)
    element.values.push_back(
        b.load(getRegisters(b, source), reg, getElementType(source)));
  for (int dim : llvm::seq(reduction.getRank()))
    if (isMasked(dim))
      element.isReal = b.both(element.isReal, isBelowExtent(turn, dim));
  if (reduction.getTraits().usesPosition)
    element.position = getPosition(turn);
  return element;
}

Value SourceChunk::getPosition(Value turn) const {
  Value position = b.index(0);
  for (int dim : reduction.dims)
    position =
        b.add(b.mul(position, b.index(extents[dim])), getCoordinate(turn, dim));
  return input.position ? b.add(input.position, position) : position;
}

/// Only the winner's turn is carried, in 32 bits.
Value SourceChunk::findFirst(function_ref<Value(const Element &)> matches,
                             Value otherwise) const {
  Type word = b.getI32Type();
  Value none = createScalar(b, word, static_cast<double>(count));
  Value found =
      b.unroll(count, "r", {none}, [&](Value done, const State &later) {
        Value turn = b.sub(b.index(count - 1), done);
        Element element = getElement(turn, getRegister(turn));
        Value holds = selectState(b, element.isReal, {matches(element)},
                                  {createScalar(b, b.getI1Type(), 0)})[0];
        return selectState(
            b, holds, {b.createOrFold<arith::IndexCastOp>(word, turn)}, later);
      })[0];
  Value position =
      getPosition(arith::IndexCastUIOp::create(b, b.getIndexType(), found));
  return arith::SelectOp::create(
      b, arith::CmpIOp::create(b, arith::CmpIPredicate::eq, found, none),
      otherwise, position);
}

void SourceChunk::forEachRegister(function_ref<void(Value)> body) const {
  b.unroll(count, "r", [&](Value turn) { body(getRegister(turn)); });
}

State SourceChunk::foldWithRegisters(
    const State &initial,
    function_ref<State(const State &, const Element &, Value)> step) const {
  return b.unroll(count, "r", initial, [&](Value turn, const State &state) {
    if (reverse)
      turn = b.sub(b.index(count - 1), turn);
    Value reg = getRegister(turn);
    return step(state, getElement(turn, reg), reg);
  });
}

State SourceChunk::foldOwn(const State &initial, Step step) const {
  return foldWithRegisters(initial, [&](const State &state, const Element &next,
                                        Value) { return step(state, next); });
}

State SourceChunk::foldRuns(const State &initial, Step step, Merge merge,
                            bool isSymmetric) const {
  if (plan.chunkStages == 1)
    return foldOwn(initial, step);
  int64_t length = plan.stages.front().radix, runs = count / length;
  auto states = StateBuffer::allocate(
      b, runs, llvm::to_vector(ValueRange(initial).getTypes()),
      reduction.getName() + "_runs");
  b.unroll(runs, "run", [&](Value run) {
    auto takeNext = [&](Value done, const State &state) {
      Value turn = b.add(b.mul(run, length), done);
      return step(state, getElement(turn, getRegister(turn)));
    };
    states.store(b, run, b.unroll(length, "r", initial, takeNext));
  });
  return mergeRuns(b, states, runs, plan.getChunkStages().drop_front(), merge,
                   isSymmetric);
}

State SourceChunk::fold(const State &initial, Step step, Merge merge) const {
  return foldRuns(initial, step, merge, reduction.getTraits().isSymmetric);
}

State SourceChunk::addUp(const State &zeros, Step step) const {
  auto add = [&](const State &earlier, const State &later) {
    State sums;
    for (auto [lhs, rhs] : llvm::zip_equal(earlier, later))
      sums.push_back(arith::AddFOp::create(b, lhs, rhs));
    return sums;
  };
  return foldRuns(zeros, step, add, /*isSymmetric=*/true);
}

Value SourceChunk::pickAcrossLanes(Operator op, Value value) const {
  Fields place;
  for (int64_t bit = 1; bit < kWarpSize; bit *= 2)
    if (lanes & bit)
      place.addDense(bit, 2);
  return foldLaneBits(b, place, {value}, [&](Value mask, const State &mine) {
    return State{applyOperator(b, op, mine[0], shuffle(b, mine, mask)[0])};
  })[0];
}

Value SourceChunk::pick(Operator op, Value identity,
                        function_ref<Value(const Element &)> term) const {
  State best = foldOwn({identity}, [&](const State &so, const Element &next) {
    return State{applyOperator(b, op, so.front(),
                               b.select(next.isReal, term(next), identity))};
  });
  return pickAcrossLanes(op, best.front());
}

Value SourceChunk::getFirst(function_ref<Value(const Element &)> term,
                            Value otherwise) const {
  Element element = getElement(b.index(0), getRegister(b.index(0)));
  Value own = b.select(element.isReal, term(element), otherwise);
  if (lanes == 0)
    return own;
  Value mask =
      arith::AndIOp::create(b, getLane(b), b.integer(b.getI32Type(), lanes));
  return shuffle(b, {own}, mask).front();
}

Value SourceChunk::countReal() const {
  Type word = b.getI32Type();
  Value zero = b.integer(word, 0), one = b.integer(word, 1);
  if (!reduction.pairwise || reduction.isScan())
    return foldOwn({zero}, [&](const State &so, const Element &next) {
      return State{b.add(so[0], b.select(next.isReal, one, zero))};
    })[0];
  // The chunk is one range, which starts at a multiple of its length.
  int dim = reduction.pairwise->dim;
  int64_t length = count << llvm::popcount(lanes);
  Value start =
      b.mul(b.divide(getCoordinate(b.index(0), dim), b.index(length)), length);
  if (!isMasked(dim))
    return b.integer(word, length);
  Value left = b.max(b.sub(b.index(extents[dim]), start), b.index(0));
  return b.resize(b.min(left, b.index(length)), word);
}

Value SourceChunk::pickPacked(Operator op, bool magnitudes) const {
  Value source = input.sources.front();
  auto element = dyn_cast<FloatType>(getElementType(source));
  if (!llvm::is_contained(kPackedOperators, op) || !element ||
      element.getWidth() != 16 || count < kShortestPackedChunk ||
      plan.chunkDigits.front().unit != 1 ||
      plan.chunkDigits.front().radix % 2 != 0 ||
      llvm::any_of(reduction.dims, [&](int dim) { return isMasked(dim); }))
    return nullptr;

  auto pair = VectorType::get(2, element);
  bool isMax = op == Operator::MaxNum || op == Operator::Maximum;
  APFloat worst = magnitudes && isMax
                      ? APFloat::getZero(element.getFloatSemantics())
                      : APFloat::getInf(element.getFloatSemantics(), isMax);
  Value initial =
      arith::ConstantOp::create(b, DenseElementsAttr::get(pair, worst));
  Value best =
      b.unroll(count / 2, "r", {initial}, [&](Value turn, const State &so) {
        Value next = b.loadVector(getRegisters(b, source),
                                  getRegister(b.mul(turn, 2)), 2);
        if (magnitudes)
          next = math::AbsFOp::create(b, next);
        return State{applyOperator(b, op, so.front(), next)};
      })[0];

  auto unpack = [&](int64_t position) {
    return convertScalar(b, vector::ExtractOp::create(b, best, position),
                         element, b.getF32Type());
  };
  Value low = unpack(0);
  return pickAcrossLanes(op, applyOperator(b, op, low, unpack(1)));
}

void tile::foldChunks(CodeBuilder &b, const Partials &partials,
                      const Reduction::Input &input, bool reverse,
                      function_ref<void(Value, const State &)> use) {
  const Reduction &reduction = partials.getReduction();
  auto giveEach = [&](function_ref<State(Value)> get) {
    b.unroll(partials.getPlan().getChunkEnd().slots, "slot",
             [&](Value slot) { use(slot, get(slot)); });
  };
  auto fold = [&](int wholeDim) {
    giveEach([&](Value slot) {
      SourceChunk chunk(b, partials, input, slot, reverse);
      chunk.assumeWhole(wholeDim);
      return reduction.reducer->foldChunk(b, chunk);
    });
  };

  Value source = input.sources.front();
  Layout layout = getLayout(source).getValue();
  int dim = reduction.dims.back();
  int64_t span = layout.getWarpSpan(dim), coverage = layout.getCoverage(dim);
  b.step([&] {
    Value extent = b.index(getExtent(b, source, dim));
    // Where the extent splits no run, one test serves several elements.
    bool areMasksCheap =
        !reduction.isCarried() && IndexAnalysis().getTrailingZeros(extent) >= 2;
    if (reduction.isScan() || areMasksCheap ||
        isConstantIntValue(extent, coverage) || 2 * span > coverage ||
        span < kLeastWarpSpan)
      return fold(kNoDim);
    // Each warp has a range of its own, so only one of them needs masks.
    Value first = b.evaluateOnThread(layout.getWarpFields(dim));
    auto foldRest = [&] {
      b.when(
          b.test(arith::CmpIPredicate::slt, first, extent),
          [&] { fold(kNoDim); },
          [&] {
            giveEach([&](Value) { return reduction.reducer->identity(b); });
          });
    };
    b.when(
        b.test(arith::CmpIPredicate::sle, b.add(first, span), extent),
        [&] { fold(dim); }, foldRest);
  });
}

/// Whether a register of a whole fragment holds an element, not padding.
static Value isRealRegister(CodeBuilder &b, Value fragment, Value reg) {
  const Layout layout = getLayout(fragment).getValue();
  Value isReal;
  for (auto [d, extent] : llvm::enumerate(getShape(fragment))) {
    int dim = static_cast<int>(d);
    if (extent == layout.getCoverage(dim))
      continue;
    Fields fields;
    for (const PlacedDigit &digit : layout.getPlacedDigits())
      if (digit.level == Level::Register && digit.dim == dim)
        fields.add({digit.unit, digit.radix, digit.stride});
    Value first = b.evaluateOnThread(layout.getThreadFields(dim));
    Value coordinate =
        b.add(first, b.evaluate(fields, reg, layout.getCount(Level::Register)));
    isReal = b.both(isReal, b.compare(arith::CmpIPredicate::slt, coordinate,
                                      b.index(extent)));
  }
  return isReal;
}

State tile::loadState(CodeBuilder &b, const Reducer &reducer,
                      ValueRange fragments, Value reg) {
  State state;
  for (auto [fragment, type] :
       llvm::zip_equal(fragments, reducer.getTraits().stateTypes)) {
    Type element = getElementType(fragment);
    state.push_back(convertScalar(
        b, b.load(getRegisters(b, fragment), reg, element), element, type));
  }
  if (reducer.getTraits().isSpeculatable)
    return state;
  Value isReal = isRealRegister(b, fragments.front(), reg);
  return selectState(b, isReal, state, reducer.identity(b));
}

void tile::storeValues(CodeBuilder &b, ValueRange values, ValueRange fragments,
                       Value reg) {
  for (auto [value, fragment] : llvm::zip_equal(values, fragments))
    b.store(value, getRegisters(b, fragment), reg);
}
