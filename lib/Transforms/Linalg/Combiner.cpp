//===- Combiner.cpp - The reduction in a structured op's body -------------===//

#include "Linalg/Combiner.h"

#include "Reducers.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"
#include "tile/Dialect/ThreadArithmetic.h"

using namespace mlir;
using namespace mlir::tile;

namespace {
struct Rule {
  StringLiteral opName;
  Operator op;
  /// Empty if no kind reads signless elements in that way.
  StringLiteral kind;
};
} // namespace

static constexpr Rule kRules[] = {
    {"arith.addf", Operator::AddF, "sum"},
    {"arith.addi", Operator::AddI, "sum"},
    {"arith.mulf", Operator::MulF, "prod"},
    {"arith.muli", Operator::MulI, "prod"},
    {"arith.maximumf", Operator::Maximum, "max"},
    {"arith.minimumf", Operator::Minimum, "min"},
    {"arith.maxnumf", Operator::MaxNum, "max"},
    {"arith.minnumf", Operator::MinNum, "min"},
    {"arith.maxsi", Operator::MaxS, "max"},
    {"arith.minsi", Operator::MinS, "min"},
    {"arith.maxui", Operator::MaxU, ""},
    {"arith.minui", Operator::MinU, ""},
    {"arith.andi", Operator::And, "bitand"},
    {"arith.ori", Operator::Or, "bitor"},
    {"arith.xori", Operator::Xor, "bitxor"},
};

static bool skipsNaN(Operator op) {
  return op == Operator::MaxNum || op == Operator::MinNum;
}

static bool keepsNaN(Operator op) {
  return op == Operator::Maximum || op == Operator::Minimum;
}

/// Reads the result as `old op term`. A term may be added to the body for that,
/// which nothing there uses.
static std::optional<std::pair<Operator, Value>>
matchOperator(const Nest::Operand &accumulator) {
  Operation *op = accumulator.result.getDefiningOp();
  if (!op || !llvm::is_contained(op->getOperands(), accumulator.element))
    return std::nullopt;
  ImplicitLocOpBuilder b(op->getLoc(), op);
  bool comesFirst = op->getOperand(0) == accumulator.element;
  const Rule *rule =
      std::ranges::find(kRules, op->getName().getStringRef(), &Rule::opName);
  if (rule != std::end(kRules))
    return {{rule->op, op->getOperand(comesFirst ? 1 : 0)}};
  if (isa<arith::SubFOp>(op) && comesFirst)
    return {{Operator::AddF, arith::NegFOp::create(b, op->getOperand(1))}};
  if (isa<arith::SubIOp>(op) && comesFirst) {
    Value zero = createScalar(b, accumulator.element.getType(), 0);
    return {
        {Operator::AddI, arith::SubIOp::create(b, zero, op->getOperand(1))}};
  }
  if (auto fma = dyn_cast<math::FmaOp>(op);
      fma && fma.getC() == accumulator.element)
    return {{Operator::AddF, arith::MulFOp::create(b, fma.getA(), fma.getB())}};
  return std::nullopt;
}

/// The extremum that one keeps by taking the left operand where a strict
/// comparison holds, or else the right one.
static std::optional<Operator> getExtremum(Operation *comparison,
                                           bool takesLeft) {
  using enum Operator;
  auto pick = [&](bool isGreater, Operator most, Operator least) {
    return isGreater == takesLeft ? most : least;
  };
  if (auto floats = dyn_cast<arith::CmpFOp>(comparison)) {
    using enum arith::CmpFPredicate;
    if (floats.getPredicate() == OGT || floats.getPredicate() == OLT)
      return pick(floats.getPredicate() == OGT, MaxNum, MinNum);
    return std::nullopt;
  }
  using enum arith::CmpIPredicate;
  arith::CmpIPredicate predicate =
      cast<arith::CmpIOp>(comparison).getPredicate();
  if (predicate == sgt || predicate == slt)
    return pick(predicate == sgt, MaxS, MinS);
  if (predicate == ugt || predicate == ult)
    return pick(predicate == ugt, MaxU, MinU);
  return std::nullopt;
}

