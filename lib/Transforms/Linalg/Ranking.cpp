//===- Ranking.cpp - A body that keeps the best of its terms --------------===//

#include "Linalg/Ranking.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"

#include <cmath>

using namespace mlir;
using namespace mlir::tile;

using NaN = Ranking::NaN;

/// Finding the key takes the square of this.
static constexpr size_t kMostAccumulators = 8;
static constexpr size_t kMostChoices = 64;
static constexpr float kNaN = std::numeric_limits<float>::quiet_NaN();

static bool isExtremum(Operation *op) {
  using namespace arith;
  return isa<MaximumFOp, MinimumFOp, MaxNumFOp, MinNumFOp, MaxSIOp, MinSIOp,
             MaxUIOp, MinUIOp>(op);
}

/// The one term that an accumulator may take.
static Value findTerm(const Accumulator &accumulator,
                      function_ref<bool(Value)> isTerm, Operation *&cause) {
  Value term;
  SetVector<Value> reached;
  reached.insert(accumulator.next);
  for (size_t at = 0; at < reached.size(); ++at) {
    Operation *op = reached[at].getDefiningOp();
    if (reached[at] == accumulator.old)
      continue;
    if (isTerm(reached[at]) && !term) {
      term = reached[at];
      continue;
    }
    if (!op || isTerm(reached[at]))
      return nullptr;
    cause = op;
    if (at == kMostChoices || (!isa<arith::SelectOp>(op) && !isExtremum(op)))
      return nullptr;
    reached.insert_range(op->getOperands().take_back(2));
  }
  return term;
}

namespace {

/// What an accumulator held, and its term.
struct Pair {
  float old, term;
};

/// Runs the body once, on a sample of the key and one of the tie-breaker.
class Trial {
public:
  struct Sample {
    float number;
    bool isTerm;
  };

  Trial(ArrayRef<Accumulator> accumulators, Ranking &ranking, Pair keys,
        Pair ties)
      : accumulators(accumulators), ranking(ranking), keys(keys), ties(ties) {}

  std::optional<Sample> run(size_t part) {
    return evaluate(accumulators[part].next, part);
  }

  /// Whether the key, or the tie-breaker, was compared as each.
  std::array<bool, 2> isSigned = {}, isUnsigned = {};

private:
  std::optional<Sample> evaluate(Value value, size_t part) {
    Pair given = part == ranking.key ? keys : ties;
    if (value == accumulators[part].old)
      return Sample{given.old, false};
    if (value == ranking.terms[part])
      return Sample{given.term, true};
    Operation *op = value.getDefiningOp();
    if (!op || ++steps > kMostChoices * kMostChoices)
      return std::nullopt;
    if (auto select = dyn_cast<arith::SelectOp>(op)) {
      std::optional<bool> holds = decide(select.getCondition());
      return holds ? evaluate(op->getOperand(*holds ? 1 : 2), part)
                   : std::nullopt;
    }
    if (!isExtremum(op) || part != ranking.key)
      return std::nullopt;
    std::optional<Sample> a = evaluate(op->getOperand(0), part),
                          b = evaluate(op->getOperand(1), part);
    if (!a || !b)
      return std::nullopt;
    using namespace arith;
    isSigned[0] |= isa<MaxSIOp, MinSIOp>(op);
    isUnsigned[0] |= isa<MaxUIOp, MinUIOp>(op);
    if (std::isnan(a->number) || std::isnan(b->number))
      return std::isnan(a->number) == isa<MaximumFOp, MinimumFOp>(op) ? a : b;
    bool isMax = isa<MaximumFOp, MaxNumFOp, MaxSIOp, MaxUIOp>(op);
    return (a->number > b->number) == isMax ? a : b;
  }

  std::optional<bool> compare(Operation *op, size_t part) {
    auto floats = dyn_cast<arith::CmpFOp>(op);
    using enum arith::CmpFPredicate;
    bool asksForNaN =
        floats && llvm::is_contained({UNO, ORD}, floats.getPredicate());
    SmallVector<float, 2> numbers;
    for (Value operand : op->getOperands()) {
      if (asksForNaN && matchPattern(operand, m_AnyZeroFloat()))
        numbers.push_back(0);
      else if (std::optional<Sample> sample = evaluate(operand, part))
        numbers.push_back(sample->number);
      else
        return std::nullopt;
    }
    if (floats)
      return arith::applyCmpPredicate(floats.getPredicate(),
                                      APFloat(numbers[0]), APFloat(numbers[1]));
    auto integers = dyn_cast<arith::CmpIOp>(op);
    if (!integers)
      return std::isnan(numbers[0]);
    arith::CmpIPredicate predicate = integers.getPredicate();
    if (predicate > arith::CmpIPredicate::ne)
      (predicate < arith::CmpIPredicate::ult
           ? isSigned
           : isUnsigned)[part != ranking.key] = true;
    return arith::applyCmpPredicate(predicate, APInt(2, numbers[0] > 0),
                                    APInt(2, numbers[1] > 0));
  }

