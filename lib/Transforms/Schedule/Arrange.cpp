//===- Arrange.cpp - Layouts from threads and widths ----------------------===//

#include "Schedule/Arrange.h"

#include "Extents.h"
#include "Launches.h"
#include "mlir/IR/Dominance.h"
#include "mlir/IR/PatternMatch.h"
#include "mlir/Transforms/CSE.h"
#include "tile/Dialect/Annotations.h"

#include <numeric>

using namespace mlir;
using namespace mlir::tile;

FailureOr<SmallVector<int64_t>>
tile::getBounds(Operation *op, Value buffer, ArrayRef<OpFoldResult> extents) {
  SmallVector<int64_t> bounds;
  for (auto [dim, extent] : llvm::enumerate(extents)) {
    int64_t bound = getUpperBound(extent);
    if (ShapedType::isDynamic(bound))
      return op->emitError()
             << "these options need a tile, but no constant bounds dim " << dim
             << " of '" << getBufferName(buffer) << "'";
    bounds.push_back(std::max<int64_t>(bound, 1));
  }
  return bounds;
}

/// The last dimension is served first, and the first takes what is left.
static SmallVector<int64_t> spreadThreads(ArrayRef<int64_t> shape,
                                          ArrayRef<int64_t> runs,
                                          int64_t threads) {
  SmallVector<int64_t> counts(shape.size());
  for (size_t dim : llvm::reverse(llvm::seq(shape.size()))) {
    int64_t useful = llvm::bit_ceil(llvm::divideCeil(shape[dim], runs[dim]));
    counts[dim] = dim == 0 ? threads : std::gcd(threads, useful);
    threads /= counts[dim];
  }
  return counts;
}

/// Threads are numbered in row-major order, and each takes a run at a time.
static Layout dealRuns(ArrayRef<int64_t> shape, ArrayRef<int64_t> runs,
                       ArrayRef<int64_t> threads) {
  Digits registers, lanes, warps;
  int64_t lanesLeft = kWarpSize;
  for (int dim : llvm::reverse(llvm::seq<int>(shape.size()))) {
    int64_t inWarp = std::gcd(threads[dim], lanesLeft);
    int64_t round = runs[dim] * threads[dim];
    registers.push_back({runs[dim], dim, 1});
    lanes.push_back({inWarp, dim, runs[dim]});
    warps.push_back({threads[dim] / inWarp, dim, runs[dim] * inWarp});
    registers.push_back(
        {llvm::divideCeilSigned(shape[dim], round), dim, round});
    lanesLeft /= inWarp;
  }
  return {registers, lanes, warps};
}

static int64_t countThreads(Operation *op) {
  return op->getParentOfType<LaunchOp>().getWarpCount() * kWarpSize;
}

static Layout chooseSourceLayout(ReduceOp op, ArrayRef<int64_t> shape) {
  Reduction reduction = Reduction::get(op);
  SmallVector<int64_t> runs(shape.size(), 1);
  SmallVector<int> kept = reduction.getKeptDims(op.getDests().front());
  llvm::erase(kept, kNoDim);
  if (!kept.empty())
    runs[kept.back()] = op.getWriteWidthAttr() ? *op.getWriteWidth() : 1;

  if (std::optional<int64_t> width = op.getReadWidth()) {
    runs.back() = *width;
  } else {
    int64_t widest =
        kMaxAccessBytes / getStorageBytes(op.getSources().front().getType());
    runs.back() = std::gcd(
        widest, llvm::divideCeilSigned(shape.back(), op.getThreads()->back()));
  }
  if (std::optional<ArrayRef<int64_t>> threads = op.getThreads())
    return dealRuns(shape, runs, *threads);
  return dealRuns(shape, runs, spreadThreads(shape, runs, countThreads(op)));
}

/// Unlike `mayWrite`, this covers fragments, and writes that name no buffer.
static bool mayChange(Operation *op, Value buffer) {
  auto effects = getEffectsRecursively(op);
  return !effects || llvm::any_of(*effects, [&](const auto &it) {
    return isa<MemoryEffects::Write>(it.getEffect()) &&
           (!it.getValue() || mayAlias(it.getValue(), buffer));
  });
}

/// A tile of this type that holds `source` when `op` runs.
static Value getCopy(Operation *op, Value source, FragmentType type,
                     SmallVectorImpl<CopyOp> &copies) {
  for (Operation *earlier = op->getPrevNode();
       earlier && !mayChange(earlier, source); earlier = earlier->getPrevNode())
    if (auto copy = dyn_cast<CopyOp>(earlier);
        llvm::is_contained(copies, copy) && copy.getSource() == source &&
        copy.getDest().getType() == type)
      return copy.getDest();

  CodeBuilder b(op);
  Value tile = AllocOp::create(b, type, getBufferName(source) + "_arranged");
  SmallVector<Value> corner(type.getRank(), b.index(0));
  copies.push_back(
      CopyOp::create(b, source, corner, tile, ValueRange(), nullptr, nullptr));
  return tile;
}

static LogicalResult arrange(ReduceOp op, SmallVectorImpl<CopyOp> &copies) {
  CodeBuilder b(op);
  Value first = op.getSources().front();
  SmallVector<OpFoldResult> extents = getExtents(b, first);
  FailureOr<SmallVector<int64_t>> shape = getBounds(op, first, extents);
  if (failed(shape))
    return failure();
  auto layout = LayoutAttr::get(b.getContext(), chooseSourceLayout(op, *shape));
  for (OpOperand &source : op.getSourcesMutable()) {
    Value tile =
        getCopy(op, source.get(),
                FragmentType::get(*shape, getElementType(source.get()), layout),
                copies);
    SmallVector<OpFoldResult> corner(extents.size(), b.getIndexAttr(0));
    if (!isEqualConstantIntOrValueArray(extents, getExtents(b, tile)))
      tile = ViewOp::create(b, tile, corner, extents);
    source.set(tile);
  }
  op.removeThreadsAttr();
  op.removeReadWidthAttr();
  return success();
}

LogicalResult tile::arrangeSources(LaunchOp launch) {
  SmallVector<ReduceOp> ops;
  launch.walk([&](ReduceOp op) {
    if (op.getThreads() || op.getReadWidth())
      ops.push_back(op);
  });
  if (ops.size() > 1) {
    // So that two slices of a tile are one value if they are the same slice.
    IRRewriter rewriter(launch.getContext());
    DominanceInfo dominance;
    eliminateCommonSubExpressions(rewriter, dominance, launch);
  }
  SmallVector<CopyOp> copies;
  return success(llvm::all_of(
      ops, [&](ReduceOp op) { return succeeded(arrange(op, copies)); }));
}

Layout tile::arrangeResults(const Reduction &reduction, Value dest,
                            ArrayRef<int64_t> shape, int64_t width) {
  SmallVector<int> kept = reduction.getKeptDims(dest);
  int last = 0;
  for (auto [dim, inSource] : llvm::enumerate(kept))
    if (inSource != kNoDim)
      last = static_cast<int>(dim);

  Value source = getUnsliced(reduction.getFirstSource());
  if (!isInMemory(source) && source == getRoot(source) && getLayout(source)) {
    Layout left = getLayout(source).getValue().project(kept);
    if (left.getRunLength(last) == width && left.covers(shape))
      return left;
  }
  SmallVector<int64_t> runs(shape.size(), 1);
  runs[last] = width;
  return dealRuns(shape, runs,
                  spreadThreads(shape, runs, countThreads(reduction.op)));
}
