//===- Interior.cpp - Whether a tile lies clear of every edge -------------===//

#include "Threads/Interior.h"

#include "Folding.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"
#include "tile/Analysis/Slices.h"
#include "tile/Dialect/IndexAnalysis.h"

using namespace mlir;
using namespace mlir::tile;

/// Small enough that an index cannot wrap around between two corners.
static constexpr int64_t kSteepestSlope = int64_t{1} << 24;

/// Whether no index of the access ever falls as one of the loop's rises.
static bool isRising(const Access &access, ParallelOp loop) {
  if (loop.getRegion().isAncestor(access.getBuffer().getParentRegion()) ||
      failed(getPureSlice(access.indices, loop)))
    return false;
  IndexAnalysis analysis;
  return llvm::all_of(access.indices, [&](Value index) {
    return llvm::all_of(analysis.get(index).axes, [](IndexFacts::Axis axis) {
      int64_t slope = axis.slope.value_or(-1);
      return slope >= 0 && slope <= kSteepestSlope;
    });
  });
}

static Value testCorner(CodeBuilder &b, ParallelOp loop, const Access &access,
                        ValueRange corner, const Addressing &addressing) {
  IRMapping mapping;
  mapping.map(loop.getIndices(), corner);
  SmallVector<Operation *> slice = *getPureSlice(access.indices, loop);
  for (Operation *op : slice) {
    Operation *copy = b.clone(*op, mapping);
    if (SmallVector<Value> folded; succeeded(foldExactly(b, copy, folded)))
      mapping.map(op->getResults(), folded);
  }
  auto indices = llvm::map_to_vector(access.indices, [&](Value index) {
    return mapping.lookupOrDefault(index);
  });
  return addressing
      .locate(b, access.getBuffer(), indices,
              addressing.getUnprovedDims(access))
      .isInside;
}

Value tile::testInterior(CodeBuilder &b, ParallelOp loop,
                         const Addressing &addressing) {
  auto unproved =
      llvm::filter_to_vector(Access::collect(loop), [&](const Access &access) {
        return isInMemory(access.getBuffer()) &&
               addressing.getUnprovedDims(access).any();
      });
  if (llvm::any_of(loop.getBounds(), [](int64_t most) { return most < 1; }) ||
      !llvm::all_of(unproved,
                    [&](const Access &it) { return isRising(it, loop); }))
    return nullptr;

  Value holds;
  SmallVector<Value> first, last;
  Layout layout = loop.getLayoutAttr().getValue();
  for (auto [dim, extent, bound] :
       llvm::enumerate(loop.getExtents(), loop.getBounds())) {
    first.push_back(b.index(0));
    last.push_back(b.index(bound - 1));
    // Where each warp has a range of its own, only one of them meets the edge.
    if (int64_t span = layout.getWarpSpan(dim); 2 * span <= bound)
      last.back() =
          b.min(b.add(b.evaluateOnThread(layout.getWarpFields(dim)), span - 1),
                last.back());
    holds = b.both(holds, b.compare(arith::CmpIPredicate::sgt, b.index(extent),
                                    last.back()));
  }
  for (const Access &access : unproved)
    for (ValueRange corner : {ValueRange(first), ValueRange(last)})
      holds = b.both(holds, testCorner(b, loop, access, corner, addressing));
  return holds && !matchPattern(holds, m_Constant()) ? holds : nullptr;
}
