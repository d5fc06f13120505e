//===- ThreadLoops.cpp - Serial loops of code that is written by thread ---===//

#include "Threads/ThreadLoops.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"
#include "tile/Analysis/AccessPattern.h"
#include "tile/Analysis/Slices.h"
#include "tile/Analysis/ThreadAccesses.h"
#include "tile/Dialect/Annotations.h"
#include "tile/Dialect/IndexAnalysis.h"
#include "tile/Dialect/Limits.h"

using namespace mlir;
using namespace mlir::tile;

/// Each pair of them is compared.
static constexpr size_t kMostAccesses = 64;
/// Of one access, what waits in registers.
static constexpr int64_t kMostRunBytes = 64;

static SmallVector<Access> collectInMemory(Operation *loop) {
  SmallVector<Access> accesses = Access::collect(loop);
  llvm::erase_if(accesses,
                 [](const Access &it) { return !isInMemory(it.getBuffer()); });
  return accesses;
}

/// Whether each thread can run it by itself, and all do.
static bool isOwnWork(Operation *op, const Uniformity &uniformity) {
  if (std::optional<Access> access = Access::get(op))
    return !isa<AtomicOp>(op) &&
           getScope(access->getBuffer()) != Scope::Fragment &&
           !(access->writes() && isInMemory(access->getBuffer()) &&
             uniformity.isUniform(op));
  if (auto alloc = dyn_cast<AllocOp>(op))
    return getScope(alloc) == Scope::Private;
  return isa<scf::ForOp, scf::IfOp>(op)
             ? !op->hasAttr(kStagesAttr)
             : op->getNumRegions() == 0 && isMemoryEffectFree(op);
}

std::optional<int64_t> tile::getTripsFromZero(scf::ForOp loop) {
  return isZeroInteger(loop.getLowerBound()) && isOneInteger(loop.getStep()) &&
                 loop.getInductionVar().getType().isIndex()
             ? getConstantIntValue(loop.getUpperBound())
             : std::nullopt;
}

DenseSet<Value> tile::findMoving(ArrayRef<Operation *> slice, scf::ForOp loop) {
  DenseSet<Value> moving = {loop.getInductionVar()};
  for (Operation *op : slice)
    if (llvm::any_of(op->getOperands(),
                     [&](Value it) { return moving.contains(it); }))
      moving.insert_range(op->getResults());
  return moving;
}

bool tile::onlyMovesAndComputes(scf::ForOp loop) {
  WalkResult walk = loop.walk([](Operation *op) {
    return WalkResult(
        success(isa<memref::LoadOp, memref::StoreOp, vector::LoadOp,
                    vector::StoreOp, AllocOp, scf::ForOp, scf::IfOp>(op) ||
                (op->getNumRegions() == 0 && isMemoryEffectFree(op))));
  });
  return !walk.wasInterrupted();
}

/// Whether the element tells the iteration, whichever thread reaches it.
static bool differsByIteration(const Access &access, scf::ForOp loop) {
  std::optional<int64_t> count = getTripsFromZero(loop);
  if (!count || *count < 1 || access.op->getParentOp() != loop ||
      access.getBuffer() != getRoot(access.getBuffer()))
    return false;
  int bits = static_cast<int>(llvm::Log2_64_Ceil(*count));
  IndexAnalysis analysis;
  return llvm::any_of(access.indices, [&](Value index) {
    LinearForm form = LinearReader().read(index);
    std::pair<Value, int64_t> step = {loop.getInductionVar(), 1};
    return llvm::is_contained(form.terms, step) &&
           llvm::all_of(form.terms, [&](auto term) {
             return term == step ||
                    analysis.getTrailingZeros(term.first) +
                            llvm::countr_zero<uint64_t>(term.second) >=
                        bits;
           });
  });
}

bool tile::keepsThreadsApart(scf::ForOp loop, const Uniformity &uniformity) {
  auto launch = loop->getParentOfType<LaunchOp>();
  // The lanes that fill up a warp, and a cluster's other blocks, run only some
  // statements.
  if (loop->getNumResults() > 0 || launch.getCluster() > 1 ||
      launch.getThreads() % kWarpSize != 0 ||
      loop->walk([&](Operation *op) {
            return WalkResult(success(isOwnWork(op, uniformity)));
          })
          .wasInterrupted())
    return false;
  SmallVector<Access> accesses = collectInMemory(loop);
  if (accesses.empty() || accesses.size() > kMostAccesses)
    return false;
  ThreadValues values(launch);
  ThreadAccesses threads(loop, uniformity, values);
  for (auto [number, later] : llvm::enumerate(accesses))
    for (const Access &earlier : ArrayRef(accesses).take_front(number + 1))
      if ((earlier.writes() || later.writes()) &&
          !(earlier.op == later.op && differsByIteration(later, loop)) &&
          threads.mayMeet(earlier, later))
        return false;
  return true;
}

