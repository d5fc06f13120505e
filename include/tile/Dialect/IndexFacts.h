//===- IndexFacts.h - What is known about an integer ------------*- C++ -*-===//

#ifndef TILE_DIALECT_INDEXFACTS_H
#define TILE_DIALECT_INDEXFACTS_H

#include "mlir/Interfaces/InferIntRangeInterface.h"
#include "tile/Dialect/Ops.h"

namespace mlir::tile {

/// The number of low zero bits that stands for "a multiple of anything".
constexpr int kAllZeros = 62;

/// The lattice of the index analysis: bounds, divisibility and contiguity. It
/// holds wherever the value is computed, and allows for arithmetic that wraps.
/// It lies in the dialect because a verifier needs bounds.
struct IndexFacts {
  /// How the value follows one index of the parallel loop around it.
  struct Axis {
    bool operator==(const Axis &) const = default;

    /// What each step of the index adds, if that is a constant. It wraps as the
    /// value's type does. A value that is no integer can only have 0.
    std::optional<int64_t> slope;
    /// How many low bits are 0 where the index is 0.
    int zeros = 0;
  };

  /// What holds of any value of that type in that place.
  static IndexFacts unknown(Value value);
  /// The values whose facts those of `value` follow from. There are none for
  /// what control flow passes on.
  static SmallVector<Value, 3> getInputs(Value value);
  /// The transfer function. `inputs` are the facts of `getInputs(value)`.
  static IndexFacts infer(Value value, ArrayRef<IndexFacts> inputs);
  /// What holds of both.
  static IndexFacts join(const IndexFacts &a, const IndexFacts &b);

  bool operator==(const IndexFacts &) const = default;
  void print(raw_ostream &os) const;

  /// Whether it is the bottom of the lattice: nothing has reached the value.
  bool isUninitialized() const { return range.isUninitialized(); }
  /// The bounds, as signed numbers.
  int64_t getMin() const;
  int64_t getMax() const;
  /// A value from outside the loop stays the same along every index.
  Axis getAxis(unsigned dim) const {
    return dim < axes.size() ? axes[dim] : Axis{0, zeros};
  }

  IntegerValueRange range;
  /// How many low bits are always 0.
  int zeros = 0;
  SmallVector<Axis, 2> axes;
};

/// What an index of a launch or a loop stays below. Null for other values.
OpFoldResult getEnd(Value index);

} // namespace mlir::tile

#endif // TILE_DIALECT_INDEXFACTS_H
