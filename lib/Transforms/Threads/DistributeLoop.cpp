//===- DistributeLoop.cpp - A parallel loop, for one thread ---------------===//
//
// A thread takes its iterations in batches. It issues all of a batch's vector
// loads, so that they are in flight together, then runs the body for each
// element, then issues the vector stores. A plain copy has no body left: its
// vectors go straight to or from the fragment's registers.
//
// A short body whose tile may hang over an edge is emitted twice, since most
// tiles do not. Guards would cost more than their tests: back ends sink the
// arithmetic that feeds a guarded store, and keep all its operands alive.
//
//===----------------------------------------------------------------------===//

#include "Threads/DistributeLoop.h"

#include "Threads/Interior.h"
#include "Threads/Iterations.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"
#include "tile/Analysis/AccessPattern.h"
#include "tile/Analysis/Slices.h"
#include "tile/Dialect/Annotations.h"
#include "tile/Dialect/IndexAnalysis.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace mlir::tile;

/// The registers that a batch's vectors may take, beside the fragments.
static constexpr int64_t kMostStagedBytes = 256;
/// The same where a fragment is live, and the branches at an edge keep back
/// ends from spreading the loads over the loop.
static constexpr int64_t kMostPinnedBytes = 64;
/// The iterations that are unrolled where no fragment calls for all of them.
static constexpr int64_t kMostUnrolledIterations = 32;
/// And the batches of those, where their loads can then overlap.
static constexpr int64_t kMostUnrolledBatches = 4;
/// What is worth a second copy without guards.
static constexpr int64_t kLeastRepeatedIterations = 8;
static constexpr int64_t kMostRepeatedOps = 12;
/// Guards cost far more where an edge may split a vector.
static constexpr int64_t kMostRepeatedOpsIfSplit = 48;

namespace {

/// An access to memory that moves whole vectors.
struct Transfer {
  AccessPattern pattern;
  int64_t width;
  /// Its elements lie in the registers that this access to a fragment names,
  std::optional<Access> partner = std::nullopt;
  /// or else in this private buffer.
  Value stage = nullptr;
};

/// Of a transfer: its whole vectors, or the elements of one that an edge
/// splits.
enum class Part : uint8_t { Vectors, Edge };

class LoopDistributor {
public:
  LoopDistributor(ParallelOp loop, const Addressing &addressing,
                  const Uniformity &uniformity)
      : loop(loop), addressing(addressing), b(loop),
        accesses(Access::collect(loop)), patterns(AccessPattern::collect(loop)),
        vectorDim(chooseVectorDim()), iterations(loop, vectorDim) {
    for (const Access &access : accesses)
      if (getScope(access.getBuffer()) == Scope::Fragment)
        constraints.try_emplace(access.op,
                                getLayoutConstraint(access, uniformity));
    loop.walk([&](LocalIndexOp op) { localIndices.push_back(op); });
    planTransfers();
    batchSize = chooseBatchSize();
  }

  void emit() {
    // Replicas run the loop only to keep their own registers up to date.
    bool needsReplicas =
        !writesMemory(loop) || llvm::any_of(constraints, [](const auto &entry) {
          return entry.second.role == LayoutConstraint::Role::Store;
        });
    Value isFirst = b.isFirstOf(getStoringReplicas(loop));
    storeGuard = needsReplicas ? isFirst : nullptr;
    b.step([&] {
      allocateStages();
      b.when(needsReplicas ? nullptr : isFirst, [&] {
        Value test =
            isWorthRepeating() ? testInterior(b, loop, addressing) : nullptr;
        if (!test)
          return emitBatches();
        b.when(
            b.name(test, "whole"),
            [&] {
              llvm::SaveAndRestore inside(isInterior, true);
              llvm::SaveAndRestore whole(iterations, iterations.atBounds(loop));
              emitBatches();
            },
            [&] { emitBatches(); });
      });
    });
  }

private:
  bool maySplitAnyVector() const {
    return llvm::any_of(llvm::make_second_range(transfers),
                        [&](auto &it) { return maySplitVector(it); });
  }

