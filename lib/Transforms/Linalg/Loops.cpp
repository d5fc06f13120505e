//===- Loops.cpp - A structured op as a launch of loops -------------------===//

#include "Linalg/Host.h"
#include "Linalg/Lowerings.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::tile;

static constexpr int64_t kThreads = 256;
/// What a thread takes of an op that reduces nothing.
static constexpr int64_t kElementsEach = 8;

/// The same place, moved along `dims`.
static SmallVector<Value> advance(CodeBuilder &b, ArrayRef<Value> corner,
                                  ArrayRef<int> dims, ValueRange by) {
  SmallVector<Value> at(corner);
  for (auto [dim, index] : llvm::zip(dims, by))
    at[dim] = b.add(at[dim], index);
  return at;
}

void tile::emitBlockPerResult(const Nest &nest, const Combiner &combiner) {
  auto reducer = FlatSymbolRefAttr::get(combiner.defineReducer());
  SmallVector<Type> types = combiner.getStateTypes();
  CodeBuilder b(nest.op);
  SmallVector<int64_t> tile(nest.extents.size(), 1);
  SmallVector<Value> corner =
      launchOverTiles(b, nest.extents, nest.parallel, tile, kThreads);

  Value first = b.index(0);
  SmallVector<Value> totals;
  for (auto [accumulator, type] : llvm::zip_equal(nest.accumulators, types)) {
    totals.push_back(AllocOp::create(b, FragmentType::get(1, type),
                                     getBufferName(accumulator.value)));
    Value old = accumulator.load(b, corner);
    FillOp::create(b, totals.back(),
                   convertScalar(b, old, old.getType(), type));
  }
  auto extents = llvm::map_to_vector(
      nest.reduced, [&](int dim) { return nest.extents[dim]; });
  b.parallel(extents, [&](ValueRange indices) {
    SmallVector<Value> at = advance(b, corner, nest.reduced, indices);
    IRMapping mapping = nest.enter(b, at);
    AccumulateOp::create(b, reducer, combiner.emitTerms(b, mapping),
                         /*position=*/nullptr, totals, first, ValueRange(),
                         ValueRange(), b.getTypeArrayAttr(types), StringAttr(),
                         TypeAttr(), UnitAttr(), IntegerAttr(), UnitAttr());
    nest.leave(b, at, mapping);
  });
  for (auto [accumulator, total, type] :
       llvm::zip_equal(nest.accumulators, totals, types)) {
    Value result = LoadOp::create(b, type, total, first, /*pad=*/nullptr);
    accumulator.store(
        b, convertScalar(b, result, type, accumulator.element.getType()),
        corner);
  }
}

static scf::ValueVector emitIteration(CodeBuilder &b, const Nest &nest,
                                      ValueRange at, ValueRange carried) {
  IRMapping mapping = nest.enter(b, at);
  for (auto [accumulator, old] : llvm::zip_equal(nest.accumulators, carried))
    mapping.map(accumulator.element, old);
  for (Operation &op : nest.body->without_terminator())
    b.clone(op, mapping);
  nest.leave(b, at, mapping);
  return llvm::map_to_vector(nest.accumulators, [&](const Nest::Operand &it) {
    return mapping.lookupOrDefault(it.result);
  });
}

static void emitSerialLoops(CodeBuilder &b, const Nest &nest,
                            ArrayRef<Value> start) {
  SmallVector<Value> zeros(nest.reduced.size(), b.index(0));
  SmallVector<Value> ones(nest.reduced.size(), b.index(1));
  auto ends = llvm::map_to_vector(
      nest.reduced, [&](int dim) { return b.index(nest.extents[dim]); });
  auto old =
      llvm::map_to_vector(nest.accumulators, [&](const Nest::Operand &it) {
        return it.load(b, start);
      });
  scf::LoopNest loops = scf::buildLoopNest(
      b, b.getLoc(), zeros, ends, ones, old,
      [&](OpBuilder &, Location, ValueRange counters, ValueRange carried) {
        return emitIteration(b, nest, advance(b, start, nest.reduced, counters),
                             carried);
      });
  for (auto [accumulator, result] :
       llvm::zip_equal(nest.accumulators, loops.results))
    accumulator.store(b, result, start);
}

