//===- DistributeCopy.cpp - A copy that passes by the registers -----------===//

#include "Threads/DistributeCopy.h"

#include "Threads/Iterations.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"
#include "tile/Analysis/AccessPattern.h"
#include "tile/Dialect/Annotations.h"
#include "tile/Dialect/IndexAnalysis.h"

using namespace mlir;
using namespace mlir::tile;

static constexpr int64_t kMostUnrolledCopies = 32;

bool tile::isPlainCopy(ParallelOp loop, ArrayRef<AccessPattern> patterns,
                       Scope from, Scope to) {
  if (patterns.size() != 2)
    return false;
  auto load = dyn_cast<LoadOp>(patterns[0].access.op);
  auto store = dyn_cast<StoreOp>(patterns[1].access.op);
  return load && store && store.getValue() == load.getResult() &&
         load->hasOneUse() && getScope(load.getBuffer()) == from &&
         getScope(store.getBuffer()) == to && !load.getType().isInteger(1) &&
         llvm::all_of(*loop.getBody(), [&](Operation &op) {
           return &op == load || &op == store ||
                  (op.getNumRegions() == 0 && isPure(&op) &&
                   !isa<LocalIndexOp>(op));
         });
}

/// Whether the store reaches every element of its allocation.
static bool overwritesBuffer(ParallelOp loop, const Access &store) {
  Value buffer = store.getBuffer();
  ArrayRef<int64_t> shape = getShape(buffer);
  if (ShapedType::isDynamicShape(shape) ||
      ShapedType::getNumElements(shape) !=
          ShapedType::getNumElements(getShape(getRoot(buffer))))
    return false;
  SmallVector<OpFoldResult> extents = loop.getExtents();
  for (auto [index, extent] : llvm::zip_equal(store.indices, shape)) {
    if (extent == 1 && isZeroInteger(index))
      continue;
    auto *iv = llvm::find(loop.getIndices(), index);
    if (iv == loop.getIndices().end() ||
        llvm::count(store.indices, index) != 1 ||
        !isConstantIntValue(extents[iv->getArgNumber()], extent))
      return false;
  }
  return llvm::all_of(extents, [](OpFoldResult extent) {
    return getConstantIntValue(extent).value_or(0) > 0;
  });
}

namespace {

class CopyDistributor {
public:
  CopyDistributor(ParallelOp loop, const Addressing &addressing,
                  const AccessPattern &from, const AccessPattern &to)
      : loop(loop), addressing(addressing), from(from), to(to), b(loop) {
    for (int dim : llvm::seq<int>(loop.getIndices().size()))
      if (int64_t candidate = getWidth(dim); candidate > width)
        std::tie(vectorDim, width) = std::pair(dim, candidate);
  }

  int64_t getBytes() const {
    return width * getStorageBytes(from.access.getBuffer().getType());
  }

  void emit() {
    Iterations iterations(loop, vectorDim);
    int64_t count = iterations.getCount() / width;
    Value isFirst = b.isFirstOf(getStoringReplicas(loop));
    b.step([&] {
      auto step = cast<StepOp>(b.getInsertionBlock()->getParentOp());
      step.setAsync(true);
      step.setWhole(overwritesBuffer(loop, to.access));
      auto body = [&](Value turn) { emitVector(iterations, turn); };
      b.when(isFirst, [&] {
        if (count <= kMostUnrolledCopies)
          b.unroll(count, "v", body);
        else
          b.loop(b.index(count), 1, "v", body);
      });
    });
    AsyncCommitOp::create(b);
    Value buffers[] = {addressing.getStorage(b, from.access.getBuffer()),
                       addressing.getStorage(b, to.access.getBuffer())};
    AsyncWaitOp::create(b, 0, buffers);
  }

private:
  /// A copy writes all of its vector, so only the source may end inside one.
  int64_t getWidth(int dim) {
    Layout layout = loop.getLayoutAttr().getValue();
    int zeros = IndexAnalysis().getTrailingZeros(loop.getExtents()[dim]);
    int64_t widest = std::min({from.getWidth(layout, dim),
                               to.getWidth(layout, dim), int64_t{1} << zeros});
    const AccessPattern::Step &step = to.steps[dim];
    if (widest > 1 && addressing.getUnprovedDims(to.access)[step.bufferDim])
      return std::min(widest, step.unsplitWidth);
    return widest;
  }

