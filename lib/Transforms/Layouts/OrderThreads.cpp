//===- OrderThreads.cpp - Makes room for barriers in divergent code -------===//
//
// No barrier can go inside control flow that differs by thread. Where threads
// may touch each other's elements in it, the whole block goes through that
// control flow instead, and a predicate says which threads are active:
//
//   if thread < 128:                 if thread < 128:
//     v = s[thread + 1]      =>        v = s[thread + 1]
//     s[thread] = v                  if thread < 128:
//                                      s[thread] = v
//
// Each part is then a statement, which `tile-insert-barriers` orders. A loop
// makes as many trips as its busiest thread needs. A shuffle or a barrier is
// brought into the open in the same way.
//
//===----------------------------------------------------------------------===//

#include "CodeBuilder.h"
#include "Layouts/LaunchPass.h"
#include "PassOrder.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "tile/Analysis/ThreadAccesses.h"

namespace mlir::tile {
#define GEN_PASS_DEF_ORDERTHREADSPASS
#include "tile/Transforms/Passes.h.inc"
} // namespace mlir::tile

using namespace mlir;
using namespace mlir::tile;

using arith::CmpIPredicate;

namespace {

/// The pairs of accesses in a statement that need a barrier between them.
class Conflicts {
public:
  Conflicts(Operation *statement, const Uniformity &uniformity);

  bool areWithin(Operation *op) const;
  bool areBetween(Operation *op, const SetVector<Operation *> &others) const;

private:
  /// For each access, those that it conflicts with and that do not follow it.
  DenseMap<Operation *, SmallVector<Operation *>> partners;
};

/// Rewrites one statement. A null predicate holds in every thread.
class Predicator {
public:
  Predicator(Operation *statement, const Uniformity &uniformity,
             const Conflicts &conflicts);

  void predicate(Operation *op, Value active);

private:
  void predicateBody(Block &body, Operation *before, Value active);
  void predicateBranch(scf::IfOp branch, Value active);
  void predicateUniformLoop(scf::ForOp loop, Value active);
  void predicateLoop(scf::ForOp loop, Value active);
  void predicateWhile(scf::WhileOp loop, Value active);

  const Conflicts &conflicts;
  /// Those whose bounds every thread can compute, active or not.
  DenseSet<Operation *> uniformLoops;
  /// The shuffles in a branch that has some on both sides.
  DenseSet<Operation *> twins;
};

} // namespace

static bool needsOrder(const Access &a, const Access &b) {
  if (!a.writes() && !b.writes())
    return false;
  auto first = dyn_cast<AtomicOp>(a.op), second = dyn_cast<AtomicOp>(b.op);
  if (!first || !second)
    return true;
  bool commute = first.getKind() == second.getKind() &&
                 first.getKind() != "exchange" && !a.reads() && !b.reads();
  // A thread that spins on an atomic must not hold up the one that it waits
  // for.
  auto mayWait = [](const Access &access) {
    return access.reads() && access.op->getParentOfType<scf::WhileOp>();
  };
  return !commute && !mayWait(a) && !mayWait(b);
}

/// Whether `access` is in a loop that is `op` or lies in it.
static bool repeatsIn(Operation *op, Operation *access) {
  Operation *loop = access->getParentOfType<LoopLikeOpInterface>();
  return loop && op->isAncestor(loop);
}

Conflicts::Conflicts(Operation *statement, const Uniformity &uniformity) {
  ThreadValues values(statement->getParentOfType<LaunchOp>());
  ThreadAccesses threads(statement, uniformity, values);
  SmallVector<Access, 4> accesses = Access::collect(statement);
  llvm::erase_if(accesses, [](const Access &access) {
    return getScope(access.getBuffer()) == Scope::Private;
  });
  for (auto [number, later] : llvm::enumerate(accesses))
    for (const Access &earlier :
         ArrayRef(accesses).take_front(number + repeatsIn(statement, later.op)))
      if (needsOrder(earlier, later) && threads.mayMeet(earlier, later))
        partners[later.op].push_back(earlier.op);
}

