//===- LayoutAnalysis.h - Chooses the layouts of a launch -------*- C++ -*-===//
//
// Layouts that the program gives or a gemm needs spread first, through the
// constraints that determine one side from the other. Then the largest loop or
// reduction that has none tries each candidate, spreads it as far as it goes,
// and keeps the cheapest. A constraint that ends up not fitting is dear, but
// never fatal: the fragment can go through shared memory.
//
//===----------------------------------------------------------------------===//

#ifndef TILE_ANALYSIS_LAYOUTANALYSIS_H
#define TILE_ANALYSIS_LAYOUTANALYSIS_H

#include "tile/Analysis/Placement.h"

namespace mlir::tile {

/// The launch has no copies or fills, its parallel loops are bounded, its
/// reductions work on fragments, and only their sources are views.
class LayoutAnalysis {
public:
  explicit LayoutAnalysis(LaunchOp launch);

  const Layout &getLayout(Value fragment) const {
    return fragments.at(fragment);
  }
  /// Of a parallel loop, a gemm, or the root of a reduction.
  const Placement &getPlacement(Operation *op) const {
    return placements.at(op);
  }

private:
  DenseMap<Value, Layout> fragments;
  DenseMap<Operation *, Placement> placements;
};

/// The cheapest layout within `bounds` for a loop that uses no fragment.
Layout chooseMemoryLayout(ParallelOp loop, ArrayRef<int64_t> bounds);

/// The static shape that a fragment or a view from its origin fits in.
SmallVector<int64_t> getBoundingShape(Value fragment);

} // namespace mlir::tile

#endif // TILE_ANALYSIS_LAYOUTANALYSIS_H
