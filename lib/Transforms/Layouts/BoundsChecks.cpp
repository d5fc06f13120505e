//===- BoundsChecks.cpp - Conditions that repeat an access's own ----------===//

#include "Layouts/BoundsChecks.h"

#include "CodeBuilder.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "tile/Dialect/Annotations.h"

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

/// Gives the branch that replaces this one, and also yields the stored value.
static scf::IfOp sink(StoreOp store, scf::IfOp branch) {
  CodeBuilder b(branch);
  Value value = store.getValue();
  Value unused = createScalar(b, value.getType(), 0);
  auto types = llvm::to_vector(branch.getResultTypes());
  types.push_back(value.getType());
  auto wider =
      scf::IfOp::create(b, types, branch.getCondition(),
                        /*addThenBlock=*/false, /*addElseBlock=*/false);
  wider.getThenRegion().takeBody(branch.getThenRegion());
  wider.getElseRegion().takeBody(branch.getElseRegion());
  scf::IfOp::ensureTerminator(wider.getElseRegion(), b, b.getLoc());
  wider.thenYield().getResultsMutable().append(value);
  wider.elseYield().getResultsMutable().append(unused);

  store->moveAfter(wider);
  store.getValueMutable().set(wider.getResults().back());
  branch.replaceAllUsesWith(wider.getResults().drop_back());
  branch.erase();
  return wider;
}

void tile::leaveBoundsChecks(ParallelOp loop) {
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
          branch = sink(store, branch);
      } else if (isa<LoadOp>(access.op) &&
                 hoist(access.op->getOperands(), branch)) {
        access.op->moveBefore(branch);
      }
    }
  }
}
