//===- Conversions.cpp - Mends the constraints that do not fit ------------===//
//
// Memory can be indexed in any way by any thread. So an access that does not
// fit its fragment's layout goes to a copy in shared memory, and an operand of
// a reduction or a gemm that does not fit is copied by such an access.
//
//===----------------------------------------------------------------------===//

#include "Layouts/Conversions.h"
#include "CodeBuilder.h"
#include "Launches.h"
#include "Layouts/Rereading.h"
#include "mlir/Interfaces/LoopLikeInterface.h"
#include "tile/Analysis/Accumulation.h"

using namespace mlir;
using namespace mlir::tile;

/// Copies as much as `leader`, which is one of the two, in its layout.
static void emitCopy(CodeBuilder &b, Value from, Value to, Value leader) {
  auto loop = ParallelOp::create(
      b, getAsIndexOpFoldResult(b.getContext(), getShape(leader)));
  loop.setLayoutAttr(getLayout(leader));
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(loop.getBody());
  Value value = LoadOp::create(b, getValueType(from.getType()), from,
                               loop.getIndices(), nullptr);
  StoreOp::create(b, value, to, loop.getIndices());
}

/// Whether the op depends on what the operand held before.
static bool isRead(const LayoutConstraint &constraint) {
  if (constraint.role != LayoutConstraint::Role::Result)
    return true;
  Operation *op = constraint.use->getOwner();
  if (auto gemm = dyn_cast<GemmOp>(op))
    return !gemm.getClear();
  auto clear = op->getAttrOfType<BoolAttr>("clear");
  return clear && !clear.getValue();
}

static void convertOperand(const LayoutConstraint &constraint,
                           const Placement &placement) {
  Operation *op = constraint.use->getOwner();
  Value operand = constraint.use->get();
  Value root = constraint.getFragment();
  CodeBuilder b(op);
  auto layout =
      LayoutAttr::get(b.getContext(), *constraint.getFittingLayout(placement));
  Value converted =
      AllocOp::create(b,
                      FragmentType::get(getBoundingShape(operand),
                                        getElementType(root), layout),
                      getBufferName(root) + "_converted");

  if (isRead(constraint))
    emitCopy(b, root, converted, converted);
  auto view = operand.getDefiningOp<ViewOp>();
  constraint.use->set(
      view ? ViewOp::create(b, converted, view.getOffsets(), view.getExtents())
           : converted);
  if (constraint.role == LayoutConstraint::Role::Result) {
    b.setInsertionPointAfter(op);
    emitCopy(b, converted, root, root);
  }
}

static bool isWrittenIn(Operation *scope, Value fragment) {
  return llvm::any_of(fragment.getUsers(), [&](Operation *user) {
    if (isa<ReshapeOp>(user))
      return isWrittenIn(scope, user->getResult(0));
    return scope->isAncestor(user) &&
           hasEffect<MemoryEffects::Write>(user, fragment);
  });
}

/// Sends `accesses` of a statement to a shared copy of `fragment`.
static void stageInShared(Operation *statement, Value fragment,
                          ArrayRef<Access> accesses) {
  bool writes = llvm::any_of(accesses, std::mem_fn(&Access::writes));
  // A copy that is only read serves every trip of the loops around it.
  Operation *first = statement;
  for (Operation *outer = statement->getParentOp();
       !writes && !outer->isAncestor(fragment.getDefiningOp()) &&
       !isWrittenIn(outer, fragment);
       outer = outer->getParentOp())
    if (isa<LoopLikeOpInterface>(outer))
      first = outer;

  CodeBuilder b(statement);
  b.setInsertionPoint(first);
  auto type =
      MemRefType::get(getShape(fragment), getElementType(fragment), AffineMap(),
                      getMemorySpace(b.getContext(), Scope::Shared));
  Value shared = AllocOp::create(b, type, getBufferName(fragment) + "_shared");
  emitCopy(b, fragment, shared, fragment);
  for (const Access &access : accesses) {
    Type indexed = getReshapedType(shared, getShape(access.getBuffer()));
    access.buffer->set(indexed == type ? shared
                                       : ReshapeOp::create(b, indexed, shared));
  }
  if (writes) {
    b.setInsertionPointAfter(statement);
    emitCopy(b, shared, fragment, fragment);
  }
}

