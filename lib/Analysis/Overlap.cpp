//===- Overlap.cpp - An op that may write what it has yet to read ---------===//

#include "tile/Analysis/Overlap.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "tile/Analysis/LinearReader.h"
#include "tile/Dialect/Reduction.h"

using namespace mlir;
using namespace mlir::tile;

/// Half of a thread's registers.
static constexpr int64_t kMostHeldBytes = 512;

static Window slice(Window whole, ArrayRef<OpFoldResult> offsets,
                    ArrayRef<OpFoldResult> extents,
                    const llvm::SmallBitVector &dropped) {
  for (auto [dim, inBase] : llvm::enumerate(std::exchange(whole.dims, {}))) {
    whole.ranges[inBase].offsets.push_back(offsets[dim]);
    whole.ranges[inBase].extent = extents[dim];
    if (!dropped[dim])
      whole.dims.push_back(inBase);
  }
  return whole;
}

Window Window::get(Value operand) {
  if (auto cast = operand.getDefiningOp<memref::CastOp>())
    return get(cast.getSource());
  if (auto view = operand.getDefiningOp<ViewOp>())
    return slice(get(view.getSource()), view.getOffsets(), view.getExtents(),
                 llvm::SmallBitVector(getShape(view).size()));
  if (auto view = operand.getDefiningOp<memref::SubViewOp>();
      view && view.hasUnitStride())
    return slice(get(view.getSource()), view.getMixedOffsets(),
                 view.getMixedSizes(), view.getDroppedDims());

  Window whole{operand, {}, {}};
  Builder b(operand.getContext());
  for (auto [dim, extent] : llvm::enumerate(getShape(operand))) {
    whole.dims.push_back(dim);
    whole.ranges.emplace_back();
    if (!ShapedType::isDynamic(extent))
      whole.ranges.back().extent = b.getIndexAttr(extent);
  }
  return whole;
}

bool Window::isApartFrom(const Window &other) const {
  LinearReader reader;
  auto endsBefore = [&](const Window::Range &a, const Window::Range &b) {
    if (!a.extent)
      return false;
    auto end = a.offsets;
    end.push_back(a.extent);
    return reader.getDifference(b.offsets, end) >= 0;
  };
  for (auto [ours, theirs] : llvm::zip(ranges, other.ranges))
    if (endsBefore(ours, theirs) || endsBefore(theirs, ours))
      return true;
  return false;
}

static int64_t countElements(ArrayRef<int64_t> shape) {
  uint64_t count = 1;
  for (int64_t extent : shape)
    count = llvm::SaturatingMultiply<uint64_t>(count, extent);
  return static_cast<int64_t>(std::min<uint64_t>(count, INT64_MAX));
}

/// Narrows the window to a tile at `origin`, which has one element so far.
static void moveToOrigin(Window &window, ValueRange origin) {
  for (auto [dim, index] : llvm::zip(window.dims, origin)) {
    window.ranges[dim].offsets.push_back(index);
    window.ranges[dim].extent = Builder(index.getContext()).getIndexAttr(1);
  }
}

static Overlap getOverlap(CopyOp op) {
  Overlap overlap{&op.getSourceMutable(),
                  &op.getDestMutable(),
                  Window::get(op.getSource()),
                  Window::get(op.getDest()),
                  /*axes=*/{},
                  /*count=*/0};
  moveToOrigin(overlap.from, op.getSourceIndices());
  moveToOrigin(overlap.to, op.getDestIndices());
  SmallVector<int64_t> shape;
  SmallVector<CopyOp::Axis> axes = *op.getAxes();
  for (CopyOp::Axis axis : axes) {
    if (shape.emplace_back(axis.extent) == 1)
      continue;
    auto [from, to] = overlap.axes.emplace_back(
        overlap.from.dims[axis.sourceDim], overlap.to.dims[axis.destDim]);
    OpFoldResult &ours = overlap.from.ranges[from].extent;
    OpFoldResult &theirs = overlap.to.ranges[to].extent;
    OpFoldResult extent = op.takesSourceShape() ? ours : theirs;
    if (!ShapedType::isDynamic(axis.extent))
      extent = Builder(op).getIndexAttr(axis.extent);
    if (!op.getSourceIndices().empty())
      ours = extent;
    if (!op.getDestIndices().empty())
      theirs = extent;
  }
  overlap.count = countElements(shape);
  return overlap;
}

Window Window::getUsed(OpOperand &operand) {
  if (auto copy = dyn_cast<CopyOp>(operand.getOwner())) {
    Overlap both = getOverlap(copy);
    return both.source == &operand ? both.from : both.to;
  }
  Window window = get(operand.get());
  if (std::optional<Access> access = Access::get(operand.getOwner()))
    moveToOrigin(window, access->indices);
  return window;
}

static Overlap getOverlap(const Reduction &reduction, OpOperand &source,
                          OpOperand &dest) {
  ArrayRef<int64_t> shape = getShape(dest.get());
  Overlap overlap{&source,
                  &dest,
                  Window::get(source.get()),
                  Window::get(dest.get()),
                  /*axes=*/{},
                  countElements(shape)};
  SmallVector<int> follows =
      reduction.isScan() ? llvm::to_vector(llvm::seq(reduction.getRank()))
                         : reduction.getKeptDims(dest.get());
  for (auto [dim, inSource] : llvm::enumerate(follows))
    if (inSource != kNoDim && shape[dim] != 1)
      overlap.axes.emplace_back(overlap.from.dims[inSource],
                                overlap.to.dims[dim]);
  return overlap;
}

SmallVector<Overlap, 1> Overlap::collect(Operation *op) {
  SmallVector<Overlap, 1> all;
  if (auto copy = dyn_cast<CopyOp>(op)) {
    all.push_back(getOverlap(copy));
  } else if (op->hasTrait<TakesWholeTensors>() && !isWholeTensorOp(op)) {
    Reduction reduction = Reduction::get(op);
    auto getUses = [](OperandRange operands) {
      return MutableArrayRef(operands.getBase(), operands.size());
    };
    for (OpOperand &source : getUses(reduction.inputs.front().sources))
      for (OpOperand &dest : getUses(reduction.outputs.front().dests))
        all.push_back(getOverlap(reduction, source, dest));
  }
  llvm::erase_if(all, [](const Overlap &it) { return it.axes.empty(); });
  return all;
}

bool Overlap::hasOneBase() const { return areEquivalent(from.base, to.base); }

bool Overlap::hasParallelAxes() const {
  return from.ranges.size() == to.ranges.size() &&
         llvm::all_of(axes,
                      [](auto axis) { return axis.first == axis.second; });
}

bool Overlap::isHarmlessInOneBase() const {
  LinearReader reader;
  if (from.isApartFrom(to))
    return true;
  return hasParallelAxes() && llvm::all_of(axes, [&](auto axis) {
           return reader.getDifference(from.ranges[axis.first].offsets,
                                       to.ranges[axis.first].offsets) == 0;
         });
}

bool Overlap::isHazard() const {
  return mayAlias(from.base, to.base) &&
         !(hasOneBase() && isHarmlessInOneBase());
}

bool Overlap::isSmall() const {
  auto launch = dest->getOwner()->getParentOfType<LaunchOp>();
  int64_t bytes = getStorageBytes(dest->get().getType());
  // A launch may yet lose its cluster.
  return launch &&
         count <= launch.getWarpCount() * kWarpSize * kMostHeldBytes / bytes;
}