bool Conflicts::areWithin(Operation *op) const {
  if (op->walk([](Operation *it) {
          return WalkResult(failure(takesActiveThreads(it)));
        }).wasInterrupted())
    return true;
  return llvm::any_of(Access::collect(op), [&](const Access &access) {
    return llvm::any_of(partners.lookup(access.op), [&](Operation *partner) {
      return partner == access.op ? repeatsIn(op, partner)
                                  : op->isAncestor(partner);
    });
  });
}

/// The `others` come before `op` in its block.
bool Conflicts::areBetween(Operation *op,
                           const SetVector<Operation *> &others) const {
  return llvm::any_of(Access::collect(op), [&](const Access &access) {
    return llvm::any_of(partners.lookup(access.op), [&](Operation *partner) {
      return others.contains(op->getBlock()->findAncestorOpInBlock(*partner));
    });
  });
}

/// Whether it does no harm in a thread that is not active.
static bool needsNoGuard(Operation *op) {
  return isa<AllocOp>(op) || (op->getNumRegions() == 0 && isPure(op));
}

static SmallVector<Value> createZeros(CodeBuilder &b, TypeRange types) {
  return llvm::map_to_vector(
      types, [&](Type type) { return createScalar(b, type, 0); });
}

/// A select, since the condition may be undefined where `active` is false.
static Value narrowTo(CodeBuilder &b, Value active, Value condition) {
  if (!active)
    return condition;
  return arith::SelectOp::create(b, active, condition,
                                 createScalar(b, b.getI1Type(), 0));
}

/// Moves neighbouring ops into a branch. Where it is not taken, they give
/// zeros.
static void guard(ArrayRef<Operation *> ops, Value condition) {
  if (ops.empty())
    return;
  Block moved;
  CodeBuilder b(ops.front());
  b.setInsertionPointAfter(ops.back());
  for (Operation *op : ops)
    op->moveBefore(&moved, moved.end());
  auto isOutside = [&](OpOperand &use) {
    return !moved.findAncestorOpInBlock(*use.getOwner());
  };
  SmallVector<Value> results;
  for (Operation *op : ops)
    llvm::copy_if(op->getResults(), std::back_inserter(results), [&](Value v) {
      return llvm::any_of(v.getUses(), isOutside);
    });

  TypeRange types = ValueRange(results);
  auto branch = scf::IfOp::create(b, types, condition, /*addThenBlock=*/true,
                                  /*addElseBlock=*/!results.empty());
  for (auto [inner, outer] : llvm::zip_equal(results, branch.getResults()))
    inner.replaceUsesWithIf(outer, isOutside);
  Block *then = branch.thenBlock();
  then->getOperations().splice(then->end(), moved.getOperations());
  b.setInsertionPointToEnd(then);
  scf::YieldOp::create(b, results);
  if (results.empty())
    return;
  b.setInsertionPointToEnd(branch.elseBlock());
  scf::YieldOp::create(b, createZeros(b, types));
}

/// The "max" or the "sum" of integers that are not negative. It is uniform.
static Value reduceInBlock(CodeBuilder &b, StringRef kind, Value mine,
                           StringRef name) {
  Type type = mine.getType();
  Value total = AllocOp::create(b, FragmentType::get({1}, type), name);
  Value first = b.index(0);
  StoreOp::create(b, createScalar(b, type, 0), total, first);
  AccumulateOp::create(b, b.getStringAttr(kind), mine, /*position=*/nullptr,
                       total, first, /*totals=*/ValueRange(),
                       /*partials=*/ValueRange(), b.getTypeArrayAttr(type),
                       /*unsupported=*/nullptr, /*accumulator=*/nullptr,
                       /*nan_propagate=*/false, /*correction=*/nullptr);
  return LoadOp::create(b, type, total, first, nullptr);
}

static Value isAnyActive(CodeBuilder &b, Value active) {
  Value word = arith::ExtUIOp::create(b, b.getI32Type(), active);
  return convertScalar(b, reduceInBlock(b, "max", word, "any_active"),
                       b.getI32Type(), b.getI1Type());
}

