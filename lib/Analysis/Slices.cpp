//===- Slices.cpp - The ops that a value is computed by -------------------===//

#include "tile/Analysis/Slices.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "tile/Dialect/InductionVar.h"
#include "tile/Dialect/Limits.h"

#include <utility>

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
  if (!trips || trips->ugt(kMostUnrolledTrips))
    return false;
  auto launch = loop->getParentOfType<LaunchOp>();
  auto findLarge = [&](Operation *op) {
    if (!isCollective(op))
      return WalkResult::advance();
    // A parallel loop for each row of a fragment is no more code, once it is
    // unrolled, than one over all of it.
    auto parallel = dyn_cast<ParallelOp>(op);
    if (!parallel)
      return WalkResult::interrupt();
    uint64_t iterations = trips->getZExtValue();
    for (int64_t bound : parallel.getBounds())
      iterations = llvm::SaturatingMultiply<uint64_t>(iterations, bound);
    return WalkResult(success(std::cmp_less_equal(
        iterations, launch.getSpanThreads() * kMaxThreadElements)));
  };
  return !loop->walk(findLarge).wasInterrupted();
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
