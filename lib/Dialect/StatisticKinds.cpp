//===- StatisticKinds.cpp - Means, variances and logsumexp ----------------===//

#include "Kinds.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace mlir::tile;

using arith::CmpFPredicate;

static constexpr double kInfinity = std::numeric_limits<double>::infinity();
static constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

static Value maskWith(ImplicitLocOpBuilder &b, const Element &element,
                      Value real, Value padding) {
  return selectState(b, element.isReal, {real}, {padding}).front();
}

static Value isFinite(ImplicitLocOpBuilder &b, Value x) {
  Value magnitude = math::AbsFOp::create(b, x);
  return arith::CmpFOp::create(b, CmpFPredicate::OLT, magnitude,
                               createScalar(b, x.getType(), kInfinity));
}

namespace {

/// The state is the largest element, and the sum of exp(x - largest).
class LogSumExp : public NamedReducer {
public:
  explicit LogSumExp(const KindRequest &request) : NamedReducer(request) {
    traits.stateTypes.assign(2, request.accumulator);
    traits.partNames = {"max", "sum"};
    traits.hasFinish = traits.rounds = traits.passesTwice = true;
  }

  State identity(ImplicitLocOpBuilder &b) const override {
    return {getConstant(b, -kInfinity), getConstant(b, 0)};
  }

  State map(ImplicitLocOpBuilder &b, const Element &element) const override {
    return {widen(b, element), getConstant(b, 1)};
  }

  State combine(ImplicitLocOpBuilder &b, const State &earlier,
                const State &later) const override {
    Value rises =
        arith::CmpFOp::create(b, CmpFPredicate::OLT, earlier[0], later[0]);
    State high = selectState(b, rises, later, earlier);
    State low = selectState(b, rises, earlier, later);
    // Two equal infinities have no difference to take.
    Value isLevel =
        arith::CmpFOp::create(b, CmpFPredicate::OEQ, low[0], high[0]);
    Value drop = arith::SubFOp::create(b, low[0], high[0]);
    Value scale = math::ExpOp::create(
        b, arith::SelectOp::create(b, isLevel, getConstant(b, 0), drop));
    Value largest = arith::MaximumFOp::create(b, earlier[0], later[0]);
    return {largest, math::FmaOp::create(b, low[1], scale, high[1])};
  }

  /// Finds the largest first, so that each element takes one exponential.
  State foldChunk(ImplicitLocOpBuilder &b, const Chunk &chunk) const override {
    Value largest = findLargest(b, chunk);
    Value zero = getConstant(b, 0);
    Value shift =
        arith::SelectOp::create(b, isFinite(b, largest), largest, zero);
    State sum = chunk.addUp({zero}, [&](const State &sum, const Element &next) {
      // The terms sum to 1 or more, so the fast exponential's error is lost in
      // the sum's.
      Value term = math::ExpOp::create(
          b, arith::SubFOp::create(b, widen(b, next), shift),
          arith::FastMathFlags::afn);
      return State{
          arith::AddFOp::create(b, sum[0], maskWith(b, next, term, zero))};
    });
    return {largest, sum[0]};
  }

  SmallVector<Value> finish(ImplicitLocOpBuilder &b,
                            const State &state) const override {
    Value log = math::LogOp::create(b, state[1]);
    SmallVector<Value> results = {arith::AddFOp::create(b, state[0], log),
                                  state[0], state[1]};
    results.truncate(request.destTypes.size());
    for (auto [index, result] : llvm::enumerate(results))
      result = narrow(b, result, index);
    return results;
  }

private:
  Value findLargest(ImplicitLocOpBuilder &b, const Chunk &chunk) const {
    if (Value packed = chunk.pickPacked(Operator::Maximum, false))
      return convertScalar(b, packed, packed.getType(), request.accumulator);
    return chunk.pick(Operator::Maximum, getConstant(b, -kInfinity),
                      [&](const Element &next) { return widen(b, next); });
  }
};

/// A reducer whose state starts with the number of its elements.
class Statistic : public NamedReducer {
protected:
  Statistic(const KindRequest &request, int floats) : NamedReducer(request) {
    traits.stateTypes = {request.getCountType()};
    traits.stateTypes.append(floats, request.accumulator);
    traits.hasFinish = traits.rounds = true;
  }

