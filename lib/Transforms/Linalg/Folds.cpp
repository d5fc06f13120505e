//===- Folds.cpp - A structured op's reduction, as folds ------------------===//

#include "Linalg/Combiner.h"
#include "Reducers.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::tile;

using arith::CmpIPredicate;
using NaN = Ranking::NaN;

static constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();

static bool skipsNaN(Operator op) {
  return op == Operator::MaxNum || op == Operator::MinNum;
}

static bool mayBeNaN(Value value) {
  APFloat number(0.0);
  return !matchPattern(value, m_ConstantFloat(&number)) || number.isNaN();
}

/// Narrow floats are combined in f32, and a fold takes no index.
static Type getWideType(Type type) {
  Builder b(type.getContext());
  return type.isIndex()        ? b.getI64Type()
         : isNarrowFloat(type) ? b.getF32Type()
                               : type;
}

static Value convert(CodeBuilder &b, Value value, Type type) {
  APFloat number(0.0);
  if (value.getType() == type)
    return value;
  if (type.isF32() && matchPattern(value, m_ConstantFloat(&number)))
    return createScalar(b, type, number.convertToDouble());
  if (type.isIntOrIndex())
    return b.createOrFold<arith::IndexCastOp>(type, value);
  return convertScalar(b, value, value.getType(), type);
}

static Value widen(CodeBuilder &b, Value value) {
  return convert(b, value, getWideType(value.getType()));
}

static bool isIdentity(CodeBuilder &b, Operator op, Value value) {
  Attribute given, identity;
  matchPattern(createIdentity(b, op, value.getType()), m_Constant(&identity));
  return (matchPattern(value, m_Constant(&given)) && given == identity) ||
         (op == Operator::AddF && matchPattern(value, m_AnyZeroFloat()));
}

/// The casts that lead to a value, the first one first.
static SmallVector<Operation *> peelCasts(Value &value) {
  SmallVector<Operation *> casts;
  while (
      isa_and_nonnull<arith::IndexCastOp, arith::IndexCastUIOp, arith::ExtSIOp,
                      arith::ExtUIOp, arith::TruncIOp>(value.getDefiningOp())) {
    casts.insert(casts.begin(), value.getDefiningOp());
    value = casts.front()->getOperand(0);
  }
  return casts;
}

namespace mlir::tile {

class FoldEmitter {
public:
  FoldEmitter(Combiner &combiner, CodeBuilder &b, FoldSite &site)
      : combiner(combiner), b(b), site(site) {}

  Value emit(unsigned output) {
    const Combiner::Part &part = combiner.getPart(output);
    Value result = part.op ? emitOperator(part, output)
                           : emitRanked(combiner.groups[*part.group], output);
    return convert(b, result, part.term.getType());
  }

private:
  /// The best iteration's terms. Its number is negative if there is none.
  struct Best {
    State terms;
    Value number;
  };

  FoldOp createFold(Attribute reducer, ValueRange terms, TypeRange results) {
    return FoldOp::create(b, results, terms,
                          b.getNamedAttr("reducer", reducer));
  }

  Value fold(Operator op, Value term) {
    using enum Operator;
    Type type = term.getType();
    FoldOp fold = createFold(b.getStringAttr(getKind(op, type)), term, type);
    fold.setNanPropagate(op == Maximum || op == Minimum);
    fold.setUnsignedSources((op == MaxU || op == MinU) && !type.isInteger(1));
    fold.setUnsignedResults(fold.getUnsignedSources());
    site.place(fold);
    return fold.getResult(0);
  }

  Value emitTerm(Combiner::Part part) {
    Value term = site.getTerm(part.term);
    if (auto fma = dyn_cast_if_present<math::FmaOp>(part.update))
      term = arith::MulFOp::create(b, widen(b, term),
                                   widen(b, site.getTerm(fma.getB())));
    term = widen(b, term);
    Type type = term.getType();
    if (isa_and_nonnull<arith::SubFOp>(part.update))
      term = arith::NegFOp::create(b, term);
    if (isa_and_nonnull<arith::SubIOp>(part.update))
      term = arith::SubIOp::create(b, createScalar(b, type, 0), term);
    if (!part.mask)
      return term;
    Value nothing = skipsNaN(*part.op) ? createScalar(b, type, kNaN)
                                       : createIdentity(b, *part.op, type);
    if (part.mask.getFalseValue().getDefiningOp() == part.update)
      std::swap(term, nothing);
    return b.select(site.getTerm(part.mask.getCondition()), term, nothing);
  }

