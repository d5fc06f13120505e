//===- GemmOperands.cpp - What tensor cores take as it is -----------------===//

#include "tile/Analysis/GemmOperands.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "tile/Analysis/AccessPattern.h"
#include "tile/Analysis/Placement.h"
#include "tile/Dialect/Annotations.h"
#include "tile/Dialect/Architecture.h"
#include "tile/Dialect/IndexAnalysis.h"

using namespace mlir;
using namespace mlir::tile;

bool tile::isUsedInPlace(OpOperand &operand) {
  auto op = cast<GemmOp>(operand.getOwner());
  Value buffer = operand.get();
  if (&operand == &op.getCMutable())
    return isWholeFragment(buffer) && !getElementType(buffer).isFloat(16);
  if (op.getK() % kMmaK != 0)
    return false;
  if (getScope(buffer) == Scope::Shared)
    return !getElementType(buffer).isFloat(16) ||
           (hasAlignedRows(buffer) &&
            getAllocatedBytes(getRoot(buffer)) % kMaxAccessBytes == 0);
  return isWholeFragment(buffer) && &operand == &op.getAMutable();
}

/// Rows of an odd number of chunks are staggered as they are.
int64_t tile::getSwizzleBytes(AllocOp alloc) {
  if (alloc.getSwizzle())
    return alloc.getSwizzleAttr().getInt();
  ArrayRef<int64_t> shape = getShape(alloc);
  if (shape.size() < 2 || ShapedType::getNumElements(shape.drop_back()) == 1)
    return 0;
  int64_t span =
      std::gcd(shape.back() * getStorageBytes(alloc.getType()), kWidestSwizzle);
  return span > kMaxAccessBytes ? span : 0;
}

/// Whether a descriptor can point to each instruction's part of a shared
/// operand. If its rows run across K, the parts start `every` so many columns.
static bool fitsDescriptors(Value buffer, bool runsAcrossK, int64_t every) {
  auto root = getRoot(buffer).getDefiningOp<AllocOp>();
  int64_t panel = getSwizzleBytes(root) / getStorageBytes(buffer.getType());
  if (panel == 0 || getShape(root).take_back(2).front() % kSwizzleRows != 0 ||
      (runsAcrossK && every % panel != 0))
    return false;
  auto isMultiple = [](OpFoldResult index, int64_t unit) {
    return IndexAnalysis().getTrailingZeros(index) >=
           llvm::countr_zero<uint64_t>(unit);
  };
  for (; buffer != root; buffer = buffer.getDefiningOp()->getOperand(0)) {
    auto slice = buffer.getDefiningOp<memref::SubViewOp>();
    if (!slice) {
      if (!isa<memref::CastOp, SlotOp>(buffer.getDefiningOp()))
        return false;
      continue;
    }
    SmallVector<OpFoldResult> offsets = slice.getMixedOffsets();
    size_t rank = offsets.size();
    llvm::SmallBitVector dropped = slice.getDroppedDims();
    if (!slice.hasUnitStride() || dropped[rank - 1] || dropped[rank - 2] ||
        !isMultiple(offsets[rank - 2], kSwizzleRows) ||
        !isMultiple(offsets[rank - 1], runsAcrossK ? panel : kMmaK))
      return false;
  }
  return true;
}

static bool hasPipelinedGemm(LaunchOp launch) {
  WalkResult walk = launch.walk([](GemmOp gemm) {
    for (Operation *op = gemm; op; op = op->getParentOp())
      if (op->hasAttr(kStagesAttr))
        return WalkResult::interrupt();
    return WalkResult::advance();
  });
  return walk.wasInterrupted();
}

/// Those with the widest instructions come first.
static SmallVector<Layout, 2> listWarpgroupLayouts(GemmOp op) {
  auto launch = op->getParentOfType<LaunchOp>();
  auto threads = static_cast<int64_t>(launch.getThreads());
  if (!Architecture::of(op).hasWarpgroups() || launch.getCluster() > 1 ||
      threads % kWarpgroupThreads != 0 ||
      !getElementType(op.getA()).isFloat(16) ||
      !isUsedInPlace(op.getAMutable()) || !isUsedInPlace(op.getBMutable()) ||
      (isInMemory(op.getA()) &&
       !fitsDescriptors(op.getA(), op.getTransposeA(), kWgmmaRows)) ||
      !hasPipelinedGemm(launch))
    return {};
  ArrayRef<int64_t> shape = getShape(op.getC());
  int64_t groups = threads / kWarpgroupThreads;
  SmallVector<Layout, 2> layouts;
  for (int64_t across = 1; across <= groups; ++across)
    if (groups % across == 0 &&
        fitsDescriptors(op.getB(), !op.getTransposeB(),
                        across == 1 ? 0 : shape[1] / across))
      if (std::optional<Layout> layout =
              getWarpgroupLayout(shape[0], shape[1], groups / across, across))
        layouts.push_back(*layout);
  return layouts;
}

Layout tile::getPolicyLayout(GemmOp op) {
  ArrayRef<int64_t> shape = getShape(op.getC());
  WarpPolicy policy =
      op.getPolicy() ? *parseWarpPolicy(*op.getPolicy()) : WarpPolicy::Square;
  SmallVector<Layout, 2> layouts = listWarpgroupLayouts(op);
  if (policy == WarpPolicy::FullRow)
    llvm::erase_if(layouts, [&](const Layout &layout) {
      return layout.getWarpSpan(1) < shape[1];
    });
  if (!layouts.empty())
    return policy == WarpPolicy::FullCol ? layouts.back() : layouts.front();
  return getAccumulatorLayout(shape[0], shape[1],
                              op->getParentOfType<LaunchOp>().getWarpCount(),
                              policy);
}

bool tile::runsOnWarpgroups(GemmOp op) {
  LayoutAttr layout = getLayout(op.getC());
  return layout &&
         llvm::is_contained(listWarpgroupLayouts(op), layout.getValue());
}

bool tile::isReadyToDistribute(GemmOp op) {
  if (!llvm::all_of(op->getOpOperands(), isUsedInPlace))
    return false;
  LayoutAttr layout = getLayout(op.getC());
  return layout && isAccumulatorLayout(layout.getValue()) &&
         llvm::all_of(getLayoutConstraints(op),
                      [&](const LayoutConstraint &constraint) {
                        return constraint.fits({layout.getValue()});
                      });
}
