//===- Loops.cpp - A structured op as a launch of loops -------------------===//

#include "Linalg/Host.h"
#include "Linalg/Lowerings.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::tile;

static constexpr int64_t kThreads = 256;

/// The same place, moved along `dims`.
static SmallVector<Value> advance(CodeBuilder &b, ArrayRef<Value> start,
                                  ArrayRef<int> dims, ValueRange by) {
  SmallVector<Value> at(start);
  for (auto [dim, index] : llvm::zip(dims, by))
    at[dim] = b.add(at[dim], index);
  return at;
}

static Value countIterations(CodeBuilder &b, const Nest &nest,
                             ArrayRef<int> loops) {
  Value count = b.index(1);
  for (int loop : loops)
    count = b.mul(count, b.index(nest.extents[loop]));
  return count;
}

/// The counters in the iteration of `loops` that has this number.
static SmallVector<Value> getIteration(CodeBuilder &b, const Nest &nest,
                                       ArrayRef<int> loops,
                                       ArrayRef<Value> start, Value number) {
  SmallVector<Value> at(start);
  for (int loop : llvm::reverse(loops)) {
    Value extent = b.index(nest.extents[loop]);
    if (loop == loops.front() || isZeroInteger(extent)) {
      at[loop] = number;
    } else {
      at[loop] = b.wrap(number, extent);
      number = b.divide(number, extent);
    }
  }
  return at;
}

static void assertOnDevice(cf::AssertOp op) {
  CodeBuilder b(op);
  AssertOp::create(b, op.getArg(), op.getMsgAttr());
  op.erase();
}

static scf::ValueVector emitIteration(CodeBuilder &b, const Nest &nest,
                                      ValueRange at, ValueRange carried) {
  IRMapping mapping = nest.enter(b, at);
  for (auto [accumulator, old] : llvm::zip_equal(nest.accumulators, carried))
    mapping.map(accumulator.element, old);
  for (Operation &op : nest.body->without_terminator())
    b.clone(op, mapping)->walk(assertOnDevice);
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
  Value count = countIterations(b, nest, nest.parallel);
  Value block = b.enterLaunch(b.divideCeil(count, b.index(kThreads)), kThreads);
  Value first = b.mul(block, kThreads);
  SmallVector<Value> zeros(nest.extents.size(), b.index(0));
  b.parallel(getAsOpFoldResult(b.min(b.sub(count, first), b.index(kThreads))),
             [&](ValueRange indices) {
               body(getIteration(b, nest, nest.parallel, zeros,
                                 b.add(first, indices.front())));
             });
}

void tile::emitThreadPerResult(const Nest &nest) {
  CodeBuilder b(nest.op);
  forEachResult(
      b, nest, [&](ArrayRef<Value> start) { emitSerialLoops(b, nest, start); });
}

/// Replaces a NaN in the key with its first term that is a number.
static void emitFirstNumber(const Nest &nest, const Combiner &combiner) {
  CodeBuilder b(nest.op);
  const Nest::Operand &key = nest.accumulators[combiner.getKey()];
  Value count = countIterations(b, nest, nest.reduced);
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
          IRMapping mapping = nest.enter(
              b, getIteration(b, nest, nest.reduced, start, state[0]));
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
  // This launch reads what the fill has written.
  nest.accumulators[combiner.getKey()].fill = nullptr;
  if (combiner.mayStartAtNaN())
    return emitFirstNumber(nest, combiner);
  duplicateKey(nest, combiner.getKey());
  combiner.rankByNewPart();
}
