//===- Merge.cpp - Results that blocks share ------------------------------===//

#include "tile/Dialect/Merge.h"

#include "tile/Dialect/Annotations.h"

using namespace mlir;
using namespace mlir::tile;

Merge Merge::get(Operation *op) {
  auto read = [](auto op) {
    return Merge{op.getAcrossAttr(), op.getAtomic(), op.getWriteWidth()};
  };
  if (auto reduce = dyn_cast<ReduceOp>(op))
    return read(reduce);
  auto finish = dyn_cast<ReduceFinishOp>(op);
  return finish ? read(finish) : Merge();
}

bool tile::hasMergeOptions(Operation *op) {
  Merge merge = Merge::get(op);
  auto reduce = dyn_cast<ReduceOp>(op);
  return merge.isShared() || merge.writeWidth ||
         (reduce && (reduce.getThreads() || reduce.getReadWidth()));
}

static LogicalResult verifyOrdered(Operation *op, ArrayRef<int64_t> across,
                                   const Reduction &reduction) {
  auto launch = dyn_cast<LaunchOp>(op->getParentOp());
  if (!launch)
    return op->emitError("each block takes part in an ordered merge exactly "
                         "once, so it cannot be inside a loop or a branch");
  int64_t rank = std::ssize(launch.getGrid());
  if (across.empty() ||
      std::ranges::adjacent_find(across, std::greater_equal()) !=
          across.end() ||
      across.front() < 0 || across.back() >= rank)
    return op->emitError()
           << "expected 'across' to list dimensions of the grid, from 0 to "
           << rank - 1 << ", in ascending order, but found [" << across << "]";
  if (reduction.getTraits().usesPosition && !reduction.inputs.front().position)
    return op->emitError("this reducer uses positions, so a merge across "
                         "blocks needs that of each tile's first element");
  return success();
}

static LogicalResult verifyWidth(Operation *op, StringRef name, int64_t width,
                                 ValueRange buffers) {
  int64_t most = kMaxAccessBytes;
  for (Value buffer : buffers)
    most = std::min(most, kMaxAccessBytes / getStorageBytes(buffer.getType()));
  if (width < 1 || width > most || !llvm::isPowerOf2_64(width))
    return op->emitError() << "expected '" << name
                           << "' to be a power of two up to " << most
                           << ", but found " << width;
  return success();
}

static LogicalResult verifyArrangement(ReduceOp op, int rank) {
  if (std::optional<int64_t> width = op.getReadWidth();
      width && failed(verifyWidth(op, "read_width", *width, op.getSources())))
    return failure();
  std::optional<ArrayRef<int64_t>> threads = op.getThreads();
  if (!threads)
    return success();
  int64_t whole = op->getParentOfType<LaunchOp>().getWarpCount() * kWarpSize;
  int64_t left = whole;
  for (int64_t count : *threads)
    left = count > 0 && left % count == 0 ? left / count : 0;
  if (std::ssize(*threads) != rank || left != 1)
    return op.emitError() << "expected 'threads' to have " << rank
                          << " numbers whose product is " << whole
                          << ", but found [" << *threads << "]";
  return success();
}

static LogicalResult verifyOutput(const Reduction &reduction,
                                  const Reduction::Output &output) {
  Operation *op = output.op;
  Merge merge = Merge::get(op);
  if (merge.isOrdered() != Merge::get(reduction.outputs.front().op).isOrdered())
    return op->emitError(
        "either every finish of a reduction has an ordered merge or none");
  if (!hasMergeOptions(op))
    return success();
  if (isWholeTensorOp(op))
    return op->emitError("outside a launch, the compiler chooses the blocks, "
                         "the threads and the widths");
  if (auto reduce = dyn_cast<ReduceOp>(op);
      reduce && failed(verifyArrangement(reduce, reduction.getRank())))
    return failure();
  if (merge.writeWidth &&
      failed(verifyWidth(op, "write_width", *merge.writeWidth, output.dests)))
    return failure();

  for (Value dest : output.dests)
    if (merge.isShared() && getScope(dest) != Scope::Global)
      return op->emitError() << "blocks merge into global memory, which '"
                             << getBufferName(dest) << "' is not in";
  if (merge.isOrdered() && merge.isAtomic)
    return op->emitError("a merge is ordered or atomic, not both");
  if (merge.isOrdered())
    return verifyOrdered(op, merge.across, reduction);
  return success(!merge.isAtomic ||
                 succeeded(getAtomicKinds(*reduction.reducer, output)));
}

LogicalResult tile::verifyMergeOptions(const Reduction &reduction) {
  return success(
      llvm::all_of(reduction.outputs, [&](const Reduction::Output &output) {
        return succeeded(verifyOutput(reduction, output));
      }));
}
