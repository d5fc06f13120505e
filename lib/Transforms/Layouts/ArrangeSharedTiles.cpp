//===- ArrangeSharedTiles.cpp - Shared memory around the tensor cores -----===//
//
// Under an accumulator's layout a warp touches eight rows at once, and a few
// bytes of each. In global memory that wastes sectors, and in shared memory
// the rows fall in the same banks.
//
//===----------------------------------------------------------------------===//

#include "CodeBuilder.h"
#include "Layouts/LaunchPass.h"
#include "PassOrder.h"
#include "mlir/IR/IRMapping.h"
#include "tile/Analysis/AccessPattern.h"
#include "tile/Analysis/GemmOperands.h"
#include "tile/Analysis/LayoutAnalysis.h"
#include "tile/Analysis/Slices.h"
#include "tile/Dialect/Annotations.h"
#include "tile/Dialect/Architecture.h"
#include "tile/Layout/Mma.h"

namespace mlir::tile {
#define GEN_PASS_DEF_ARRANGESHAREDTILESPASS
#include "tile/Transforms/Passes.h.inc"
} // namespace mlir::tile

using namespace mlir;
using namespace mlir::tile;

/// Whether it goes over a matrix under an accumulator's layout. Dimensions of
/// extent 1 may come before the columns.
static bool isAccumulatorLoop(ParallelOp loop) {
  SmallVector<int64_t> bounds = loop.getBounds();
  int columns = static_cast<int>(bounds.size()) - 1;
  if (columns < 1)
    return false;
  auto rows = static_cast<int>(
      std::max_element(bounds.begin(), bounds.end() - 1) - bounds.begin());
  return ShapedType::getNumElements(ArrayRef(bounds).drop_back()) ==
             bounds[rows] &&
         isAccumulatorLayout(
             loop.getLayoutAttr().getValue().project({rows, columns}));
}

static SmallVector<ParallelOp> getAccumulatorLoops(LaunchOp launch) {
  SmallVector<ParallelOp> loops;
  for (Operation *op : collectOps<ParallelOp>(launch))
    if (auto loop = cast<ParallelOp>(op); isAccumulatorLoop(loop))
      loops.push_back(loop);
  return loops;
}

/// Of the shared buffers that are still to be used when `op` is reached.
static int64_t getLiveSharedBytes(Operation *op, LaunchOp launch) {
  SetVector<Value> live;
  for (Operation *rest = launch.getBody()->findAncestorOpInBlock(*op); rest;
       rest = rest->getNextNode())
    rest->walk([&](Operation *user) {
      for (Value operand : user->getOperands())
        if (getScope(operand) == Scope::Shared)
          live.insert(getRoot(operand));
    });
  int64_t bytes = 0;
  for (Value root : live)
    bytes += getAllocatedBytes(root);
  return bytes;
}

static bool wastesSectors(const AccessPattern &pattern, const Layout &layout) {
  Value buffer = pattern.access.getBuffer();
  return pattern.access.writes() && getScope(buffer) == Scope::Global &&
         kMmaColumns * getStorageBytes(buffer.getType()) < kSectorBytes &&
         pattern.steps.back().nominalWidth >
             layout.getRunLength(static_cast<int>(pattern.steps.size()) - 1);
}

/// Sends the store to a shared tile, which a loop of its own then writes out.
static void storeThrough(MemRefType type, const Access &store,
                         ParallelOp loop) {
  CodeBuilder b(store.op);
  b.setInsertionPoint(loop);
  Value tile =
      AllocOp::create(b, type, getBufferName(store.getBuffer()) + "_tile");
  b.setInsertionPointAfter(loop);
  auto writeOut = ParallelOp::create(b, loop.getExtents());
  b.setInsertionPointToStart(writeOut.getBody());

  Value value = store.op->getOperand(0);
  IRMapping mapping;
  mapping.map(loop.getIndices(), writeOut.getIndices());
  SmallVector<Operation *> slice =
      *getPureSlice(getAddressOperands(store), loop);
  for (Operation *op : slice)
    b.clone(*op, mapping);
  Value staged = LoadOp::create(b, value.getType(), tile, writeOut.getIndices(),
                                /*pad=*/nullptr);
  b.clone(*store.op, mapping)->setOperand(0, staged);
  writeOut.setLayoutAttr(LayoutAttr::get(
      b.getContext(), chooseMemoryLayout(writeOut, loop.getBounds())));

  b.setInsertionPoint(store.op);
  StoreOp::create(b, value, tile, loop.getIndices());
  store.op->erase();
}

/// Takes narrow stores of accumulators to global memory through shared memory.
static void widenAccumulatorStores(LaunchOp launch) {
  // The other half is left to pipelines' stages and reductions' scratch.
  int64_t room = Architecture::of(launch).maxSharedBytes / 2;
  for (ParallelOp loop : getAccumulatorLoops(launch)) {
    SmallVector<int64_t> shape = loop.getBounds();
    if (llvm::is_contained(shape, 0))
      continue;
    shape.back() = llvm::alignTo(shape.back(), kMaxAccessBytes);
    for (const AccessPattern &pattern : AccessPattern::collect(loop)) {
      if (!wastesSectors(pattern, loop.getLayoutAttr().getValue()))
        continue;
      auto type = MemRefType::get(
          shape, getElementType(pattern.access.getBuffer()), AffineMap(),
          getMemorySpace(launch.getContext(), Scope::Shared));
      int64_t bytes = type.getNumElements() * getStorageBytes(type);
      if (getLiveSharedBytes(loop, launch) + bytes <= room)
        storeThrough(type, pattern.access, loop);
    }
  }
}

static void swizzle(Value buffer) {
  if (getScope(buffer) != Scope::Shared)
    return;
  auto alloc = getRoot(buffer).getDefiningOp<AllocOp>();
  if (int64_t span = getSwizzleBytes(alloc))
    alloc.setSwizzle(span);
}

namespace {
struct ArrangeSharedTiles
    : LaunchPass<tile::impl::ArrangeSharedTilesPassBase<ArrangeSharedTiles>> {
  FailureOr<bool> runOnLaunch(LaunchOp launch) override {
    if (failed(checkLaidOut(launch)))
      return failure();
    SmallVector<Operation *> gemms = collectOps<GemmOp>(launch);
    if (gemms.empty() && getAccumulatorLoops(launch).empty())
      return false;
    widenAccumulatorStores(launch);
    for (Operation *gemm : gemms) {
      llvm::for_each(gemm->getOperands(), swizzle);
      // The hardware's swizzle goes by the address.
      if (runsOnWarpgroups(cast<GemmOp>(gemm)))
        for (Value operand :
             llvm::make_filter_range(gemm->getOperands(), isInMemory))
          getRoot(operand).getDefiningOp<AllocOp>().setAlignment(
              kSwizzlePeriodBytes);
    }
    for (ParallelOp loop : getAccumulatorLoops(launch))
      for (const Access &access : Access::collect(loop))
        swizzle(access.getBuffer());
    return true;
  }
};
} // namespace
