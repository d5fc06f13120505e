//===- LinearReader.cpp - Indices as sums of multiples --------------------===//

#include "tile/Analysis/LinearReader.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "tile/Dialect/Scalars.h"

using namespace mlir;
using namespace mlir::tile;

/// How far two chains of ops are compared.
static constexpr int kDeepestComparison = 10;

LogicalResult tile::addMultiple(LinearForm &sum, const LinearForm &form,
                                int64_t factor) {
  auto add = [&](int64_t &total, int64_t number) {
    if (!isSmall(total) || !isSmall(number) || !isSmall(factor))
      return false;
    total += number * factor;
    return isSmall(total);
  };
  for (auto [value, weight] : form.terms) {
    auto *term =
        std::ranges::find(sum.terms, value, &std::pair<Value, int64_t>::first);
    if (term == sum.terms.end())
      term = &sum.terms.emplace_back(value, 0);
    if (!add(term->second, weight))
      return failure();
  }
  llvm::erase_if(sum.terms, [](auto term) { return term.second == 0; });
  return success(add(sum.constant, form.constant));
}

static bool areEquivalentToDepth(Value a, Value b, int depth) {
  if (a == b)
    return true;
  Operation *first = a.getDefiningOp(), *second = b.getDefiningOp();
  if (depth == 0 || !first || !second || first->getNumResults() != 1 ||
      first->getNumRegions() != 0 || !isMemoryEffectFree(first))
    return false;
  return OperationEquivalence::isEquivalentTo(
      first, second,
      [&](Value x, Value y) {
        return success(areEquivalentToDepth(x, y, depth - 1));
      },
      /*markEquivalent=*/nullptr, OperationEquivalence::IgnoreLocations);
}

bool tile::areEquivalent(Value a, Value b) {
  return areEquivalentToDepth(a, b, kDeepestComparison);
}

Value LinearReader::getTerm(Value value) {
  const Value *known = llvm::find_if(
      terms, [&](Value term) { return areEquivalent(term, value); });
  return known == terms.end() ? terms.emplace_back(value) : *known;
}

std::optional<LinearForm> LinearReader::readArithmetic(Value value) {
  Operation *op = value.getDefiningOp();
  if (!op || getBitWidth(value.getType()) < 32 || (isTerm && isTerm(value)))
    return std::nullopt;
  if (isa<arith::IndexCastOp, arith::ExtSIOp>(op))
    return read(op->getOperand(0));
  if (!isa<arith::AddIOp, arith::SubIOp, arith::MulIOp>(op))
    return std::nullopt;

  LinearForm lhs = read(op->getOperand(0)), rhs = read(op->getOperand(1));
  if (!isa<arith::MulIOp>(op)) {
    if (failed(addMultiple(lhs, rhs, isa<arith::AddIOp>(op) ? 1 : -1)))
      return std::nullopt;
    return lhs;
  }
  if (lhs.terms.empty())
    std::swap(lhs, rhs);
  LinearForm product;
  if (!rhs.terms.empty() || failed(addMultiple(product, lhs, rhs.constant)))
    return std::nullopt;
  return product;
}

LinearForm LinearReader::read(OpFoldResult index) {
  if (std::optional<int64_t> constant = getConstantIntValue(index))
    return {*constant, {}};
  auto value = cast<Value>(index);
  if (auto known = forms.find(value); known != forms.end())
    return known->second;
  std::optional<LinearForm> form = readArithmetic(value);
  if (!form)
    form = LinearForm{0, {{getTerm(value), 1}}};
  return forms[value] = *form;
}

std::optional<int64_t>
LinearReader::getDifference(ArrayRef<OpFoldResult> added,
                            ArrayRef<OpFoldResult> subtracted) {
  LinearForm sum;
  for (auto [indices, sign] : {std::pair(added, 1), std::pair(subtracted, -1)})
    for (OpFoldResult index : indices)
      if (failed(addMultiple(sum, read(index), sign)))
        return std::nullopt;
  return sum.terms.empty() ? std::optional(sum.constant) : std::nullopt;
}
