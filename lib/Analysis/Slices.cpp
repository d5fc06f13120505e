//===- Slices.cpp - The ops that a value is computed by -------------------===//

#include "tile/Analysis/Slices.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "tile/Dialect/InductionVar.h"

using namespace mlir;
using namespace mlir::tile;

FailureOr<SmallVector<Operation *>> tile::getPureSlice(ValueRange values,
                                                       Operation *loop) {
  SetVector<Operation *> slice;
  auto add = [&](ValueRange operands) {
    for (Value value : operands)
      if (Operation *op = value.getDefiningOp();
          op && op->getParentOp() == loop)
        slice.insert(op);
  };
  add(values);
  for (size_t next = 0; next < slice.size(); ++next) {
    if (!isPure(slice[next]) || slice[next]->getNumRegions() != 0)
      return failure();
    add(slice[next]->getOperands());
  }
  SmallVector<Operation *> ops(slice.getArrayRef());
  llvm::sort(ops, std::mem_fn(&Operation::isBeforeInBlock));
  return ops;
}

bool tile::isArithmeticOn(Value value, function_ref<bool(Value)> isSource) {
  SetVector<Value> slice;
  slice.insert(value);
  for (size_t next = 0; next < slice.size(); ++next) {
    if (isSource(slice[next]))
      continue;
    Operation *op = slice[next].getDefiningOp();
    if (!op || !isa<arith::ArithDialect>(op->getDialect()))
      return false;
    slice.insert_range(op->getOperands());
  }
  return true;
}

static bool isCheapToUnroll(scf::ForOp loop) {
  std::optional<APInt> trips = loop.getStaticTripCount();
  auto findLarge = [](Operation *op) {
    return isCollective(op) ? WalkResult::interrupt() : WalkResult::advance();
  };
  return trips && trips->ule(kMostUnrolledTrips) &&
         !loop->walk(findLarge).wasInterrupted();
}

FailureOr<SmallVector<Operation *, 2>> tile::getLoopsToUnroll(Value index) {
  SmallVector<Operation *, 2> loops;
  SetVector<Value> slice;
  slice.insert(index);
  for (size_t next = 0; next < slice.size(); ++next) {
    scf::ForOp loop = getLoopOfInductionVar(slice[next]);
    Operation *op = slice[next].getDefiningOp();
    if (loop && isCheapToUnroll(loop))
      loops.push_back(loop);
    else if (isa_and_nonnull<arith::AddIOp, arith::MulIOp, arith::ConstantOp>(
                 op))
      slice.insert_range(op->getOperands());
    else
      return failure();
  }
  if (loops.empty() && !getConstantIntValue(index))
    return failure();
  return loops;
}