  Address locate(const Access &access, const IRMapping &mapping) {
    auto mapped = [&](Value value) { return mapping.lookupOrDefault(value); };
    return addressing.locate(b, mapped(access.getBuffer()),
                             llvm::map_to_vector(access.indices, mapped),
                             addressing.getUnprovedDims(access));
  }

  /// How many elements the source has from the vector's first on. Null if it
  /// cannot end inside the vector.
  Value getRoom(const IRMapping &mapping) {
    if (width == 1)
      return nullptr;
    const AccessPattern::Step &step = from.steps[vectorDim];
    if (step.unsplitWidth >= width ||
        !addressing.getUnprovedDims(from.access)[step.bufferDim])
      return nullptr;
    Value buffer = mapping.lookupOrDefault(from.access.getBuffer());
    return b.sub(b.index(addressing.getExtents(buffer)[step.bufferDim]),
                 mapping.lookupOrDefault(from.access.indices[step.bufferDim]));
  }

  void emitVector(const Iterations &iterations, Value turn) {
    SmallVector<Value> indices = iterations.getIndices(b, {turn, width});
    IRMapping mapping;
    mapping.map(loop.getIndices(), indices);
    for (Operation &op : loop.getBody()->without_terminator())
      if (!Access::get(&op))
        b.clone(op, mapping);
    Address source = locate(from.access, mapping);
    Address dest = locate(to.access, mapping);
    Value room = getRoom(mapping);
    Value pad =
        mapping.lookupOrDefault(getPad(b, cast<LoadOp>(from.access.op)));
    b.when(b.both(iterations.isReal(b, indices), dest.isInside), [&] {
      if ((!source.isInside && !room) || matchPattern(pad, m_Zero()) ||
          matchPattern(pad, m_PosZeroFloat()))
        emitCopy(source, dest, getValid(source, room));
      else
        emitPadded(source, dest, room, pad);
    });
  }

  Value getValid(const Address &source, Value room) {
    if (!room)
      return source.isInside;
    Value some = b.min(room, b.index(width));
    return selectState(b, source.isInside, {some}, {b.index(0)}).front();
  }

  void emitCopy(const Address &source, const Address &dest, Value valid) {
    AsyncCopyOp::create(b, width, source.storage, source.offset, dest.storage,
                        dest.offset, valid);
  }

  /// A copy pads only with zeros, so a vector at an edge goes by elements.
  void emitPadded(const Address &source, const Address &dest, Value room,
                  Value pad) {
    auto exists = [&](Value element) {
      return b.both(source.isInside,
                    b.compare(arith::CmpIPredicate::slt, element, room));
    };
    auto moveElement = [&](Value element) {
      auto load = [&] {
        return b.load(source.storage, b.add(source.offset, element),
                      pad.getType());
      };
      Value value = room ? b.choose(exists(element), load, pad) : pad;
      b.store(value, dest.storage, b.add(dest.offset, element));
    };
    b.when(
        room ? exists(b.index(width - 1)) : source.isInside,
        [&] { emitCopy(source, dest, nullptr); },
        [&] { b.unroll(width, "e", moveElement); });
  }

  ParallelOp loop;
  const Addressing &addressing;
  const AccessPattern &from, &to;
  CodeBuilder b;
  int vectorDim = kNoDim;
  int64_t width = 1;
};

} // namespace

LogicalResult tile::distributeAsyncCopy(ParallelOp loop,
                                        const Addressing &addressing) {
  SmallVector<AccessPattern, 2> patterns = AccessPattern::collect(loop);
  if (!isPlainCopy(loop, patterns, Scope::Global, Scope::Shared))
    return failure();
  CopyDistributor copy(loop, addressing, patterns[0], patterns[1]);
  // Narrow copies beat loads and stores only by running ahead.
  bool mayRunAhead = loop->getParentOp()->hasAttr(kStagesAttr);
  if (mayRunAhead ? !AsyncCopyOp::supports(copy.getBytes())
                  : copy.getBytes() != kMaxAccessBytes)
    return failure();
  copy.emit();
  return success();
}
