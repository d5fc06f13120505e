//===- Rereading.cpp - A fragment's elements, from their source -----------===//

#include "Layouts/Rereading.h"

#include "CodeBuilder.h"
#include "Launches.h"
#include "mlir/Dialect/Utils/ReshapeOpsUtils.h"
#include "mlir/IR/IRMapping.h"
#include "tile/Analysis/Slices.h"
#include "tile/Dialect/IndexAnalysis.h"

using namespace mlir;
using namespace mlir::tile;

namespace {
/// A parallel loop that fills a whole fragment from another buffer.
struct Copy {
  ParallelOp loop;
  LoadOp load;
  /// From the loaded value to the stored one.
  SmallVector<Operation *, 2> casts;
};
} // namespace

static void collectWriters(Value buffer, SmallVectorImpl<Operation *> &found) {
  for (Operation *user : buffer.getUsers()) {
    if (user->getNumResults() == 1 &&
        getRoot(user->getResult(0)) == getRoot(buffer))
      collectWriters(user->getResult(0), found);
    else if (!isa<LoadOp>(user) &&
             (!isa<MemoryEffectOpInterface>(user) ||
              hasEffect<MemoryEffects::Write>(user, buffer)))
      found.push_back(user);
  }
}

/// The copy that alone writes a fragment.
static std::optional<Copy> findCopy(Value fragment) {
  SmallVector<Operation *> writers;
  collectWriters(fragment, writers);
  auto store = writers.size() == 1 ? dyn_cast<StoreOp>(writers[0]) : nullptr;
  auto loop = store ? dyn_cast<ParallelOp>(store->getParentOp()) : nullptr;
  if (!loop || store.getBuffer() != fragment ||
      !llvm::equal(store.getIndices(), loop.getIndices()) ||
      !llvm::equal(loop.getExtents(), getShape(fragment), isConstantIntValue))
    return std::nullopt;
  Copy copy{loop, nullptr, {}};
  Operation *source = store.getValue().getDefiningOp();
  for (; isa_and_nonnull<CastOpInterface>(source) &&
         source->getNumOperands() == 1;
       source = source->getOperand(0).getDefiningOp())
    copy.casts.insert(copy.casts.begin(), source);
  copy.load = dyn_cast_if_present<LoadOp>(source);
  if (!copy.load || copy.load->getParentOp() != loop ||
      failed(getPureSlice(copy.load->getOperands(), loop)))
    return std::nullopt;
  return copy;
}

static bool isInRange(const Access &access) {
  Builder b(access.op);
  return llvm::all_of(
      llvm::zip_equal(access.indices, getShape(access.getBuffer())),
      [&](auto pair) {
        return isKnownInRange(std::get<0>(pair),
                              b.getIndexAttr(std::get<1>(pair)));
      });
}

/// For each dimension of a fragment, those of its view that it is cut into.
static std::optional<SmallVector<ReassociationIndices>> findGroups(Value view) {
  Value fragment = getRoot(view);
  auto reshape = view.getDefiningOp<ReshapeOp>();
  if (view != fragment && !(reshape && reshape->getOperand(0) == fragment))
    return std::nullopt;
  ArrayRef<int64_t> shape = getShape(view);
  if (shape != getShape(fragment))
    return getReassociationIndicesForCollapse(shape, getShape(fragment));
  return llvm::map_to_vector(llvm::seq<int64_t>(shape.size()), [](int64_t dim) {
    return ReassociationIndices{dim};
  });
}

/// Whether the life of one starts after `first`, and before `last`.
static bool startsSharedBufferBetween(Operation *first, Operation *last) {
  DenseSet<Value> used;
  bool isBetween = false, starts = false;
  first->getParentOfType<LaunchOp>().walk<WalkOrder::PreOrder>(
      [&](Operation *op) {
        if (op == last)
          return WalkResult::interrupt();
        isBetween |= op == first->getNextNode();
        for (Value operand : op->getOperands())
          if (isa<MemRefType>(operand.getType()) &&
              getScope(operand) == Scope::Shared)
            starts |= used.insert(getRoot(operand)).second && isBetween;
        return WalkResult::advance();
      });
  return starts;
}

/// The copies that lead back from `load` to shared memory, the latest first.
static FailureOr<SmallVector<Copy, 2>> findCopies(LoadOp load) {
  SmallVector<Copy, 2> copies;
  for (LoadOp reader = load; getScope(reader.getBuffer()) == Scope::Fragment;
       reader = copies.back().load) {
    std::optional<Copy> copy = findCopy(getRoot(reader.getBuffer()));
    Operation *later =
        copy ? copy->loop->getBlock()->findAncestorOpInBlock(*reader) : nullptr;
    if (!later || !copy->loop->isBeforeInBlock(later) ||
        !findGroups(reader.getBuffer()) || !isInRange(*Access::get(reader)))
      return failure();
    copies.push_back(*copy);
  }
  Copy &first = copies.back();
  Value source = getRoot(first.load.getBuffer());
  if (getScope(source) != Scope::Shared)
    return failure();
  Operation *last = first.loop->getBlock()->findAncestorOpInBlock(*load);
  for (Operation *op = first.loop; op != last->getNextNode();
       op = op->getNextNode())
    if (mayWrite(op, source))
      return failure();
  // The source now lives longer, which must not take more room than a copy.
  if (getAllocatedBytes(source) >
          getAllocatedBytes(getRoot(load.getBuffer())) ||
      startsSharedBufferBetween(first.loop, last))
    return failure();
  return copies;
}

/// Puts what the copy loads in place of `load`, and gives that.
static LoadOp bypass(LoadOp load, Copy &copy) {
  CodeBuilder b(load);
  IRMapping mapping;
  ArrayRef<int64_t> shape = getShape(load.getBuffer());
  SmallVector<ReassociationIndices> groups = *findGroups(load.getBuffer());
  for (auto [own, group] : llvm::zip_equal(copy.loop.getIndices(), groups)) {
    Value index = b.index(0);
    for (int64_t dim : group)
      index = b.add(b.mul(index, shape[dim]), load.getIndices()[dim]);
    mapping.map(own, index);
  }
  SmallVector<Operation *> slice =
      *getPureSlice(copy.load->getOperands(), copy.loop);
  for (Operation *op : slice)
    b.clone(*op, mapping);
  Operation *earlier = b.clone(*copy.load, mapping), *value = earlier;
  for (Operation *op : copy.casts)
    value = b.clone(*op, mapping);
  load->replaceAllUsesWith(value);
  load.erase();
  return cast<LoadOp>(earlier);
}

void tile::rereadSource(ArrayRef<Access> loads) {
  SmallVector<SmallVector<Copy, 2>> ways;
  for (const Access &access : loads) {
    FailureOr<SmallVector<Copy, 2>> copies =
        findCopies(cast<LoadOp>(access.op));
    if (failed(copies))
      return;
    ways.push_back(*copies);
  }
  for (auto [access, copies] : llvm::zip_equal(loads, ways)) {
    auto load = cast<LoadOp>(access.op);
    for (Copy &copy : copies)
      load = bypass(load, copy);
  }
}
