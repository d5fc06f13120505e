//===- ShiftLoops.cpp - Loops over a part of a fragment -------------------===//
//
// No layout fits `x[i + offset]`, so all of x would go through shared memory.
// Instead, whichever thread holds an element runs the iteration that uses it.
//
//===----------------------------------------------------------------------===//

#include "Layouts/ShiftLoops.h"

#include "CodeBuilder.h"
#include "mlir/IR/IRMapping.h"
#include "tile/Dialect/IndexAnalysis.h"

using namespace mlir;
using namespace mlir::tile;

using arith::CmpIPredicate;

/// A smaller fragment is cheap to stage.
static constexpr int64_t kLeastBytes = 16 << 10;
/// The fragment has at most so many elements for each iteration.
static constexpr int64_t kMostIdle = 4;

static bool isArithmetic(Operation *op) {
  return op && isPure(op) && op->getNumRegions() == 0 &&
         op->getNumResults() == 1;
}

static bool areEqual(Value first, Value second) {
  Operation *a = first.getDefiningOp(), *b = second.getDefiningOp();
  auto compare = [](Value x, Value y) { return success(areEqual(x, y)); };
  return first == second || (isArithmetic(a) && isArithmetic(b) &&
                             OperationEquivalence::isEquivalentTo(
                                 a, b, compare, /*markEquivalent=*/nullptr,
                                 OperationEquivalence::IgnoreLocations));
}

/// What a value is in the loop's first iteration, or null if more than
/// arithmetic decides that.
static Value findFirst(CodeBuilder &b, ParallelOp loop, Value value,
                       IRMapping &firsts) {
  if (!loop.getRegion().isAncestor(value.getParentRegion()))
    return value;
  if (llvm::is_contained(loop.getIndices(), value))
    firsts.map(value, b.index(0));
  Operation *op = value.getDefiningOp();
  if (!firsts.contains(value) && isArithmetic(op) &&
      llvm::all_of(op->getOperands(),
                   [&](Value it) { return findFirst(b, loop, it, firsts); }))
    b.clone(*op, firsts);
  return firsts.lookupOrNull(value);
}

/// Whether each index is the loop's own plus an offset, and some offset may not
/// be 0.
static bool isShifted(ParallelOp loop, ValueRange indices) {
  size_t rank = loop.getIndices().size();
  if (indices.size() != rank || llvm::equal(indices, loop.getIndices()))
    return false;
  IndexAnalysis analysis;
  for (auto [dim, index] : llvm::enumerate(indices))
    for (size_t axis : llvm::seq(rank))
      if (analysis.get(index).getAxis(axis).slope != (axis == dim ? 1 : 0))
        return false;
  return true;
}

static bool isWorthShifting(ParallelOp loop, ArrayRef<Access> accesses) {
  auto getCount = [](Value buffer) {
    return ShapedType::getNumElements(getShape(buffer));
  };
  Value fragment = accesses.front().getBuffer();
  auto isAlike = [&](const Access &other) {
    return isa<LoadOp, StoreOp>(other.op) &&
           getShape(other.getBuffer()) == getShape(fragment) &&
           llvm::equal(other.indices, accesses.front().indices, areEqual);
  };
  return !loop.getLayoutAttr() && getConstantIntValues(loop.getExtents()) &&
         getCount(fragment) * getStorageBytes(fragment.getType()) >=
             kLeastBytes &&
         getCount(fragment) / kMostIdle <=
             ShapedType::getNumElements(loop.getBounds()) &&
         llvm::all_of(accesses, isAlike) &&
         !loop.walk([](AccumulateOp) { return WalkResult::interrupt(); })
              .wasInterrupted();
}

static Value isWithin(CodeBuilder &b, ValueRange indices,
                      ArrayRef<int64_t> shape) {
  Value holds;
  for (auto [index, extent] : llvm::zip_equal(indices, shape))
    holds =
        b.both(holds, b.compare(CmpIPredicate::ult, index, b.index(extent)));
  return holds;
}

/// Runs the loop's body on these indices, and gives the copies of `accesses`.
static SmallVector<Operation *> repeatBody(CodeBuilder &b, ParallelOp loop,
                                           ValueRange indices,
                                           ArrayRef<Access> accesses) {
  IRMapping mapping;
  mapping.map(loop.getIndices(), indices);
  for (Operation &op : loop.getBody()->without_terminator())
    b.clone(op, mapping);
  return llvm::map_to_vector(accesses, [&](const Access &access) {
    return mapping.lookup(access.op);
  });
}

/// The iterations that miss the fragment read its pad, and write nothing to it.
static void emitMisses(CodeBuilder &b, ParallelOp loop, ValueRange offsets,
                       ArrayRef<Access> accesses) {
  b.parallel(loop.getBounds(), [&](ValueRange indices) {
    SmallVector<Value> at;
    for (auto [index, offset] : llvm::zip_equal(indices, offsets))
      at.push_back(b.add(index, offset));
    Value hits = isWithin(b, at, getShape(accesses.front().getBuffer()));
    if (!hits)
      return;
    b.when(b.negate(hits), [&] {
      for (Operation *op : repeatBody(b, loop, indices, accesses)) {
        if (auto load = dyn_cast<LoadOp>(op)) {
          CodeBuilder here(op);
          load.replaceAllUsesWith(load.getPad()
                                      ? load.getPad()
                                      : createScalar(here, load.getType(), 0));
        }
        op->erase();
      }
    });
  });
}

bool tile::shiftOntoFragment(ParallelOp loop) {
  SmallVector<Access> accesses = Access::collect(loop);
  llvm::erase_if(accesses, [](const Access &access) {
    return getScope(access.getBuffer()) != Scope::Fragment;
  });
  if (accesses.empty() || !isWorthShifting(loop, accesses) ||
      !isShifted(loop, accesses.front().indices))
    return false;
  CodeBuilder b(loop);
  IRMapping firsts;
  auto offsets =
      llvm::map_to_vector(accesses.front().indices, [&](Value index) {
        return findFirst(b, loop, index, firsts);
      });
  if (llvm::is_contained(offsets, nullptr) ||
      llvm::all_of(offsets, [](Value it) {
        return IndexAnalysis().isKnownInRange(
            it, Builder(it.getContext()).getIndexAttr(1));
      }))
    return false;

  b.parallel(getShape(accesses.front().getBuffer()), [&](ValueRange at) {
    SmallVector<Value> indices;
    for (auto [index, offset] : llvm::zip_equal(at, offsets))
      indices.push_back(b.sub(index, offset));
    b.when(isWithin(b, indices, loop.getBounds()), [&] {
      for (Operation *op : repeatBody(b, loop, indices, accesses)) {
        if (auto load = dyn_cast<LoadOp>(op))
          load.getIndicesMutable().assign(at);
        else
          cast<StoreOp>(op).getIndicesMutable().assign(at);
      }
    });
  });
  emitMisses(b, loop, offsets, accesses);
  loop.erase();
  return true;
}
