//===- IndexAnalysis.cpp - Index facts on demand --------------------------===//

#include "tile/Dialect/IndexAnalysis.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "tile/Dialect/Limits.h"
#include "llvm/Support/CheckedArithmetic.h"

using namespace mlir;
using namespace mlir::tile;

void IndexAnalysis::compute(Value root) {
  // Each value comes up twice: to ask for its inputs, and once they are known.
  SmallVector<std::pair<Value, bool>> stack = {{root, false}};
  while (!stack.empty()) {
    auto [value, hasInputs] = stack.pop_back_val();
    if (hasInputs) {
      auto inputs =
          llvm::map_to_vector<3>(IndexFacts::getInputs(value),
                                 [&](Value input) { return known.at(input); });
      known[value] = IndexFacts::infer(value, inputs);
      continue;
    }
    if (known.contains(value))
      continue;
    // A verifier can meet a cycle, which then finds this.
    known[value] = IndexFacts::unknown(value);
    if (looksInto && !looksInto(value))
      continue;
    stack.emplace_back(value, true);
    for (Value input : IndexFacts::getInputs(value))
      stack.emplace_back(input, false);
  }
}

IndexFacts IndexAnalysis::get(OpFoldResult index) {
  if (auto value = dyn_cast<Value>(index)) {
    compute(value);
    return known.at(value);
  }
  uint64_t constant = *getConstantIntValue(index);
  return {ConstantIntRanges::constant(APInt(64, constant)),
          std::min(llvm::countr_zero(constant), kAllZeros),
          {}};
}

void IndexAnalysis::assumeNonNegative(OpFoldResult index) {
  IndexFacts facts = IndexAnalysis(looksInto).get(index);
  if (facts.getMin() >= 0 || facts.getMax() < 0)
    return;
  const APInt &max = facts.range.getValue().smax();
  facts.range =
      ConstantIntRanges::fromSigned(APInt::getZero(max.getBitWidth()), max);
  known[cast<Value>(index)] = facts;
}

namespace {
/// Bounds values by one that is known only at run time, which a range cannot.
class Comparison {
public:
  Comparison(IndexAnalysis &analysis, Value limit) : analysis(analysis) {
    excesses[limit] = 0;
  }

  /// A number such that `value <= limit + excess`, taken without wrapping.
  std::optional<int64_t> getExcess(Value value) {
    if (auto found = excesses.find(value); found != excesses.end())
      return found->second;
    std::optional<int64_t> excess = compute(value);
    return excesses[value] = excess;
  }

private:
  static std::optional<int64_t> least(std::optional<int64_t> a,
                                      std::optional<int64_t> b) {
    return a && b ? std::min(a, b) : a ? a : b;
  }

  /// Of `value` plus a number from `min` to `max`. A sum that wraps upwards is
  /// only the smaller for it.
  std::optional<int64_t> getExcessOfSum(Value value, int64_t min, int64_t max) {
    if (min < 0 && !llvm::checkedAdd(analysis.get(value).getMin(), min))
      return std::nullopt;
    std::optional<int64_t> excess = getExcess(value);
    return excess ? llvm::checkedAdd(*excess, max) : std::nullopt;
  }

  std::optional<int64_t> compute(Value value) {
    if (auto end = dyn_cast_if_present<Value>(getEnd(value))) {
      std::optional<int64_t> excess = getExcess(end);
      return excess ? llvm::checkedSub<int64_t>(*excess, 1) : std::nullopt;
    }
    Operation *op = value.getDefiningOp();
    if (!op || op->getNumOperands() != 2 || !value.getType().isIndex())
      return std::nullopt;
    Value a = op->getOperand(0), b = op->getOperand(1);
    if (isa<arith::MinSIOp>(op))
      return least(getExcess(a), getExcess(b));
    if (isa<arith::MaxSIOp>(op))
      return getExcess(a) && getExcess(b) ? std::max(getExcess(a), getExcess(b))
                                          : std::nullopt;
    if (!isa<arith::AddIOp, arith::SubIOp>(op))
      return std::nullopt;
    IndexFacts first = analysis.get(a), second = analysis.get(b);
    if (isa<arith::AddIOp>(op))
      return least(getExcessOfSum(a, second.getMin(), second.getMax()),
                   getExcessOfSum(b, first.getMin(), first.getMax()));
    if (second.getMin() == INT64_MIN)
      return std::nullopt;
    return getExcessOfSum(a, -second.getMax(), -second.getMin());
  }

  IndexAnalysis &analysis;
  DenseMap<Value, std::optional<int64_t>> excesses;
};
} // namespace

bool IndexAnalysis::isKnownInRange(Value index, OpFoldResult extent) {
  IndexFacts facts = get(index);
  if (facts.getMin() < 0)
    return false;
  if (facts.getMax() < get(extent).getMin() || getEnd(index) == extent)
    return true;
  auto limit = dyn_cast<Value>(extent);
  return limit && Comparison(*this, limit).getExcess(index).value_or(0) < 0;
}

/// A verifier asks, so the op itself may not have been verified yet.
static bool isClamp(Value value) {
  using namespace arith;
  Operation *op = value.getDefiningOp();
  if (isa_and_nonnull<ConstantOp>(op)) {
    auto number = dyn_cast_if_present<IntegerAttr>(
        cast<ConstantOp>(op).getProperties().value);
    return number && number.getType() == value.getType() &&
           op->getNumOperands() == 0;
  }
  return isa_and_nonnull<MinSIOp, MinUIOp, MaxSIOp>(op) &&
         op->getNumOperands() == 2 &&
         llvm::all_of(op->getOperandTypes(),
                      [&](Type type) { return type == value.getType(); });
}

int64_t tile::getUpperBound(OpFoldResult index) {
  // A bound becomes the shape of a tile, so only one that the program states
  // counts. One that follows from a type or a loop may be far too large.
  std::optional<int64_t> constant = getConstantIntValue(index);
  int64_t bound =
      constant ? *constant : IndexAnalysis(isClamp).get(index).getMax();
  bool isOfType =
      !constant && bound == IndexFacts::unknown(cast<Value>(index)).getMax();
  return isOfType || bound > kMaxSlots ? ShapedType::kDynamic
                                       : std::max<int64_t>(bound, 0);
}
