//===- AtomicMerge.cpp - Which atomics can merge a reducer's results ------===//
//
// An atomic merge combines finished results, so it is right only where
// finish(a + b) = finish(a) + finish(b), for the combine's own operator. The
// reducer's code is built aside and read, so a user's is judged like a kind.
//
//===----------------------------------------------------------------------===//

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"
#include "tile/Dialect/Merge.h"

using namespace mlir;
using namespace mlir::tile;

static bool isConstant(Value value) {
  return matchPattern(value, m_Constant());
}

/// The constant that `op` adds to its other operand, or scales it by.
static std::optional<APFloat> getFiniteConstant(Operation *op) {
  bool mayLead = isa<arith::AddFOp, arith::MulFOp>(op);
  APFloat number(0.0);
  if (op->getNumOperands() == 2 &&
      (matchPattern(op->getOperand(1), m_ConstantFloat(&number)) ||
       (mayLead &&
        matchPattern(op->getOperand(0), m_ConstantFloat(&number)))) &&
      number.isFinite())
    return number;
  return std::nullopt;
}

static bool scales(Operation *op) {
  return isa<arith::MulFOp, arith::DivFOp>(op) && getFiniteConstant(op) &&
         !getFiniteConstant(op)->isZero();
}

static bool keepsFloatSums(Operation *op) {
  return scales(op) || isa<arith::NegFOp, arith::ExtFOp, arith::TruncFOp>(op);
}

static bool keepsIntegerSums(Operation *op) {
  return isa<arith::MulIOp, arith::TruncIOp>(op);
}

static bool keepsFloatMinima(Operation *op) {
  return (scales(op) && !getFiniteConstant(op)->isNegative()) ||
         (isa<arith::AddFOp, arith::SubFOp>(op) && getFiniteConstant(op)) ||
         isa<arith::ExtFOp, arith::TruncFOp, math::ExpOp, math::Exp2Op,
             math::TanhOp>(op);
}

/// A root or a logarithm makes NaN of the lowest numbers, which only a maximum
/// would have passed over as well.
static bool keepsFloatMaxima(Operation *op) {
  return keepsFloatMinima(op) ||
         isa<math::SqrtOp, math::LogOp, math::Log2Op>(op);
}

template <typename... Ops>
static bool isOneOf(Operation *op) {
  return isa<Ops...>(op);
}

namespace {
/// A combine that an atomic can perform.
struct AtomicRule {
  bool (*isCombine)(Operation *);
  StringLiteral name;
  AtomicKind kind;
  /// Whether a step of the finish may come before the combine.
  bool (*commutesWith)(Operation *);
};
} // namespace

/// The rule for a part of the combined state, if it is one operator on the same
/// part of each operand.
static const AtomicRule *findRule(Value combined, Value earlier, Value later) {
  using namespace arith;
  using Kind = AtomicKind;
  constexpr auto kKeepsBits = isOneOf<ExtSIOp, ExtUIOp, TruncIOp>;
  static constexpr AtomicRule kRules[] = {
      {isOneOf<AddFOp>, "add", Kind::Add, keepsFloatSums},
      {isOneOf<AddIOp>, "add", Kind::Add, keepsIntegerSums},
      {isOneOf<MaxNumFOp>, "max", Kind::MaxF, keepsFloatMaxima},
      {isOneOf<MinNumFOp>, "min", Kind::MinF, keepsFloatMinima},
      {isOneOf<MaxSIOp>, "max", Kind::MaxS, isOneOf<ExtSIOp>},
      {isOneOf<MinSIOp>, "min", Kind::MinS, isOneOf<ExtSIOp>},
      {isOneOf<MaxUIOp>, "max", Kind::MaxU, isOneOf<ExtUIOp>},
      {isOneOf<MinUIOp>, "min", Kind::MinU, isOneOf<ExtUIOp>},
      {isOneOf<AndIOp>, "and", Kind::And, kKeepsBits},
      {isOneOf<OrIOp>, "or", Kind::Or, kKeepsBits},
      {isOneOf<XOrIOp>, "xor", Kind::Xor, kKeepsBits},
  };
  Operation *op = combined.getDefiningOp();
  if (!op || !llvm::is_contained(op->getOperands(), earlier) ||
      !llvm::is_contained(op->getOperands(), later))
    return nullptr;
  const AtomicRule *rule = llvm::find_if(
      kRules, [&](const AtomicRule &it) { return it.isCombine(op); });
  return rule == std::end(kRules) ? nullptr : rule;
}

/// The ops, last first, that lead from one value to `result`, each with nothing
/// but constants beside it. Leaves that value in `result`.
static SmallVector<Operation *> traceSteps(Value &result) {
  SmallVector<Operation *> steps;
  while (Operation *op = result.getDefiningOp()) {
    auto inputs = llvm::filter_to_vector(
        op->getOperands(), [](Value value) { return !isConstant(value); });
    if (inputs.size() != 1)
      break;
    steps.push_back(op);
    result = inputs.front();
  }
  return steps;
}

/// An atomic compares integers with its buffer's signedness.
static bool canUpdate(AtomicKind kind, Type element) {
  using enum AtomicKind;
  return RmwOp::supports(kind, getValueType(element)) &&
         !(isUnsigned(element) ? kind == MaxS || kind == MinS
                               : kind == MaxU || kind == MinU);
}

FailureOr<SmallVector<StringRef>>
tile::getAtomicKinds(const Reducer &reducer, const Reduction::Output &output) {
  Block aside;
  ImplicitLocOpBuilder b(output.op->getLoc(), output.op->getContext());
  b.setInsertionPointToEnd(&aside);
  State earlier, later;
  for (State *state : {&earlier, &later})
    for (Type type : reducer.getTraits().stateTypes)
      state->push_back(aside.addArgument(getValueType(type), b.getLoc()));
  SmallVector<const AtomicRule *> rules;
  for (auto [combined, lhs, rhs] :
       llvm::zip_equal(reducer.combine(b, earlier, later), earlier, later))
    rules.push_back(findRule(combined, lhs, rhs));
  if (llvm::is_contained(rules, nullptr))
    return output.op->emitError(
        "no atomic can combine this reducer's states: atomics add, take a "
        "maximum or a minimum that skips NaN, or combine bits; use an ordered "
        "merge");

  SmallVector<StringRef> kinds;
  for (auto [result, dest] :
       llvm::zip_equal(reducer.finish(b, earlier), output.dests)) {
    SmallVector<Operation *> steps = traceSteps(result);
    auto part = dyn_cast<BlockArgument>(result);
    const AtomicRule *rule = part ? rules[part.getArgNumber()] : nullptr;
    if (!rule || !llvm::all_of(steps, rule->commutesWith))
      return output.op->emitError()
             << "an atomic merge would finish or convert each block's share of "
                "'"
             << getBufferName(dest)
             << "' on its own, which gives another result; use an ordered "
                "merge, which finishes the total";
    if (!canUpdate(rule->kind, getElementType(dest)))
      return output.op->emitError()
             << "there is no atomic '" << stringifyEnum(rule->kind) << "' on "
             << getElementType(dest) << "; use an ordered merge";
    kinds.push_back(rule->name);
  }
  return kinds;
}
