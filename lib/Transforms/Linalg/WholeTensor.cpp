//===- WholeTensor.cpp - An ordered reduction as one tile.reduce ----------===//

#include "Extents.h"
#include "Linalg/Lowerings.h"

using namespace mlir;
using namespace mlir::tile;

/// Whether `tile.strided_view` can show the operand along any of the loops.
static bool canView(const Nest::Operand &operand) {
  Value buffer = operand.value;
  if (!isa<MemRefType>(buffer.getType()) ||
      !operand.map.isProjectedPermutation(/*allowZeroInResults=*/true))
    return false;
  return llvm::all_of(llvm::zip(operand.map.getResults(), getShape(buffer)),
                      [](auto pair) {
                        auto [index, extent] = pair;
                        return isa<AffineDimExpr>(index) || extent == 1;
                      }) &&
         (buffer == getRoot(buffer) || buffer.getDefiningOp<StridedViewOp>());
}

static bool follows(const Nest::Operand &operand, ArrayRef<int> loops) {
  return isa<MemRefType>(operand.value.getType()) &&
         llvm::equal(
             operand.map.getResults(), loops, [](AffineExpr index, int loop) {
               return index == getAffineDimExpr(loop, index.getContext());
             });
}

/// A stride is 0 along a loop that does not index the operand.
static Value view(CodeBuilder &b, const Nest &nest,
                  const Nest::Operand &operand, ArrayRef<int> loops) {
  if (follows(operand, loops))
    return operand.value;
  SmallVector<OpFoldResult> own = getStrides(b, operand.value);
  SmallVector<OpFoldResult> extents, strides;
  for (int loop : loops) {
    std::optional<unsigned> dim =
        operand.map.getResultPosition(b.getAffineDimExpr(loop));
    extents.push_back(nest.extents[loop]);
    strides.push_back(dim ? own[*dim] : b.getIndexAttr(0));
  }
  auto strided = operand.value.getDefiningOp<StridedViewOp>();
  return StridedViewOp::create(
      b, getRoot(operand.value),
      strided ? strided.getOffset() : b.getIndexAttr(0), extents, strides);
}

/// The schedule goes by the first source, and a call specialises on it if it is
/// an argument. So one that spans all the loops comes first, and orders them.
static SmallVector<int> orderLoops(const Nest &nest,
                                   MutableArrayRef<Nest::Operand> sources) {
  for (Nest::Operand &source : sources) {
    if (!source.map.isPermutation())
      continue;
    auto loops = llvm::map_to_vector(
        llvm::seq(source.map.getNumResults()), [&](unsigned dim) -> int {
          return static_cast<int>(source.map.getDimPosition(dim));
        });
    auto reduced = llvm::filter_to_vector(loops, [&](int loop) {
      return llvm::is_contained(nest.reduced, loop);
    });
    if (reduced == nest.reduced) {
      std::swap(source, sources.front());
      return loops;
    }
  }
  return llvm::to_vector(llvm::seq<int>(nest.extents.size()));
}

static Attribute defineReducer(const Combiner &combiner,
                               ArrayRef<Nest::Operand> sources,
                               Value position) {
  ReducerOp reducer = combiner.defineReducer();
  ImplicitLocOpBuilder b(reducer.getLoc(), reducer.getContext());
  Block *map = b.createBlock(&reducer.getMap());
  IRMapping mapping;
  auto take = [&](Value value) {
    mapping.map(value, map->addArgument(value.getType(), b.getLoc()));
  };
  for (const Nest::Operand &source : sources)
    take(source.element);
  if (position)
    take(position);
  YieldOp::create(b, combiner.emitTerms(b, mapping));
  return FlatSymbolRefAttr::get(reducer);
}

LogicalResult tile::emitWholeTensorReduce(const Nest &nest,
                                          const Combiner &combiner) {
  auto isLeaf = [&](Value value) {
    return llvm::is_contained(combiner.getLeaves(), value);
  };
  auto sources = llvm::filter_to_vector<2>(
      nest.inputs, [&](const Nest::Operand &it) { return isLeaf(it.element); });
  // A reducer sees nothing but its sources' elements and their position.
  Value position = nest.counters[nest.reduced.front()];
  if (nest.reduced.size() != 1 || !isLeaf(position))
    position = nullptr;
  if (sources.empty() || !nest.outputs.empty() ||
      combiner.getLeaves().size() != sources.size() + (position ? 1 : 0))
    return failure();

  SmallVector<int> loops = orderLoops(nest, sources);
  SmallVector<int> kept;
  SmallVector<int64_t> dims;
  for (auto [dim, loop] : llvm::enumerate(loops)) {
    if (llvm::is_contained(nest.reduced, loop))
      dims.push_back(static_cast<int64_t>(dim));
    else
      kept.push_back(loop);
  }
  auto canShow = [](ArrayRef<Nest::Operand> operands, ArrayRef<int> along) {
    return llvm::all_of(operands, [&](const Nest::Operand &operand) {
      return follows(operand, along) || canView(operand);
    });
  };
  if (!canShow(sources, loops) || !canShow(nest.accumulators, kept))
    return failure();

  CodeBuilder b(nest.op);
  auto show = [&](ArrayRef<Nest::Operand> operands, ArrayRef<int> along) {
    return llvm::map_to_vector(operands, [&](const Nest::Operand &operand) {
      return view(b, nest, operand, along);
    });
  };
  Attribute reducer = defineReducer(combiner, sources, position);
  SmallVector<Value> views = show(sources, loops);
  ReduceOp::create(b, reducer, views, show(nest.accumulators, kept),
                   b.getDenseI64ArrayAttr(dims))
      .setClear(false);
  return success();
}
