//===- Reach.cpp - The part of an array that a step touches ---------------===//

#include "Threads/Reach.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "tile/Analysis/LinearReader.h"
#include "tile/Analysis/Slices.h"
#include "tile/Dialect/IndexAnalysis.h"
#include "tile/Dialect/InductionVar.h"

using namespace mlir;
using namespace mlir::tile;

/// Whether every thread has the same `value` throughout the step.
static bool isCommon(Value value, StepOp step) {
  auto launch = step->getParentOfType<LaunchOp>();
  return isArithmeticOn(value, [&](Value source) {
    if (!launch.getRegion().isAncestor(source.getParentRegion()))
      return true;
    if (scf::ForOp loop = getLoopOfInductionVar(source))
      return loop->isAncestor(step);
    return isa<BlockArgument>(source) &&
           source.getParentBlock() == launch.getBody();
  });
}

namespace {

/// Multiples of values that all threads share, plus a number in a range.
struct Reach {
  DenseMap<Value, int64_t> terms;
  int64_t low, high;
};

class ReachFinder {
public:
  /// Nothing unless all its uses of `root` are loads and stores with like
  /// terms.
  std::optional<Reach> find(StepOp step, Value root);

private:
  std::optional<Reach> findOffset(Value offset, StepOp step);

  IndexAnalysis analysis;
  /// Narrower arithmetic may wrap where an address does not.
  LinearReader reader{[](Value value) { return !value.getType().isIndex(); }};
};

} // namespace

std::optional<Reach> ReachFinder::findOffset(Value offset, StepOp step) {
  LinearForm form = reader.read(offset);
  Reach reach{DenseMap<Value, int64_t>(), form.constant, form.constant};
  for (auto [term, multiple] : form.terms) {
    if (isCommon(term, step)) {
      reach.terms[term] = multiple;
      continue;
    }
    IndexFacts facts = analysis.get(term);
    if (!llvm::all_of(
            ArrayRef({reach.low, reach.high, facts.getMin(), facts.getMax()}),
            isSmall))
      return std::nullopt;
    reach.low += std::min(facts.getMin() * multiple, facts.getMax() * multiple);
    reach.high +=
        std::max(facts.getMin() * multiple, facts.getMax() * multiple);
  }
  if (!isSmall(reach.low) || !isSmall(reach.high))
    return std::nullopt;
  return reach;
}

std::optional<Reach> ReachFinder::find(StepOp step, Value root) {
  std::optional<Reach> all;
  WalkResult walk = step.walk([&](Operation *op) {
    if (llvm::none_of(op->getOperands(), [&](Value operand) {
          return isa<MemRefType>(operand.getType()) && getRoot(operand) == root;
        }))
      return WalkResult::advance();
    if (!isa<memref::LoadOp, memref::StoreOp, vector::LoadOp, vector::StoreOp>(
            op))
      return WalkResult::interrupt();
    std::optional<Reach> own = findOffset(op->getOperands().back(), step);
    if (!own || (all && all->terms != own->terms))
      return WalkResult::interrupt();
    Value moved = op->getNumResults() ? op->getResult(0) : op->getOperand(0);
    if (auto vector = dyn_cast<VectorType>(moved.getType()))
      own->high += vector.getNumElements() - 1;
    if (all) {
      own->low = std::min(all->low, own->low);
      own->high = std::max(all->high, own->high);
    }
    all = own;
    return WalkResult::advance();
  });
  return walk.wasInterrupted() ? std::nullopt : all;
}

bool tile::areApart(StepOp first, StepOp second, Value root) {
  ReachFinder finder;
  std::optional<Reach> one = finder.find(first, root);
  std::optional<Reach> other = one ? finder.find(second, root) : std::nullopt;
  return one && other && one->terms == other->terms &&
         (one->high < other->low || other->high < one->low);
}