bool Combiner::findRanking(Value condition) {
  Operation *comparison = condition.getDefiningOp();
  if (!isa_and_nonnull<arith::CmpFOp, arith::CmpIOp>(comparison))
    return false;
  for (auto [index, part, accumulator] :
       llvm::enumerate(parts, nest->accumulators)) {
    if (!llvm::is_contained(comparison->getOperands(), accumulator.element) ||
        !llvm::is_contained(comparison->getOperands(), part.term))
      continue;
    if (std::optional<Operator> op =
            getExtremum(comparison, comparison->getOperand(0) == part.term))
      ranking = {comparison, index, *op};
  }
  if (!ranking)
    return false;
  // The key may take the extremum itself.
  std::optional<Operator> own = parts[ranking->key].op;
  if (own && keepsNaN(*own))
    own = own == Operator::Maximum ? Operator::MaxNum : Operator::MinNum;
  return own.value_or(ranking->op) == ranking->op &&
         llvm::count_if(parts, [](const Part &part) { return part.op; }) ==
             own.has_value();
}

/// Fails if an accumulator is used in any other way.
bool Combiner::collectSlice() {
  SetVector<Value> needed;
  for (const Part &part : parts)
    needed.insert(part.term);
  for (const Nest::Operand &output : nest->outputs)
    needed.insert(output.result);
  for (Operation &op : llvm::reverse(nest->body->without_terminator())) {
    if (!isSourceArithmetic(&op))
      return false;
    if (needed.contains(op.getResult(0))) {
      slice.push_back(&op);
      needed.insert_range(op.getOperands());
    }
  }
  for (Value value : needed) {
    Operation *op = value.getDefiningOp();
    if (op && op->getBlock() == nest->body)
      continue;
    if (matchPattern(value, m_Constant()))
      slice.push_back(op);
    else
      leaves.insert(value);
  }
  std::ranges::reverse(slice);
  return llvm::none_of(nest->accumulators, [&](const Nest::Operand &it) {
    return leaves.contains(it.element);
  });
}

std::optional<Combiner> Combiner::find(const Nest &nest) {
  // Iterations must not meet in any other output.
  if (nest.accumulators.empty() ||
      !llvm::all_of(nest.outputs, [](const Nest::Operand &output) {
        return output.map.isPermutation();
      }))
    return std::nullopt;

  Combiner combiner(nest);
  Value condition;
  for (const Nest::Operand &accumulator : nest.accumulators) {
    auto select = accumulator.result.getDefiningOp<arith::SelectOp>();
    if (select && select.getFalseValue() == accumulator.element &&
        (!condition || condition == select.getCondition())) {
      condition = select.getCondition();
      combiner.parts.push_back({select.getTrueValue(), std::nullopt});
    } else if (auto match = matchOperator(accumulator)) {
      combiner.parts.push_back({match->second, match->first});
    } else {
      return std::nullopt;
    }
  }
  if ((condition && !combiner.findRanking(condition)) ||
      !combiner.collectSlice())
    return std::nullopt;
  return combiner;
}

SmallVector<Type> Combiner::getStateTypes() const {
  return llvm::map_to_vector(parts, [](const Part &part) -> Type {
    Type type = part.term.getType();
    return isNarrowFloat(type) ? Float32Type::get(type.getContext()) : type;
  });
}

bool Combiner::mayStartAtNaN() const {
  if (!ranking || !parts[ranking->key].op || !skipsNaN(*parts[ranking->key].op))
    return false;
  auto start = dyn_cast_if_present<FloatAttr>(
      nest->accumulators[ranking->key].filledWith);
  return !start || start.getValue().isNaN();
}

bool Combiner::stopsAtNaN() const {
  return ranking && parts[ranking->key].op && keepsNaN(*parts[ranking->key].op);
}

void Combiner::rankByNewPart() {
  ranking->stop = std::exchange(ranking->key, parts.size());
  parts.push_back({parts[*ranking->stop].term, std::nullopt});
}

Value Combiner::emitKeyTerm(ImplicitLocOpBuilder &b, IRMapping &mapping) const {
  for (Operation *op : slice)
    b.clone(*op, mapping);
  return mapping.lookupOrDefault(parts[ranking->key].term);
}