  Value emitOperator(const Combiner::Part &part, unsigned output) {
    Operator op = *part.op;
    Value term = emitTerm(part), total = fold(op, term);
    Value start = widen(b, site.getStart(output));
    if (isIdentity(b, op, start))
      return total;
    Value result = applyOperator(b, op, start, total);
    if (!skipsNaN(op) || !mayBeNaN(start))
      return result;
    bool ignoresNaN =
        part.group &&
        combiner.groups[*part.group].ranking.keyNaN == NaN::Ignored;
    // The kind gives an infinity where all is NaN, which would replace a NaN.
    Value stays = ignoresNaN ? emitIsNaN(b, start)
                             : fold(Operator::And, emitIsNaN(b, term));
    return b.select(stays, start, result);
  }

  /// Of the iteration, in as few bits as will do.
  Value emitNumber() {
    Value number = b.index(0), count = b.index(1);
    for (int loop : combiner.reduced) {
      number =
          b.add(b.mul(number, site.getExtent(loop)), site.getCounter(loop));
      count = b.mul(count, site.getExtent(loop));
    }
    bool isShort = getConstantIntValue(count).value_or(INT64_MAX) < INT32_MAX;
    return arith::IndexCastOp::create(b, b.getIntegerType(isShort ? 32 : 64),
                                      number);
  }

  Value findFirst(Value holds, Value number) {
    return fold(Operator::MinS,
                b.select(holds, number,
                         createIdentity(b, Operator::MinS, number.getType())));
  }

  /// Where the key's accumulator takes a NaN, or leaves one, while the others
  /// do not follow. Afterwards all can ignore NaN alike.
  void settleNaN(const Ranking &ranking, Value &start, Value &key) {
    if (ranking.keyNaN == ranking.nan ||
        (ranking.keyNaN == NaN::Worst && !mayBeNaN(start)))
      return;
    Value number = emitNumber(), nan = createScalar(b, key.getType(), kNaN);
    if (ranking.keyNaN == NaN::Best) {
      // Nothing beats the first NaN.
      Value end = findFirst(emitIsNaN(b, key), number);
      key = b.select(b.test(CmpIPredicate::slt, number, end), key, nan);
      return;
    }
    // The first number replaces the NaN, but has not beaten it.
    Value first = findFirst(b.negate(emitIsNaN(b, key)), number);
    Value isFirst = b.test(CmpIPredicate::eq, number, first);
    Value startsLate = emitIsNaN(b, start);
    start = b.select(
        startsLate, fold(ranking.getKeyOperator(), b.select(isFirst, key, nan)),
        start);
    key = b.select(b.both(startsLate, isFirst), nan, key);
  }

  /// Whether the first of the best wins, and all but the key count iterations.
  bool isPositional(const Ranking &ranking, const State &terms) {
    if (combiner.reduced.size() != 1 ||
        terms[ranking.key].getType().isInteger(1))
      return false;
    bool rises = false;
    for (size_t place : llvm::seq(terms.size())) {
      Value source = terms[place];
      SmallVector<Operation *> casts = peelCasts(source);
      if (place != ranking.key &&
          !site.isCounter(source, combiner.reduced.front()))
        return false;
      if (place == ranking.tieBreaker)
        rises = llvm::all_of(casts, [](Operation *cast) {
          return getBitWidth(cast->getResult(0).getType()) >= 32;
        });
    }
    return llvm::all_of(std::array{ranking.amongEquals, ranking.amongNaNs},
                        [&](const Ranking::TieRule &rule) {
                          return !rule[2] && (rises || !rule[0]);
                        });
  }

