//===- Iterations.cpp - One thread's share of a parallel loop -------------===//

#include "Threads/Iterations.h"

#include "Extents.h"
#include "tile/Analysis/Slices.h"
#include "tile/Dialect/Annotations.h"

using namespace mlir;
using namespace mlir::tile;

Iterations::Iterations(ParallelOp loop, int vectorDim)
    : layout(loop.getLayoutAttr().getValue()), extents(loop.getExtents()),
      loopIndices(loop.getIndices()),
      digits(layout.getDigits(Level::Register)) {
  SmallVector<int64_t> bounds = loop.getBounds();
  for (Digit &digit : digits)
    digit.radix = getLiveRadix(digit, bounds[digit.dim]);
  Digit *run = std::ranges::find(digits, vectorDim, &Digit::dim);
  if (run != digits.end())
    std::rotate(digits.begin(), run, run + 1);
}

Iterations Iterations::atBounds(ParallelOp loop) const {
  Iterations whole = *this;
  whole.extents = getAsIndexOpFoldResult(loop.getContext(), loop.getBounds());
  return whole;
}

int64_t Iterations::getCount() const {
  int64_t count = 1;
  for (const Digit &digit : digits)
    count *= digit.radix;
  return count;
}

bool Iterations::isRagged(int dim) const {
  return !isConstantIntValue(extents[dim], layout.getCoverage(dim));
}

Value Iterations::sumDigits(CodeBuilder &b, Position at,
                            function_ref<int64_t(const Digit &)> weigh) const {
  Fields fields;
  int64_t width = at.width;
  for (const Digit &digit : digits) {
    fields.add({fields.getCount(), digit.radix / width, weigh(digit) * width});
    width = 1;
  }
  return b.evaluate(fields, at.counter, fields.getCount());
}

SmallVector<Value> Iterations::getIndices(CodeBuilder &b, Position at) const {
  SmallVector<Value> indices;
  for (int dim : llvm::seq<int>(extents.size())) {
    Value local = sumDigits(b, at, [&](const Digit &digit) {
      return digit.dim == dim ? digit.stride : 0;
    });
    Value index = b.add(local, b.evaluateOnThread(layout.getThreadFields(dim)));
    indices.push_back(b.nameAfter(index, loopIndices[dim]));
  }
  return indices;
}

Value Iterations::isReal(CodeBuilder &b, ValueRange indices) const {
  Value holds;
  for (auto [dim, index] : llvm::enumerate(indices))
    if (isRagged(static_cast<int>(dim)))
      holds = b.both(holds, b.compare(arith::CmpIPredicate::slt, index,
                                      b.index(extents[dim])));
  return holds;
}

int64_t Iterations::getLocalStep(const Digit &digit) const {
  int64_t step = 1;
  for (const Digit &other : layout.getDigits(Level::Register))
    if (other.dim == digit.dim && other.stride < digit.stride)
      step *= other.radix;
  return step;
}

Value Iterations::getLocalIndex(CodeBuilder &b, Position at, int dim) const {
  return sumDigits(b, at, [&](const Digit &digit) {
    return digit.dim == dim ? getLocalStep(digit) : 0;
  });
}

static int64_t getLocalStride(const LayoutConstraint &constraint, size_t dim) {
  return constraint
      .getIndexedLayout(getLayout(constraint.getFragment()).getValue())
      ->getLocalStride(static_cast<int>(dim));
}

int64_t Iterations::getRegisterStep(const Digit &digit,
                                    const LayoutConstraint &constraint) const {
  const int *dim = llvm::find(constraint.dims, digit.dim);
  if (dim == constraint.dims.end())
    return 0;
  return getLocalStride(constraint, dim - constraint.dims.begin()) *
         getLocalStep(digit);
}

Value tile::getFirstRegister(CodeBuilder &b, const Access &access,
                             const LayoutConstraint &constraint) {
  Value first = b.index(0);
  for (auto [dim, index] : llvm::enumerate(access.indices)) {
    if (constraint.dims[dim] != kNoDim)
      continue;
    SmallVector<Operation *, 2> loops = *getLoopsToUnroll(index);
    for (Operation *loop : loops)
      loop->setAttr(kUnrollAttr, b.getUnitAttr());
    first = b.add(first, b.mul(b.index(getAsOpFoldResult(index)),
                               getLocalStride(constraint, dim)));
  }
  return first;
}

Value Iterations::getRegister(CodeBuilder &b, Position at, const Access &access,
                              const LayoutConstraint &constraint) const {
  Value moving = sumDigits(b, at, [&](const Digit &digit) {
    return getRegisterStep(digit, constraint);
  });
  return b.add(moving, getFirstRegister(b, access, constraint));
}

bool Iterations::hasConsecutiveRegisters(
    const LayoutConstraint &constraint) const {
  return !digits.empty() && getRegisterStep(digits.front(), constraint) == 1;
}

bool Iterations::spansFragment(const LayoutConstraint &constraint) const {
  for (auto [dim, extent] : llvm::enumerate(extents)) {
    if (!isRagged(static_cast<int>(dim)))
      continue;
    const int *follower = llvm::find(constraint.dims, dim);
    if (follower == constraint.dims.end() ||
        getConstantIntValue(extent).value_or(0) <
            constraint.getIndexedShape()[follower - constraint.dims.begin()])
      return false;
  }
  return true;
}

Fields tile::getStoringReplicas(ParallelOp loop) {
  Layout layout = loop.getLayoutAttr().getValue();
  return (writesTo(loop, Scope::Shared) ? layout.withBlocks({}) : layout)
      .getReplicaFields();
}