  bool isWorthRepeating() {
    bool splits = maySplitAnyVector();
    // A branch would keep a pipeline's work from overlapping.
    return !loop->getParentOp()->hasAttr(kStagesAttr) &&
           iterations.getCount() >= kLeastRepeatedIterations &&
           llvm::hasNItemsOrLess(*loop.getBody(), splits
                                                      ? kMostRepeatedOpsIfSplit
                                                      : kMostRepeatedOps) &&
           llvm::any_of(accesses,
                        [](const Access &access) {
                          return getScope(access.getBuffer()) == Scope::Global;
                        }) &&
           llvm::all_of(*loop.getBody(),
                        [](Operation &op) { return op.getNumRegions() == 0; });
  }

  llvm::SmallBitVector getGuardedDims(const Access &access) const {
    llvm::SmallBitVector dims = addressing.getUnprovedDims(access);
    if (isInterior && isInMemory(access.getBuffer()))
      dims.reset();
    return dims;
  }

  void emitBatches() {
    int64_t batches = iterations.getCount() / batchSize;
    auto body = [&](Value batch) { emitBatch(batch); };
    if (batches == 1 || indexesRegisters() ||
        (batches <= kMostUnrolledBatches && fillsShared()))
      b.unroll(batches, "batch", body);
    else
      b.loop(b.index(batches), 1, "batch", body);
  }

  /// A block usually waits for such a loop, with nothing else to do.
  bool fillsShared() const {
    return !writesTo(loop, Scope::Global) &&
           llvm::any_of(llvm::make_second_range(transfers), [](auto &transfer) {
             return getScope(transfer.pattern.access.getBuffer()) ==
                    Scope::Global;
           });
  }

  bool indexesRegisters() const {
    return !constraints.empty() || !localIndices.empty();
  }

  int chooseVectorDim() {
    Layout layout = loop.getLayoutAttr().getValue();
    int best = kNoDim;
    int64_t bestGain = 0;
    for (int dim : llvm::seq<int>(loop.getIndices().size())) {
      int64_t gain = 0;
      for (const AccessPattern &pattern : patterns)
        gain += pattern.getWidth(layout, dim) - 1;
      if (gain > 0 && gain >= bestGain)
        std::tie(best, bestGain) = std::pair(dim, gain);
    }
    return best;
  }

  bool isAlone(const Access &access) const {
    return llvm::none_of(accesses, [&](const Access &other) {
      return other.op != access.op &&
             mayAlias(other.getBuffer(), access.getBuffer()) &&
             (other.writes() || access.writes());
    });
  }

  /// The access to a fragment that a transfer does nothing but copy from or to.
  std::optional<Access> findPartner(const Access &access) {
    Operation *other = access.writes()
                           ? access.op->getOperand(0).getDefiningOp()
                       : access.op->hasOneUse() ? *access.op->user_begin()
                                                : nullptr;
    auto constraint = constraints.find(other);
    if (constraint == constraints.end() || other->getParentOp() != loop)
      return std::nullopt;
    Access partner = *Access::get(other);
    bool isExact =
        access.writes()
            ? addressing.getUnprovedDims(partner).none()
            : partner.writes() && iterations.spansFragment(constraint->second);
    if (isExact && isAlone(partner) &&
        iterations.hasConsecutiveRegisters(constraint->second))
      return partner;
    return std::nullopt;
  }

  void planTransfers() {
    if (vectorDim == kNoDim)
      return;
    for (const AccessPattern &pattern : patterns) {
      int64_t width = pattern.getWidth(iterations.getLayout(), vectorDim);
      if (width == 1)
        continue;
      Transfer transfer{pattern, width, findPartner(pattern.access)};
      if (transfer.partner) {
        done.insert(pattern.access.op);
        if (transfer.partner->writes())
          done.insert(transfer.partner->op);
      }
      transfers.insert({pattern.access.op, transfer});
    }
  }

