//===- NormalizeAccesses.cpp - Everything becomes loads and stores --------===//

#include "CodeBuilder.h"
#include "Extents.h"
#include "Layouts/Branches.h"
#include "Layouts/LaunchPass.h"
#include "Layouts/OverlappingCopies.h"
#include "Layouts/Tiling.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/IRMapping.h"
#include "tile/Analysis/Overlap.h"
#include "tile/Dialect/IndexAnalysis.h"
#include "tile/Dialect/Limits.h"
#include "tile/Dialect/Reduction.h"

namespace mlir::tile {
#define GEN_PASS_DEF_NORMALIZEACCESSESPASS
#include "tile/Transforms/Passes.h.inc"
} // namespace mlir::tile

using namespace mlir;
using namespace mlir::tile;

/// What each thread does for one tile of a loop that has no bound.
static constexpr int64_t kIterationsPerTile = 32;

static LogicalResult replaceUpstreamAccess(Operation *op) {
  CodeBuilder b(op);
  auto load = dyn_cast<memref::LoadOp>(op);
  Value buffer = op->getOperand(load ? 0 : 1);
  if (getElementType(buffer) != getValueType(buffer.getType()))
    return op->emitOpError()
           << "cannot take elements of " << getElementType(buffer)
           << "; use 'tile.load' and 'tile.store'";
  if (load)
    load.replaceAllUsesWith(LoadOp::create(b, op->getLoc(), load.getType(),
                                           buffer, load.getIndices(), nullptr)
                                .getResult());
  else
    StoreOp::create(b, op->getOperand(0), buffer,
                    op->getOperands().drop_front(2));
  op->erase();
  return success();
}

static void emitSerialLoops(CodeBuilder &b, ArrayRef<OpFoldResult> extents,
                            SmallVector<Value> indices,
                            function_ref<void(ValueRange)> body) {
  if (indices.size() == extents.size())
    return body(indices);
  OpFoldResult extent = extents[indices.size()];
  auto descend = [&](Value index) {
    indices.push_back(index);
    emitSerialLoops(b, extents, indices, body);
  };
  std::optional<int64_t> count = getConstantIntValue(extent);
  if (count && *count <= kMaxThreadElements)
    b.unroll(*count, "i", descend);
  else
    b.loop(b.index(extent), 1, "i", descend);
}

/// For a copy or a fill. With a private operand, each thread does all of it.
static void emitLoops(Operation *op, CodeBuilder &b,
                      ArrayRef<OpFoldResult> extents,
                      function_ref<void(ValueRange)> body) {
  if (isCollective(op))
    b.parallel(extents, body);
  else
    emitSerialLoops(b, extents, {}, body);
}

static void expandFill(FillOp op) {
  CodeBuilder b(op);
  emitLoops(op, b, getExtents(b, op.getBuffer()), [&](ValueRange indices) {
    StoreOp::create(b, op.getValue(), op.getBuffer(), indices);
  });
  op.erase();
}

/// A call sees to it that long arguments do not overlap in part.
static bool mustReadFirst(const Overlap &overlap) {
  return overlap.isHazard() &&
         (getRoot(overlap.from.base) == getRoot(overlap.to.base) ||
          overlap.isSmall());
}

static LogicalResult expandCopy(CopyOp op) {
  CodeBuilder b(op);
  SmallVector<CopyOp::Axis> axes = *op.getAxes();
  llvm::erase_if(axes, [](CopyOp::Axis axis) { return axis.extent == 1; });
  auto extents = llvm::map_to_vector(axes, [&](CopyOp::Axis axis) {
    if (!ShapedType::isDynamic(axis.extent))
      return OpFoldResult(b.getIndexAttr(axis.extent));
    return op.takesSourceShape() ? getExtent(b, op.getSource(), axis.sourceDim)
                                 : getExtent(b, op.getDest(), axis.destDim);
  });
  auto getOrigin = [&](Value buffer, ValueRange given) {
    SmallVector<Value> origin(given);
    origin.resize(getShape(buffer).size(), b.index(0));
    return origin;
  };
  SmallVector<Value> from = getOrigin(op.getSource(), op.getSourceIndices());
  SmallVector<Value> to = getOrigin(op.getDest(), op.getDestIndices());

  auto read = [&](ValueRange indices) {
    SmallVector<Value> at = from;
    for (auto [axis, index] : llvm::zip_equal(axes, indices))
      at[axis.sourceDim] = b.add(at[axis.sourceDim], index);
    Type element = getElementType(op.getSource());
    Value value = LoadOp::create(b, getValueType(element), op.getSource(), at,
                                 op.getPad());
    return convertScalar(b, value, element, getElementType(op.getDest()));
  };
  auto write = [&](Value value, ValueRange indices) {
    SmallVector<Value> at = to;
    for (auto [axis, index] : llvm::zip_equal(axes, indices))
      at[axis.destDim] = b.add(at[axis.destDim], index);
    StoreOp::create(b, value, op.getDest(), at);
  };
  auto forEach = [&](ArrayRef<OpFoldResult> tile,
                     function_ref<void(ValueRange)> body) {
    emitLoops(op, b, tile, body);
  };

  SmallVector<Overlap, 1> overlaps = Overlap::collect(op);
  if (llvm::none_of(overlaps, mustReadFirst))
    forEach(extents,
            [&](ValueRange indices) { write(read(indices), indices); });
  else if (failed(copyThroughRegisters(b, overlaps.front(),
                                       {extents, forEach, read, write})))
    return failure();
  op.erase();
  return success();
}

