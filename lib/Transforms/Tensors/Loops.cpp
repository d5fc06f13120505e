//===- Loops.cpp - Loops around ops on arrays -----------------------------===//

#include "Extents.h"
#include "Fusion/TensorProgram.h"
#include "Linalg/Host.h"
#include "Tensors/Import.h"
#include "Tensors/TensorBuilder.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::tile;

using bufferization::ToTensorOp;

/// The memref whose contents a tensor is, or null.
static Value findBuffer(Value tensor) {
  while (auto cast = tensor.getDefiningOp<tensor::CastOp>())
    tensor = cast.getSource();
  auto input = tensor.getDefiningOp<ToTensorOp>();
  return input ? input.getBuffer() : nullptr;
}

/// Afterwards the loop carries only tensors, and memrefs that never change.
static LogicalResult wrapScalars(scf::ForOp loop) {
  auto yield = cast<scf::YieldOp>(loop.getBody()->getTerminator());
  for (auto [init, old, next, result] :
       llvm::zip_equal(loop.getInitArgsMutable(), loop.getRegionIterArgs(),
                       yield->getOpOperands(), loop.getResults())) {
    if (next.get() == old) {
      old.replaceAllUsesWith(init.get());
      result.replaceAllUsesWith(init.get());
    }
    if (isa<TensorType>(old.getType()) || next.get() == init.get())
      continue;
    if (!old.getType().isIntOrIndexOrFloat())
      return loop.emitOpError() << "carries " << old.getType()
                                << "; carry a tensor, or write to one memref";
    auto unwrap = [&](Value scalar, Operation *before) {
      auto uses = llvm::to_vector(llvm::make_pointer_range(scalar.getUses()));
      scalar.setType(init.get().getType());
      TensorBuilder b(before);
      Value element = tensor::ExtractOp::create(b, scalar, ValueRange());
      for (OpOperand *use : uses)
        use->set(element);
    };
    init.set(TensorBuilder(loop).wrap(init.get()));
    unwrap(old, &loop.getBody()->front());
    unwrap(result, loop->getNextNode());
    next.set(TensorBuilder(yield).wrap(next.get()));
  }
  return success();
}

static Value viewSlice(TensorBuilder &b, tensor::InsertSliceOp op,
                       Value buffer) {
  guardSlice(b, op, getExtents(b, buffer));
  Value offset = b.index(0);
  SmallVector<OpFoldResult> extents, steps;
  for (auto [dim, stride, start, size, step] :
       llvm::enumerate(getStrides(b, buffer), op.getMixedOffsets(),
                       op.getMixedSizes(), op.getMixedStrides())) {
    offset = b.add(offset, b.mul(b.index(stride), b.index(start)));
    if (op.getDroppedDims()[dim])
      continue;
    extents.push_back(size);
    steps.push_back(getAsOpFoldResult(b.mul(b.index(stride), b.index(step))));
  }
  return StridedViewOp::create(b, getRoot(buffer), getAsOpFoldResult(offset),
                               extents, steps);
}

/// An iteration that fills one slice writes only that.
static void storeNext(TensorBuilder &b, Value next, Value buffer) {
  if (findBuffer(next) == buffer)
    return;
  auto insert = next.getDefiningOp<tensor::InsertSliceOp>();
  if (!insert || findBuffer(insert.getDest()) != buffer ||
      llvm::any_of(insert->getOperands().drop_front(2),
                   [](Value it) { return isOnDevice(it); }))
    return b.store(next, buffer);
  b.store(insert.getSource(), viewSlice(b, insert, buffer));
}

namespace {

class Flattener {
public:
  LogicalResult flatten(scf::ForOp loop) {
    if (failed(wrapScalars(loop)))
      return failure();
    TensorBuilder b(loop);
    SmallVector<Value> buffers;
    for (auto [init, old, result] :
         llvm::zip_equal(loop.getInitArgsMutable(), loop.getRegionIterArgs(),
                         loop.getResults())) {
      Value &buffer = buffers.emplace_back();
      if (old.use_empty() && result.use_empty())
        continue;
      if (!isa<TensorType>(old.getType()))
        return loop.emitOpError() << "carries " << old.getType()
                                  << "; carry a tensor, or write to one memref";
      buffer = inherited.erase(&init) ? findBuffer(init.get()) : nullptr;
      if (!buffer)
        b.store(init.get(), buffer = b.allocateLike(init.get(), "carried"));
      noteHeir(old);
    }

    Value counter = begin(b, loop);
    for (auto [old, buffer] :
         llvm::zip_equal(loop.getRegionIterArgs(), buffers))
      if (buffer)
        old.replaceAllUsesWith(b.load(buffer, old.getType()));
    Operation *yield = loop.getBody()->getTerminator();
    auto inner = llvm::to_vector(loop.getBody()->getOps<scf::ForOp>());
    loop->getBlock()->getOperations().splice(
        loop->getIterator(), loop.getBody()->getOperations(),
        loop.getBody()->begin(), yield->getIterator());
    if (failed(flattenAll(inner)))
      return failure();

    for (auto [next, buffer] : llvm::zip_equal(yield->getOperands(), buffers))
      if (buffer)
        storeNext(b, next, buffer);
    LoopEndOp::create(b, counter);
    for (auto [result, buffer] : llvm::zip_equal(loop.getResults(), buffers))
      if (buffer)
        result.replaceAllUsesWith(b.load(buffer, result.getType()));
    loop.erase();
    return success();
  }

  LogicalResult flattenAll(ArrayRef<scf::ForOp> loops) {
    return success(llvm::all_of(
        loops, [&](scf::ForOp loop) { return succeeded(flatten(loop)); }));
  }

private:
  /// An inner loop that alone takes a carried tensor may go on in its memory.
  void noteHeir(BlockArgument old) {
    if (old.hasOneUse() && isa<scf::ForOp>(*old.user_begin()) &&
        old.user_begin()->getBlock() == old.getOwner())
      inherited.insert(&*old.use_begin());
  }

  static Value begin(TensorBuilder &b, scf::ForOp loop) {
    auto toIndex = [&](Value bound) -> Value {
      if (bound.getType().isIndex() || loop.getUnsignedCmp())
        return b.resize(bound, b.getIndexType());
      return b.createOrFold<arith::IndexCastOp>(b.getIndexType(), bound);
    };
    Value first = toIndex(loop.getLowerBound()),
          end = toIndex(loop.getUpperBound());
    Value counter = LoopBeginOp::create(b, b.getIndexType(), first, end,
                                        toIndex(loop.getStep()));
    loop.getInductionVar().replaceAllUsesWith(
        b.resize(counter, loop.getInductionVar().getType()));
    return counter;
  }

  DenseSet<OpOperand *> inherited;
};

} // namespace

LogicalResult tile::flattenLoops(func::FuncOp function) {
  return Flattener().flattenAll(llvm::to_vector(function.getOps<scf::ForOp>()));
}
