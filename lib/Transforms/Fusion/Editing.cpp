//===- Editing.cpp - Small edits that passes make to fusions --------------===//

#include "Fusion/Editing.h"

#include "Extents.h"
#include "mlir/IR/Dominance.h"
#include "mlir/IR/PatternMatch.h"
#include "mlir/Transforms/CSE.h"
#include "tile/Dialect/Annotations.h"

using namespace mlir;
using namespace mlir::tile;

void tile::eraseDeadOps(FusionOp fusion) {
  for (Operation &op :
       llvm::make_early_inc_range(llvm::reverse(*fusion.getBody())))
    if (op.getNumResults() > 0 && op.use_empty())
      op.erase();
}

void tile::simplify(FusionOp fusion) {
  IRRewriter rewriter(fusion.getContext());
  DominanceInfo dominance;
  eliminateCommonSubExpressions(rewriter, dominance, fusion);
  eraseDeadOps(fusion);
}

bool tile::hasSegmentsToLift(FusionOp fusion) {
  return llvm::any_of(fusion.getOps<PrefixOp>(),
                      [](PrefixOp op) { return op.getSegmented(); });
}

Value tile::skipWidening(FoldLike fold, Value source) {
  auto widening = source.getDefiningOp<arith::ExtFOp>();
  return widening && source.getType().isF32() && !fold.getKind().empty()
             ? widening.getIn()
             : source;
}

/// An update in place is safe if nothing but the new element uses the old one.
static bool feedsOnlyItself(FusionOp fusion, LoadOp load, StoreOp store) {
  if (load.getBuffer() != store.getBuffer() ||
      !llvm::equal(load.getIndices(), store.getIndices()))
    return false;
  return llvm::none_of(fusion.getOps<StoreOp>(), [&](StoreOp other) {
    return other != store &&
           llvm::is_contained(getSlice(fusion, other.getValue()), load);
  });
}

bool tile::mayRead(DotOp dot, Value buffer) {
  return mayAlias(dot.getA(), buffer) || mayAlias(dot.getB(), buffer);
}

SmallVector<StoreOp> tile::findOverwritingStores(FusionOp fusion) {
  SmallVector<StoreOp> found;
  SmallVector<Access, 4> accesses = Access::collect(fusion);
  for (StoreOp store : fusion.getOps<StoreOp>()) {
    auto isEndangered = [&](const Access &other) {
      if (!mayAlias(other.getBuffer(), store.getBuffer()))
        return false;
      // Of two stores to one element, the later wins.
      return other.writes()
                 ? other.op->isBeforeInBlock(store)
                 : !feedsOnlyItself(fusion, cast<LoadOp>(other.op), store);
    };
    auto readsWhole = [&](Operation &op) {
      OpOperand *offsets = getOffsets(&op);
      auto dot = dyn_cast<DotOp>(op);
      return (offsets && mayAlias(offsets->get(), store.getBuffer())) ||
             (dot && mayRead(dot, store.getBuffer()));
    };
    if (llvm::any_of(accesses, isEndangered) ||
        llvm::any_of(*fusion.getBody(), readsWhole))
      found.push_back(store);
  }
  return found;
}

FusionOp tile::emitCopy(CodeBuilder &b, Value from, Value to) {
  auto copy = FusionOp::create(b, getExtents(b, from));
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(copy.getBody());
  Value element = LoadOp::create(b, getValueType(from.getType()), from,
                                 copy.getIndices(), /*pad=*/nullptr);
  StoreOp::create(b, element, to, copy.getIndices());
  return copy;
}

void tile::setReason(Operation *op, const Twine &reason) {
  op->setAttr(kReasonAttr, StringAttr::get(op->getContext(), reason));
}