/// The dimensions that accumulations reduce over, last first, if it pays to cut
/// those. An output's would turn its count into a mere bound.
static SmallVector<int> getReducedDims(ParallelOp op, const Tiling &tiling,
                                       int64_t threads, bool mustCut) {
  SmallVector<AccumulateOp> accumulates;
  op.walk([&](AccumulateOp accumulate) { accumulates.push_back(accumulate); });
  bool indexesFragments =
      llvm::any_of(Access::collect(op), [](const Access &access) {
        return getScope(access.getBuffer()) == Scope::Fragment;
      });
  bool keepsOrder = llvm::any_of(accumulates, [](AccumulateOp it) {
    return !getReducer(it)->getTraits().commutes;
  });
  bool isLong = tiling.getTileSize() > 2 * threads * kIterationsPerTile;
  if (accumulates.empty() ||
      !(indexesFragments ? mustCut && keepsOrder : isLong))
    return {};

  IndexAnalysis analysis;
  SmallVector<int> dims;
  for (BlockArgument index : llvm::reverse(op.getIndices())) {
    auto isReduced = [&](AccumulateOp accumulate) {
      return llvm::all_of(accumulate.getIndices(), [&](Value at) {
        return analysis.get(at).getAxis(index.getArgNumber()).slope == 0;
      });
    };
    if (llvm::all_of(accumulates, isReduced))
      dims.push_back(static_cast<int>(index.getArgNumber()));
  }
  return dims;
}

/// Last first. Short dimensions stay whole if they can: they may index
/// fragments.
static SmallVector<int> chooseCuts(ParallelOp op, const Tiling &tiling,
                                   int64_t threads) {
  auto addLongDims = [&](SmallVector<int> dims) {
    int64_t whole = 1;
    for (int dim : llvm::reverse(llvm::seq<int>(op.getIndices().size()))) {
      int64_t bound = tiling.getTileShape()[dim];
      if (llvm::is_contained(dims, dim))
        continue;
      if (ShapedType::isDynamic(bound) ||
          bound > threads * kMaxThreadElements / whole)
        dims.push_back(dim);
      else
        whole *= bound;
    }
    return dims;
  };
  return addLongDims(
      getReducedDims(op, tiling, threads, !addLongDims({}).empty()));
}

static void cutIntoTiles(ParallelOp op) {
  CodeBuilder b(op);
  int64_t threads = b.getLaunch().getSpanThreads();
  SmallVector<OpFoldResult> extents = op.getExtents();
  Tiling tiling(extents);
  SmallVector<int> dims = chooseCuts(op, tiling, threads);
  if (dims.empty() || op.getLayoutAttr())
    return;

  tiling.cut(dims, threads * kIterationsPerTile);
  std::ranges::reverse(dims);
  tiling.forEachTile(b, dims, [&] {
    for (int dim : dims)
      extents[dim] = tiling.getTileExtent(b, dim);
    auto tile = ParallelOp::create(b, extents);
    b.setInsertionPointToStart(tile.getBody());
    IRMapping mapping;
    for (auto [dim, index] : llvm::enumerate(tile.getIndices())) {
      Value original = op.getIndices()[dim];
      mapping.map(original, b.add(tiling.getOffset(b, static_cast<int>(dim)),
                                  b.nameAfter(index, original)));
    }
    for (Operation &nested : op.getBody()->without_terminator())
      b.clone(nested, mapping);
  });
  op.erase();
}

namespace {
struct NormalizeAccesses
    : LaunchPass<tile::impl::NormalizeAccessesPassBase<NormalizeAccesses>> {
  FailureOr<bool> runOnLaunch(LaunchOp launch) override {
    for (Operation *op : collectOps<memref::LoadOp, memref::StoreOp>(launch))
      if (failed(replaceUpstreamAccess(op)))
        return failure();
    for (Operation *op : collectOps<FillOp>(launch))
      expandFill(cast<FillOp>(op));
    for (Operation *op : collectOps<CopyOp>(launch))
      if (failed(expandCopy(cast<CopyOp>(op))))
        return failure();
    for (Operation *op : collectOps<ParallelOp>(launch)) {
      leaveBranches(cast<ParallelOp>(op));
      cutIntoTiles(cast<ParallelOp>(op));
    }
    return true;
  }
};
} // namespace