/// As an i64, and 0 in a thread that is not active.
static Value countTrips(CodeBuilder &b, scf::ForOp loop, Value active) {
  Value start = loop.getLowerBound(), end = loop.getUpperBound();
  Type type = start.getType();
  Value enters = arith::CmpIOp::create(
      b, loop.getUnsignedCmp() ? CmpIPredicate::ult : CmpIPredicate::slt, start,
      end);
  auto count = [&]() -> Value {
    // Read as unsigned, the distance cannot overflow.
    Value one = createScalar(b, type, 1);
    Value trips =
        b.add(b.divide(b.sub(b.sub(end, start), one), loop.getStep()), one);
    if (type.isIndex())
      return arith::IndexCastOp::create(b, b.getI64Type(), trips);
    return type.isInteger(64)
               ? trips
               : arith::ExtUIOp::create(b, b.getI64Type(), trips);
  };
  Value runs = narrowTo(b, active, enters);
  return b.choose(runs, count, createScalar(b, b.getI64Type(), 0));
}

static void replaceOp(Operation *op, ValueRange results) {
  op->replaceAllUsesWith(results);
  op->erase();
}

static void replaceArguments(Block &block, ValueRange values) {
  for (auto [argument, value] : llvm::zip(block.getArguments(), values))
    argument.replaceAllUsesWith(value);
}

Predicator::Predicator(Operation *statement, const Uniformity &uniformity,
                       const Conflicts &conflicts)
    : conflicts(conflicts) {
  statement->walk([&](scf::IfOp branch) {
    SetVector<Region *> sides;
    SmallVector<Operation *> shuffles;
    for (Region *side : branch.getRegions())
      side->walk([&](ShuffleOp op) {
        sides.insert(side);
        shuffles.push_back(op);
      });
    if (sides.size() > 1 && uniformity.diverges(branch))
      twins.insert_range(shuffles);
  });
  DenseSet<Value> unguarded;
  auto isCommon = [&](Value value) {
    return statement->isAncestor(value.getParentRegion()->getParentOp())
               ? unguarded.contains(value)
               : !uniformity.varies(value);
  };
  statement->walk<WalkOrder::PreOrder>([&](Operation *op) {
    auto loop = dyn_cast<scf::ForOp>(op);
    if (loop &&
        llvm::all_of(op->getOperands().take_front(loop.getNumControlOperands()),
                     isCommon)) {
      uniformLoops.insert(op);
      unguarded.insert(loop.getInductionVar());
    } else if (needsNoGuard(op) && llvm::all_of(op->getOperands(), isCommon)) {
      unguarded.insert_range(op->getResults());
    }
  });
}

/// Moves all but the terminator in front of `before`, in the longest runs that
/// hold no conflict.
void Predicator::predicateBody(Block &body, Operation *before, Value active) {
  auto ops =
      llvm::to_vector(llvm::make_pointer_range(body.without_terminator()));
  for (Operation *op : ops)
    op->moveBefore(before);

  SetVector<Operation *> run;
  auto endRun = [&] { guard(run.takeVector(), active); };
  for (Operation *op : ops) {
    bool usesRun = llvm::any_of(op->getOperands(), [&](Value operand) {
      return run.contains(operand.getDefiningOp());
    });
    if (needsNoGuard(op) && !usesRun) {
      // In the open, indices and bounds can still be analysed.
      if (!run.empty())
        op->moveBefore(run.front());
    } else if (llvm::any_of(op->getResultTypes(), llvm::IsaPred<ShapedType>)) {
      // A view cannot pass through a branch's results.
      endRun();
    } else if (conflicts.areWithin(op)) {
      endRun();
      predicate(op, active);
    } else {
      if (conflicts.areBetween(op, run))
        endRun();
      run.insert(op);
    }
  }
  endRun();
}

void Predicator::predicateBranch(scf::IfOp branch, Value active) {
  CodeBuilder b(branch);
  Value taken = narrowTo(b, active, branch.getCondition());
  predicateBody(*branch.thenBlock(), branch, taken);
  if (!branch.elseBlock())
    return branch.erase();

  Value fails = arith::XOrIOp::create(b, branch.getCondition(),
                                      createScalar(b, b.getI1Type(), 1));
  predicateBody(*branch.elseBlock(), branch, narrowTo(b, active, fails));
  replaceOp(branch,
            selectState(b, taken, ValueRange(branch.thenYield().getOperands()),
                        ValueRange(branch.elseYield().getOperands())));
}

