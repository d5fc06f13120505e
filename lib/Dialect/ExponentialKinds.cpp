//===- ExponentialKinds.cpp - Sums weighted by exp(x - max(x)) ------------===//

#include "Kinds.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

using namespace mlir;
using namespace mlir::tile;

using arith::CmpFPredicate;

static constexpr double kInfinity = std::numeric_limits<double>::infinity();

namespace {

/// With e = exp(x - max(x)), the state is max(x), sum(e), sum(e * y), and
/// sum(0 * y), which tells an infinite y from an overflow. If it is centred,
/// the third is sum(e * (y - max(y))), and max(y) comes last: that loses
/// nothing when all of y lies far from 0.
class ExponentialSums : public NamedReducer {
public:
  ExponentialSums(const KindRequest &request, bool isCentred)
      : NamedReducer(request), isCentred(isCentred) {
    traits.stateTypes.assign(isCentred ? 5 : 4, request.accumulator);
    traits.partNames = {"max", "sum", "weighted_sum", "poison", "centre"};
    traits.partNames.truncate(traits.stateTypes.size());
    traits.hasFinish = traits.rounds = traits.passesTwice = true;
  }

  State identity(ImplicitLocOpBuilder &b) const override {
    Value lowest = getConstant(b, -kInfinity), zero = getConstant(b, 0);
    return withCentre({lowest, zero, zero, zero}, isCentred ? lowest : nullptr);
  }

  State map(ImplicitLocOpBuilder &b, const Element &element) const override {
    Value y = get(b, element, 1);
    Value x = get(b, element, 0), one = getConstant(b, 1);
    Value nothing = arith::MulFOp::create(b, y, getConstant(b, 0));
    if (isCentred)
      return {x, one, arith::SubFOp::create(b, y, getShift(b, y)), nothing, y};
    return {x, one, y, nothing};
  }

  State combine(ImplicitLocOpBuilder &b, const State &earlier,
                const State &later) const override {
    Value largest = arith::MaximumFOp::create(b, earlier[0], later[0]);
    Value centre;
    if (isCentred)
      centre = arith::MaximumFOp::create(b, earlier[4], later[4]);
    auto [sum, weighted] = rescale(b, earlier, largest, centre);
    auto [moreSum, moreWeighted] = rescale(b, later, largest, centre);
    return withCentre({largest, arith::AddFOp::create(b, sum, moreSum),
                       arith::AddFOp::create(b, weighted, moreWeighted),
                       arith::AddFOp::create(b, earlier[3], later[3])},
                      centre);
  }

  /// Finds the maxima first, so that each element takes one exponential.
  State foldChunk(ImplicitLocOpBuilder &b, const Chunk &chunk) const override {
    Value largest = findLargest(b, chunk, 0);
    Value centre = isCentred ? findLargest(b, chunk, 1) : nullptr;
    Value shift = getShift(b, largest);
    Value origin = isCentred ? getShift(b, centre) : nullptr;
    Value zero = getConstant(b, 0);
    State sums = chunk.addUp(
        {zero, zero, zero}, [&](const State &so, const Element &next) {
          Value term = math::ExpOp::create(
              b, arith::SubFOp::create(b, get(b, next, 0), shift),
              arith::FastMathFlags::afn);
          Value y = get(b, next, 1);
          Value weight = origin ? arith::SubFOp::create(b, y, origin) : y;
          return selectState(b, next.isReal,
                             {arith::AddFOp::create(b, so[0], term),
                              math::FmaOp::create(b, term, weight, so[1]),
                              math::FmaOp::create(b, zero, y, so[2])},
                             so);
        });
    return withCentre({largest, sums[0], sums[1], sums[2]}, centre);
  }

  SmallVector<Value> finish(ImplicitLocOpBuilder &b,
                            const State &state) const override {
    SmallVector<Value> results;
    for (unsigned index = 0; index < request.destTypes.size(); ++index)
      results.push_back(narrow(b, index < 3 ? state[index] : state[4], index));
    return results;
  }

private:
  static State withCentre(State state, Value centre) {
    if (centre)
      state.push_back(centre);
    return state;
  }

  Value get(ImplicitLocOpBuilder &b, const Element &element,
            size_t source) const {
    return convertScalar(b, element.values[source], request.sourceTypes[source],
                         request.accumulator);
  }

  /// An infinite maximum has no difference to take.
  Value getShift(ImplicitLocOpBuilder &b, Value largest) const {
    Value isFinite = arith::CmpFOp::create(b, CmpFPredicate::OLT,
                                           math::AbsFOp::create(b, largest),
                                           getConstant(b, kInfinity));
    return arith::SelectOp::create(b, isFinite, largest, getConstant(b, 0));
  }

  Value findLargest(ImplicitLocOpBuilder &b, const Chunk &chunk,
                    size_t source) const {
    return chunk.pick(
        Operator::Maximum, getConstant(b, -kInfinity),
        [&](const Element &next) { return get(b, next, source); });
  }

  /// The two sums of a state, measured from greater maxima.
  std::pair<Value, Value> rescale(ImplicitLocOpBuilder &b, const State &state,
                                  Value largest, Value centre) const {
    Value zero = getConstant(b, 0);
    Value isLevel =
        arith::CmpFOp::create(b, CmpFPredicate::OEQ, state[0], largest);
    Value scale = math::ExpOp::create(
        b,
        arith::SelectOp::create(b, isLevel, zero,
                                arith::SubFOp::create(b, state[0], largest)),
        arith::FastMathFlags::afn);
    Value sum = arith::MulFOp::create(b, state[1], scale);
    // Terms that now have no weight may have overflowed while they had some.
    Value vanishes = arith::AndIOp::create(
        b, arith::CmpFOp::create(b, CmpFPredicate::OEQ, scale, zero),
        arith::CmpFOp::create(b, CmpFPredicate::ORD, state[2], state[2]));
    Value weighted = arith::SelectOp::create(
        b, vanishes, state[3], arith::MulFOp::create(b, state[2], scale));
    if (centre)
      weighted = math::FmaOp::create(
          b,
          arith::SubFOp::create(b, getShift(b, state[4]), getShift(b, centre)),
          sum, weighted);
    return {sum, weighted};
  }

  bool isCentred;
};

} // namespace

std::unique_ptr<Reducer> tile::createExponentialSums(const KindRequest &request,
                                                     bool isCentred) {
  return std::make_unique<ExponentialSums>(request, isCentred);
}
