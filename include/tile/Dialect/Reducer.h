//===- Reducer.h - A map, an identity, a combine and a finish ---*- C++ -*-===//
//
// The lowering knows a reduction's arithmetic only through this interface.
// Named kinds are rows of one table, and a `tile.reducer` takes the same path.
//
//===----------------------------------------------------------------------===//

#ifndef TILE_DIALECT_REDUCER_H
#define TILE_DIALECT_REDUCER_H

#include "tile/Dialect/Scalars.h"

#include <memory>

namespace mlir::tile {

class ReducerOp;

using State = SmallVector<Value, 4>;

/// One element of each source.
struct Element {
  SmallVector<Value, 2> values;
  /// In row-major order over the reduced dimensions. Set if the reducer uses
  /// it.
  Value position;
  /// False for padding, whose values are undefined. Null if there is none.
  Value isReal;
};

/// The elements that are folded into one state. They are one thread's, or in a
/// pairwise order those of several lanes, which then all get the state.
class Chunk {
public:
  using Step = function_ref<State(const State &, const Element &)>;
  using Merge = function_ref<State(const State &, const State &)>;

  virtual ~Chunk() = default;
  /// Emits a loop over the elements, in order. Pairwise, each run starts from
  /// `initial`, and their states are merged.
  virtual State fold(const State &initial, Step step, Merge merge) const = 0;
  /// The same, where `step` adds to each part of the state.
  virtual State addUp(const State &zeros, Step step) const = 0;
  /// The maximum or the minimum of `identity` and each element's `term`.
  virtual Value pick(Operator op, Value identity,
                     function_ref<Value(const Element &)> term) const = 0;
  /// The same of the one source, or its magnitudes, two elements to an
  /// instruction. Gives an f32, or null unless that is possible and exact.
  virtual Value pickPacked(Operator op, bool magnitudes) const = 0;
  /// The first element's `term`, or `otherwise` if there is no real one.
  virtual Value getFirst(function_ref<Value(const Element &)> term,
                         Value otherwise) const = 0;
  /// As an i32.
  virtual Value countReal() const = 0;
  /// The position of the first real element that `matches`, else `otherwise`.
  /// It is only for one thread's elements.
  virtual Value findFirst(function_ref<Value(const Element &)> matches,
                          Value otherwise) const = 0;
};

/// What an op asks of its reducer.
struct ReducerRequest {
  SmallVector<Type, 2> sourceTypes;
  SmallVector<Type, 2> destTypes;
  Type accumulator;
  bool nanPropagate = false;
  std::optional<int64_t> correction;
  bool fastDiv = false;
  /// Counts and positions are known to fit 32 bits.
  bool isShort = false;
  /// The destinations hold the parts of the state, and `finish` is not called.
  bool keepsState = false;
};

class Reducer {
public:
  struct Traits {
    /// Element types, with their signedness.
    SmallVector<Type, 4> stateTypes;
    /// What reports call them. It is empty if they have no names.
    SmallVector<StringRef, 4> partNames;
    /// If the parts of the state combine each on its own, their operators.
    SmallVector<Operator, 4> operators;
    bool commutes = true;
    /// Swapping the operands of a combine changes no bit.
    bool isSymmetric = true;
    /// A scan combines outer prefixes last, so that rounding keeps its results
    /// in order.
    bool isMonotonic = false;
    /// Another grouping of the elements may give other bits.
    bool rounds = false;
    /// `foldChunk` goes over the elements more than once.
    bool passesTwice = false;
    /// Its code may run on undefined values: it does not branch on them.
    bool isSpeculatable = true;
    bool usesPosition = false;
    /// The result is not the state, so it cannot be combined any further.
    bool hasFinish = false;
    /// A reduction of nothing has no result.
    bool needsElement = false;
  };

  using ErrorEmitter = function_ref<InFlightDiagnostic()>;

  /// These report a request that the reducer cannot honour, and give null.
  static std::unique_ptr<Reducer>
  get(StringRef kind, const ReducerRequest &request, ErrorEmitter emitError);
  static std::unique_ptr<Reducer>
  get(ReducerOp op, const ReducerRequest &request, ErrorEmitter emitError);

  /// The same, but its results are the parts of its state, in `destTypes`.
  static std::unique_ptr<Reducer>
  withoutFinish(std::shared_ptr<const Reducer> reducer,
                ArrayRef<Type> destTypes);

  virtual ~Reducer() = default;

  const Traits &getTraits() const { return traits; }

  /// By default, these two follow from the operators.
  virtual State identity(ImplicitLocOpBuilder &b) const;
  virtual State combine(ImplicitLocOpBuilder &b, const State &earlier,
                        const State &later) const;
  virtual State map(ImplicitLocOpBuilder &b, const Element &element) const = 0;
  /// A value for each destination, in its type.
  virtual SmallVector<Value> finish(ImplicitLocOpBuilder &b,
                                    const State &state) const = 0;

  /// The state of a whole chunk. A reducer overrides this if it has a cheaper
  /// way than a combine for each element.
  virtual State foldChunk(ImplicitLocOpBuilder &b, const Chunk &chunk) const;

  /// `map`, or the identity for padding.
  State mapOrIdentity(ImplicitLocOpBuilder &b, const Element &element) const;

protected:
  Traits traits;
};

/// Selects part by part. A null condition holds.
State selectState(ImplicitLocOpBuilder &b, Value condition, const State &ifTrue,
                  const State &ifFalse);

} // namespace mlir::tile

#endif // TILE_DIALECT_REDUCER_H