void Predicator::predicateUniformLoop(scf::ForOp loop, Value active) {
  // Bounds that no thread meant to use may be anything.
  if (!loop.getStaticTripCount()) {
    CodeBuilder b(loop);
    guard(loop.getOperation(), isAnyActive(b, active));
  }
  predicateBody(*loop.getBody(), loop.getBody()->getTerminator(), active);
}

void Predicator::predicateLoop(scf::ForOp loop, Value active) {
  CodeBuilder b(loop);
  Value trips = b.name(countTrips(b, loop, active), "trips");
  Value most = reduceInBlock(b, "max", trips, "most_trips");
  Value zero = createScalar(b, b.getI64Type(), 0);
  auto shared = scf::ForOp::create(
      b, zero, most, createScalar(b, b.getI64Type(), 1), loop.getInitArgs(),
      [&](OpBuilder &, Location, Value, ValueRange carried) {
        scf::YieldOp::create(b, carried);
      });
  Operation *yield = shared.getBody()->getTerminator();
  b.setInsertionPoint(yield);

  Value trip = b.name(shared.getInductionVar(), "trip");
  Value runs =
      b.name(arith::CmpIOp::create(b, CmpIPredicate::slt, trip, trips), "runs");
  Type type = loop.getInductionVar().getType();
  Value steps = type.isIndex() ? arith::IndexCastOp::create(b, type, trip)
                : type.isInteger(64)
                    ? trip
                    : arith::TruncIOp::create(b, type, trip).getResult();
  State arguments = {b.add(b.mul(steps, loop.getStep()), loop.getLowerBound())};
  llvm::append_range(arguments, shared.getRegionIterArgs());
  replaceArguments(*loop.getBody(), arguments);

  predicateBody(*loop.getBody(), yield, runs);
  yield->setOperands(selectState(b, runs, ValueRange(loop.getYieldedValues()),
                                 ValueRange(shared.getRegionIterArgs())));
  replaceOp(loop, shared.getResults());
}

/// The new loop also carries the results of the threads that have left, and
/// last whether a thread is still running.
void Predicator::predicateWhile(scf::WhileOp loop, Value active) {
  CodeBuilder b(loop);
  SmallVector<Value> initial = loop.getInits();
  initial.append(createZeros(b, loop.getResultTypes()));
  initial.push_back(active ? active : createScalar(b, b.getI1Type(), 1));
  size_t own = loop.getInits().size();
  auto shared = scf::WhileOp::create(
      b, TypeRange(ValueRange(initial).drop_front(own)), initial,
      [&](OpBuilder &, Location, ValueRange carried) {
        scf::ConditionOp::create(b, carried.back(), carried.drop_front(own));
      },
      [&](OpBuilder &, Location, ValueRange) { scf::YieldOp::create(b); });

  scf::ConditionOp test = shared.getConditionOp();
  ValueRange before = shared.getBeforeArguments();
  replaceArguments(*loop.getBeforeBody(), before);
  predicateBody(*loop.getBeforeBody(), test, before.back());
  b.setInsertionPoint(test);
  State passed =
      selectState(b, before.back(), ValueRange(loop.getConditionOp().getArgs()),
                  before.drop_front(own).drop_back());
  passed.push_back(
      narrowTo(b, before.back(), loop.getConditionOp().getCondition()));
  test.getArgsMutable().assign(passed);
  test.getConditionMutable().set(isAnyActive(b, passed.back()));

  ValueRange after = shared.getAfterArguments();
  replaceArguments(*loop.getAfterBody(), after);
  predicateBody(*loop.getAfterBody(), shared.getYieldOp(), after.back());
  SmallVector<Value> next = loop.getYieldOp().getOperands();
  llvm::append_range(next, after);
  shared.getYieldOp()->setOperands(next);
  replaceOp(loop, shared.getResults().drop_back());
}

static void checkGroups(BarrierOp op, Value active) {
  if (!op.getAmong())
    return;
  CodeBuilder b(op);
  Type word = b.getI32Type();
  Value count = reduceInBlock(b, "sum", b.resize(active, word), "arrived");
  Value rest = b.wrap(count, b.integer(word, *op.getAmong()));
  AssertOp::create(b, b.test(CmpIPredicate::eq, rest, b.integer(word, 0)),
                   "a barrier among " + std::to_string(*op.getAmong()) +
                       " threads is reached by another number; threads meet "
                       "only at the same statement");
  op.removeAmongAttr();
}

