//===- Branches.cpp - Frees accesses from branches ------------------------===//

#include "Layouts/Branches.h"

#include "CodeBuilder.h"
#include "Launches.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "tile/Analysis/LinearReader.h"
#include "tile/Dialect/Annotations.h"
#include "tile/Dialect/IndexAnalysis.h"

using namespace mlir;
using namespace mlir::tile;

static bool isExtent(Value number, BlockArgument array, size_t dim) {
  if (int64_t extent = getShape(array)[dim]; !ShapedType::isDynamic(extent))
    return isConstantIntValue(number, extent);
  auto read = number.getDefiningOp<memref::DimOp>();
  auto other = read ? dyn_cast<BlockArgument>(read.getSource()) : nullptr;
  if (!other || !read.getConstantIndex())
    return false;
  size_t along = *read.getConstantIndex();
  StringRef name = ArgumentInfo::get(array).dims[dim];
  return (other == array && along == dim) ||
         (!name.empty() && ArgumentInfo::get(other).dims[along] == name);
}

/// Whether the condition holds wherever the access lies within its array.
static bool followsFromBounds(Value condition, const Access &access) {
  if (auto both = condition.getDefiningOp<arith::AndIOp>())
    return followsFromBounds(both.getLhs(), access) &&
           followsFromBounds(both.getRhs(), access);
  auto array = dyn_cast<BlockArgument>(access.getBuffer());
  auto test = condition.getDefiningOp<arith::CmpIOp>();
  if (!array || !test ||
      !llvm::is_contained(
          {arith::CmpIPredicate::slt, arith::CmpIPredicate::ult},
          test.getPredicate()))
    return false;
  return llvm::any_of(llvm::enumerate(access.indices), [&](auto index) {
    return index.value() == test.getLhs() &&
           isExtent(test.getRhs(), array, index.index());
  });
}

/// Moves what computes these values before the branch, if that is only
/// arithmetic.
static bool hoist(ValueRange values, scf::IfOp branch) {
  return llvm::all_of(values, [&](Value value) {
    Operation *op = value.getDefiningOp();
    if (!op || !branch->isProperAncestor(op))
      return true;
    if (!isPure(op) || op->getNumRegions() != 0 ||
        !hoist(op->getOperands(), branch))
      return false;
    op->moveBefore(branch);
    return true;
  });
}

/// Gives the branch that replaces this one, and also yields the stored value,
/// or `otherwise`.
static scf::IfOp sink(StoreOp store, scf::IfOp branch, Value otherwise) {
  CodeBuilder b(branch);
  Value value = store.getValue();
  if (!otherwise)
    otherwise = createScalar(b, value.getType(), 0);
  auto types = llvm::to_vector(branch.getResultTypes());
  types.push_back(value.getType());
  auto wider =
      scf::IfOp::create(b, types, branch.getCondition(),
                        /*addThenBlock=*/false, /*addElseBlock=*/false);
  wider.getThenRegion().takeBody(branch.getThenRegion());
  wider.getElseRegion().takeBody(branch.getElseRegion());
  scf::IfOp::ensureTerminator(wider.getElseRegion(), b, b.getLoc());
  wider.thenYield().getResultsMutable().append(value);
  wider.elseYield().getResultsMutable().append(otherwise);

  store->moveAfter(wider);
  store.getValueMutable().set(wider.getResults().back());
  branch.replaceAllUsesWith(wider.getResults().drop_back());
  branch.erase();
  return wider;
}

static bool alwaysHolds(Value condition) {
  return IndexAnalysis().get(condition).getMax() == -1;
}

/// Whether `value` is defined on any iteration: the loop computes it with no
/// load, and no division that could be by 0.
static bool isAlwaysDefined(Value value, ParallelOp loop) {
  SetVector<Value> slice;
  slice.insert(value);
  for (size_t next = 0; next < slice.size(); ++next) {
    Operation *op = slice[next].getDefiningOp();
    if (!op || !loop->isAncestor(op))
      continue;
    using namespace arith;
    if (!isPure(op) || op->getNumRegions() != 0 ||
        (isa<RemSIOp, RemUIOp, FloorDivSIOp>(op) &&
         getConstantIntValue(op->getOperand(1)).value_or(0) <= 0))
      return false;
    slice.insert_range(op->getOperands());
  }
  return true;
}

