//===- LinearReader.cpp - Indices as sums of multiples --------------------===//

#include "tile/Analysis/LinearReader.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "tile/Dialect/Scalars.h"

using namespace mlir;
using namespace mlir::tile;

LogicalResult LinearForm::add(const LinearForm &form, int64_t factor) {
  auto addTo = [&](int64_t &total, int64_t number) {
    return !llvm::MulOverflow(number, factor, number) &&
           !llvm::AddOverflow(total, number, total) && total != INT64_MIN;
  };
  for (auto [value, weight] : form.terms) {
    auto *term =
        std::ranges::find(terms, value, &std::pair<Value, int64_t>::first);
    if (term == terms.end())
      term = &terms.emplace_back(value, 0);
    if (!addTo(term->second, weight))
      return failure();
  }
  llvm::erase_if(terms, [](auto term) { return term.second == 0; });
  return success(addTo(constant, form.constant));
}

std::optional<FailureOr<LinearForm>>
LinearForm::infer(Operation *op, function_ref<LinearForm(Value)> read) {
  using namespace arith;
  if (!isa<AddIOp, SubIOp, MulIOp, ShLIOp>(op))
    return std::nullopt;
  LinearForm lhs = read(op->getOperand(0)), rhs = read(op->getOperand(1)), sum;
  int64_t factor = isa<SubIOp>(op) ? -1 : 1;
  if (isa<AddIOp, SubIOp>(op)) {
    sum = lhs;
  } else {
    if (isa<ShLIOp>(op) || !lhs.terms.empty())
      std::swap(lhs, rhs);
    if (!lhs.terms.empty() ||
        (isa<ShLIOp>(op) && static_cast<uint64_t>(lhs.constant) > 62))
      return std::nullopt;
    factor = isa<ShLIOp>(op) ? int64_t{1} << lhs.constant : lhs.constant;
  }
  if (failed(sum.add(rhs, factor)))
    return FailureOr<LinearForm>();
  return sum;
}

static bool hasSmallNumbers(const LinearForm &form) {
  return isSmall(form.constant) &&
         llvm::all_of(llvm::make_second_range(form.terms), isSmall);
}

LogicalResult tile::addMultiple(LinearForm &sum, const LinearForm &form,
                                int64_t factor) {
  return success(succeeded(sum.add(form, factor)) && hasSmallNumbers(sum));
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
      !(isMemoryEffectFree(op) || (isRepeatable && isRepeatable(op))))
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
  auto form = LinearForm::infer(op, [&](Value it) { return read(it); });
  if (!form || failed(*form) || !hasSmallNumbers(**form))
    return std::nullopt;
  return *form;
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
