//===- Iterations.h - One thread's share of a parallel loop -----*- C++ -*-===//

#ifndef TILE_LIB_TRANSFORMS_THREADS_ITERATIONS_H
#define TILE_LIB_TRANSFORMS_THREADS_ITERATIONS_H

#include "CodeBuilder.h"
#include "tile/Analysis/Placement.h"

namespace mlir::tile {

/// Numbers a thread's iterations so that those of one vector are consecutive.
class Iterations {
public:
  /// The iteration `counter * width`.
  struct Position {
    Value counter;
    int64_t width = 1;
  };

  /// Vectors run along `vectorDim`, which may be kNoDim.
  Iterations(ParallelOp loop, int vectorDim);

  /// The same, where each extent is known to be at its bound.
  Iterations atBounds(ParallelOp loop) const;

  const Layout &getLayout() const { return layout; }
  /// Leaves out those that are padding in every thread.
  int64_t getCount() const;
  OpFoldResult getExtent(int dim) const { return extents[dim]; }
  /// Whether some threads have iterations past the extent.
  bool isRagged(int dim) const;

  SmallVector<Value> getIndices(CodeBuilder &b, Position at) const;
  /// Whether the indices are those of a real iteration.
  Value isReal(CodeBuilder &b, ValueRange indices) const;

  Value getLocalIndex(CodeBuilder &b, Position at, int dim) const;

  /// The register that a fitting access to a fragment names.
  Value getRegister(CodeBuilder &b, Position at, const Access &access,
                    const LayoutConstraint &constraint) const;
  /// Whether the iterations of a vector name consecutive registers.
  bool hasConsecutiveRegisters(const LayoutConstraint &constraint) const;
  /// Whether the iterations past the extents name only the fragment's padding.
  bool spansFragment(const LayoutConstraint &constraint) const;

private:
  Value sumDigits(CodeBuilder &b, Position at,
                  function_ref<int64_t(const Digit &)> weigh) const;
  int64_t getLocalStep(const Digit &digit) const;
  int64_t getRegisterStep(const Digit &digit,
                          const LayoutConstraint &constraint) const;

  Layout layout;
  SmallVector<OpFoldResult> extents;
  ValueRange loopIndices;
  /// The layout's register digits, fastest first.
  Digits digits;
};

/// What the indices of a fitting access that are no parallel loop's add to its
/// register. This marks the serial loops among them to be unrolled.
Value getFirstRegister(CodeBuilder &b, const Access &access,
                       const LayoutConstraint &constraint);

/// From a thread's number to 0 if it performs the loop's stores to memory. Each
/// block of a cluster keeps its own shared memory up to date.
Fields getStoringReplicas(ParallelOp loop);

} // namespace mlir::tile

#endif // TILE_LIB_TRANSFORMS_THREADS_ITERATIONS_H
