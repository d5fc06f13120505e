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

/// The 32 banks hold this many bytes side by side.
static constexpr int64_t kWidestSwizzle = 128;

static SmallVector<ParallelOp> getAccumulatorLoops(LaunchOp launch) {
  SmallVector<ParallelOp> loops;
  for (Operation *op : collectOps<ParallelOp>(launch))
    if (auto loop = cast<ParallelOp>(op);
        loop.getIndices().size() == 2 &&
        isAccumulatorLayout(loop.getLayoutAttr().getValue()))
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
         pattern.steps[1].nominalWidth > layout.getRunLength(1);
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
    shape[1] = llvm::alignTo(shape[1], kMaxAccessBytes);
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

/// Rows of an odd number of chunks are staggered as they are.
static void swizzle(Value buffer) {
  if (getScope(buffer) != Scope::Shared)
    return;
  auto alloc = getRoot(buffer).getDefiningOp<AllocOp>();
  ArrayRef<int64_t> shape = getShape(alloc);
  if (alloc.getSwizzle() || shape.size() < 2 ||
      ShapedType::getNumElements(shape.drop_back()) == 1)
    return;
  int64_t span =
      std::gcd(shape.back() * getStorageBytes(alloc.getType()), kWidestSwizzle);
  if (span > kMaxAccessBytes)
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
    for (Operation *gemm : gemms)
      llvm::for_each(gemm->getOperands(), swizzle);
    for (ParallelOp loop : getAccumulatorLoops(launch))
      for (const Access &access : Access::collect(loop))
        swizzle(access.getBuffer());
    return true;
  }
};
} // namespace
