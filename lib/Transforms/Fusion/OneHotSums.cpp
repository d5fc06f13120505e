//===- OneHotSums.cpp - Sums in which one term differs --------------------===//

#include "Fusion/OneHotSums.h"

#include "CodeBuilder.h"
#include "Fusion/Editing.h"
#include "mlir/IR/IRMapping.h"

using namespace mlir;
using namespace mlir::tile;

using arith::CmpIPredicate;

namespace {

/// A sum's terms along one dimension.
class Terms {
public:
  Terms(FusionOp fusion, const FusionStructure &structure, FoldLike sum)
      : fusion(fusion), structure(structure), term(sum.op->getOperand(0)),
        dim(llvm::countr_zero(sum.getDims())) {}

  /// Whether they change only through one comparison with the position.
  bool findComparison() {
    ops = getSlice(fusion, term, [&](Value it) {
      return !varies(it) || getTarget(it.getDefiningOp());
    });
    for (Operation *op : ops) {
      for (Value operand : getUsedValues(op)) {
        if (!varies(operand) ||
            llvm::is_contained(ops, operand.getDefiningOp()))
          continue;
        if (!getTarget(operand.getDefiningOp()) || (test && test != operand))
          return false;
        test = operand;
      }
    }
    return test && llvm::none_of(ops, llvm::IsaPred<PrefixOp, CheckedOp>);
  }

  Value emitSum(CodeBuilder &b) {
    Type type = term.getType();
    Value zero = createScalar(b, type, 0),
          target = getTarget(test.getDefiningOp());
    Value length = arith::IndexCastOp::create(
        b, target.getType(),
        CodeBuilder(fusion).index(fusion.getExtents()[dim]));
    Value isHit = arith::CmpIOp::create(b, CmpIPredicate::ult, target, length);
    Value misses = arith::SubIOp::create(
        b, length, arith::ExtUIOp::create(b, target.getType(), isHit));
    Value rest = arith::MulFOp::create(
        b, arith::SIToFPOp::create(b, type, misses), emitTerm(b, false));
    Value hasRest = arith::CmpIOp::create(b, CmpIPredicate::ne, misses,
                                          createScalar(b, target.getType(), 0));
    return arith::AddFOp::create(
        b, arith::SelectOp::create(b, isHit, emitTerm(b, true), zero),
        arith::SelectOp::create(b, hasRest, rest, zero));
  }

private:
  bool varies(Value value) const {
    return contains(structure.getDims(value), dim);
  }

  /// What the op compares the position with, if it is such a comparison.
  Value getTarget(Operation *op) const {
    auto compare = dyn_cast_if_present<arith::CmpIOp>(op);
    if (!compare || compare.getPredicate() != CmpIPredicate::eq ||
        !compare.getLhs().getType().isInteger(64))
      return nullptr;
    for (int side : {0, 1}) {
      auto cast = op->getOperand(side).getDefiningOp<arith::IndexCastOp>();
      if (cast && cast.getIn() == FusionOp(fusion).getIndices()[dim] &&
          !varies(op->getOperand(1 - side)))
        return op->getOperand(1 - side);
    }
    return nullptr;
  }

  Value emitTerm(CodeBuilder &b, bool isHit) {
    IRMapping mapping;
    mapping.map(test, arith::ConstantIntOp::create(b, isHit, 1));
    for (Operation *op : ops)
      b.clone(*op, mapping);
    return mapping.lookup(term);
  }

  FusionOp fusion;
  const FusionStructure &structure;
  Value term, test;
  int dim;
  SmallVector<Operation *> ops;
};

} // namespace

/// A store that lacks some dimensions needs a fold along them.
static bool canSpare(const FusionStructure &structure, FoldLike fold) {
  return llvm::any_of(structure.folds,
                      [&](FoldLike other) {
                        return other.op != fold.op &&
                               other.getDims() == fold.getDims();
                      }) ||
         llvm::all_of(structure.stores, [&](StoreOp store) {
           return structure.getDomain(store) == structure.all;
         });
}

static bool resolveOne(FusionOp fusion) {
  FusionStructure structure(fusion);
  for (FoldLike fold : structure.folds) {
    auto op = cast<FoldOp>(fold.op);
    Type type = op.getType(0);
    if (fold.getKind() != "sum" || !llvm::has_single_bit(fold.getDims()) ||
        !(type.isF32() || type.isF64()) || op.getAccumulator() ||
        op.getSources().front().getType() != type || !canSpare(structure, fold))
      continue;
    Terms terms(fusion, structure, fold);
    if (!terms.findComparison())
      continue;
    CodeBuilder b(op);
    op.getResult(0).replaceAllUsesWith(terms.emitSum(b));
    op.erase();
    return true;
  }
  return false;
}

void tile::resolveOneHotSums(FusionOp fusion) {
  while (resolveOne(fusion))
    simplify(fusion);
}
