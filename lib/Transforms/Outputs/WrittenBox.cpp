//===- WrittenBox.cpp - Elements that a write is sure to reach ------------===//

#include "Outputs/WrittenBox.h"

#include "Extents.h"
#include "Outputs/IndexSystem.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"
#include "tile/Dialect/Host.h"

using namespace mlir;
using namespace mlir::tile;
using Sum = IndexSystem::Sum;

/// Whether every path through `region` stores to the element that `write` does.
static bool alwaysStores(Region &region, const BufferUse &write) {
  return llvm::any_of(region.getOps(), [&](Operation &op) {
    if (isa<StoreOp, memref::StoreOp>(op))
      return write.isSameElement({&op.getOpOperand(1), false, true});
    return isa<scf::IfOp>(op) &&
           llvm::all_of(op.getRegions(), [&](Region &branch) {
             return alwaysStores(branch, write);
           });
  });
}

namespace {
class BoxFinder {
public:
  BoxFinder(const BufferUse &write, Conditions &host)
      : write(write), host(host), system(host), b(write.getOp()) {}

  WrittenBox find();

private:
  Sum count(OpFoldResult extent);
  void enter(Region &region);
  void countThreads(LaunchOp launch);
  SmallVector<Sum> indexTile();
  SmallVector<Sum> indexCopy(CopyOp copy);
  SmallVector<Sum> indexSource(memref::SubViewOp view, ArrayRef<Sum> indices);
  void assumeWithin(Value view, ArrayRef<Sum> indices);
  Sum flatten(OpFoldResult offset, ArrayRef<Sum> indices,
              ArrayRef<OpFoldResult> strides);
  WrittenBox solveFlat(const Sum &offset, Value root);
  SmallVector<Value> getHostExtents(Value root);

  const BufferUse &write;
  Conditions &host;
  IndexSystem system;
  /// For extents, which it builds in the program.
  CodeBuilder b;
};
} // namespace

Sum BoxFinder::count(OpFoldResult extent) {
  Sum counter = system.addCounter();
  system.assumeLess(counter, extent);
  return counter;
}

void BoxFinder::countThreads(LaunchOp launch) {
  Sum thread = count(launch.getThreadsAttr());
  launch.walk([&](ThreadIdOp id) { system.define(id, thread); });
}

/// Reads the loops and branches around `region`, from the outside in.
void BoxFinder::enter(Region &region) {
  Operation *op = region.getParentOp();
  if (isa<func::FuncOp>(op))
    return;
  enter(*op->getParentRegion());
  if (auto launch = dyn_cast<LaunchOp>(op)) {
    for (auto [block, blocks] :
         llvm::zip(region.getArguments(), launch.getGrid()))
      system.define(block, count(blocks));
    return countThreads(launch);
  }
  if (auto fusion = dyn_cast<FusionOp>(op)) {
    for (auto [index, extent] :
         llvm::zip(fusion.getIndices(), fusion.getExtents()))
      system.define(index, count(extent));
    return;
  }
  if (auto loop = dyn_cast<ParallelOp>(op)) {
    for (auto [index, extent] : llvm::zip(loop.getIndices(), loop.getExtents()))
      system.define(index, count(extent));
    return;
  }
  if (auto loop = dyn_cast<scf::ForOp>(op); loop && !loop.getUnsignedCmp()) {
    Sum counter = system.add(
        system.read(loop.getLowerBound()),
        system.multiply(system.addCounter(), system.read(loop.getStep())));
    system.define(loop.getInductionVar(), counter);
    return system.assumeLess(counter, loop.getUpperBound());
  }
  auto branch = dyn_cast<scf::IfOp>(op);
  if (!branch)
    return system.giveUp();
  unsigned side = region.getRegionNumber();
  if (!alwaysStores(op->getRegion(1 - side), write))
    system.assume(branch.getCondition(), side == 0);
}

SmallVector<Sum> BoxFinder::indexCopy(CopyOp copy) {
  SmallVector<Sum> indices(getShape(copy.getDest()).size(),
                           system.read(b.getIndexAttr(0)));
  for (auto [index, corner] : llvm::zip(indices, copy.getDestIndices()))
    index = system.read(corner);
  SmallVector<CopyOp::Axis> axes = *copy.getAxes();
  for (const CopyOp::Axis &axis : axes) {
    OpFoldResult extent = copy.getShape() ? b.getIndexAttr(axis.extent)
                          : copy.takesSourceShape()
                              ? getExtent(b, copy.getSource(), axis.sourceDim)
                              : getExtent(b, copy.getDest(), axis.destDim);
    indices[axis.destDim] = system.add(indices[axis.destDim], count(extent));
  }
  return indices;
}

