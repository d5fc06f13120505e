//===- FoldKinds.cpp - Sums, products, extrema and bits -------------------===//

#include "Kinds.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "tile/Dialect/Buffers.h"

using namespace mlir;
using namespace mlir::tile;

static constexpr double kFinerThan16Bits = 0x1.00001p0;

static Operator getOperator(Combiner combiner, Type type, bool nanPropagate) {
  using enum Operator;
  // In the order of Combiner.
  constexpr std::array kBoolean = {Or, And, Or, And, And, Or, Xor};
  constexpr std::array kSigned = {AddI, MulI, MaxS, MinS, And, Or, Xor};
  constexpr std::array kUnsigned = {AddI, MulI, MaxU, MinU, And, Or, Xor};
  constexpr std::array kSkipNaN = {AddF, MulF, MaxNum, MinNum};
  constexpr std::array kKeepNaN = {AddF, MulF, Maximum, Minimum};
  auto index = static_cast<size_t>(combiner);
  if (isa<FloatType>(type))
    return (nanPropagate ? kKeepNaN : kSkipNaN)[index];
  if (type.isInteger(1))
    return kBoolean[index];
  return (isUnsigned(type) ? kUnsigned : kSigned)[index];
}

/// A conversion to e5m2 saturates, but an infinity that was picked from such
/// elements is one of them. `narrowed` is the conversion of `picked`.
static Value keepInfinity(ImplicitLocOpBuilder &b, Type source, Value picked,
                          Value narrowed) {
  if (!isa<Float8E5M2Type>(source) || narrowed.getType() != source ||
      !isa<FloatType>(picked.getType()))
    return narrowed;
  for (double infinity : {HUGE_VAL, -HUGE_VAL}) {
    Value isInfinite =
        arith::CmpFOp::create(b, arith::CmpFPredicate::OEQ, picked,
                              createScalar(b, picked.getType(), infinity));
    narrowed = arith::SelectOp::create(
        b, isInfinite, createScalar(b, source, infinity), narrowed);
  }
  return narrowed;
}

namespace {

class Fold : public NamedReducer {
public:
  Fold(const KindRequest &request, Premap premap, Combiner combiner,
       Finisher finisher)
      : NamedReducer(request), premap(premap), combiner(combiner),
        finisher(finisher),
        op(getOperator(combiner, request.accumulator, request.nanPropagate)),
        // No magnitude is below 0.
        startsFromZero(premap == Premap::Abs && (combiner == Combiner::Add ||
                                                 combiner == Combiner::Max)) {
    traits.stateTypes = {request.accumulator};
    traits.operators = {op};
    traits.hasFinish = finisher != Finisher::None;
    traits.rounds = op == Operator::AddF || op == Operator::MulF;
    traits.isMonotonic = op == Operator::AddF && !traits.hasFinish;
  }

  State identity(ImplicitLocOpBuilder &b) const override {
    if (startsFromZero)
      return {getConstant(b, 0)};
    return Reducer::identity(b);
  }

  State map(ImplicitLocOpBuilder &b, const Element &element) const override {
    if (premap == Premap::Abs)
      return {getMagnitude(b, element.values.front())};
    Value x = widen(b, element);
    if (premap == Premap::Square)
      x = applyOperator(
          b, getOperator(Combiner::Mul, request.accumulator, false), x, x);
    return {x};
  }

  State foldChunk(ImplicitLocOpBuilder &b, const Chunk &chunk) const override {
    if (premap != Premap::Square)
      if (Value packed = chunk.pickPacked(op, premap == Premap::Abs))
        return {
            convertScalar(b, packed, packed.getType(), request.accumulator)};
    if (premap != Premap::Square || op != Operator::AddF)
      return Reducer::foldChunk(b, chunk);
    State zero = identity(b);
    return chunk.addUp(zero, [&](const State &sum, const Element &next) {
      Value x = selectState(b, next.isReal, {widen(b, next)}, zero).front();
      return State{math::FmaOp::create(b, x, x, sum.front())};
    });
  }

  SmallVector<Value> finish(ImplicitLocOpBuilder &b,
                            const State &state) const override {
    Value result = state.front();
    if (finisher == Finisher::Sqrt)
      result = math::SqrtOp::create(b, result);
    if (finisher == Finisher::Log)
      result = math::LogOp::create(b, result);
    Value narrowed = narrow(b, result, 0);
    if (combiner != Combiner::Max && combiner != Combiner::Min)
      return {narrowed};
    if (request.comparesWide)
      return {keepIdentity(b, result, narrowed)};
    return {keepInfinity(b, request.getSourceType(), result, narrowed)};
  }

private:
  /// No elements give the destination's lowest or highest value, which the low
  /// bits of the accumulator's are not.
  Value keepIdentity(ImplicitLocOpBuilder &b, Value result,
                     Value narrowed) const {
    // These start from 0, which an element may well be.
    if (startsFromZero || op == Operator::MaxU)
      return narrowed;
    Value isEmpty = arith::CmpIOp::create(b, arith::CmpIPredicate::eq, result,
                                          identity(b).front());
    Value end = createIdentity(
        b, getOperator(combiner, request.destTypes.front(), false),
        narrowed.getType());
    return arith::SelectOp::create(b, isEmpty, end, narrowed);
  }

  Value getMagnitude(ImplicitLocOpBuilder &b, Value x) const {
    Type type = request.getSourceType();
    if (isa<FloatType>(type)) {
      Type wide = isNarrowFloat(type) ? b.getF32Type() : type;
      x = math::AbsFOp::create(b, convertScalar(b, x, type, wide));
      type = wide;
    } else if (!isUnsigned(type)) {
      // Read as unsigned, even the magnitude of the lowest value is right.
      x = math::AbsIOp::create(b, x);
      type = b.getIntegerType(type.getIntOrFloatBitWidth(), /*isSigned=*/false);
    }
    return convertScalar(b, x, type, request.accumulator);
  }