/// Whether an op changes nothing, and meets no other iteration, where the
/// condition of its branch fails.
static bool isIdleOutside(Operation *op, scf::IfOp branch, ParallelOp loop) {
  std::optional<Access> access = Access::get(op);
  if (!access)
    return op->getNumRegions() == 0 && isPure(op);
  if (isa<AtomicOp>(op) || !llvm::all_of(access->indices, [&](Value index) {
        return isAlwaysDefined(index, loop);
      }))
    return false;
  if (followsFromBounds(branch.getCondition(), *access))
    return true;
  Value buffer = access->getBuffer();
  return !access->writes() &&
         (!isInMemory(buffer) ||
          (getScope(buffer) == Scope::Global &&
           !mayWrite(loop->getParentOfType<LaunchOp>(), buffer)));
}

/// Whether the bounds checks of its own stores would do as well.
static bool onlyChecksBounds(scf::IfOp branch, ParallelOp loop) {
  return branch.getNumResults() == 0 &&
         (!branch.elseBlock() || llvm::hasSingleElement(*branch.elseBlock())) &&
         llvm::all_of(
             branch.thenBlock()->without_terminator(),
             [&](Operation &op) { return isIdleOutside(&op, branch, loop); });
}

static void dropBranch(scf::IfOp branch) {
  IRRewriter rewriter(branch);
  scf::YieldOp yield = branch.thenYield();
  rewriter.inlineBlockBefore(branch.thenBlock(), branch);
  rewriter.replaceOp(branch, yield.getOperands());
  rewriter.eraseOp(yield);
}

/// Makes one store of two to the same element, with which both arms end.
static void mergeLastStores(scf::IfOp branch) {
  auto getLast = [](Block *arm) {
    return arm ? dyn_cast_if_present<StoreOp>(arm->back().getPrevNode())
               : nullptr;
  };
  StoreOp store = getLast(branch.thenBlock());
  StoreOp other = getLast(branch.elseBlock());
  if (!store || !other || store.getBuffer() != other.getBuffer() ||
      !isInMemory(store.getBuffer()) ||
      !llvm::equal(store.getIndices(), other.getIndices(), areEquivalent) ||
      !hoist(store.getIndices(), branch))
    return;
  sink(store, branch, other.getValue());
  other.erase();
}

static void leaveBoundsChecks(ParallelOp loop) {
  SmallVector<Access> all = Access::collect(loop);
  auto isAlone = [&](const Access &access) {
    return llvm::none_of(all, [&](const Access &other) {
      return other.op != access.op && (other.writes() || access.writes()) &&
             mayAlias(other.getBuffer(), access.getBuffer());
    });
  };
  for (scf::IfOp branch : llvm::to_vector(loop.getOps<scf::IfOp>())) {
    for (const Access &access : all) {
      if (access.op->getBlock() != branch.thenBlock() ||
          !followsFromBounds(branch.getCondition(), access) || !isAlone(access))
        continue;
      if (auto store = dyn_cast<StoreOp>(access.op)) {
        if (hoist(access.indices, branch))
          branch = sink(store, branch, /*otherwise=*/nullptr);
      } else if (isa<LoadOp>(access.op) &&
                 hoist(access.op->getOperands(), branch)) {
        access.op->moveBefore(branch);
      }
    }
  }
}

void tile::leaveBranches(ParallelOp loop) {
  loop.walk([&](scf::IfOp branch) {
    if (alwaysHolds(branch.getCondition()) || onlyChecksBounds(branch, loop))
      dropBranch(branch);
  });
  leaveBoundsChecks(loop);
  llvm::for_each(llvm::to_vector(loop.getOps<scf::IfOp>()), mergeLastStores);
}
