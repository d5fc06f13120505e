//===- LinearReader.cpp - Indices as sums of multiples --------------------===//

#include "tile/Analysis/LinearReader.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "tile/Dialect/Scalars.h"

using namespace mlir;
using namespace mlir::tile;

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

SmallVector<Value, 3> ValueNumbering::getOperandLeaders(Operation *op) {
  auto operands = llvm::map_to_vector<3>(
      op->getOperands(), [&](Value operand) { return getLeader(operand); });
  if (op->hasTrait<OpTrait::IsCommutative>())
    std::ranges::sort(operands, std::less<>(), &Value::getAsOpaquePointer);
  return operands;
}

Value ValueNumbering::findLeader(Value value) {
  Operation *op = value.getDefiningOp();
  if (!op || op->getNumResults() != 1 || op->getNumRegions() != 0 ||
      !isMemoryEffectFree(op))
    return value;
  SmallVector<Value, 3> operands = getOperandLeaders(op);
  SmallVector<Operation *, 1> &alike = byHash[llvm::hash_combine(
      op->getName(), op->hashProperties(), llvm::hash_combine_range(operands))];
  for (Operation *other : alike)
    if (getOperandLeaders(other) == operands &&
        OperationEquivalence::isEquivalentTo(
            op, other, OperationEquivalence::ignoreValueEquivalence,
            /*markEquivalent=*/nullptr, OperationEquivalence::IgnoreLocations))
      return other->getResult(0);
  alike.push_back(op);
  return value;
}

Value ValueNumbering::getLeader(Value value) {
  if (Value known = leaders.lookup(value))
    return known;
  Value leader = findLeader(value);
  return leaders[value] = leader;
}

bool tile::areEquivalent(Value a, Value b) {
  ValueNumbering numbering;
  return a == b || numbering.getLeader(a) == numbering.getLeader(b);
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
    form = LinearForm{0, {{numbering.getLeader(value), 1}}};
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
