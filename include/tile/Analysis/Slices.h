//===- Slices.h - The ops that a value is computed by -----------*- C++ -*-===//

#ifndef TILE_ANALYSIS_SLICES_H
#define TILE_ANALYSIS_SLICES_H

#include "tile/Dialect/Ops.h"

namespace mlir::tile {

/// The ops of the loop's body that `values` are computed by, in order. Fails
/// unless they can run for any indices, in range or not.
FailureOr<SmallVector<Operation *>> getPureSlice(ValueRange values,
                                                 Operation *loop);

/// Whether `value` comes from constants and from values that pass `isSource`,
/// by nothing but ops of the `arith` dialect.
bool isArithmeticOn(Value value, function_ref<bool(Value)> isSource);

/// A serial loop of up to this many trips is unrolled to keep registers still.
constexpr int64_t kMostUnrolledTrips = 64;

/// The short serial loops whose unrolling makes `index` a constant. Fails if
/// there are none such.
FailureOr<SmallVector<Operation *, 2>> getLoopsToUnroll(Value index);

} // namespace mlir::tile

#endif // TILE_ANALYSIS_SLICES_H