/// Opens a launch in which a thread takes each point of the parallel loops.
static void forEachResult(CodeBuilder &b, const Nest &nest,
                          function_ref<void(ArrayRef<Value>)> body) {
  SmallVector<int64_t> tile(nest.extents.size(), 1);
  widenTile(tile, nest.extents, nest.parallel,
            kThreads * (nest.reduced.empty() ? kElementsEach : 1));
  SmallVector<Value> corner =
      launchOverTiles(b, nest.extents, nest.parallel, tile, kThreads);

  auto extents =
      llvm::map_to_vector(nest.parallel, [&](int dim) -> OpFoldResult {
        std::optional<int64_t> whole = getConstantIntValue(nest.extents[dim]);
        if (whole && *whole % tile[dim] == 0)
          return b.getIndexAttr(tile[dim]);
        return getAsOpFoldResult(
            b.min(b.sub(b.index(nest.extents[dim]), corner[dim]),
                  b.index(tile[dim])));
      });
  if (extents.empty())
    extents.push_back(b.getIndexAttr(1));
  b.parallel(extents, [&](ValueRange indices) {
    body(advance(b, corner, nest.parallel, indices));
  });
}

void tile::emitThreadPerResult(const Nest &nest) {
  CodeBuilder b(nest.op);
  forEachResult(
      b, nest, [&](ArrayRef<Value> start) { emitSerialLoops(b, nest, start); });
}

/// The counters of a result's iteration of that number.
static SmallVector<Value> getIteration(CodeBuilder &b, const Nest &nest,
                                       ArrayRef<Value> start, Value number) {
  SmallVector<Value> at(start);
  for (int dim : llvm::reverse(nest.reduced)) {
    at[dim] = b.wrap(number, b.index(nest.extents[dim]));
    number = b.divide(number, b.index(nest.extents[dim]));
  }
  return at;
}

/// Replaces a NaN in the key with its first term that is a number.
static void emitFirstNumber(const Nest &nest, const Combiner &combiner) {
  CodeBuilder b(nest.op);
  const Nest::Operand &key = nest.accumulators[combiner.getKey()];
  Value count = b.index(1);
  for (int dim : nest.reduced)
    count = b.mul(count, b.index(nest.extents[dim]));
  forEachResult(b, nest, [&](ArrayRef<Value> start) {
    SmallVector<Value> initial = {b.index(0), key.load(b, start)};
    auto search = scf::WhileOp::create(
        b, ValueRange(initial).getTypes(), initial,
        [&](OpBuilder &, Location, ValueRange state) {
          Value isNaN = arith::CmpFOp::create(b, arith::CmpFPredicate::UNO,
                                              state[1], state[1]);
          Value hasMore = b.compare(arith::CmpIPredicate::slt, state[0], count);
          scf::ConditionOp::create(b, b.both(isNaN, hasMore), state);
        },
        [&](OpBuilder &, Location, ValueRange state) {
          IRMapping mapping =
              nest.enter(b, getIteration(b, nest, start, state[0]));
          Value term = combiner.emitKeyTerm(b, mapping);
          scf::YieldOp::create(b, ValueRange{b.add(state[0], 1), term});
        });
    key.store(b, search.getResult(1), start);
  });
}

/// Adds an accumulator that starts as the key does.
static void duplicateKey(Nest &nest, size_t index) {
  CodeBuilder b(nest.op);
  Nest::Operand key = nest.accumulators[index];
  auto extents = llvm::map_to_vector(
      nest.parallel, [&](int dim) { return nest.extents[dim]; });
  Nest::Operand copy{
      allocateTemporary(b, extents, key.element.getType(), "best"),
      AffineMap::getMultiDimMapWithTargets(
          nest.extents.size(), llvm::to_vector_of<unsigned>(nest.parallel),
          b.getContext()),
      key.element};
  forEachResult(
      b, nest, [&](ArrayRef<Value> at) { copy.store(b, key.load(b, at), at); });
  nest.accumulators.push_back(copy);
}

void tile::emitPrologue(Nest &nest, Combiner &combiner) {
  if (combiner.mayStartAtNaN())
    return emitFirstNumber(nest, combiner);
  duplicateKey(nest, combiner.getKey());
  combiner.rankByNewPart();
}
