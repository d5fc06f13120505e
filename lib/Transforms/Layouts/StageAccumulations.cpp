//===- StageAccumulations.cpp - Gives each loop reduction its totals ------===//
//
// The nest then reduces into fragments of its footprint's shape, and an
// ordinary parallel loop combines those with the accumulators, wherever they
// lie.
//
//===----------------------------------------------------------------------===//

#include "CodeBuilder.h"
#include "Layouts/LaunchPass.h"
#include "PassOrder.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/IRMapping.h"
#include "tile/Analysis/Accumulation.h"
#include "tile/Dialect/InductionVar.h"

namespace mlir::tile {
#define GEN_PASS_DEF_STAGEACCUMULATIONSPASS
#include "tile/Transforms/Passes.h.inc"
} // namespace mlir::tile

using namespace mlir;
using namespace mlir::tile;

namespace {

/// Computes an accumulation's index after its nest, for one output.
class IndexRebuilder {
public:
  IndexRebuilder(CodeBuilder &b, const Accumulation &accumulation,
                 const Uniformity &uniformity, ValueRange output)
      : b(b), nest(accumulation.getNest()), uniformity(uniformity) {
    for (auto [axis, index] : llvm::zip(accumulation.footprint.axes, output)) {
      if (axis.iv.getDefiningOp<ThreadIdOp>())
        thread = index;
      else
        outputIndices.map(axis.iv, index);
    }
  }

  Value rebuild(Value value) {
    if (!nest->isAncestor(value.getParentRegion()->getParentOp()) &&
        !uniformity.varies(value))
      return value;
    if (!rebuilt.contains(value)) {
      Value copy = compute(value);
      rebuilt.map(value, copy);
    }
    return rebuilt.lookup(value);
  }

private:
  Value compute(Value value) {
    Operation *op = value.getDefiningOp();
    if (op && !isa<ThreadIdOp>(op)) {
      for (Value operand : op->getOperands())
        rebuild(operand);
      return b.clone(*op, rebuilt)->getResult(0);
    }
    // An induction variable that is no axis cancels out.
    Value index = op ? thread : outputIndices.lookupOrNull(value);
    if (!index)
      return createScalar(b, value.getType(), 0);
    scf::ForOp loop = getLoopOfInductionVar(value);
    if (!loop)
      return index;
    if (!value.getType().isIndex())
      index = arith::IndexCastOp::create(b, value.getType(), index);
    Value first = rebuild(loop.getLowerBound());
    return b.add(b.mul(index, rebuild(loop.getStep())), first);
  }

  CodeBuilder &b;
  Operation *nest;
  const Uniformity &uniformity;
  IRMapping outputIndices, rebuilt;
  Value thread;
};

} // namespace

static Value differsInBits(CodeBuilder &b, const State &first,
                           const State &second) {
  Value differs = createScalar(b, b.getI1Type(), 0);
  for (auto [x, y] : llvm::zip_equal(first, second)) {
    Type bits = b.getIntegerType(x.getType().getIntOrFloatBitWidth());
    Value lhs = b.createOrFold<arith::BitcastOp>(bits, x);
    Value rhs = b.createOrFold<arith::BitcastOp>(bits, y);
    differs = b.createOrFold<arith::OrIOp>(
        differs, arith::CmpIOp::create(b, arith::CmpIPredicate::ne, lhs, rhs));
  }
  return differs;
}

static void emitWriteBack(const Accumulation &accumulation, ValueRange totals,
                          const Uniformity &uniformity) {
  AccumulateOp op = accumulation.getOp();
  const Reducer &reducer = *accumulation.reduction.reducer;
  ArrayRef<Type> types = reducer.getTraits().stateTypes;
  SmallVector<int64_t> counts;
  for (const Footprint::Axis &axis : accumulation.footprint.axes)
    counts.push_back(axis.count);
  if (counts.empty())
    counts.push_back(1);

  CodeBuilder b(op);
  b.setInsertionPointAfter(accumulation.getNest());
  auto loop =
      ParallelOp::create(b, getAsIndexOpFoldResult(b.getContext(), counts));
  b.setInsertionPointToStart(loop.getBody());
  IndexRebuilder rebuilder(b, accumulation, uniformity, loop.getIndices());
  auto indices = llvm::map_to_vector(
      op.getIndices(), [&](Value index) { return rebuilder.rebuild(index); });
  auto load = [&](ValueRange buffers, ValueRange at) {
    State state;
    for (auto [buffer, type] : llvm::zip_equal(buffers, types)) {
      Type element = getElementType(buffer);
      Value value =
          LoadOp::create(b, getValueType(element), buffer, at, nullptr);
      state.push_back(convertScalar(b, value, element, type));
    }
    return state;
  };

  State total = load(totals, loop.getIndices());
  // An element that no iteration reached may be another block's. And a float's
  // identity would change a NaN or a -0.
  bool isGlobal = llvm::any_of(op.getAccumulators(), [](Value buffer) {
    return getScope(buffer) == Scope::Global;
  });
  Value isReached = isGlobal || llvm::any_of(types, llvm::IsaPred<FloatType>)
                        ? differsInBits(b, total, reducer.identity(b))
                        : nullptr;
  b.when(isGlobal ? isReached : nullptr, [&] {
    State old = load(op.getAccumulators(), indices);
    State sum = selectState(b, isGlobal ? nullptr : isReached,
                            reducer.combine(b, old, total), old);
    for (auto [value, type, buffer] :
         llvm::zip_equal(sum, types, op.getAccumulators()))
      StoreOp::create(b, convertScalar(b, value, type, getElementType(buffer)),
                      buffer, indices);
  });
}

namespace {
struct StageAccumulations
    : LaunchPass<tile::impl::StageAccumulationsPassBase<StageAccumulations>> {
  FailureOr<bool> runOnLaunch(LaunchOp launch) override {
    if (failed(checkNormalized(launch)))
      return failure();
    // All are analysed first: one's write-back would look like another's alias.
    Uniformity uniformity(launch);
    SmallVector<Accumulation, 0> accumulations;
    launch.walk([&](AccumulateOp op) {
      if (op.getTotals().empty())
        accumulations.emplace_back(op, uniformity);
    });

    for (const Accumulation &accumulation : accumulations) {
      AccumulateOp op = accumulation.getOp();
      if (accumulation.footprint.status == FootprintStatus::Unsupported) {
        op.setUnsupported(accumulation.footprint.diagnostic);
        continue;
      }
      CodeBuilder b(op);
      b.setInsertionPoint(accumulation.getNest());
      SmallVector<Value> totals;
      for (auto [buffer, type] :
           llvm::zip_equal(op.getAccumulators(),
                           accumulation.reduction.getTraits().stateTypes))
        totals.push_back(AllocOp::create(
            b, FragmentType::get(accumulation.getTotalsShape(), type),
            getBufferName(buffer) + "_total"));
      emitWriteBack(accumulation, totals, uniformity);
      op.getTotalsMutable().assign(totals);
    }
    return !accumulations.empty();
  }
};
} // namespace
