//===- CodeBuilder.h - Builds index arithmetic and loops --------*- C++ -*-===//

#ifndef TILE_LIB_TRANSFORMS_CODEBUILDER_H
#define TILE_LIB_TRANSFORMS_CODEBUILDER_H

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "tile/Dialect/Ops.h"
#include "tile/Dialect/Reducer.h"

namespace mlir::tile {

/// Folds as it builds. A null condition is one that always holds.
class CodeBuilder : public ImplicitLocOpBuilder {
public:
  /// Builds before `op`, at its location.
  explicit CodeBuilder(Operation *op);

  Value index(OpFoldResult value);
  Value index(int64_t value) { return index(getIndexAttr(value)); }
  Value add(Value a, Value b) { return createOrFold<arith::AddIOp>(a, b); }
  Value add(Value a, int64_t b) { return add(a, index(b)); }
  Value sub(Value a, Value b) { return createOrFold<arith::SubIOp>(a, b); }
  Value mul(Value a, Value b) { return createOrFold<arith::MulIOp>(a, b); }
  Value mul(Value a, int64_t b) { return mul(a, index(b)); }
  /// These three take numbers that are not negative.
  Value divide(Value a, Value b) { return createOrFold<arith::DivUIOp>(a, b); }
  Value divideCeil(Value a, Value b) { return divide(add(a, add(b, -1)), b); }
  Value wrap(Value a, Value b) { return createOrFold<arith::RemUIOp>(a, b); }
  Value min(Value a, Value b) { return createOrFold<arith::MinSIOp>(a, b); }
  Value max(Value a, Value b) { return createOrFold<arith::MaxSIOp>(a, b); }
  /// To a multiple of a power of two.
  Value roundDown(Value value, int64_t unit) {
    return createOrFold<arith::AndIOp>(value, index(-unit));
  }
  Value compare(arith::CmpIPredicate predicate, Value a, Value b);
  /// The same, but never null.
  Value test(arith::CmpIPredicate predicate, Value a, Value b) {
    return createOrFold<arith::CmpIOp>(predicate, a, b);
  }
  Value isZero(Value value);
  Value negate(Value condition);
  Value select(Value condition, Value a, Value b) {
    return condition ? createOrFold<arith::SelectOp>(condition, a, b) : a;
  }
  /// The low bits of `bits`, as an integer type.
  Value integer(Type type, uint64_t bits);
  /// Between integers and indices. It keeps the low bits, or adds zeros.
  Value resize(Value value, Type type);
  Value both(Value a, Value b);
  Value either(Value a, Value b);

  /// `counter` is below `count`.
  Value evaluate(const Fields &fields, Value counter, int64_t count);
  /// On the thread's number in its cluster. It is computed outside all loops.
  Value evaluateOnThread(const Fields &fields);
  /// In the block.
  Value getThread();
  /// Of the block, in its cluster.
  Value getRank();
  /// False for the lanes that only fill up the last warp.
  Value isUserThread();
  /// Whether the fields of the thread's number are all 0.
  Value isFirstOf(const Fields &fields);

  /// A loop that is unrolled whole; a single trip needs none.
  State unroll(int64_t count, StringRef name, const State &initial,
               function_ref<State(Value, const State &)> body);
  void unroll(int64_t count, StringRef name, function_ref<void(Value)> body);
  /// A loop that stays one, and is unrolled `factor` times.
  void loop(Value count, int64_t step, StringRef name,
            function_ref<void(Value)> body, int64_t factor = 1);
  /// An `scf.while`, which carries a state for as long as it `goesOn`.
  State repeat(const State &initial, function_ref<Value(const State &)> goesOn,
               function_ref<State(const State &)> body);
  /// A `tile.parallel`, whose indices `body` gets.
  ParallelOp parallel(ArrayRef<OpFoldResult> extents,
                      function_ref<void(ValueRange)> body);
  ParallelOp parallel(ArrayRef<int64_t> shape,
                      function_ref<void(ValueRange)> body);
  /// A `tile.parallel` that deals its iterations to the threads in order, with
  /// no replicas, so that few iterations keep few warps busy.
  void spread(int64_t count, function_ref<void(Value)> body);
  void when(Value condition, function_ref<void()> then,
            function_ref<void()> otherwise = nullptr);
  Value choose(Value condition, function_ref<Value()> then, Value otherwise);
  /// Wraps per-thread code in a `tile.step`.
  void step(function_ref<void()> body);

  /// Opens a launch of one dimension, and builds in it from now on. Gives the
  /// block's number.
  Value enterLaunch(Value blocks, int64_t threads);

  /// An element of a flat buffer, as a value of `elementType`.
  Value load(Value storage, Value offset, Type elementType);
  void store(Value value, Value storage, Value offset);
  /// Neighbours of a flat buffer, which are aligned to their whole size.
  Value loadVector(Value storage, Value offset, int64_t width);
  void storeVector(Value vector, Value storage, Value offset);
  /// A `tile.load`.
  Value read(Value buffer, ValueRange indices);
  /// These two take a buffer for each part of a state.
  State readState(ValueRange buffers, ValueRange indices);
  void writeState(ValueRange state, ValueRange buffers, ValueRange indices);
  /// A `tile.copy` of a whole buffer.
  void copy(Value from, Value to);
  void scanInPlace(StringRef kind, Value buffer, int dim);
  Value allocateFragment(ArrayRef<int64_t> shape, Type elementType,
                         const Twine &name);
  Value allocatePrivate(int64_t size, Type elementType, const Twine &name);
  Value allocateShared(ArrayRef<int64_t> shape, Type elementType,
                       const Twine &name);
  /// This goes before the launch.
  Value allocateWorkspace(Value count, Type elementType, bool zeroed,
                          const Twine &name);

  /// Suggests a name for the variable that holds `value` in generated code.
  Value name(Value value, const Twine &name);
  /// Gives it the name of `original`, if that has one.
  Value nameAfter(Value value, Value original);

  LaunchOp getLaunch() const { return launch; }

private:
  LaunchOp launch;
};

} // namespace mlir::tile

#endif // TILE_LIB_TRANSFORMS_CODEBUILDER_H
