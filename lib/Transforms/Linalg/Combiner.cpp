//===- Combiner.cpp - The reduction in a structured op's body -------------===//

#include "Linalg/Combiner.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "tile/Dialect/Fusion.h"
#include "tile/Dialect/ThreadArithmetic.h"

using namespace mlir;
using namespace mlir::tile;

namespace {
struct Rule {
  StringLiteral opName;
  Operator op;
  StringLiteral kind;
  /// A kind takes an i1 for a boolean, where arith sees 0 or -1.
  StringLiteral booleanKind = "";
};
} // namespace

static constexpr Rule kRules[] = {
    {"arith.addf", Operator::AddF, "sum"},
    {"arith.addi", Operator::AddI, "sum", "bitxor"},
    {"arith.mulf", Operator::MulF, "prod"},
    {"arith.muli", Operator::MulI, "prod", "bitand"},
    {"arith.maximumf", Operator::Maximum, "max"},
    {"arith.minimumf", Operator::Minimum, "min"},
    {"arith.maxnumf", Operator::MaxNum, "max"},
    {"arith.minnumf", Operator::MinNum, "min"},
    {"arith.maxsi", Operator::MaxS, "max", "bitand"},
    {"arith.minsi", Operator::MinS, "min", "bitor"},
    {"arith.maxui", Operator::MaxU, "max", "bitor"},
    {"arith.minui", Operator::MinU, "min", "bitand"},
    {"arith.andi", Operator::And, "bitand", "bitand"},
    {"arith.ori", Operator::Or, "bitor", "bitor"},
    {"arith.xori", Operator::Xor, "bitxor", "bitxor"},
};

StringRef tile::getKind(Operator op, Type type) {
  const Rule *rule = std::ranges::find(kRules, op, &Rule::op);
  return type.isInteger(1) ? rule->booleanKind : rule->kind;
}

static bool indexesEveryOutput(linalg::LinalgOp op, int loop) {
  return llvm::all_of(op.getDpsInitsMutable(), [&](OpOperand &use) {
    return llvm::is_contained(op.getMatchingIndexingMap(&use).getResults(),
                              getAffineDimExpr(loop, op.getContext()));
  });
}

SmallVector<int> tile::getReducedLoops(linalg::LinalgOp op) {
  return llvm::filter_to_vector(
      llvm::seq<int>(op.getNumLoops()),
      [&](int loop) { return !indexesEveryOutput(op, loop); });
}

bool tile::isPureArithmetic(Operation *op) {
  return !op->walk([](Operation *inner) {
              return WalkResult(success(isSourceArithmetic(inner) ||
                                        isScalarControlFlow(inner)));
            }).wasInterrupted();
}

Accumulator Combiner::getAccumulator(unsigned output) {
  return {op.getRegionOutputArgs()[output],
          op.getBlock()->getTerminator()->getOperand(output)};
}

void Combiner::traceAccumulators(ArrayRef<unsigned> outputs) {
  for (unsigned output : outputs)
    sources[getAccumulator(output).old] = uint64_t{1} << output;
  for (Operation &inner : op.getBlock()->without_terminator()) {
    uint64_t all = 0;
    for (Value used : getUsedValues(&inner))
      all |= sources.lookup(used);
    for (Value result : inner.getResults())
      sources[result] = all;
  }
}

bool Combiner::isTerm(Operation *inBody) const {
  return llvm::all_of(getUsedValues(inBody),
                      [&](Value used) { return isTerm(used); });
}

bool Combiner::matchOperator(unsigned output) {
  auto [old, next] = getAccumulator(output);
  Part part;
  if (auto select = next.getDefiningOp<arith::SelectOp>();
      select && isTerm(select.getCondition()) &&
      llvm::is_contained(select->getOperands(), old)) {
    part.mask = select;
    next = select.getTrueValue() == old ? select.getFalseValue()
                                        : select.getTrueValue();
  }
  Operation *update = part.update = next.getDefiningOp();
  if (!update || llvm::count(update->getOperands(), old) != 1 ||
      !llvm::all_of(update->getOperands(),
                    [&](Value it) { return it == old || isTerm(it); }))
    return false;

  bool comesFirst = update->getOperand(0) == old;
  const Rule *rule = std::ranges::find(kRules, update->getName().getStringRef(),
                                       &Rule::opName);
  if (rule != std::end(kRules))
    part.op = rule->op;
  else if (isa<arith::SubFOp, arith::SubIOp>(update) && comesFirst)
    part.op = isa<arith::SubFOp>(update) ? Operator::AddF : Operator::AddI;
  else if (isa<math::FmaOp>(update) && update->getOperand(2) == old)
    part.op = Operator::AddF;
  else
    return false;
  part.term = update->getOperand(comesFirst ? 1 : 0);
  parts[output] = part;
  return true;
}

bool Combiner::matchRanking(ArrayRef<unsigned> outputs, Operation *&cause) {
  std::optional<Ranking> ranking = Ranking::find(
      llvm::map_to_vector(outputs,
                          [&](unsigned it) { return getAccumulator(it); }),
      [&](Value it) { return isTerm(it); }, cause);
  if (!ranking)
    return false;
  for (auto [place, output] : llvm::enumerate(outputs)) {
    Part &part = parts[output];
    part.term = ranking->terms[place];
    part.group = groups.size();
    if (place == ranking->key)
      part.op = ranking->getKeyOperator();
  }
  groups.push_back({*ranking, llvm::to_vector<2>(outputs)});
  return true;
}

std::optional<Combiner> Combiner::find(linalg::LinalgOp op, Operation *&cause) {
  Combiner combiner(op);
  combiner.reduced = getReducedLoops(op);
  Operation *yield = cause = op.getBlock()->getTerminator();
  if (op.getNumDpsInits() > std::numeric_limits<uint64_t>::digits)
    return std::nullopt;

  SmallVector<unsigned> outputs, others;
  for (auto [output, use] : llvm::enumerate(op.getDpsInitsMutable())) {
    AffineMap map = op.getMatchingIndexingMap(&use);
    bool stays = llvm::none_of(
        combiner.reduced, [&](int loop) { return map.isFunctionOfDim(loop); });
    // Iterations must not meet in any other output.
    if (!stays && !map.isPermutation())
      return std::nullopt;
    (stays ? outputs : others).push_back(output);
  }
  combiner.traceAccumulators(outputs);
  for (Operation &inner : op.getBlock()->without_terminator()) {
    cause = &inner;
    if (inner.getNumResults() == 0 && !combiner.isTerm(&inner))
      return std::nullopt;
  }
  cause = yield;
  if (outputs.empty() || !llvm::all_of(others, [&](unsigned output) {
        return combiner.isTerm(yield->getOperand(output));
      }))
    return std::nullopt;

  // Accumulators that depend on one another go together.
  SmallVector<uint64_t> sets;
  for (unsigned output : outputs) {
    uint64_t joined = uint64_t{1} << output |
                      combiner.sources.lookup(yield->getOperand(output));
    for (uint64_t set : sets)
      joined |= set & joined ? set : 0;
    llvm::erase_if(sets, [&](uint64_t set) { return set & joined; });
    sets.push_back(joined);
  }
  for (uint64_t set : sets) {
    auto members = llvm::filter_to_vector(
        outputs, [&](unsigned output) { return set >> output & 1; });
    if ((members.size() > 1 || !combiner.matchOperator(members.front())) &&
        !combiner.matchRanking(members, cause)) {
      cause = cause && op->isProperAncestor(cause) ? cause : yield;
      return std::nullopt;
    }
  }
  return combiner;
}