  int64_t chooseBatchSize() const {
    int64_t widest = 1, stagedBytes = 0;
    for (const Transfer &transfer : llvm::make_second_range(transfers)) {
      widest = std::max(widest, transfer.width);
      if (!transfer.partner)
        stagedBytes +=
            getStorageBytes(transfer.pattern.access.getBuffer().getType());
    }
    int64_t count = iterations.getCount();
    int64_t size =
        indexesRegisters() ? count : std::min(count, kMostUnrolledIterations);
    bool isPinned =
        maySplitAnyVector() && llvm::any_of(llvm::make_first_range(constraints),
                                            llvm::IsaPred<LoadOp>);
    if (stagedBytes > 0)
      size = std::min(size, (isPinned ? kMostPinnedBytes : kMostStagedBytes) /
                                stagedBytes);
    size = std::max(size / widest, int64_t{1}) * widest;
    while (count % size != 0)
      size -= widest;
    return size;
  }

  void allocateStages() {
    for (auto &[op, transfer] : transfers) {
      if (transfer.partner)
        continue;
      const Access &access = transfer.pattern.access;
      auto *source = access.writes()
                         ? transfers.find(op->getOperand(0).getDefiningOp())
                         : transfers.end();
      if (source != transfers.end() && source->second.stage) {
        transfer.stage = source->second.stage;
        done.insert(op);
        continue;
      }
      transfer.stage =
          b.allocatePrivate(batchSize, getElementType(access.getBuffer()),
                            getBufferName(access.getBuffer()) +
                                (access.writes() ? "_out" : "_in"));
    }
  }

  void emitBatch(Value batch) {
    auto forEach = [&](int64_t width, StringRef counter, auto emit) {
      b.unroll(batchSize / width, counter, [&](Value turn) {
        Value number = b.add(b.mul(batch, batchSize / width), turn);
        emit(Iterations::Position{number, width}, b.mul(turn, width));
      });
    };
    auto emitPart = [&](bool stores, Part part) {
      for (const Transfer &transfer : llvm::make_second_range(transfers))
        if (transfer.pattern.access.writes() == stores &&
            (part == Part::Vectors || maySplitVector(transfer)))
          forEach(transfer.width, "v",
                  [&](Iterations::Position at, Value staged) {
                    emitTransfer(transfer, at, staged, part);
                  });
    };
    // A branch between two vector loads would keep them from overlapping.
    auto emitTransfers = [&](bool stores) {
      emitPart(stores, Part::Vectors);
      emitPart(stores, Part::Edge);
    };
    emitTransfers(/*stores=*/false);
    forEach(1, "r", [&](Iterations::Position at, Value staged) {
      SmallVector<Value> indices = iterations.getIndices(b, at);
      b.when(canRunOnPadding() ? nullptr : iterations.isReal(b, indices),
             [&] { emitBody(indices, at, staged); });
    });
    emitTransfers(/*stores=*/true);
  }

  /// Whether it is a load that does not move along any ragged dimension, as of
  /// a number for each row.
  bool loadsSameOnPadding(Operation *op) const {
    return isa<LoadOp>(op) &&
           llvm::any_of(patterns, [&](const AccessPattern &pattern) {
             return pattern.access.op == op &&
                    getScope(pattern.access.getBuffer()) == Scope::Global &&
                    succeeded(getPureSlice(getAddressOperands(pattern.access),
                                           loop)) &&
                    llvm::all_of(llvm::enumerate(pattern.steps), [&](auto it) {
                      return it.value().stride == 0 ||
                             !iterations.isRagged(it.index());
                    });
           });
  }

  /// Whether the body only computes, from registers to registers that it owns.
  bool canRunOnPadding() {
    return llvm::all_of(
        loop.getBody()->without_terminator(), [&](Operation &op) {
          if (auto constraint = constraints.find(&op);
              constraint != constraints.end())
            return isa<LoadOp>(op) ||
                   iterations.spansFragment(constraint->second);
          return transfers.contains(&op) || loadsSameOnPadding(&op) ||
                 (op.getNumRegions() == 0 && isMemoryEffectFree(&op));
        });
  }