State Combiner::emitTerms(ImplicitLocOpBuilder &b, IRMapping &mapping) const {
  for (Operation *op : slice)
    b.clone(*op, mapping);
  State terms;
  for (auto [part, type] : llvm::zip_equal(parts, getStateTypes()))
    terms.push_back(convertScalar(b, mapping.lookupOrDefault(part.term),
                                  part.term.getType(), type));
  // A NaN never wins in the loop. Among other terms, it would never lose.
  if (ranking && skipsNaN(ranking->op)) {
    Value &key = terms[ranking->key];
    key = applyOperator(b, ranking->op, key,
                        createIdentity(b, ranking->op, key.getType()));
  }
  return terms;
}

Value Combiner::emitIdentity(ImplicitLocOpBuilder &b, size_t part,
                             bool ofKind) const {
  Type type = getStateTypes()[part];
  if (ranking)
    return part == ranking->key || part == ranking->stop
               ? createIdentity(b, ranking->op, type)
               : createScalar(b, type, 0);
  // Where every element is NaN, only a kind gives an infinity.
  if (skipsNaN(*parts[part].op) && !ofKind)
    return createScalar(b, type, std::numeric_limits<double>::quiet_NaN());
  return createIdentity(b, *parts[part].op, type);
}

State Combiner::combine(ImplicitLocOpBuilder &b, ValueRange earlier,
                        ValueRange later) const {
  Value wins;
  if (ranking) {
    Operation *comparison = b.clone(*ranking->comparison);
    for (OpOperand &operand : comparison->getOpOperands()) {
      bool isTerm = operand.get() == parts[ranking->key].term;
      operand.set((isTerm ? later : earlier)[ranking->key]);
    }
    wins = comparison->getResult(0);
    if (ranking->stop) {
      Value seen = earlier[*ranking->stop];
      wins = arith::AndIOp::create(
          b, wins,
          arith::CmpFOp::create(b, arith::CmpFPredicate::ORD, seen, seen));
    }
  }
  State state;
  for (auto [part, old, next] : llvm::zip_equal(parts, earlier, later)) {
    std::optional<Operator> op = part.op;
    // After the prologue, a key is still NaN only if all of its terms are.
    if (op && mayStartAtNaN())
      op = op == Operator::MaxNum ? Operator::Maximum : Operator::Minimum;
    state.push_back(op ? applyOperator(b, *op, old, next)
                       : arith::SelectOp::create(b, wins, next, old));
  }
  return state;
}

ReducerOp Combiner::defineReducer() const {
  auto identity = [&](ImplicitLocOpBuilder &b) {
    return llvm::map_to_vector<4>(llvm::seq(parts.size()), [&](size_t part) {
      return emitIdentity(b, part, /*ofKind=*/false);
    });
  };
  return tile::defineReducer(
      nest->op, "combiner", commutes(), getStateTypes(), identity,
      [&](ImplicitLocOpBuilder &b, const State &earlier, const State &later) {
        return combine(b, earlier, later);
      });
}

std::optional<Combiner::Kind> Combiner::findKind() const {
  if (ranking || parts.size() != 1 || leaves.size() != 1)
    return std::nullopt;
  auto [term, op] = parts.front();
  if (isa_and_nonnull<arith::ExtFOp, arith::ExtSIOp>(term.getDefiningOp()))
    term = term.getDefiningOp()->getOperand(0);
  StringRef name = std::ranges::find(kRules, *op, &Rule::op)->kind;
  // A kind takes an i1 for a boolean, where arith sees 0 or -1.
  if (term != leaves.front() || name.empty() || term.getType().isInteger(1) ||
      (skipsNaN(*op) && !startsFromIdentity(/*ofKind=*/true)))
    return std::nullopt;
  return Kind{name, keepsNaN(*op)};
}

bool Combiner::startsFromIdentity(bool ofKind) const {
  // Where nothing beats the worst key, the others keep what they had.
  if (ranking)
    return false;
  Block aside;
  ImplicitLocOpBuilder b(nest->op->getLoc(), nest->op->getContext());
  b.setInsertionPointToEnd(&aside);
  return llvm::all_of(llvm::seq(parts.size()), [&](size_t part) {
    Attribute preset = nest->accumulators[part].filledWith, identity;
    matchPattern(emitIdentity(b, part, ofKind), m_Constant(&identity));
    if (auto number = dyn_cast_if_present<FloatAttr>(preset))
      preset = b.getFloatAttr(getStateTypes()[part], number.getValueAsDouble());
    return preset == identity;
  });
}