  std::optional<bool> decide(Value condition) {
    Operation *op = condition.getDefiningOp();
    if (!op || ++steps > kMostChoices * kMostChoices)
      return std::nullopt;
    if (std::optional<int64_t> constant = getConstantIntValue(condition))
      return *constant != 0;
    if (isa<arith::CmpFOp, arith::CmpIOp, math::IsNaNOp>(op)) {
      std::optional<bool> holds = compare(op, ranking.key);
      return holds || !ranking.tieBreaker ? holds
                                          : compare(op, *ranking.tieBreaker);
    }
    if (!isa<arith::AndIOp, arith::OrIOp, arith::XOrIOp, arith::SelectOp>(op))
      return std::nullopt;
    SmallVector<bool, 3> bits;
    for (Value operand : op->getOperands()) {
      std::optional<bool> holds = decide(operand);
      if (!holds)
        return std::nullopt;
      bits.push_back(*holds);
    }
    return isa<arith::AndIOp>(op)   ? bits[0] && bits[1]
           : isa<arith::OrIOp>(op)  ? bits[0] || bits[1]
           : isa<arith::XOrIOp>(op) ? bits[0] != bits[1]
                                    : bits[bits[0] ? 1 : 2];
  }

  ArrayRef<Accumulator> accumulators;
  Ranking &ranking;
  Pair keys, ties;
  size_t steps = 0;
};

/// What a body does with one sample of the key.
struct Outcome {
  float key;
  /// Whether the other accumulators take their terms.
  Ranking::TieRule takes;
};

class Prober {
public:
  Prober(ArrayRef<Accumulator> accumulators, Ranking &ranking)
      : accumulators(accumulators), ranking(ranking) {}

  /// Completes the ranking, if the body is one with that key and tie-breaker.
  bool classify() {
    Outcome rises = probe({0, 1}), falls = probe({1, 0});
    ranking.isMax = rises.key == 1;
    ranking.amongEquals = probe({0, 0}).takes;
    if (rises.key != falls.key)
      return false;
    if (accumulators.size() > 1 &&
        (!isAlways(rises, ranking.isMax) || !isAlways(falls, !ranking.isMax)))
      return false;
    if (isa<FloatType>(ranking.terms[ranking.key].getType()) && !classifyNaN())
      return false;
    ranking.isKeyUnsigned = isUnsigned[0];
    ranking.isTieUnsigned = isUnsigned[1];
    return isValid && isOrder(ranking.amongEquals) &&
           isOrder(ranking.amongNaNs) && !(isSigned[0] && isUnsigned[0]) &&
           !(isSigned[1] && isUnsigned[1]);
  }

private:
  static bool isAlways(const Outcome &outcome, bool takes) {
    return llvm::count(outcome.takes, takes) == std::ssize(outcome.takes);
  }

  static bool isOrder(const Ranking::TieRule &rule) {
    return rule[0] != rule[2] || rule[0] == rule[1];
  }

  /// If a NaN replaces and is replaced, it wipes out what came before it.
  static std::optional<NaN> getRank(bool replaces, bool isReplaced) {
    if (replaces && isReplaced)
      return std::nullopt;
    return replaces ? NaN::Best : isReplaced ? NaN::Worst : NaN::Ignored;
  }

  bool classifyNaN() {
    Outcome meets = probe({0, kNaN}), holds = probe({kNaN, 0});
    ranking.amongNaNs = probe({kNaN, kNaN}).takes;
    std::optional<NaN> key =
        getRank(std::isnan(meets.key), !std::isnan(holds.key));
    std::optional<NaN> others = getRank(meets.takes[0], holds.takes[0]);
    if (!key || !others || !isAlways(meets, meets.takes[0]) ||
        !isAlways(holds, holds.takes[0]))
      return false;
    ranking.keyNaN = *key;
    ranking.nan = *others;
    return others == NaN::Ignored ? ranking.amongNaNs == Ranking::TieRule()
                                  : others == key;
  }

