//===- Reach.cpp - The part of an array that a statement touches ----------===//

#include "Threads/Reach.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "tile/Analysis/LinearReader.h"
#include "tile/Analysis/Slices.h"
#include "tile/Dialect/IndexAnalysis.h"
#include "tile/Dialect/InductionVar.h"

using namespace mlir;
using namespace mlir::tile;

/// The ranges of one access, and the values of a remainder, that are listed.
static constexpr int64_t kMostListed = 16;
static constexpr size_t kMostPairs = 1024;

/// Whether every thread has the same `value` throughout the statement.
static bool isCommon(Value value, Operation *statement) {
  auto launch = statement->getParentOfType<LaunchOp>();
  return isArithmeticOn(value, [&](Value source) {
    if (!launch.getRegion().isAncestor(source.getParentRegion()))
      return true;
    if (scf::ForOp loop = getLoopOfInductionVar(source))
      return loop->isProperAncestor(statement);
    return isa<BlockArgument>(source) &&
           source.getParentBlock() == launch.getBody();
  });
}

namespace {

/// Multiples of values that all threads share, plus a number in one of some
/// ranges of one width.
struct Reach {
  LinearForm common;
  SmallVector<int64_t, 4> starts = {0};
  int64_t width;
};

class ReachFinder {
public:
  /// One for each of its uses of `root`. Fails unless they all just move data.
  FailureOr<SmallVector<Reach>> find(Operation *statement, Value root);
  bool areApart(const Reach &a, const Reach &b);

private:
  FailureOr<Reach> findRanges(Value offset, int64_t width,
                              Operation *statement);
  FailureOr<SmallVector<int64_t>> listValues(const LinearForm &form);

  IndexAnalysis analysis;
  /// Narrower arithmetic may wrap where an address does not.
  LinearReader reader{[](Value value) { return !value.getType().isIndex(); }};
};

} // namespace

FailureOr<Reach> ReachFinder::findRanges(Value offset, int64_t width,
                                         Operation *statement) {
  LinearForm form = reader.read(offset);
  Reach reach{{form.constant, {}}, {0}, width};
  std::ranges::sort(form.terms, {},
                    [](auto term) { return std::abs(term.second); });
  for (auto [term, multiple] : form.terms) {
    IndexFacts facts = analysis.get(term);
    if (facts.getMin() < facts.getMax() && isCommon(term, statement)) {
      reach.common.terms.emplace_back(term, multiple);
      continue;
    }
    if (!llvm::all_of(ArrayRef({reach.common.constant, reach.width, multiple,
                                facts.getMin(), facts.getMax()}),
                      isSmall))
      return failure();
    int64_t count = facts.getMax() - facts.getMin() + 1;
    int64_t step = std::abs(multiple);
    reach.common.constant +=
        std::min(facts.getMin() * multiple, facts.getMax() * multiple);
    // The rows of a tile leave gaps.
    if (step > reach.width && count * std::ssize(reach.starts) <= kMostListed)
      for (size_t start : llvm::seq(reach.starts.size()))
        for (int64_t row = 1; row < count; ++row)
          reach.starts.push_back(reach.starts[start] + row * step);
    else
      reach.width += step * (count - 1);
  }
  if (!isSmall(reach.common.constant) || !isSmall(reach.width))
    return failure();
  return reach;
}

FailureOr<SmallVector<Reach>> ReachFinder::find(Operation *statement,
                                                Value root) {
  SmallVector<Reach> all;
  WalkResult walk = statement->walk([&](Operation *op) {
    for (OpOperand &use : op->getOpOperands()) {
      if (!isa<MemRefType>(use.get().getType()) || getRoot(use.get()) != root ||
          isa<AsyncWaitOp>(op))
        continue;
      int64_t width = 1;
      if (auto copy = dyn_cast<AsyncCopyOp>(op))
        width = copy.getCountAttr().getInt();
      else if (auto load = dyn_cast<vector::LoadOp>(op))
        width = load.getVectorType().getNumElements();
      else if (auto store = dyn_cast<vector::StoreOp>(op))
        width = store.getVectorType().getNumElements();
      else if (!isa<memref::LoadOp, memref::StoreOp>(op))
        return WalkResult::interrupt();
      FailureOr<Reach> own = findRanges(
          op->getOperand(use.getOperandNumber() + 1), width, statement);
      if (failed(own))
        return WalkResult::interrupt();
      all.push_back(*own);
    }
    return WalkResult::advance();
  });
  if (walk.wasInterrupted())
    return failure();
  return all;
}

/// What a form can be, if its terms are remainders of one number plus
/// constants, as the two slots of a double buffer are.
FailureOr<SmallVector<int64_t>>
ReachFinder::listValues(const LinearForm &form) {
  SmallVector<int64_t> values;
  Value base;
  for (auto [term, multiple] : form.terms) {
    if (multiple == 0)
      continue;
    Operation *op = term.getDefiningOp();
    if (!isa_and_nonnull<arith::RemUIOp, arith::AndIOp>(op))
      return failure();
    Value dividend = op->getOperand(0);
    int64_t modulus = getConstantIntValue(op->getOperand(1)).value_or(-1);
    if (modulus < 1 || modulus > kMostListed)
      return failure();
    modulus += isa<arith::AndIOp>(op);
    // Only a power of two keeps its remainders when the dividend wraps.
    if (!llvm::isPowerOf2_64(modulus) &&
        (isa<arith::AndIOp>(op) || analysis.get(dividend).getMin() < 0))
      return failure();
    if (!base) {
      base = dividend;
      values.assign(modulus, form.constant);
    }
    std::optional<int64_t> lead = reader.getDifference({dividend}, {base});
    if (!lead || !isSmall(*lead) || modulus != std::ssize(values))
      return failure();
    for (auto [rest, value] : llvm::enumerate(values))
      value +=
          multiple * llvm::mod(static_cast<int64_t>(rest) + *lead, modulus);
  }
  return base ? values : SmallVector<int64_t>{form.constant};
}

bool ReachFinder::areApart(const Reach &a, const Reach &b) {
  LinearForm gap = b.common;
  if (failed(addMultiple(gap, a.common, -1)))
    return false;
  FailureOr<SmallVector<int64_t>> gaps = listValues(gap);
  if (failed(gaps))
    return false;
  for (int64_t shift : *gaps)
    for (int64_t ours : a.starts)
      for (int64_t theirs : b.starts)
        if (ours < shift + theirs + b.width && shift + theirs < ours + a.width)
          return false;
  return true;
}

bool tile::areApart(Operation *first, Operation *second, Value root) {
  ReachFinder finder;
  FailureOr<SmallVector<Reach>> ours = finder.find(first, root);
  if (failed(ours))
    return false;
  FailureOr<SmallVector<Reach>> theirs = finder.find(second, root);
  return succeeded(theirs) && ours->size() * theirs->size() <= kMostPairs &&
         llvm::all_of(*ours, [&](const Reach &a) {
           return llvm::all_of(
               *theirs, [&](const Reach &b) { return finder.areApart(a, b); });
         });
}
