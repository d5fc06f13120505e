//===- Accumulation.h - A reduction that is written as a loop ---*- C++ -*-===//
//
// Each thread keeps a partial for every output that its iterations reach. When
// the nest ends, the partials are those of an ordinary reduction over a tile
// whose dimensions are the output axes, then the other dimensions of the
// parallel loop, then one for its replicas.
//
//===----------------------------------------------------------------------===//

#ifndef TILE_ANALYSIS_ACCUMULATION_H
#define TILE_ANALYSIS_ACCUMULATION_H

#include "tile/Analysis/Footprint.h"
#include "tile/Analysis/Placement.h"

namespace mlir::tile {

class Accumulation {
public:
  /// Finds the largest nest that has an exact footprint, unless the op's totals
  /// have already settled it.
  Accumulation(AccumulateOp op, const Uniformity &uniformity);

  /// Whether the two may reach their accumulators in either order.
  static bool commute(AccumulateOp a, AccumulateOp b);

  AccumulateOp getOp() const { return cast<AccumulateOp>(reduction.op); }
  Operation *getNest() const { return reduction.outputs.front().op; }
  /// Whether more than one iteration of the nest can reach an output.
  bool reduces() const;

  /// How threads share the iterations. Unknown before layouts are inferred.
  std::optional<Layout> getIterationLayout() const;
  /// The layout of the tile that is reduced.
  Layout getTileLayout(const Layout &iterations) const;
  /// Only the first of the threads that share an iteration accumulates it.
  /// Otherwise all do, and stay replicas.
  bool skipsReplicas() const { return loop && writesMemory(loop); }

  SmallVector<int64_t> getTotalsShape() const;
  SmallVector<LayoutConstraint, 2> getConstraints() const;

  Reduction reduction;
  Footprint footprint;
  /// The parallel loop around the op, if there is one.
  ParallelOp loop;
  /// There is none, and each thread's run of the op is an iteration.
  bool isPerThread = false;
  /// For each dimension of the tile but the last, the one of the iterations
  /// that it follows, or kNoDim for a serial axis.
  SmallVector<int> iterationDims;
};

} // namespace mlir::tile

#endif // TILE_ANALYSIS_ACCUMULATION_H