  void emitBody(ValueRange indices, Iterations::Position at, Value staged) {
    IRMapping mapping;
    mapping.map(loop.getIndices(), indices);
    for (Operation &op : loop.getBody()->without_terminator())
      b.clone(op, mapping);

    for (LocalIndexOp original : localIndices) {
      CodeBuilder here(mapping.lookup(original.getOperation()));
      int dim = static_cast<int>(
          cast<BlockArgument>(original.getIndex()).getArgNumber());
      mapping.lookup(original.getResult())
          .replaceAllUsesWith(iterations.getLocalIndex(here, at, dim));
    }
    // A replica skips the iteration's writes, so its conditions may be wrong.
    // And a line that is prefetched again and again comes slowly.
    loop.walk([&](Operation *original) {
      if (!isa<AssertOp, PrefetchOp, gpu::PrintfOp>(original))
        return;
      Operation *copy = mapping.lookup(original);
      CodeBuilder here(copy);
      here.when(storeGuard, [&] { here.clone(*copy); });
      copy->erase();
    });
    for (const Access &original : llvm::reverse(accesses)) {
      Access access = *Access::get(mapping.lookup(original.op));
      if (done.contains(original.op))
        access.op->erase();
      else if (auto *transfer = transfers.find(original.op);
               transfer != transfers.end())
        replaceWithRegister(access, transfer->second.stage, staged, nullptr);
      else if (auto constraint = constraints.find(original.op);
               constraint != constraints.end())
        lowerFragmentAccess(access, original, constraint->second, at);
      else
        addressing.lower(access, getGuardedDims(original),
                         isInMemory(access.getBuffer()) ? storeGuard : nullptr);
    }
  }

  void lowerFragmentAccess(const Access &access, const Access &original,
                           const LayoutConstraint &constraint,
                           Iterations::Position at) {
    CodeBuilder here(access.op);
    Value fragment = access.getBuffer();
    // A store past the fragment's extent lands in its padding.
    Value isInside;
    llvm::SmallBitVector unproved = addressing.getUnprovedDims(original);
    if (!access.writes())
      for (int dim : unproved.set_bits())
        isInside = here.both(isInside,
                             here.compare(arith::CmpIPredicate::slt,
                                          access.indices[dim],
                                          here.index(getShape(fragment)[dim])));
    Value reg = iterations.getRegister(here, at, access, constraint);
    replaceWithRegister(access, StorageOp::create(here, getRoot(fragment)), reg,
                        isInside);
  }

  bool mayLoopSplit(const Transfer &transfer) const {
    return IndexAnalysis().getTrailingZeros(iterations.getExtent(vectorDim)) <
           llvm::countr_zero<uint64_t>(transfer.width);
  }
  bool mayBufferSplit(const Transfer &transfer) const {
    const AccessPattern::Step &step = transfer.pattern.steps[vectorDim];
    return getGuardedDims(transfer.pattern.access)[step.bufferDim] &&
           step.unsplitWidth < transfer.width;
  }
  /// Whether the loop or the buffer may end in the middle of a vector.
  bool maySplitVector(const Transfer &transfer) const {
    return mayLoopSplit(transfer) || mayBufferSplit(transfer);
  }

  void emitTransfer(const Transfer &transfer, Iterations::Position at,
                    Value staged, Part part);

  ParallelOp loop;
  const Addressing &addressing;
  CodeBuilder b;
  SmallVector<Access, 4> accesses;
  SmallVector<AccessPattern, 2> patterns;
  int vectorDim;
  Iterations iterations;
  DenseMap<Operation *, LayoutConstraint> constraints;
  SmallVector<LocalIndexOp> localIndices;
  llvm::MapVector<Operation *, Transfer> transfers;
  /// The accesses that leave the body nothing to do.
  DenseSet<Operation *> done;
  int64_t batchSize = 1;
  Value storeGuard;
  /// The code being emitted runs only where `testInterior` holds.
  bool isInterior = false;
};

/// One vector's worth of elements, in memory and in registers.
struct Span {
  void moveVector(CodeBuilder &b, Value isInside, Attribute pad) const {
    auto type = VectorType::get(width, getElementType(registers));
    if (isStore)
      return b.when(isInside, [&] {
        b.storeVector(b.loadVector(registers, first, width), memory.storage,
                      memory.offset);
      });
    Value padding = arith::ConstantOp::create(
        b, pad ? DenseElementsAttr::get(type, pad) : b.getZeroAttr(type));
    b.storeVector(
        b.choose(
            isInside,
            [&] { return b.loadVector(memory.storage, memory.offset, width); },
            padding),
        registers, first);
  }