  Premap premap;
  Combiner combiner;
  Finisher finisher;
  Operator op;
  bool startsFromZero;
};

/// The state is a value and its position.
class ArgExtremum : public NamedReducer {
public:
  ArgExtremum(const KindRequest &request, Combiner combiner)
      : NamedReducer(request), combiner(combiner) {
    traits.stateTypes = {request.accumulator, request.getCountType()};
    traits.partNames = {combiner == Combiner::Max ? "max" : "min", "position"};
    traits.usesPosition = true;
    traits.hasFinish = true;
    traits.needsElement = true;
  }

  /// The worst value, at -1, which read as unsigned loses every tie.
  State identity(ImplicitLocOpBuilder &b) const override {
    Type type = request.accumulator;
    Value worst = isa<FloatType>(type) && !request.nanPropagate
                      ? getConstant(b, std::numeric_limits<double>::quiet_NaN())
                      : createIdentity(b, getOperator(combiner, type, false),
                                       getValueType(type));
    return {worst, createScalar(b, request.getCountType(), -1)};
  }

  State map(ImplicitLocOpBuilder &b, const Element &element) const override {
    return {widen(b, element),
            arith::IndexCastOp::create(b, request.getCountType(),
                                       element.position)};
  }

  State combine(ImplicitLocOpBuilder &b, const State &earlier,
                const State &later) const override {
    Value isFirst = arith::CmpIOp::create(b, arith::CmpIPredicate::ult,
                                          later[1], earlier[1]);
    Value wins = beats(b, later[0], earlier[0]);
    Value loses = beats(b, earlier[0], later[0]);
    Value holds = arith::SelectOp::create(
        b, isFirst,
        arith::XOrIOp::create(b, loses, createScalar(b, b.getI1Type(), 1)),
        wins);
    return selectState(b, holds, later, earlier);
  }

  /// Finds the best value first, and then where it is.
  State foldChunk(ImplicitLocOpBuilder &b, const Chunk &chunk) const override {
    State none = identity(b);
    Value best = findBest(b, chunk, none[0]);
    auto isNaN = [&](Value x) {
      return arith::CmpFOp::create(b, arith::CmpFPredicate::UNO, x, x);
    };
    // A NaN is found by comparing unordered with what no element can equal.
    Value target;
    if (request.nanPropagate && request.accumulator.isF32() &&
        isNarrowFloat(request.getSourceType()))
      target = arith::SelectOp::create(b, isNaN(best),
                                       getConstant(b, kFinerThan16Bits), best);
    Value position = chunk.findFirst(
        [&](const Element &element) -> Value {
          Value x = widen(b, element);
          if (!isa<FloatType>(request.accumulator))
            return arith::CmpIOp::create(b, arith::CmpIPredicate::eq, x, best);
          if (target)
            return arith::CmpFOp::create(b, arith::CmpFPredicate::UEQ, x,
                                         target);
          Value isEqual =
              arith::CmpFOp::create(b, arith::CmpFPredicate::OEQ, x, best);
          return arith::OrIOp::create(b, isEqual,
                                      isNaN(request.nanPropagate ? x : best));
        },
        arith::ConstantIndexOp::create(b, -1));
    return {best,
            arith::IndexCastOp::create(b, request.getCountType(), position)};
  }

  SmallVector<Value> finish(ImplicitLocOpBuilder &b,
                            const State &state) const override {
    SmallVector<Value> results = {convertScalar(
        b, state[1], request.getCountType(), request.destTypes.front())};
    if (request.destTypes.size() > 1)
      results.push_back(keepInfinity(b, request.getSourceType(), state[0],
                                     narrow(b, state[0], 1)));
    return results;
  }

private:
  Value findBest(ImplicitLocOpBuilder &b, const Chunk &chunk,
                 Value worst) const {
    Operator op =
        getOperator(combiner, request.accumulator, request.nanPropagate);
    // The packed fold cannot tell NaNs alone from an infinity.
    if (request.nanPropagate && request.accumulator.isF32())
      if (Value packed = chunk.pickPacked(op, /*magnitudes=*/false))
        return packed;
    return chunk.pick(op, worst,
                      [&](const Element &next) { return widen(b, next); });
  }

  /// A strict order, in which NaN is the best value or else the worst.
  Value beats(ImplicitLocOpBuilder &b, Value x, Value y) const {
    bool isMax = combiner == Combiner::Max;
    if (!isa<FloatType>(request.accumulator))
      return arith::CmpIOp::create(b,
                                   isUnsigned(request.accumulator)
                                       ? arith::CmpIPredicate::ugt
                                       : arith::CmpIPredicate::sgt,
                                   isMax ? x : y, isMax ? y : x);
    Value mustBeNumber = request.nanPropagate ? y : x;
    Value isBetterOrNaN = arith::CmpFOp::create(
        b, isMax ? arith::CmpFPredicate::UGT : arith::CmpFPredicate::ULT, x, y);
    Value isNumber = arith::CmpFOp::create(b, arith::CmpFPredicate::ORD,
                                           mustBeNumber, mustBeNumber);
    return arith::AndIOp::create(b, isBetterOrNaN, isNumber);
  }

  Combiner combiner;
};

} // namespace

std::unique_ptr<Reducer> tile::createFold(const KindRequest &request,
                                          Premap premap, Combiner combiner,
                                          Finisher finisher) {
  return std::make_unique<Fold>(request, premap, combiner, finisher);
}

std::unique_ptr<Reducer> tile::createArgExtremum(const KindRequest &request,
                                                 Combiner combiner) {
  return std::make_unique<ArgExtremum>(request, combiner);
}
