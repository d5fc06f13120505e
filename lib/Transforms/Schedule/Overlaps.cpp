//===- Overlaps.cpp - Results that overlap their sources ------------------===//
//
// A long reduction or scan goes tile by tile, so an early result could replace
// an element that is still to be read. Where two arguments overlap and neither
// fits in registers, only a call can tell, and the runtime checks it.
//
//===----------------------------------------------------------------------===//

#include "Schedule/Overlaps.h"

#include "Extents.h"
#include "Layouts/Tiling.h"
#include "tile/Analysis/LinearReader.h"
#include "tile/Analysis/Overlap.h"
#include "tile/Dialect/Limits.h"
#include "tile/Dialect/Merge.h"

using namespace mlir;
using namespace mlir::tile;

static LogicalResult refuse(const Overlap &overlap) {
  return overlap.dest->getOwner()->emitError()
         << "the source and the destination may overlap in '"
         << getBufferName(overlap.to.base)
         << "', and registers cannot hold the result; write it to another "
            "buffer";
}

/// Of a scan's source, or of a reduction's result, which is the smaller.
static LogicalResult holdInRegisters(const Overlap &overlap) {
  Operation *op = overlap.dest->getOwner();
  CodeBuilder b(op);
  SmallVector<OpFoldResult> extents = getExtents(b, overlap.dest->get());
  Tiling whole(extents);
  if (whole.getTileSize() > b.getLaunch().getSpanThreads() * kMaxThreadElements)
    return refuse(overlap);

  auto reduce = dyn_cast<ReduceOp>(op);
  OpOperand &operand = reduce ? *overlap.dest : *overlap.source;
  Value buffer = operand.get();
  Value held = AllocOp::create(
      b, FragmentType::get(whole.getTileShape(), getElementType(buffer)),
      getBufferName(buffer) + "_held");
  bool isSliced = getShape(held) != getShape(overlap.dest->get());
  if (isSliced)
    held = ViewOp::create(
        b, held, SmallVector<OpFoldResult>(extents.size(), b.getIndexAttr(0)),
        extents);
  operand.set(held);
  if (!reduce || !reduce.getClear() || isSliced)
    b.copy(buffer, held);
  b.setInsertionPointAfter(op);
  if (reduce)
    b.copy(held, buffer);
  return success();
}

/// A copy within one buffer is right at any length, and so is a scan in place.
static LogicalResult moveAndScanInPlace(const Overlap &overlap) {
  Operation *op = overlap.dest->getOwner();
  Value dest = overlap.dest->get();
  auto isAlias = [&](Value operand) {
    return isa<ShapedType>(operand.getType()) && mayAlias(operand, dest);
  };
  if (isa<ReduceOp>(op) || !overlap.hasOneBase() ||
      !overlap.hasParallelAxes() ||
      llvm::count_if(op->getOperands(), isAlias) > 2)
    return failure();
  CodeBuilder b(op);
  b.copy(overlap.source->get(), dest);
  overlap.source->set(dest);
  return success();
}

static LogicalResult separate(const Overlap &overlap) {
  // A fragment is one tile.
  if (!isInMemory(overlap.source->get()) || !overlap.isHazard())
    return success();
  if (overlap.isSmall())
    return holdInRegisters(overlap);
  if (getRoot(overlap.from.base) != getRoot(overlap.to.base))
    return success();
  return succeeded(moveAndScanInPlace(overlap)) ? success()
                                                : holdInRegisters(overlap);
}

static bool mayRead(OpOperand &operand, Value dest) {
  if (!isa<ShapedType>(operand.get().getType()) ||
      getRoot(operand.get()) != getRoot(dest) ||
      !hasEffect<MemoryEffects::Read>(operand.getOwner(), operand.get()))
    return false;
  auto copy = dyn_cast<CopyOp>(operand.getOwner());
  Window read = Window::getUsed(operand), written = Window::get(dest);
  return (!copy || &operand == &copy.getSourceMutable()) &&
         !(areEquivalent(read.base, written.base) && read.isApartFrom(written));
}

/// Other blocks may not have run yet, so nothing can wait for a merge's result.
static LogicalResult checkNotReadLater(Operation *merge, ValueRange dests) {
  bool isLater = false;
  WalkResult walk = merge->getParentOfType<LaunchOp>().walk([&](Operation *op) {
    isLater |= op == merge;
    auto reduce = dyn_cast<ReduceOp>(op);
    MutableArrayRef<OpOperand> operands = op->getOpOperands();
    if (reduce)
      operands = operands.take_front(reduce.getSources().size());
    if (!isLater || op == merge || isa<ReduceFinishOp>(op) ||
        (isa<AtomicOp>(op) && op->use_empty()))
      return WalkResult::advance();
    for (Value dest : dests) {
      if (llvm::none_of(operands,
                        [&](OpOperand &it) { return mayRead(it, dest); }))
        continue;
      InFlightDiagnostic diagnostic =
          op->emitError() << "blocks merge into '" << getBufferName(dest)
                          << "', which has the result only when the launch "
                             "ends; read it in a later launch";
      diagnostic.attachNote(merge->getLoc()) << "the merge is here";
      return WalkResult::interrupt();
    }
    return WalkResult::advance();
  });
  return failure(walk.wasInterrupted());
}

LogicalResult tile::separateOverlaps(Operation *root) {
  SmallVector<Operation *> ops;
  WalkResult walk = root->walk([&](Operation *op) -> WalkResult {
    auto reduce = dyn_cast<ReduceOp>(op);
    if (Merge::get(op).isShared())
      return checkNotReadLater(
          op, reduce ? reduce.getDests() : cast<ReduceFinishOp>(op).getDests());
    if (isa<ReduceOp, ScanOp, CumsumOp>(op))
      ops.push_back(op);
    return WalkResult::advance();
  });
  if (walk.wasInterrupted())
    return failure();
  for (Operation *op : ops) {
    // Mending one pair changes the others that share an operand with it.
    for (size_t pair = 0, count = Overlap::collect(op).size(); pair < count;
         ++pair)
      if (failed(separate(Overlap::collect(op)[pair])))
        return failure();
  }
  return success();
}