  void moveElement(CodeBuilder &b, Value element) const {
    Type type = getElementType(registers);
    Value reg = b.add(first, element);
    Value offset = b.add(memory.offset, element);
    if (isStore)
      b.store(b.load(registers, reg, type), memory.storage, offset);
    else
      b.store(b.load(memory.storage, offset, type), registers, reg);
  }

  Address memory;
  Value registers;
  Value first;
  int64_t width;
  bool isStore;
};

} // namespace

void LoopDistributor::emitTransfer(const Transfer &transfer,
                                   Iterations::Position at, Value staged,
                                   Part part) {
  const Access &access = transfer.pattern.access;
  const AccessPattern::Step &step = transfer.pattern.steps[vectorDim];
  SmallVector<Value> indices = iterations.getIndices(b, at);
  IRMapping mapping;
  mapping.map(loop.getIndices(), indices);
  SmallVector<Operation *> slice =
      *getPureSlice(getAddressOperands(access), loop);
  for (Operation *op : slice)
    b.clone(*op, mapping);
  auto mapped = [&](Value value) { return mapping.lookupOrDefault(value); };
  Value buffer = mapped(access.getBuffer());
  SmallVector<Value> origin = llvm::map_to_vector(access.indices, mapped);
  llvm::SmallBitVector unproved = getGuardedDims(access);

  Span span{addressing.locate(b, buffer, origin, unproved), transfer.stage,
            staged, transfer.width, access.writes()};
  if (const std::optional<Access> &partner = transfer.partner) {
    span.registers = StorageOp::create(b, getRoot(partner->getBuffer()));
    span.first =
        iterations.getRegister(b, at, *partner, constraints.at(partner->op));
  }
  Value startsInside =
      b.both(iterations.isReal(b, indices), span.memory.isInside);
  if (access.writes())
    startsInside = b.both(storeGuard, startsInside);

  Value room;
  auto endsAt = [&](OpFoldResult extent, Value index) {
    Value left = b.sub(b.index(extent), index);
    room = room ? b.min(room, left) : left;
  };
  if (mayLoopSplit(transfer))
    endsAt(iterations.getExtent(vectorDim), indices[vectorDim]);
  if (mayBufferSplit(transfer))
    endsAt(addressing.getExtents(buffer)[step.bufferDim],
           origin[step.bufferDim]);
  auto compareRoom = [&](arith::CmpIPredicate predicate) {
    return room ? b.both(startsInside,
                         b.compare(predicate, room, b.index(span.width)))
                : startsInside;
  };
  if (part == Part::Edge)
    return b.when(compareRoom(arith::CmpIPredicate::slt), [&] {
      b.unroll(span.width - 1, "e", [&](Value element) {
        b.when(b.compare(arith::CmpIPredicate::slt, element, room),
               [&] { span.moveElement(b, element); });
      });
    });

  Value isWhole = compareRoom(arith::CmpIPredicate::sge), pad;
  if (auto load = dyn_cast<LoadOp>(access.op); load && unproved.any())
    pad = convertScalar(b, mapped(getPad(b, load)), load.getType(),
                        getElementType(span.registers));
  Attribute constantPad;
  if (!pad || matchPattern(pad, m_Constant(&constantPad)))
    return span.moveVector(b, isWhole, constantPad);
  b.unroll(span.width, "e", [&](Value element) {
    b.store(pad, span.registers, b.add(span.first, element));
  });
  b.when(isWhole, [&] { span.moveVector(b, nullptr, nullptr); });
}

void tile::distributeLoop(ParallelOp loop, const Addressing &addressing,
                          const Uniformity &uniformity) {
  LoopDistributor(loop, addressing, uniformity).emit();
}