  Value getCount(ImplicitLocOpBuilder &b, double count) const {
    return createScalar(b, request.getCountType(), count);
  }

  Value countReal(ImplicitLocOpBuilder &b, const Chunk &chunk) const {
    return convertScalar(b, chunk.countReal(), b.getI32Type(),
                         request.getCountType());
  }

  Value addUp(ImplicitLocOpBuilder &b, const Chunk &chunk, bool squares) const {
    Value zero = getConstant(b, 0);
    return chunk.addUp({zero}, [&](const State &sum, const Element &next) {
      Value x = maskWith(b, next, widen(b, next), zero);
      return squares ? State{math::FmaOp::create(b, x, x, sum[0])}
                     : State{arith::AddFOp::create(b, sum[0], x)};
    })[0];
  }

  Value toFloat(ImplicitLocOpBuilder &b, Value count) const {
    return convertScalar(b, count, count.getType(), request.accumulator);
  }

  Value isZero(ImplicitLocOpBuilder &b, Value count) const {
    return arith::CmpIOp::create(b, arith::CmpIPredicate::eq, count,
                                 getCount(b, 0));
  }

  Value divide(ImplicitLocOpBuilder &b, Value dividend, Value divisor) const {
    return arith::DivFOp::create(b, dividend, divisor,
                                 request.fastDiv ? arith::FastMathFlags::afn
                                                 : arith::FastMathFlags::none);
  }

  /// The mean, the variance and perhaps the count. `spread` is the sum of the
  /// squared deviations.
  SmallVector<Value> getResults(ImplicitLocOpBuilder &b, Value count,
                                Value mean, Value spread) const {
    Value freedom = toFloat(b, count);
    if (int64_t correction = request.correction.value_or(0)) {
      freedom = arith::SubFOp::create(
          b, freedom, getConstant(b, static_cast<double>(correction)));
      freedom = arith::MaxNumFOp::create(b, freedom, getConstant(b, 0));
    }
    Value variance = divide(b, spread, freedom);
    Value nan = getConstant(b, kNaN);
    State both = selectState(b, isZero(b, count), {nan, nan}, {mean, variance});
    SmallVector<Value> results = {narrow(b, both[0], 0), narrow(b, both[1], 1)};
    if (request.destTypes.size() > 2)
      results.push_back(
          convertScalar(b, count, count.getType(), request.destTypes[2]));
    return results;
  }
};

/// The state is the count, the sum and, for a variance, the sum of squares.
class Moments : public Statistic {
public:
  Moments(const KindRequest &request, bool withVariance)
      : Statistic(request, withVariance ? 2 : 1), withVariance(withVariance) {
    traits.partNames = {"count", "sum", "sum_of_squares"};
    traits.partNames.truncate(traits.stateTypes.size());
    traits.operators = {Operator::AddI};
    traits.operators.resize(traits.stateTypes.size(), Operator::AddF);
  }

  State map(ImplicitLocOpBuilder &b, const Element &element) const override {
    Value x = widen(b, element);
    State state = {getCount(b, 1), x};
    if (withVariance)
      state.push_back(arith::MulFOp::create(b, x, x));
    return state;
  }

  State foldChunk(ImplicitLocOpBuilder &b, const Chunk &chunk) const override {
    State state = {countReal(b, chunk), addUp(b, chunk, /*squares=*/false)};
    if (withVariance)
      state.push_back(addUp(b, chunk, /*squares=*/true));
    return state;
  }

  SmallVector<Value> finish(ImplicitLocOpBuilder &b,
                            const State &state) const override {
    Value mean = divide(b, state[1], toFloat(b, state[0]));
    if (!withVariance)
      return {narrow(b, mean, 0)};
    // Cancellation must not make a variance negative.
    Value spread = math::FmaOp::create(b, arith::NegFOp::create(b, mean),
                                       state[1], state[2]);
    spread = arith::MaximumFOp::create(b, spread, getConstant(b, 0));
    return getResults(b, state[0], mean, spread);
  }

private:
  bool withVariance;
};

/// The state is the count, the mean and the sum of squared deviations.
class Welford : public Statistic {
public:
  explicit Welford(const KindRequest &request) : Statistic(request, 2) {
    traits.partNames = {"count", "mean", "squared_deviations"};
    traits.isSymmetric = false;
    traits.passesTwice = true;
  }

