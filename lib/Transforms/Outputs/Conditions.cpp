//===- Conditions.cpp - Host code that a call evaluates -------------------===//

#include "Outputs/Conditions.h"

#include "Folding.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "tile/Dialect/Annotations.h"

using namespace mlir;
using namespace mlir::tile;

Conditions::Conditions(func::FuncOp program)
    : function(program.cloneWithoutRegions()),
      b(program.getLoc(), program.getContext()) {
  b.setInsertionPointToEnd(function->addEntryBlock());
  for (auto [own, copy] :
       llvm::zip_equal(program.getArguments(), function->getArguments()))
    lifted[own] = copy;
}

Value Conditions::share(Operation *op) {
  SmallVector<Value> folded;
  if (!isa<arith::ConstantOp>(op) && succeeded(foldExactly(b, op, folded)) &&
      !folded.empty()) {
    op->erase();
    auto constant = folded.front().getDefiningOp<arith::ConstantOp>();
    return constant ? share(constant) : folded.front();
  }
  using Equivalence = OperationEquivalence;
  SmallVector<Operation *, 1> &similar =
      opsByHash[Equivalence::computeHash(op, Equivalence::directHashValue,
                                         Equivalence::ignoreHashValue,
                                         Equivalence::IgnoreLocations) >>
                1];
  for (Operation *other : similar)
    if (Equivalence::isEquivalentTo(op, other, Equivalence::exactValueMatch,
                                    nullptr, Equivalence::IgnoreLocations))
      return other->getResult(0);
  similar.push_back(op);
  return op->getResult(0);
}

Value Conditions::number(int64_t value) {
  return make<arith::ConstantIndexOp>(value);
}

Value Conditions::truth(bool value) {
  return make<arith::ConstantOp>(TypedAttr(b.getBoolAttr(value)));
}

Value Conditions::getExtent(BlockArgument array, unsigned dim) {
  if (int64_t extent = getShape(array)[dim]; !ShapedType::isDynamic(extent))
    return number(extent);
  Value extent = make<memref::DimOp>(lifted.lookup(array), number(dim));
  StringRef name = ArgumentInfo::get(array).dims[dim];
  return name.empty() ? extent
                      : namedExtents.try_emplace(name, extent).first->second;
}

/// Whether a launch plan can hold it.
static bool isHostArithmetic(Operation *op) {
  return isa<arith::ArithDialect>(op->getDialect()) &&
         op->getNumResults() == 1 &&
         op->getResult(0).getType().isIntOrIndex() &&
         llvm::all_of(op->getOperandTypes(), std::mem_fn(&Type::isIntOrIndex));
}

Value Conditions::lift(Value value) {
  if (auto known = lifted.find(value); known != lifted.end())
    return known->second;
  Operation *op = value.getDefiningOp();
  Value copy;
  if (auto dim = dyn_cast_if_present<memref::DimOp>(op)) {
    auto array = dyn_cast<BlockArgument>(dim.getSource());
    auto which = static_cast<size_t>(dim.getConstantIndex().value_or(-1));
    if (array && lifted.contains(array) && which < getShape(array).size())
      copy = getExtent(array, which);
  } else if (op && isHostArithmetic(op) &&
             llvm::all_of(op->getOperands(), [&](Value operand) {
               return lift(operand) != nullptr;
             })) {
    Operation *clone = b.clone(*op);
    for (OpOperand &operand : clone->getOpOperands())
      operand.set(lift(operand.get()));
    copy = share(clone);
  }
  return lifted[value] = copy;
}

Value Conditions::liftIndex(Value value) {
  Value copy = lift(value);
  if (!copy || copy.getType().isIndex())
    return copy;
  return make<arith::IndexCastOp>(Type(b.getIndexType()), copy);
}

unsigned Conditions::addAssertion(Value condition, const Twine &message) {
  cf::AssertOp::create(b, condition, message.str());
  return assertions++;
}

OwningOpRef<func::FuncOp> Conditions::finish() {
  for (Operation &op :
       llvm::make_early_inc_range(llvm::reverse(function->front())))
    if (op.use_empty() && !isa<cf::AssertOp>(op))
      op.erase();
  func::ReturnOp::create(b);
  return std::move(function);
}
