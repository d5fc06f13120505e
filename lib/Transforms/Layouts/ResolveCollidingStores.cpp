//===- ResolveCollidingStores.cpp - Threads that store to one element -----===//
//
// No barrier can order the threads of one store. An update such as `h[bin] +=
// 1` that is not proved to give each thread an element of its own becomes an
// atomic. Any other store is refused where threads are known to collide.
//
//===----------------------------------------------------------------------===//

#include "CodeBuilder.h"
#include "Layouts/LaunchPass.h"
#include "PassOrder.h"
#include "tile/Analysis/ThreadAccesses.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::tile {
#define GEN_PASS_DEF_RESOLVECOLLIDINGSTORESPASS
#include "tile/Transforms/Passes.h.inc"
} // namespace mlir::tile

using namespace mlir;
using namespace mlir::tile;

namespace {
/// `buffer[index] = buffer[index] <kind> operand`
struct Update {
  StoreOp store;
  LoadOp load;
  StringRef kind;
};
} // namespace

/// The `tile.atomic` that does what `op` does to such an element, or "".
static StringRef getAtomicKind(Operation *op, Type element) {
  using namespace arith;
  if (element.getIntOrFloatBitWidth() < (isa<FloatType>(element) ? 16 : 32) ||
      (isUnsigned(element) ? isa<MaxSIOp, MinSIOp>(op)
                           : isa<MaxUIOp, MinUIOp>(op)))
    return "";
  return TypeSwitch<Operation *, StringRef>(op)
      .Case<AddIOp, AddFOp, SubIOp, SubFOp>([](auto) { return "add"; })
      .Case<MaxSIOp, MaxUIOp, MaxNumFOp>([](auto) { return "max"; })
      .Case<MinSIOp, MinUIOp, MinNumFOp>([](auto) { return "min"; })
      .Case([](AndIOp) { return "and"; })
      .Case([](OrIOp) { return "or"; })
      .Case([](XOrIOp) { return "xor"; })
      .Default([](Operation *) { return ""; });
}

static bool readsSameElement(LoadOp load, StoreOp store) {
  return areEquivalent(load.getBuffer(), store.getBuffer()) &&
         llvm::equal(load.getIndices(), store.getIndices(), areEquivalent);
}

static std::optional<Update> matchUpdate(StoreOp store) {
  Value buffer = store.getBuffer();
  Operation *combine = store.getValue().getDefiningOp();
  if (!combine || !combine->hasOneUse() || !isInMemory(buffer))
    return std::nullopt;
  StringRef kind = getAtomicKind(combine, getElementType(buffer));
  if (kind.empty())
    return std::nullopt;
  bool subtracts = isa<arith::SubIOp, arith::SubFOp>(combine);
  for (Value old : combine->getOperands().drop_back(subtracts)) {
    auto load = old.getDefiningOp<LoadOp>();
    if (load && load->hasOneUse() && load->getBlock() == store->getBlock() &&
        readsSameElement(load, store) &&
        std::none_of(load->getIterator(), store->getIterator(),
                     [&](Operation &op) { return mayWrite(&op, buffer); }))
      return Update{store, load, kind};
  }
  return std::nullopt;
}

static void replaceWithAtomic(Update update) {
  CodeBuilder b(update.store);
  Operation *combine = update.store.getValue().getDefiningOp();
  Value operand = combine->getOperand(combine->getOperand(0) == update.load);
  if (isa<arith::SubFOp>(combine))
    operand = arith::NegFOp::create(b, operand);
  else if (isa<arith::SubIOp>(combine))
    operand = b.sub(createScalar(b, operand.getType(), 0), operand);
  AtomicOp::create(b, operand.getType(), update.kind, operand,
                   update.store.getBuffer(), update.store.getIndices());
  update.store.erase();
  combine->erase();
  update.load.erase();
}

/// Threads that store the same number do each other no harm.
static bool losesAValue(StoreOp store, ThreadAccesses::Collision collision,
                        ThreadValues &values) {
  SetVector<Value> slice;
  slice.insert(store.getValue());
  for (size_t next = 0; next < slice.size(); ++next) {
    if (ArrayRef<APInt> known = values.get(slice[next]); !known.empty()) {
      if (collision.isCertain &&
          known[collision.first] != known[collision.second])
        return true;
      continue;
    }
    Operation *op = slice[next].getDefiningOp();
    if (auto load = dyn_cast_or_null<LoadOp>(op);
        load && readsSameElement(load, store))
      return true;
    if (op && !takesActiveThreads(op) && op->getNumRegions() == 0)
      slice.insert_range(op->getOperands());
  }
  return false;
}

namespace {
struct ResolveCollidingStores
    : LaunchPass<
          tile::impl::ResolveCollidingStoresPassBase<ResolveCollidingStores>> {
  FailureOr<bool> runOnLaunch(LaunchOp launch) override {
    if (failed(checkNormalized(launch)))
      return failure();
    Uniformity uniformity(launch);
    ThreadValues values(launch);
    SmallVector<Update> updates;
    for (Operation *op : collectOps<StoreOp>(launch)) {
      auto store = cast<StoreOp>(op);
      if (getScope(store.getBuffer()) == Scope::Private ||
          op->getParentOfType<ParallelOp>() || uniformity.isUniform(op))
        continue;
      // The trips of a loop get an order, so either proof will do.
      Access access = *Access::get(op);
      ThreadAccesses once(op, uniformity, values);
      if (!once.mayMeet(access, access) ||
          !ThreadAccesses(uniformity.getStatement(op), uniformity, values)
               .mayMeet(access, access))
        continue;

      if (std::optional<Update> update = matchUpdate(store)) {
        updates.push_back(*update);
        continue;
      }
      std::optional<ThreadAccesses::Collision> both =
          once.findCollision(access);
      if (both && losesAValue(store, *both, values))
        return op->emitError()
               << "threads " << both->first << " and " << both->second
               << " store to the same element of '"
               << getBufferName(store.getBuffer())
               << "' at once, so one value would be lost; let one thread "
                  "store, "
                  "or use an atomic or a reduction";
    }
    llvm::for_each(updates, replaceWithAtomic);
    return !updates.empty();
  }
};
} // namespace