namespace {

class Vectorizer {
public:
  Vectorizer(scf::ForOp loop, int64_t count, const Addressing &addressing)
      : loop(loop), count(count), addressing(addressing) {}

  void vectorize(const Access &access) {
    FailureOr<SmallVector<Operation *>> slice =
        getPureSlice(getAddressOperands(access), loop);
    std::optional<unsigned> dim =
        failed(slice) ? std::nullopt : findMovingDim(access, *slice);
    int64_t bytes = getStorageBytes(access.getBuffer().getType());
    if (!dim || count * bytes > kMostRunBytes)
      return;
    CodeBuilder b(loop);
    b.setLoc(access.op->getLoc());
    IRMapping first;
    first.map(loop.getInductionVar(), b.index(0));
    for (Operation *op : *slice)
      b.clone(*op, first);
    auto origin = llvm::map_to_vector(
        access.indices, [&](Value it) { return first.lookupOrDefault(it); });
    llvm::SmallBitVector unproved = addressing.getUnprovedDims(access);
    IndexAnalysis analysis;
    auto zeros = llvm::map_to_vector(
        origin, [&](Value it) { return analysis.getTrailingZeros(it); });
    AccessPattern::Step step = analyzeRun(access.getBuffer(), zeros, *dim);
    int64_t width = std::gcd(step.width, count);
    if (unproved[*dim])
      width = std::gcd(width, step.unsplitWidth);
    if (width > 1)
      stage(b, access, origin, *dim, unproved, width);
  }

private:
  /// The one index that moves, if it does so by 1.
  std::optional<unsigned> findMovingDim(const Access &access,
                                        ArrayRef<Operation *> slice) {
    DenseSet<Value> moving = findMoving(slice, loop);
    std::optional<unsigned> found;
    LinearReader reader;
    for (auto [dim, index] : llvm::enumerate(access.indices)) {
      for (auto [term, factor] : reader.read(index).terms) {
        if (term == loop.getInductionVar() && factor == 1 && !found)
          found = dim;
        else if (moving.contains(term))
          return std::nullopt;
      }
    }
    return found;
  }

  void stage(CodeBuilder &b, const Access &access, SmallVector<Value> origin,
             unsigned dim, const llvm::SmallBitVector &unproved,
             int64_t width) {
    Value buffer = access.getBuffer();
    Value registers = b.allocatePrivate(count, getElementType(buffer),
                                        getBufferName(buffer) +
                                            (access.writes() ? "_out" : "_in"));
    auto type = VectorType::get(width, getElementType(registers));
    if (access.writes())
      b.setInsertionPointAfter(loop);
    Value start = origin[dim];
    b.unroll(count / width, "v", [&](Value turn) {
      Value first = b.mul(turn, width);
      origin[dim] = b.add(start, first);
      Address at = addressing.locate(b, buffer, origin, unproved);
      if (access.writes())
        return b.when(at.isInside, [&] {
          b.storeVector(b.loadVector(registers, first, width), at.storage,
                        at.offset);
        });
      Value zeros = arith::ConstantOp::create(b, b.getZeroAttr(type));
      b.storeVector(
          b.choose(
              at.isInside,
              [&] { return b.loadVector(at.storage, at.offset, width); },
              zeros),
          registers, first);
    });
    replaceWithRegister(access, registers, loop.getInductionVar());
  }

  scf::ForOp loop;
  int64_t count;
  const Addressing &addressing;
};

} // namespace

/// Whether it may run before the whole loop, or after it.
static bool canLeave(const Access &access, scf::ForOp loop,
                     ArrayRef<Access> all) {
  auto load = dyn_cast<LoadOp>(access.op);
  auto root = getRoot(access.getBuffer()).getDefiningOp<AllocOp>();
  return access.op->getParentOp() == loop && !isa<AtomicOp>(access.op) &&
         !(load && load.getPad()) && !(root && root.getSwizzle()) &&
         loop.isDefinedOutsideOfLoop(access.getBuffer()) &&
         !getElementType(access.getBuffer()).isInteger(1) &&
         llvm::none_of(all, [&](const Access &other) {
           // An atomic may order what stands around it.
           return isa<AtomicOp>(other.op) ||
                  (other.op != access.op &&
                   (other.writes() || access.writes()) &&
                   mayAlias(other.getBuffer(), access.getBuffer()));
         });
}

void tile::vectorizeThreadLoop(scf::ForOp loop, const Addressing &addressing) {
  std::optional<int64_t> count = getTripsFromZero(loop);
  if (count.value_or(0) < 2)
    return;
  SmallVector<Access> all = collectInMemory(loop);
  auto leaving = llvm::filter_to_vector(
      all, [&](const Access &it) { return canLeave(it, loop, all); });
  Vectorizer vectorizer(loop, *count, addressing);
  for (const Access &access : leaving)
    vectorizer.vectorize(access);
}
