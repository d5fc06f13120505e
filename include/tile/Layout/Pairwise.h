//===- Pairwise.h - An order that positions alone fix -----------*- C++ -*-===//
//
// Each run of a few neighbouring elements is folded one after another. Runs are
// then merged in pairs, those pairs in pairs, and so on: the binary digits of a
// position say where it enters the tree. Padding counts as the identity, so the
// tree of a short row is the start of that of a long one.
//
// Any aligned range whose length is a power of two is a subtree. A layout or a
// schedule chooses only which thread or block computes it.
//
//===----------------------------------------------------------------------===//

#ifndef TILE_LAYOUT_PAIRWISE_H
#define TILE_LAYOUT_PAIRWISE_H

#include "tile/Layout/Layout.h"

namespace mlir::tile {

/// The run of a row's elements. States that blocks have left have a run of 1.
constexpr int64_t kPairwiseRun = 4;
/// A reducer that goes over its elements twice takes so many at a time.
constexpr int64_t kPairwiseChunk = 512;
/// A scan's tree ends here. Such tiles follow one after another, so that a
/// prefix takes one carry however long the row is.
constexpr int64_t kPairwiseScanTile = 8192;

struct PairwiseOrder {
  /// Whether threads can keep the order under `layout`.
  bool admits(const Layout &layout) const;

  int dim;
  int64_t run;
  /// Unless it is 0, so many neighbours must lie in one warp.
  int64_t chunk = 0;
  bool isScan = false;
  /// The tile is one of several, whose states the lanes of each warp keep.
  bool isCarried = false;
};

} // namespace mlir::tile

#endif // TILE_LAYOUT_PAIRWISE_H
