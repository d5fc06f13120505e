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
#include "llvm/ADT/MapVector.h"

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

/// The most that some values are where an access runs.
using Limits = llvm::SmallMapVector<Value, int64_t, 2>;

class ReachFinder {
public:
  /// One for each of its uses of `root`. Fails unless they all just move data.
  FailureOr<SmallVector<Reach>> find(Operation *statement, Value root);
  bool areApart(const Reach &a, const Reach &b);

private:
  Limits gatherGuarded(LinearForm &form, Operation *access,
                       Operation *statement);
  FailureOr<Reach> findRanges(OpOperand &offset, int64_t width,
                              Operation *statement);
  FailureOr<SmallVector<int64_t>> listValues(const LinearForm &form);

  IndexAnalysis analysis;
  LinearReader reader = LinearReader::ofIndices();
};

} // namespace

/// Adds `value < constant`, if the condition says that.
static void readLimits(Value condition, Limits &limits) {
  if (auto both = condition.getDefiningOp<arith::AndIOp>())
    for (Value part : both.getOperands())
      readLimits(part, limits);
  auto test = condition.getDefiningOp<arith::CmpIOp>();
  if (!test || !test.getLhs().getType().isIndex() ||
      !llvm::is_contained(
          {arith::CmpIPredicate::slt, arith::CmpIPredicate::ult},
          test.getPredicate()))
    return;
  if (int64_t end = getConstantIntValue(test.getRhs()).value_or(0); end > 0)
    limits.try_emplace(test.getLhs(), end - 1);
}

/// Makes one term of those whose sum a branch around the access limits, as it
/// does for the threads that a row has no room for.
Limits ReachFinder::gatherGuarded(LinearForm &form, Operation *access,
                                  Operation *statement) {
  Limits limits;
  for (Operation *op = access; op != statement; op = op->getParentOp())
    if (auto branch = dyn_cast<scf::IfOp>(op->getParentOp());
        branch && op->getBlock() == branch.thenBlock())
      readLimits(branch.getCondition(), limits);
  for (Value sum : llvm::make_first_range(limits)) {
    LinearForm parts = reader.read(sum), rest = form;
    if (llvm::all_of(parts.terms,
                     [&](auto term) {
                       return llvm::is_contained(form.terms, term) &&
                              !isCommon(term.first, statement);
                     }) &&
        succeeded(addMultiple(rest, parts, -1))) {
      form = rest;
      form.terms.emplace_back(sum, 1);
    }
  }
  return limits;
}

FailureOr<Reach> ReachFinder::findRanges(OpOperand &offset, int64_t width,
                                         Operation *statement) {
  LinearForm form = reader.read(offset.get());
  Limits limits = gatherGuarded(form, offset.getOwner(), statement);
  Reach reach{{form.constant, {}}, {0}, width};
  std::ranges::sort(form.terms, {},
                    [](auto term) { return std::abs(term.second); });
  for (auto [term, multiple] : form.terms) {
    IndexFacts facts = analysis.get(term);
    if (facts.getMin() < facts.getMax() && isCommon(term, statement)) {
      reach.common.terms.emplace_back(term, multiple);
      continue;
    }
    int64_t least = facts.getMin(), most = facts.getMax();
    if (auto limit = limits.find(term); limit != limits.end())
      most =
          std::clamp(limit->second >> facts.zeros << facts.zeros, least, most);
    if (!llvm::all_of(ArrayRef({reach.common.constant, reach.width, multiple,
                                least, most}),
                      isSmall))
      return failure();
    int64_t count = most - least + 1;
    int64_t step = std::abs(multiple);
    reach.common.constant += std::min(least * multiple, most * multiple);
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
          op->getOpOperand(use.getOperandNumber() + 1), width, statement);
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