/// The indices in the op's own operand.
SmallVector<Sum> BoxFinder::indexTile() {
  Operation *op = write.getOp();
  if (std::optional<ValueRange> indices = write.getIndices())
    return llvm::map_to_vector(*indices,
                               [&](Value index) { return system.read(index); });
  if (auto copy = dyn_cast<CopyOp>(op))
    return indexCopy(copy);

  SmallVector<Sum> indices;
  while (indices.size() < getShape(write.getBuffer()).size())
    indices.push_back(system.addCounter());
  // The host checks that the extents of a whole-tensor op agree.
  if (isa<FillOp, GemmOp, bufferization::MaterializeInDestinationOp>(op) ||
      isWholeTensorOp(op))
    return indices;
  std::optional<ReductionResult> result = ReductionResult::get(write);
  if (!result) {
    system.giveUp();
    return indices;
  }
  const Reduction &reduction = result->reduction;
  SmallVector<int> dims = reduction.getKeptDims(write.getBuffer());
  for (auto [dim, index] : llvm::enumerate(indices)) {
    int along = reduction.isScan() ? static_cast<int>(dim) : dims[dim];
    Value source = reduction.getFirstSource();
    if (along == kNoDim || reduction.isCarried())
      system.assumeLess(
          index, b.getIndexAttr(along == kNoDim ? 1 : getShape(source)[along]));
    else
      system.assumeLess(index, getExtent(b, source, along));
  }
  return indices;
}

void BoxFinder::assumeWithin(Value view, ArrayRef<Sum> indices) {
  for (auto [dim, index] : llvm::enumerate(indices)) {
    system.assumeNotNegative(index);
    system.assumeLess(index, getExtent(b, view, dim));
  }
}

SmallVector<Sum> BoxFinder::indexSource(memref::SubViewOp view,
                                        ArrayRef<Sum> indices) {
  SmallVector<Sum> outer;
  llvm::SmallBitVector dropped = view.getDroppedDims();
  for (auto [dim, offset, stride] :
       llvm::enumerate(view.getMixedOffsets(), view.getMixedStrides()))
    outer.push_back(dropped[dim]
                        ? system.read(offset)
                        : flatten(offset, indices.consume_front(), stride));
  return outer;
}

Sum BoxFinder::flatten(OpFoldResult offset, ArrayRef<Sum> indices,
                       ArrayRef<OpFoldResult> strides) {
  Sum sum = system.read(offset);
  for (auto [index, stride] : llvm::zip_equal(indices, strides))
    sum = system.add(sum, system.multiply(index, system.read(stride)));
  return sum;
}

SmallVector<Value> BoxFinder::getHostExtents(Value root) {
  return llvm::map_to_vector(
      llvm::seq<unsigned>(getShape(root).size()), [&](unsigned dim) {
        return host.getExtent(cast<BlockArgument>(root), dim);
      });
}

/// An output is dense, so its offsets have no gaps.
WrittenBox BoxFinder::solveFlat(const Sum &offset, Value root) {
  Value count = host.number(1);
  for (Value extent : getHostExtents(root))
    count = host.multiply(count, extent);
  return system.solve({offset}, count);
}

WrittenBox BoxFinder::find() {
  enter(*write.getOp()->getParentRegion());
  SmallVector<Sum> indices = indexTile();
  Value buffer = write.getBuffer(), root = getRoot(buffer);
  for (; buffer != root; buffer = buffer.getDefiningOp()->getOperand(0)) {
    Operation *view = buffer.getDefiningOp();
    if (isa<memref::CastOp>(view))
      continue;
    assumeWithin(buffer, indices);
    if (auto slice = dyn_cast<memref::SubViewOp>(view)) {
      indices = indexSource(slice, indices);
      continue;
    }
    if (view->getOperand(0) != root || isa<StorageOp>(view))
      system.giveUp();
    if (auto strided = dyn_cast<StridedViewOp>(view))
      return solveFlat(
          flatten(strided.getOffset(), indices, strided.getStrides()), root);
    return solveFlat(flatten(b.getIndexAttr(0), indices, getStrides(b, buffer)),
                     root);
  }
  return system.solve(indices, getHostExtents(root));
}

FailureOr<WrittenBox> WrittenBox::find(const BufferUse &write,
                                       Conditions &host) {
  // A loop of the host may not run at all.
  if (!write.getOp()->getParentOfType<func::FuncOp>() ||
      !getLoopsAround(write.getOp()).empty())
    return failure();
  WrittenBox box = BoxFinder(write, host).find();
  if (matchPattern(box.holds, m_Zero()))
    return failure();
  return box;
}
