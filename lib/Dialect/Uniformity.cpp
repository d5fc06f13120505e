//===- Uniformity.cpp - What depends on the thread's number ---------------===//

#include "tile/Dialect/Uniformity.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::tile;

Uniformity::Uniformity(LaunchOp launch) {
  launch.walk<WalkOrder::PreOrder>([&](Operation *op) {
    auto step = dyn_cast<StepOp>(op);
    if (step ? step.getVaries()
             : op->hasTrait<VariesByThread>() || isa<gpu::ThreadIdOp>(op))
      mark(op->getResults());
    else if (isa<ParallelOp>(op))
      markPrivateWrites(op);
    return step ? WalkResult::skip() : WalkResult::advance();
  });
  while (!worklist.empty())
    for (OpOperand &use : worklist.pop_back_val().getUses())
      visit(use);
}

void Uniformity::mark(ValueRange values) {
  for (Value value : values)
    if (varying.insert(value).second)
      worklist.push_back(value);
}

void Uniformity::markPrivateWrites(Operation *op) {
  op->walk<WalkOrder::PreOrder>([&](Operation *writer) {
    if (isa<StepOp>(writer))
      return WalkResult::skip();
    for (Value operand : writer->getOperands())
      if (getScope(operand) == Scope::Private &&
          hasEffect<MemoryEffects::Write>(writer, operand))
        mark(getRoot(operand));
    return WalkResult::advance();
  });
}

void Uniformity::markDivergent(Operation *op) {
  if (!divergent.insert(op).second)
    return;
  mark(op->getResults());
  for (Region &region : op->getRegions())
    mark(region.getArguments());
  markPrivateWrites(op);
}

void Uniformity::visit(OpOperand &use) {
  Operation *user = use.getOwner();
  Operation *parent = user->getParentOp();
  unsigned number = use.getOperandNumber();
  if (user->getParentOfType<StepOp>())
    return;

  auto markCarried = [&](scf::ForOp loop, unsigned index) {
    mark({loop.getRegionIterArg(index), loop.getResult(index)});
  };
  if (auto loop = dyn_cast<scf::ForOp>(user)) {
    if (number < loop.getNumControlOperands())
      return markDivergent(loop);
    return markCarried(loop, number - loop.getNumControlOperands());
  }
  if (auto loop = dyn_cast<scf::WhileOp>(user))
    return mark(loop.getBeforeArguments()[number]);
  if (isa<scf::ConditionOp>(user)) {
    if (number == 0)
      return markDivergent(parent);
    return mark({cast<scf::WhileOp>(parent).getAfterArguments()[number - 1],
                 parent->getResult(number - 1)});
  }
  if (isa<scf::YieldOp>(user)) {
    if (auto loop = dyn_cast<scf::ForOp>(parent))
      return markCarried(loop, number);
    if (auto loop = dyn_cast<scf::WhileOp>(parent))
      return mark(loop.getBeforeArguments()[number]);
    if (number < parent->getNumResults())
      mark(parent->getResult(number));
    return;
  }
  if (user->getNumRegions() != 0 && !isa<ParallelOp>(user))
    return markDivergent(user);
  mark(user->getResults());
  markPrivateWrites(user);
}

Operation *Uniformity::getStatement(Operation *op) const {
  Operation *statement = op;
  for (; !isa<LaunchOp>(op); op = op->getParentOp())
    if (diverges(op) || isa<ParallelOp>(op))
      statement = op;
  return statement;
}

bool Uniformity::isUniform(Operation *op) const {
  return getStatement(op) == op && !diverges(op) && !isa<AtomicOp>(op) &&
         llvm::none_of(op->getOperands(), [&](Value v) { return varies(v); });
}