  Outcome probe(Pair keys) {
    Outcome outcome = {};
    for (auto [place, ties] :
         llvm::enumerate(std::array{Pair{1, 0}, Pair{0, 0}, Pair{0, 1}})) {
      Trial trial(accumulators, ranking, keys, ties);
      std::optional<bool> takes;
      for (size_t part : llvm::seq(accumulators.size())) {
        std::optional<Trial::Sample> sample = trial.run(part);
        if (!sample) {
          isValid = false;
        } else if (part == ranking.key) {
          isValid &=
              place == 0 ||
              APFloat(outcome.key).bitwiseIsEqual(APFloat(sample->number));
          outcome.key = sample->number;
        } else {
          isValid &= takes.value_or(sample->isTerm) == sample->isTerm;
          takes = sample->isTerm;
        }
      }
      outcome.takes[place] = takes.value_or(false);
      for (size_t which : {0, 1}) {
        isSigned[which] |= trial.isSigned[which];
        isUnsigned[which] |= trial.isUnsigned[which];
      }
    }
    return outcome;
  }

  ArrayRef<Accumulator> accumulators;
  Ranking &ranking;
  bool isValid = true;
  std::array<bool, 2> isSigned = {}, isUnsigned = {};
};

} // namespace

std::optional<Ranking> Ranking::find(ArrayRef<Accumulator> accumulators,
                                     function_ref<bool(Value)> isTerm,
                                     Operation *&cause) {
  SmallVector<Value, 2> terms;
  for (const Accumulator &accumulator : accumulators) {
    cause = accumulator.next.getDefiningOp();
    terms.push_back(findTerm(accumulator, isTerm, cause));
    if (!terms.back() || terms.size() > kMostAccumulators)
      return std::nullopt;
  }
  for (size_t key : llvm::seq(terms.size())) {
    for (size_t tie : llvm::seq(terms.size())) {
      Ranking ranking;
      ranking.terms = terms;
      ranking.key = key;
      if (tie != key)
        ranking.tieBreaker = tie;
      if ((tie == key || terms[tie].getType().isIntOrIndex()) &&
          Prober(accumulators, ranking).classify())
        return ranking;
    }
  }
  return std::nullopt;
}

Operator Ranking::getKeyOperator() const {
  using enum Operator;
  if (!isa<FloatType>(terms[key].getType()))
    return isKeyUnsigned ? (isMax ? MaxU : MinU) : (isMax ? MaxS : MinS);
  if (keyNaN == NaN::Best)
    return isMax ? Maximum : Minimum;
  return isMax ? MaxNum : MinNum;
}

static Value isLess(CodeBuilder &b, Value first, Value second,
                    bool isUnsigned) {
  if (isa<FloatType>(first.getType()))
    return arith::CmpFOp::create(b, arith::CmpFPredicate::OLT, first, second);
  return b.test(isUnsigned ? arith::CmpIPredicate::ult
                           : arith::CmpIPredicate::slt,
                first, second);
}

Value Ranking::emitTakes(CodeBuilder &b, const State &old,
                         const State &next) const {
  auto truth = [&](bool holds) { return b.integer(b.getI1Type(), holds); };
  auto breakTie = [&](const TieRule &rule) {
    if (rule[0] == rule[2])
      return truth(rule[0]);
    // A rule that takes the same is the opposite of a strict comparison.
    Value first = next[*tieBreaker], second = old[*tieBreaker];
    if (rule[0] == rule[1])
      std::swap(first, second);
    Value holds = isLess(b, first, second, isTieUnsigned);
    return rule[1] ? b.negate(holds) : holds;
  };
  auto beats = [&](Value first, Value second) {
    return isMax ? isLess(b, second, first, isKeyUnsigned)
                 : isLess(b, first, second, isKeyUnsigned);
  };
  Value takes = b.either(
      beats(next[key], old[key]),
      b.both(breakTie(amongEquals), b.negate(beats(old[key], next[key]))));
  if (!isa<FloatType>(old[key].getType()))
    return takes;
  Value meetsNaN = emitIsNaN(b, next[key]);
  return b.select(
      emitIsNaN(b, old[key]),
      b.select(meetsNaN, breakTie(amongNaNs), truth(nan == NaN::Worst)),
      b.select(meetsNaN, truth(nan == NaN::Best), takes));
}

Value tile::emitIsNaN(CodeBuilder &b, Value number) {
  return b.createOrFold<arith::CmpFOp>(arith::CmpFPredicate::UNO, number,
                                       number);
}
