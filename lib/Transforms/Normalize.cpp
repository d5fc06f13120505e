//===- Normalize.cpp - tile-normalize -------------------------------------===//

#include "CodeBuilder.h"
#include "Folding.h"
#include "Fusion/TensorProgram.h"
#include "PassOrder.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"
#include "tile/Dialect/Fusion.h"
#include "tile/Dialect/Host.h"
#include "tile/Dialect/ThreadArithmetic.h"
#include "tile/Transforms/Passes.h"

namespace mlir::tile {
#define GEN_PASS_DEF_NORMALIZEPASS
#include "tile/Transforms/Passes.h.inc"
} // namespace mlir::tile

using namespace mlir;
using namespace mlir::tile;

/// Refuses what the later passes would pass over and leave as it is.
static LogicalResult checkConverted(func::FuncOp function) {
  if (findForeignOp(function) && !mentionsTile(function))
    return success();
  bool isFormula = holdsTensorProgram(function);
  WalkResult walk = function.walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (isFormula && isOnTensors(op))
      return WalkResult::skip();
    if (op->getName().getDialectNamespace() == "linalg" || runsAlongDims(op) ||
        isa<LocateOp, DotOp>(op))
      return WalkResult(emitNeedsPass(op, "convert-linalg-to-tile"));
    return isa<FusionOp, LaunchOp>(op) ? WalkResult::skip()
                                       : WalkResult::advance();
  });
  return failure(walk.wasInterrupted());
}

/// Gives the loop these bounds, and its body the induction variable that
/// `restore` makes of the new one.
static void recount(CodeBuilder &b, scf::ForOp loop, ArrayRef<Value> bounds,
                    function_ref<Value(Value)> restore) {
  loop->setOperands(0, bounds.size(), bounds);
  loop.setUnsignedCmp(false);
  Value iv = loop.getInductionVar();
  auto uses = llvm::to_vector(llvm::make_pointer_range(iv.getUses()));
  iv.setType(b.getIndexType());
  b.setInsertionPointToStart(loop.getBody());
  Value restored = restore(iv);
  for (OpOperand *use : uses)
    use->set(restored);
}

static Value castToIndex(CodeBuilder &b, Value value, bool isUnsigned) {
  if (value.getType().isIndex())
    return value;
  return isUnsigned
             ? b.createOrFold<arith::IndexCastUIOp>(b.getIndexType(), value)
             : b.createOrFold<arith::IndexCastOp>(b.getIndexType(), value);
}

static Value castFromIndex(CodeBuilder &b, Value index, Type type) {
  return type.isIndex() ? index : arith::IndexCastOp::create(b, type, index);
}

static SmallVector<Value> getIndexBounds(CodeBuilder &b, scf::ForOp loop) {
  return llvm::map_to_vector(
      loop->getOperands().take_front(loop.getNumControlOperands()),
      [&](Value bound) {
        return castToIndex(b, bound, loop.getUnsignedCmp());
      });
}

static void widenInductionVar(scf::ForOp loop) {
  CodeBuilder b(loop);
  Type type = loop.getStep().getType();
  recount(b, loop, getIndexBounds(b, loop),
          [&](Value iv) { return castFromIndex(b, iv, type); });
}

/// For an induction variable that has no wider type to go to.
static void countTrips(scf::ForOp loop) {
  CodeBuilder b(loop);
  Type type = loop.getStep().getType();
  SmallVector<Value> bounds = getIndexBounds(b, loop);
  Value first = bounds[0], end = bounds[1], step = bounds[2];
  Value runs = b.createOrFold<arith::CmpIOp>(loop.getUnsignedCmp()
                                                 ? arith::CmpIPredicate::ult
                                                 : arith::CmpIPredicate::slt,
                                             first, end);
  Value trips = b.add(b.divide(b.add(b.sub(end, first), -1), step), 1);
  trips = b.createOrFold<arith::MinUIOp>(trips, b.index(INT64_MAX));
  trips = b.createOrFold<arith::SelectOp>(runs, trips, b.index(0));
  recount(b, loop, {b.index(0), trips, b.index(1)}, [&](Value trip) {
    return castFromIndex(b, b.add(b.mul(trip, step), first), type);
  });
}

/// Whether a 64-bit induction variable may pass the largest signed number, or
/// lie further than that from its start. Small steps would never get that far
/// from 0.
static bool mayOverflow(scf::ForOp loop) {
  auto isHuge = [](Value bound) {
    constexpr int64_t kHuge = int64_t{1} << 61;
    int64_t number = getConstantIntValue(bound).value_or(0);
    return number <= -kHuge || number >= kHuge;
  };
  return loop.getUnsignedCmp() ||
         llvm::any_of(
             loop->getOperands().take_front(loop.getNumControlOperands()),
             isHuge);
}

/// Upstream's trip counts and ranges, and our analyses, are right only for a
/// signed induction variable that never wraps.
static void normalizeLoop(scf::ForOp loop) {
  if (getBitWidth(loop.getStep().getType()) < 64)
    widenInductionVar(loop);
  else if (mayOverflow(loop))
    countTrips(loop);
}

static bool isConstant(Value value) {
  return matchPattern(value, m_Constant());
}

/// Keeps each op's dependence on values that are not constant, as in `t * 0`:
/// whether a value differs by thread decides how often a statement counts.
static void foldConstants(Operation *op) {
  size_t unknowns = llvm::count_if(op->getOperands(), std::not_fn(isConstant));
  OpBuilder b(op);
  SmallVector<Value> folded;
  if (unknowns > 1 || failed(foldExactly(b, op, folded)) || folded.empty() ||
      (unknowns == 1 && isConstant(folded.front())))
    return;
  op->replaceAllUsesWith(folded);
  op->erase();
}

static void normalize(Operation *root) {
  dropFoldingFlags(root);
  root->walk<WalkOrder::PreOrder>([](Operation *op) {
    if (auto loop = dyn_cast<scf::ForOp>(op))
      normalizeLoop(loop);
    if (!isSourceArithmetic(op))
      return WalkResult::advance();
    foldConstants(op);
    return WalkResult::skip();
  });
}

namespace {
struct Normalize : tile::impl::NormalizePassBase<Normalize> {
  void runOnOperation() override {
    for (ModuleOp module : collectModules(getOperation())) {
      for (auto function : module.getOps<func::FuncOp>())
        if (failed(checkConverted(function)))
          return signalPassFailure();
      llvm::for_each(module.getOps<ReducerOp>(), normalize);
    }
    for (func::FuncOp function : collectOurFunctions(getOperation()))
      // Thread IR stays as it is.
      if (function.getOps<gpu::LaunchFuncOp>().empty())
        normalize(function);
  }
};
} // namespace
