//===- Combiner.h - The reduction in a structured op's body -----*- C++ -*-===//

#ifndef TILE_LIB_TRANSFORMS_LINALG_COMBINER_H
#define TILE_LIB_TRANSFORMS_LINALG_COMBINER_H

#include "Linalg/Nest.h"
#include "llvm/ADT/SetVector.h"

namespace mlir::tile {

/// How a body joins each iteration's terms to its accumulators, where that is
/// known to be associative. Either each has an operator of its own, or all take
/// their terms when one of them, the key, gets a strictly better one.
class Combiner {
public:
  static std::optional<Combiner> find(const Nest &nest);

  bool commutes() const { return !ranking; }
  /// All that the terms and the other outputs are computed from, but constants.
  ArrayRef<Value> getLeaves() const { return leaves.getArrayRef(); }
  /// Of each accumulator. Narrow floats are combined in f32.
  SmallVector<Type> getStateTypes() const;

  /// Whether the loops treat a NaN in the key as no reducer of these parts can.
  bool needsPrologue() const { return mayStartAtNaN() || stopsAtNaN(); }
  /// A key kept by `maxnumf` that starts as NaN takes the first number, which
  /// has not beaten it, so the others stay.
  bool mayStartAtNaN() const;
  /// Nothing beats a key kept by `maximumf` once it has met a NaN.
  bool stopsAtNaN() const;
  /// The key's place among the accumulators.
  size_t getKey() const { return ranking->key; }
  /// Ranks by a new last accumulator instead: the best term before any NaN.
  void rankByNewPart();
  /// Computes an iteration's term of the key, in its own type.
  Value emitKeyTerm(ImplicitLocOpBuilder &b, IRMapping &mapping) const;

  /// Computes an iteration's terms, and the results of the other outputs.
  State emitTerms(ImplicitLocOpBuilder &b, IRMapping &mapping) const;
  /// A `tile.reducer` with no map, beside the function.
  ReducerOp defineReducer() const;
  /// In a fusion whose indices are the nest's loops: what the accumulators
  /// become, from what they held and from `emitTerms`.
  State emitFolds(CodeBuilder &b, const State &held, const State &terms) const;

private:
  struct Part {
    Value term;
    /// Otherwise the ranking selects it.
    std::optional<Operator> op;
  };

  struct Ranking {
    /// Whether the key's term beats its accumulator.
    Operation *comparison;
    size_t key;
    /// The extremum that this keeps.
    Operator op;
    /// A part whose NaN keeps all later terms from winning.
    std::optional<size_t> stop = std::nullopt;
  };

  explicit Combiner(const Nest &nest) : nest(&nest) {}

  bool findRanking(Value condition);
  bool collectSlice();
  State emitIdentity(ImplicitLocOpBuilder &b) const;
  Value emitBeats(ImplicitLocOpBuilder &b, Value term, Value key) const;
  /// Empty if no named kind does what the part's operator does.
  StringRef getKind(size_t part) const;
  bool startsFromIdentity(size_t part) const;
  State emitBest(CodeBuilder &b, State terms) const;
  State combine(ImplicitLocOpBuilder &b, ValueRange earlier,
                ValueRange later) const;

  const Nest *nest;
  SmallVector<Part, 2> parts;
  std::optional<Ranking> ranking;
  /// The ops that compute from the leaves, in order.
  SmallVector<Operation *> slice;
  SetVector<Value> leaves;
};

} // namespace mlir::tile

#endif // TILE_LIB_TRANSFORMS_LINALG_COMBINER_H