  /// With its state kept, the kind takes a row of no elements too.
  Best emitPosition(const Ranking &ranking, const State &terms) {
    Value key = terms[ranking.key];
    FoldOp fold =
        createFold(b.getStringAttr(ranking.isMax ? "argmax" : "argmin"), key,
                   {key.getType(), b.getI64Type()});
    fold.setKeepState(true);
    fold.setNanPropagate(ranking.nan == NaN::Best);
    fold.setUnsignedSources(ranking.isKeyUnsigned);
    site.place(fold);
    Best best{{}, fold.getResult(1)};
    for (size_t place : llvm::seq(terms.size())) {
      Value source = terms[place], value = fold.getResult(0);
      if (place != ranking.key) {
        value = convert(b, best.number, b.getIndexType());
        for (Operation *cast : peelCasts(source)) {
          Operation *again = b.clone(*cast);
          again->setOperand(0, value);
          value = again->getResult(0);
        }
      }
      best.terms.push_back(value);
    }
    return best;
  }

  /// With the iteration's number in the state, the choice commutes.
  ReducerOp defineBest(Ranking ranking, ArrayRef<Type> types) {
    // Among the terms, a NaN that is ignored must not hold its place.
    if (ranking.nan == NaN::Ignored)
      ranking.nan = NaN::Worst;
    StringRef name = ranking.isMax ? "argmax" : "argmin";
    ReducerOp reducer = defineReducer(
        combiner.op, name, /*commutes=*/true, types,
        [&](ImplicitLocOpBuilder &b) {
          return llvm::map_to_vector<4>(
              types, [&](Type type) { return createScalar(b, type, -1); });
        },
        [&](ImplicitLocOpBuilder &at, const State &left, const State &right) {
          CodeBuilder b(combiner.op);
          b.restoreInsertionPoint(at.saveInsertionPoint());
          Value isInOrder =
              b.test(CmpIPredicate::slt, left.back(), right.back());
          State old = selectState(b, isInOrder, left, right);
          State next = selectState(b, isInOrder, right, left);
          Value isNothing = b.test(CmpIPredicate::slt, old.back(),
                                   createScalar(b, types.back(), 0));
          return selectState(
              b, b.either(isNothing, ranking.emitTakes(b, old, next)), next,
              old);
        });
    SmallVector<StringRef> parts(types.size(), "value");
    parts[ranking.key] = name.take_back(3);
    parts.back() = "position";
    describeReducer(reducer, name, parts);
    return reducer;
  }

  Best emitBest(Combiner::Group &group, State terms) {
    terms.push_back(emitNumber());
    auto types = llvm::to_vector(ValueRange(terms).getTypes());
    if (!group.reducer)
      group.reducer = defineBest(group.ranking, types);
    FoldOp fold =
        createFold(FlatSymbolRefAttr::get(group.reducer), terms, types);
    site.place(fold);
    return {fold.getResults().drop_back(), fold.getResults().back()};
  }

  Value emitRanked(Combiner::Group &group, unsigned output) {
    const Ranking &ranking = group.ranking;
    State start, terms;
    for (auto [member, term] : llvm::zip_equal(group.outputs, ranking.terms)) {
      start.push_back(widen(b, site.getStart(member)));
      terms.push_back(widen(b, site.getTerm(term)));
    }
    settleNaN(ranking, start[ranking.key], terms[ranking.key]);
    Best best = isPositional(ranking, terms) ? emitPosition(ranking, terms)
                                             : emitBest(group, terms);
    Value exists = b.test(CmpIPredicate::sge, best.number,
                          createScalar(b, best.number.getType(), 0));
    size_t place = llvm::find(group.outputs, output) - group.outputs.begin();
    return b.select(b.both(exists, ranking.emitTakes(b, start, best.terms)),
                    best.terms[place], start[place]);
  }

  Combiner &combiner;
  CodeBuilder &b;
  FoldSite &site;
};

} // namespace mlir::tile

Value Combiner::emit(CodeBuilder &b, FoldSite &site, unsigned output) {
  return FoldEmitter(*this, b, site).emit(output);
}