  State identity(ImplicitLocOpBuilder &b) const override {
    Value zero = getConstant(b, 0);
    return {getCount(b, 0), zero, zero};
  }

  State map(ImplicitLocOpBuilder &b, const Element &element) const override {
    Value x = widen(b, element);
    // 0, unless x is not finite.
    Value spread = arith::SubFOp::create(b, x, x);
    return {getCount(b, 1), x, spread};
  }

  State combine(ImplicitLocOpBuilder &b, const State &earlier,
                const State &later) const override {
    Value count = arith::AddIOp::create(b, earlier[0], later[0]);
    Value share = divide(b, toFloat(b, atLeastOne(b, later[0])),
                         toFloat(b, atLeastOne(b, count)));
    Value delta = arith::SubFOp::create(b, later[1], earlier[1]);
    // Moving away from an infinite mean would give NaN.
    Value step =
        arith::SelectOp::create(b, isFinite(b, earlier[1]), delta, later[1]);
    Value mean = math::FmaOp::create(b, step, share, earlier[1]);
    Value weight = arith::MulFOp::create(b, toFloat(b, earlier[0]), share);
    Value within = arith::AddFOp::create(b, earlier[2], later[2]);
    Value spread = math::FmaOp::create(
        b, arith::MulFOp::create(b, delta, weight), delta, within);

    State merged = {count, mean, spread};
    merged = selectState(b, isZero(b, later[0]), earlier, merged);
    return selectState(b, isZero(b, earlier[0]), later, merged);
  }

  /// Two passes over the registers, and one division.
  State foldChunk(ImplicitLocOpBuilder &b, const Chunk &chunk) const override {
    Value zero = getConstant(b, 0);
    Value count = countReal(b, chunk);
    Value mean = findMean(b, chunk, count);
    State spread =
        chunk.addUp({zero}, [&](const State &sum, const Element &next) {
          Value deviation = maskWith(
              b, next, arith::SubFOp::create(b, widen(b, next), mean), zero);
          return State{math::FmaOp::create(b, deviation, deviation, sum[0])};
        });
    return {count, mean, spread[0]};
  }

  SmallVector<Value> finish(ImplicitLocOpBuilder &b,
                            const State &state) const override {
    return getResults(b, state[0], state[1], state[2]);
  }

private:
  /// Measures from one of the elements. A plain sum would round, and equal
  /// elements would then deviate from their own mean.
  Value findMean(ImplicitLocOpBuilder &b, const Chunk &chunk,
                 Value count) const {
    Value zero = getConstant(b, 0);
    Value first = chunk.getFirst(
        [&](const Element &element) { return widen(b, element); }, zero);
    Value origin = arith::SelectOp::create(b, isFinite(b, first), first, zero);
    Value total =
        chunk.addUp({zero}, [&](const State &so, const Element &next) {
          Value distance = arith::SubFOp::create(b, widen(b, next), origin);
          return State{arith::AddFOp::create(
              b, so[0], maskWith(b, next, distance, zero))};
        })[0];

    // A GPU takes a slow path to divide 0.
    Value isLevel = arith::CmpFOp::create(b, CmpFPredicate::OEQ, total, zero);
    Value shift =
        divide(b, arith::SelectOp::create(b, isLevel, getConstant(b, 1), total),
               toFloat(b, atLeastOne(b, count)));
    return arith::SelectOp::create(b, isLevel, origin,
                                   arith::AddFOp::create(b, origin, shift));
  }

  /// The quotient for an empty state is dropped, but a GPU would take a slow
  /// path to divide 0, or by it.
  Value atLeastOne(ImplicitLocOpBuilder &b, Value count) const {
    return arith::MaxUIOp::create(b, count, getCount(b, 1));
  }
};

} // namespace

std::unique_ptr<Reducer> tile::createLogSumExp(const KindRequest &request) {
  return std::make_unique<LogSumExp>(request);
}

std::unique_ptr<Reducer> tile::createMoments(const KindRequest &request,
                                             bool withVariance) {
  return std::make_unique<Moments>(request, withVariance);
}

std::unique_ptr<Reducer> tile::createWelford(const KindRequest &request) {
  return std::make_unique<Welford>(request);
}