/// A lane that is not there sends what nothing has written, which the simulator
/// follows. CUDA would pair the shuffles on a branch's two sides, so one that
/// `hasTwin` must not need the other's lanes.
static void predicateShuffle(ShuffleOp op, Value active, bool hasTwin) {
  if (!active)
    return;
  CodeBuilder b(op);
  op.getLaneMutable().set(b.select(active, op.getLane(), b.index(0)));
  if (hasTwin) {
    Type word = b.getI32Type();
    Value theirs =
        ShuffleOp::create(b, word, b.resize(active, word), op.getLane());
    AssertOp::create(
        b,
        b.either(b.negate(active),
                 b.test(CmpIPredicate::ne, theirs, b.integer(word, 0))),
        "a shuffle reads a lane that does not reach it; threads meet only at "
        "the same statement");
  }
  Value absent = b.allocatePrivate(1, op.getType(), "absent_lane");
  Value nothing = b.read(absent, b.index(0));
  nothing = convertScalar(b, nothing, nothing.getType(), op.getType());
  op.getValueMutable().set(b.select(active, op.getValue(), nothing));
}

void Predicator::predicate(Operation *op, Value active) {
  CodeBuilder b(op);
  if (auto barrier = dyn_cast<BarrierOp>(op))
    checkGroups(barrier, active);
  else if (auto shuffle = dyn_cast<ShuffleOp>(op))
    predicateShuffle(shuffle, active, twins.contains(op));
  else if (auto reduce = dyn_cast<WarpReduceOp>(op))
    reduce.getCountsMutable().assign(
        reduce.getCounts() ? narrowTo(b, active, reduce.getCounts()) : active);
  else if (auto branch = dyn_cast<scf::IfOp>(op))
    predicateBranch(branch, active);
  else if (auto loop = dyn_cast<scf::WhileOp>(op))
    predicateWhile(loop, active);
  else if (uniformLoops.contains(op))
    predicateUniformLoop(cast<scf::ForOp>(op), active);
  else
    predicateLoop(cast<scf::ForOp>(op), active);
}

/// One thread releases and acquires for its block.
static bool surroundOrderedAtomics(LaunchOp launch,
                                   const Uniformity &uniformity) {
  bool changed = false;
  for (Operation *op : collectOps<AtomicOp>(launch)) {
    Operation *statement = uniformity.getStatement(op);
    CodeBuilder b(statement);
    auto insertUnless = [&](Operation *neighbour) {
      if (isa_and_nonnull<BarrierOp>(neighbour))
        return;
      BarrierOp::create(b);
      changed = true;
    };
    if (cast<AtomicOp>(op).getRelease())
      insertUnless(statement->getPrevNode());
    b.setInsertionPointAfter(statement);
    if (cast<AtomicOp>(op).getAcquire())
      insertUnless(statement->getNextNode());
  }
  return changed;
}

namespace {
struct OrderThreads
    : LaunchPass<tile::impl::OrderThreadsPassBase<OrderThreads>> {
  FailureOr<bool> runOnLaunch(LaunchOp launch) override {
    if (failed(checkNormalized(launch)))
      return failure();
    Uniformity uniformity(launch);
    SmallVector<Operation *> statements;
    launch.walk<WalkOrder::PreOrder>([&](Operation *op) {
      if (uniformity.diverges(op))
        statements.push_back(op);
      return uniformity.diverges(op) || isa<ParallelOp, StepOp>(op)
                 ? WalkResult::skip()
                 : WalkResult::advance();
    });
    bool changed = false;
    for (Operation *statement : statements) {
      Conflicts conflicts(statement, uniformity);
      if (!conflicts.areWithin(statement))
        continue;
      Predicator(statement, uniformity, conflicts)
          .predicate(statement, nullptr);
      uniformity = Uniformity(launch);
      changed = true;
    }
    return surroundOrderedAtomics(launch, uniformity) || changed;
  }
};
} // namespace