/// Replicas that run a loop for the sake of their fragments would race with the
/// one that writes what they read.
static bool replicasWouldRace(Operation *statement) {
  auto loop = dyn_cast<ParallelOp>(statement);
  if (!loop || loop.getLayoutAttr().getValue().getReplicaFields().empty())
    return false;
  SmallVector<Access, 4> accesses = Access::collect(loop);
  return llvm::any_of(accesses, [&](const Access &store) {
    return store.writes() && isInMemory(store.getBuffer()) &&
           llvm::any_of(accesses, [&](const Access &load) {
             return load.reads() &&
                    mayAlias(load.getBuffer(), store.getBuffer());
           });
  });
}

static void remarkConversion(Operation *op, Value fragment) {
  op->emitRemark() << "'" << getBufferName(fragment)
                   << "' goes through shared memory here";
}

static bool fits(const Access &access, const Uniformity &uniformity) {
  return getLayoutConstraint(access, uniformity).fits(getPlacement(access));
}

static void rereadMisfits(LaunchOp launch) {
  Uniformity uniformity(launch);
  llvm::MapVector<Value, SmallVector<Access, 2>> misfits;
  for (const Access &access : Access::collect(launch))
    if (getScope(access.getBuffer()) == Scope::Fragment && !access.writes() &&
        !fits(access, uniformity))
      misfits[getRoot(access.getBuffer())].push_back(access);
  for (ArrayRef<Access> loads : llvm::make_second_range(misfits))
    rereadSource(loads);
}

/// Gives whether it has staged any.
static bool convertAccesses(Operation *statement, ArrayRef<Access> accesses,
                            const Uniformity &uniformity, bool remarks) {
  llvm::MapVector<Value, SmallVector<Access, 2>> byFragment;
  for (const Access &access : accesses)
    if (getScope(access.getBuffer()) == Scope::Fragment)
      byFragment[getRoot(access.getBuffer())].push_back(access);
  bool hasStaged = false;
  auto stage = [&](Value fragment, ArrayRef<Access> redirected) {
    hasStaged = true;
    if (remarks)
      remarkConversion(statement, fragment);
    stageInShared(statement, fragment, redirected);
  };

  SmallVector<Value> stored;
  for (auto &[fragment, all] : byFragment) {
    auto misfits = llvm::filter_to_vector<2>(
        all, [&](const Access &access) { return !fits(access, uniformity); });
    bool writes = llvm::any_of(all, std::mem_fn(&Access::writes));
    if (!misfits.empty())
      stage(fragment, writes ? all : misfits);
    else if (writes)
      stored.push_back(fragment);
  }
  if (!stored.empty() && replicasWouldRace(statement))
    for (Value fragment : stored)
      stage(fragment, byFragment[fragment]);
  return hasStaged;
}

void tile::insertConversions(LaunchOp launch, const LayoutAnalysis &layouts,
                             bool remarks) {
  for (Operation *op : collectOps<LayoutConstraintOpInterface>(launch)) {
    const Placement &placement = layouts.getPlacement(op);
    for (const LayoutConstraint &constraint :
         getLayoutConstraints(cast<LayoutConstraintOpInterface>(op)))
      if (!constraint.fits(placement))
        convertOperand(constraint, placement);
  }

  rereadMisfits(launch);

  // Totals follow their nest. It is their write-back that may have to convert.
  Uniformity uniformity(launch);
  launch.walk([&](AccumulateOp op) {
    Accumulation accumulation(op, uniformity);
    for (const LayoutConstraint &constraint : accumulation.getConstraints())
      setLayout(
          constraint.getFragment(),
          *constraint.getFittingLayout({*accumulation.getIterationLayout()}));
  });

  llvm::MapVector<Operation *, SmallVector<Access, 2>> statements;
  for (const Access &access : Access::collect(launch))
    if (getScope(access.getBuffer()) == Scope::Fragment)
      statements[uniformity.getStatement(access.op)].push_back(access);
  // A serial loop that gains a copy is no longer unrolled, so its induction
  // variable stops being an index that fits.
  for (bool hasStaged = true; std::exchange(hasStaged, false);)
    for (const auto &[statement, accesses] : statements)
      hasStaged |= convertAccesses(statement, accesses, uniformity, remarks);
}
