//===- Loops.cpp - A structured op as a launch of loops -------------------===//

#include "Linalg/Lowerings.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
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
    if (!isa<linalg::IndexOp>(op))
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

void tile::emitThreadPerResult(const Nest &nest) {
  CodeBuilder b(nest.op);
  Value count = countIterations(b, nest, nest.parallel);
  Value block = b.enterLaunch(b.divideCeil(count, b.index(kThreads)), kThreads);
  Value first = b.mul(block, kThreads);
  SmallVector<Value> zeros(nest.extents.size(), b.index(0));
  b.parallel(getAsOpFoldResult(b.min(b.sub(count, first), b.index(kThreads))),
             [&](ValueRange indices) {
               emitSerialLoops(b, nest,
                               getIteration(b, nest, nest.parallel, zeros,
                                            b.add(first, indices.front())));
             });
}
