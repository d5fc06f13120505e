//===- EarlyLoads.cpp - Loads that would wait for one another -------------===//

#include "Threads/EarlyLoads.h"

#include "CodeBuilder.h"
#include "Launches.h"
#include "Threads/ThreadLoops.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/RegionUtils.h"
#include "tile/Dialect/Annotations.h"

using namespace mlir;
using namespace mlir::tile;

/// Of one loop, what waits in registers.
static constexpr int64_t kMostEarlyBytes = 128;
static constexpr int64_t kRegisterBytes = 4;

static bool isLoad(Operation *op) {
  return isa<memref::LoadOp, vector::LoadOp>(op);
}

/// Whether `op` gives the same before the loop as in it.
static bool canRunEarly(Operation *op, scf::ForOp loop) {
  return !op->walk([&](Operation *nested) {
              return WalkResult(success(
                  isLoad(nested) ? !mayWrite(loop, nested->getOperand(0))
                                 : isa<scf::IfOp>(nested) ||
                                       (nested->getNumRegions() == 0 &&
                                        isMemoryEffectFree(nested))));
            }).wasInterrupted();
}

namespace {

/// A load with its own bounds check, and what it takes to get there.
class EarlyLoad {
public:
  /// Fails unless it can run before the loop.
  static FailureOr<EarlyLoad> find(Operation *load, scf::ForOp loop);

  int64_t getBytes() const { return getWidth() * getStorageBytes(getType()); }
  void move(int64_t trips);

private:
  Type getType() const { return load->getResult(0).getType(); }
  int64_t getWidth() const {
    auto vector = dyn_cast<VectorType>(getType());
    return vector ? vector.getNumElements() : 1;
  }
  void copy(CodeBuilder &b, Block &block, IRMapping &mapping,
            function_ref<void(Value)> keep) const;

  scf::ForOp loop;
  Value buffer;
  Operation *load = nullptr;
  /// The ops that its address and the conditions around it come from.
  SetVector<Operation *> slice;
};

} // namespace

FailureOr<EarlyLoad> EarlyLoad::find(Operation *load, scf::ForOp loop) {
  EarlyLoad found;
  found.loop = loop;
  found.buffer = load->getOperand(0);
  auto check = dyn_cast<scf::IfOp>(load->getParentOp());
  bool isChecked = check && check.getNumResults() == 1 &&
                   check.thenYield().getOperand(0) == load->getResult(0) &&
                   llvm::hasNItems(*check.thenBlock(), 2) &&
                   llvm::hasSingleElement(*check.elseBlock());
  found.load = isChecked ? check : load;

  SetVector<Value> needed;
  auto add = [&](Operation *op) {
    needed.insert_range(op->getOperands());
    getUsedValuesDefinedAbove(op->getRegions(), needed);
    return !found.slice.insert(op) || canRunEarly(op, loop);
  };
  for (Operation *op = found.load->getParentOp(); op != loop;
       op = op->getParentOp()) {
    auto branch = dyn_cast<scf::IfOp>(op);
    if (!branch)
      return failure();
    needed.insert(branch.getCondition());
  }
  if (!add(found.load))
    return failure();
  for (size_t next = 0; next < needed.size(); ++next) {
    Value value = needed[next];
    if (value == loop.getInductionVar() || loop.isDefinedOutsideOfLoop(value))
      continue;
    if (!value.getDefiningOp() || !add(value.getDefiningOp()))
      return failure();
  }
  return found;
}

/// Copies the way from the start of `block` to the load.
void EarlyLoad::copy(CodeBuilder &b, Block &block, IRMapping &mapping,
                     function_ref<void(Value)> keep) const {
  Operation *last = block.findAncestorOpInBlock(*load);
  for (Operation &op : llvm::make_range(block.begin(), last->getIterator()))
    if (slice.contains(&op))
      b.clone(op, mapping);
  if (last == load)
    return keep(b.clone(*load, mapping)->getResult(0));
  auto branch = cast<scf::IfOp>(last);
  bool holds = branch.getThenRegion().isAncestor(load->getParentRegion());
  Value condition = mapping.lookupOrDefault(branch.getCondition());
  b.when(holds ? condition : b.negate(condition), [&] {
    copy(b, holds ? *branch.thenBlock() : *branch.elseBlock(), mapping, keep);
  });
}

void EarlyLoad::move(int64_t trips) {
  CodeBuilder b(loop);
  b.setLoc(load->getLoc());
  bool isVector = isa<VectorType>(getType());
  Value registers =
      b.allocatePrivate(trips * getWidth(), getElementType(buffer),
                        getBufferName(getRoot(buffer)) + "_early");
  b.unroll(trips, "trip", [&](Value trip) {
    IRMapping mapping;
    mapping.map(loop.getInductionVar(), trip);
    copy(b, *loop.getBody(), mapping, [&](Value value) {
      Value first = b.mul(trip, getWidth());
      if (isVector)
        b.storeVector(value, registers, first);
      else
        memref::StoreOp::create(b, value, registers, first);
    });
  });
  b.setInsertionPoint(load);
  Value first = b.mul(loop.getInductionVar(), getWidth());
  load->getResult(0).replaceAllUsesWith(
      isVector ? b.loadVector(registers, first, getWidth())
               : memref::LoadOp::create(b, registers, first).getResult());
  load->erase();
}

void tile::loadEarly(scf::ForOp loop) {
  int64_t trips = getTripsFromZero(loop).value_or(0);
  if (trips < 2 || !onlyMovesAndComputes(loop))
    return;
  SmallVector<Operation *> loads;
  loop.walk([&](Operation *op) {
    if (isLoad(op) && getScope(op->getOperand(0)) == Scope::Global)
      loads.push_back(op);
  });
  int64_t room = kMostEarlyBytes / trips;
  for (Operation *load : loads) {
    FailureOr<EarlyLoad> early = EarlyLoad::find(load, loop);
    if (failed(early))
      continue;
    int64_t bytes = std::max(early->getBytes(), kRegisterBytes);
    if (bytes <= room) {
      room -= bytes;
      early->move(trips);
    }
  }
}
