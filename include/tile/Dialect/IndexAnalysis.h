//===- IndexAnalysis.h - Index facts on demand ------------------*- C++ -*-===//

#ifndef TILE_DIALECT_INDEXANALYSIS_H
#define TILE_DIALECT_INDEXANALYSIS_H

#include "tile/Dialect/IndexFacts.h"

namespace mlir::tile {

/// Works out the facts of values as they are asked for, so it serves a pass
/// that is still building them. It remembers them, and so must not outlive a
/// value that it has seen. What control flow passes on is unknown to it.
class IndexAnalysis {
public:
  /// It takes a value as unknown unless it `looksInto` it.
  explicit IndexAnalysis(bool (*looksInto)(Value) = nullptr)
      : looksInto(looksInto) {}

  IndexFacts get(OpFoldResult index);

  /// How many low bits of `index` are 0.
  int getTrailingZeros(OpFoldResult index) { return get(index).zeros; }
  /// Whether `0 <= index < extent`.
  bool isKnownInRange(Value index, OpFoldResult extent);

  /// For what only the caller knows. It must come before any question.
  void assumeNonNegative(OpFoldResult index);

private:
  void compute(Value root);

  bool (*looksInto)(Value);
  DenseMap<Value, IndexFacts> known;
};

inline bool isKnownInRange(Value index, OpFoldResult extent) {
  return IndexAnalysis().isKnownInRange(index, extent);
}

} // namespace mlir::tile

#endif // TILE_DIALECT_INDEXANALYSIS_H
