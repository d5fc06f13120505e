//===- Combiner.cpp - The reduction in a structured op's body -------------===//

#include "Linalg/Combiner.h"

#include "Reducers.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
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
    if (!isSourceArithmetic(&op) && !isa<memref::LoadOp>(op))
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

State Combiner::emitIdentity(ImplicitLocOpBuilder &b) const {
  State state;
  for (auto [index, part, type] : llvm::enumerate(parts, getStateTypes())) {
    if (ranking)
      state.push_back(index == ranking->key || index == ranking->stop
                          ? createIdentity(b, ranking->op, type)
                          : createScalar(b, type, 0));
    else if (skipsNaN(*part.op))
      state.push_back(
          createScalar(b, type, std::numeric_limits<double>::quiet_NaN()));
    else
      state.push_back(createIdentity(b, *part.op, type));
  }
  return state;
}

Value Combiner::emitBeats(ImplicitLocOpBuilder &b, Value term,
                          Value key) const {
  Operation *comparison = b.clone(*ranking->comparison);
  for (OpOperand &operand : comparison->getOpOperands())
    operand.set(operand.get() == parts[ranking->key].term ? term : key);
  return comparison->getResult(0);
}

State Combiner::combine(ImplicitLocOpBuilder &b, ValueRange earlier,
                        ValueRange later) const {
  Value wins;
  if (ranking) {
    wins = emitBeats(b, later[ranking->key], earlier[ranking->key]);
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
  return tile::defineReducer(
      nest->op, "combiner", commutes(), getStateTypes(),
      [&](ImplicitLocOpBuilder &b) { return emitIdentity(b); },
      [&](ImplicitLocOpBuilder &b, const State &earlier, const State &later) {
        return combine(b, earlier, later);
      });
}

StringRef Combiner::getKind(size_t part) const {
  auto [term, op] = parts[part];
  auto start =
      dyn_cast_if_present<FloatAttr>(nest->accumulators[part].filledWith);
  // A kind takes an i1 for a boolean, where arith sees 0 or -1. And where all
  // is NaN, it gives an infinity.
  if (term.getType().isInteger(1) ||
      (skipsNaN(*op) && (!start || start.getValue().isNaN())))
    return "";
  return std::ranges::find(kRules, *op, &Rule::op)->kind;
}

bool Combiner::startsFromIdentity(size_t part) const {
  Block aside;
  ImplicitLocOpBuilder b(nest->op->getLoc(), nest->op->getContext());
  b.setInsertionPointToEnd(&aside);
  Type type = getStateTypes()[part];
  Attribute start = nest->accumulators[part].filledWith, identity;
  matchPattern(createIdentity(b, *parts[part].op, type), m_Constant(&identity));
  if (auto number = dyn_cast_if_present<FloatAttr>(start))
    start = b.getFloatAttr(type, number.getValueAsDouble());
  return start == identity;
}

static Value emitKind(CodeBuilder &b, const Nest &nest, Operator op,
                      Value term) {
  StringRef kind = std::ranges::find(kRules, op, &Rule::op)->kind;
  FoldOp fold = nest.fold(b, b.getStringAttr(kind), term);
  fold.setNanPropagate(keepsNaN(op));
  return fold.getResult(0);
}

/// The terms of the first iteration whose key no other beats. With its number
/// in the state, the choice commutes.
State Combiner::emitBest(CodeBuilder &b, State terms) const {
  ValueRange indices = b.getInsertionBlock()->getArguments();
  Value number = b.index(0);
  for (int loop : nest->reduced)
    number = b.add(b.mul(number, b.index(nest->extents[loop])), indices[loop]);
  Type wide = b.getI64Type();
  number = arith::IndexCastOp::create(b, wide, number);
  auto isBefore = [](ImplicitLocOpBuilder &b, Value first, Value second) {
    return arith::CmpIOp::create(b, arith::CmpIPredicate::slt, first, second);
  };

  size_t key = ranking->key;
  if (ranking->stop) {
    Value seen = terms[*ranking->stop];
    Value isNaN =
        arith::CmpFOp::create(b, arith::CmpFPredicate::UNO, seen, seen);
    Value end = emitKind(
        b, *nest, Operator::MinS,
        arith::SelectOp::create(b, isNaN, number,
                                createIdentity(b, Operator::MinS, wide)));
    terms[key] = arith::SelectOp::create(
        b, isBefore(b, number, end), terms[key],
        createIdentity(b, ranking->op, terms[key].getType()));
  }
  terms.push_back(number);
  ReducerOp reducer = tile::defineReducer(
      nest->op, "best", /*commutes=*/true,
      llvm::to_vector(ValueRange(terms).getTypes()),
      [&](ImplicitLocOpBuilder &b) {
        State state = emitIdentity(b);
        state.push_back(createIdentity(b, Operator::MinS, wide));
        return state;
      },
      [&](ImplicitLocOpBuilder &b, const State &left, const State &right) {
        Value isFirst = isBefore(b, right.back(), left.back());
        Value loses = emitBeats(b, left[key], right[key]);
        Value wins = emitBeats(b, right[key], left[key]);
        wins = arith::SelectOp::create(b, arith::OrIOp::create(b, wins, loses),
                                       wins, isFirst);
        State state;
        for (auto [old, next] : llvm::zip_equal(left, right))
          state.push_back(arith::SelectOp::create(b, wins, next, old));
        return state;
      });
  State best(nest->fold(b, FlatSymbolRefAttr::get(reducer), terms)
                 .getResults()
                 .drop_back());
  if (std::optional<size_t> stop = ranking->stop)
    best[*stop] = emitKind(b, *nest, *parts[*stop].op, terms[*stop]);
  return best;
}

State Combiner::emitFolds(CodeBuilder &b, const State &held,
                          const State &terms) const {
  if (ranking)
    return combine(b, held, emitBest(b, terms));
  if (llvm::any_of(llvm::seq(parts.size()),
                   [&](size_t part) { return getKind(part).empty(); }))
    return combine(b, held,
                   nest->fold(b, FlatSymbolRefAttr::get(defineReducer()), terms)
                       .getResults());
  State results;
  for (auto [index, part, old, term] : llvm::enumerate(parts, held, terms)) {
    Value total = emitKind(b, *nest, *part.op, term);
    results.push_back(startsFromIdentity(index)
                          ? total
                          : applyOperator(b, *part.op, old, total));
  }
  return results;
}
