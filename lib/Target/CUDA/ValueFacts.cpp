//===- ValueFacts.cpp - What the printer knows of a kernel ----------------===//

#include "ValueFacts.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"

namespace mlir::tile::cuda {

LogicalResult ValueFacts::analyze(Operation *module) {
  module->walk([&](Block *block) { findInlinable(*block); });
  return indices.run(module);
}

Range ValueFacts::getRange(Value value) const {
  if (value.getType().isInteger(1))
    return Range::full(1);
  IndexFacts facts = indices.get(value);
  return {facts.getMin(), facts.getMax()};
}

/// The user of the result of `op`, if it has one, in the same block, that
/// evaluates it once.
static Operation *getOnlyUser(Operation &op) {
  if (op.getNumResults() != 1 || !op.hasOneUse())
    return nullptr;
  Operation *user = *op.user_begin();
  if (user->getBlock() != op.getBlock())
    return nullptr;
  Value result = op.getResult(0);
  auto loop = dyn_cast<scf::ForOp>(user);
  if (loop && (loop.getUpperBound() == result || loop.getStep() == result))
    return nullptr;
  return user;
}

/// A load may move to the statement that uses it only if no effect lies between
/// them. Walking backwards, each effect starts a new epoch.
void ValueFacts::findInlinable(Block &block) {
  unsigned epoch = 0;
  DenseMap<Operation *, unsigned> evaluatedIn;
  for (Operation &op : llvm::reverse(block)) {
    bool isLoad = isa<memref::LoadOp, vector::LoadOp>(op);
    if (!isLoad && (op.getNumRegions() != 0 || !isMemoryEffectFree(&op))) {
      evaluatedIn[&op] = ++epoch;
      continue;
    }
    evaluatedIn[&op] = epoch;
    Operation *user = getOnlyUser(op);
    if (!user || (isLoad && evaluatedIn.lookup(user) != epoch))
      continue;
    inlinable.insert(&op);
    evaluatedIn[&op] = evaluatedIn.lookup(user);
  }
}

} // namespace mlir::tile::cuda
