//===- Ranking.h - A body that keeps the best of its terms ------*- C++ -*-===//
//
// Front ends spell a maximum or an argmax in many ways. Such a body only
// compares and selects, so running it on a few samples shows all that it does.
//
//===----------------------------------------------------------------------===//

#ifndef TILE_LIB_TRANSFORMS_LINALG_RANKING_H
#define TILE_LIB_TRANSFORMS_LINALG_RANKING_H

#include "CodeBuilder.h"

namespace mlir::tile {

/// An accumulator, as a body sees it.
struct Accumulator {
  Value old;
  Value next;
};

struct Ranking {
  /// How a NaN compares with a number. One that is ignored neither replaces a
  /// number nor is replaced.
  enum class NaN : uint8_t { Best, Worst, Ignored };

  /// Whether a term replaces an equal one, if its tie-breaker is less, the same
  /// or greater.
  using TieRule = std::array<bool, 3>;

  /// The accumulators must depend on no others. Otherwise gives nothing, and
  /// blames an op.
  static std::optional<Ranking> find(ArrayRef<Accumulator> accumulators,
                                     function_ref<bool(Value)> isTerm,
                                     Operation *&cause);

  /// Whether the state `next` replaces `old`. Each has a value for each
  /// accumulator.
  Value emitTakes(CodeBuilder &b, const State &old, const State &next) const;
  /// What the key's own accumulator computes, but for a NaN that it starts as.
  Operator getKeyOperator() const;

  /// For each accumulator, what it may take.
  SmallVector<Value, 2> terms;
  size_t key = 0;
  std::optional<size_t> tieBreaker;
  bool isMax = true;
  bool isKeyUnsigned = false, isTieUnsigned = false;
  /// For the key's own accumulator, and for the others.
  NaN keyNaN = NaN::Ignored, nan = NaN::Ignored;
  TieRule amongEquals = {}, amongNaNs = {};
};

Value emitIsNaN(CodeBuilder &b, Value number);

} // namespace mlir::tile

#endif // TILE_LIB_TRANSFORMS_LINALG_RANKING_H
