//===- LiftSegments.cpp - tile-lift-segments ------------------------------===//
//
// A segmented scan is a plain one of pairs: a state, and whether a segment
// starts within it. Where one does, what came before is dropped by a select, so
// not even a NaN passes from one segment to the next.
//
//===----------------------------------------------------------------------===//

#include "Fusion/Editing.h"
#include "Reducers.h"
#include "tile/Transforms/Passes.h"

namespace mlir::tile {
#define GEN_PASS_DEF_LIFTSEGMENTSPASS
#include "tile/Transforms/Passes.h.inc"
} // namespace mlir::tile

using namespace mlir;
using namespace mlir::tile;

static State dropFlag(ValueRange state) { return state.drop_back(); }

static Attribute defineLifted(FoldLike fold, const Reducer &reducer) {
  Type flag = IntegerType::get(fold.op->getContext(), 1);
  SmallVector<Type, 4> types = reducer.getTraits().stateTypes;
  types.push_back(flag);
  ReducerOp op = defineReducer(
      fold.op, "segmented_" + getName(fold), /*commutes=*/false, types,
      [&](ImplicitLocOpBuilder &b) {
        State state = reducer.identity(b);
        state.push_back(createScalar(b, flag, 0));
        return state;
      },
      [&](ImplicitLocOpBuilder &b, const State &earlier, const State &later) {
        State state = selectState(
            b, later.back(), dropFlag(later),
            reducer.combine(b, dropFlag(earlier), dropFlag(later)));
        state.push_back(arith::OrIOp::create(b, earlier.back(), later.back()));
        return state;
      });

  ImplicitLocOpBuilder b(op.getLoc(), op.getContext());
  Block *map = b.createBlock(&op.getMap());
  Element element;
  for (Type type : fold.getSources().getTypes())
    element.values.push_back(map->addArgument(type, b.getLoc()));
  Value starts = map->addArgument(flag, b.getLoc());
  if (reducer.getTraits().usesPosition)
    element.position = map->addArgument(b.getIndexType(), b.getLoc());
  State mapped = reducer.map(b, element);
  mapped.push_back(starts);
  YieldOp::create(b, mapped);

  Block *finish = b.createBlock(&op.getFinish());
  for (Type type : types)
    finish->addArgument(getValueType(type), b.getLoc());
  YieldOp::create(b, reducer.finish(b, dropFlag(finish->getArguments())));
  return FlatSymbolRefAttr::get(op);
}

/// Gives the scan, and the reducer's results for no elements.
static std::pair<PrefixOp, State>
emitScan(CodeBuilder &b, FoldLike fold, Value starts) {
  std::unique_ptr<Reducer> reducer = fold.getReducer();
  SmallVector<Value> sources = fold.getSources();
  sources.push_back(starts);
  auto scan = PrefixOp::create(
      b, fold.op->getResultTypes(), sources,
      b.getNamedAttr("reducer", defineLifted(fold, *reducer)));
  for (StringRef name : {"dims", "exclusive", "reverse"})
    if (Attribute value = fold.op->getAttr(name))
      scan->setAttr(name, value);
  return {scan, llvm::to_vector<4>(reducer->finish(b, reducer->identity(b)))};
}

static void lift(PrefixOp op) {
  CodeBuilder b(op);
  Value starts = op.getSources().back();
  auto [scan, ofNothing] = emitScan(b, {op}, starts);
  State results = scan.getResults();
  if (op.getExclusive())
    results = selectState(b, starts, ofNothing, results);
  op.replaceAllUsesWith(results);
  op.erase();
}

static void lift(SegmentOp op) {
  CodeBuilder b(op);
  Value position = cast<FusionOp>(op->getParentOp())
                       .getIndices()[llvm::countr_zero(getNamedDims(op))];
  auto locate = LocateOp::create(b, b.getI64Type(), b.getI1Type(),
                                 b.getI1Type(), position, op.getOffsets());
  auto [scan, ofNothing] = emitScan(b, {op}, locate.getFirst());
  for (auto [result, prefix, otherwise] :
       llvm::zip_equal(op.getResults(), scan.getResults(), ofNothing))
    if (!result.use_empty())
      result.replaceAllUsesWith(
          SegmentEndOp::create(b, prefix.getType(), prefix, otherwise,
                               op.getOffsets(), op.getSlot(), op.getDimsAttr()));
  op.erase();
}

namespace {
struct LiftSegments : tile::impl::LiftSegmentsPassBase<LiftSegments> {
  void runOnOperation() override {
    SmallVector<FusionOp> fusions;
    getOperation().walk([&](FusionOp fusion) {
      if (hasSegmentsToLift(fusion))
        fusions.push_back(fusion);
    });
    if (fusions.empty())
      return markAllAnalysesPreserved();
    for (FusionOp fusion : fusions) {
      for (auto op : llvm::to_vector(fusion.getOps<PrefixOp>()))
        if (op.getSegmented())
          lift(op);
      for (auto op : llvm::to_vector(fusion.getOps<SegmentOp>()))
        lift(op);
      simplify(fusion);
    }
  }
};
} // namespace
