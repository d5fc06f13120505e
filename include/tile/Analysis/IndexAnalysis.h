//===- IndexAnalysis.h - Facts about index arithmetic -----------*- C++ -*-===//

#ifndef TILE_ANALYSIS_INDEXANALYSIS_H
#define TILE_ANALYSIS_INDEXANALYSIS_H

#include "tile/Dialect/Ops.h"

namespace mlir::tile {

/// The number of low zero bits that stands for "a multiple of anything".
constexpr int kAllZeros = 62;

/// What is known about indices as one index of a parallel loop runs through a
/// vector's worth of values.
class IndexAnalysis {
public:
  /// `moving` is an index of a parallel loop. Without one, nothing moves.
  explicit IndexAnalysis(BlockArgument moving = {}) : moving(moving) {}

  /// How much `index` grows with each step, if that is a constant.
  std::optional<int64_t> getSlope(Value index);

  /// How many low bits of `index` are 0, when the moving index is 0.
  int getTrailingZeros(OpFoldResult index);

private:
  std::optional<int64_t> computeSlope(Value index);
  int computeTrailingZeros(Value index);

  BlockArgument moving;
  DenseMap<Value, std::optional<int64_t>> slopes;
  DenseMap<Value, int> zeros;
};

/// The ops of the loop's body that `values` are computed by, in order. Fails
/// unless they can run for any indices, in range or not.
FailureOr<SmallVector<Operation *>> getPureSlice(ValueRange values,
                                                 ParallelOp loop);

/// Whether `0 <= index < extent` follows from how the two are defined.
bool isKnownInRange(Value index, OpFoldResult extent);

/// A serial loop of up to this many trips is unrolled to keep registers still.
constexpr int64_t kMostUnrolledTrips = 64;

/// The short serial loops whose unrolling makes `index` a constant. Fails if
/// there are none such.
FailureOr<SmallVector<Operation *, 2>> getLoopsToUnroll(Value index);

} // namespace mlir::tile

#endif // TILE_ANALYSIS_INDEXANALYSIS_H
