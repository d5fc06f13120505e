//===- Candidates.h - Layouts worth trying for a shape ----------*- C++ -*-===//

#ifndef TILE_LAYOUT_CANDIDATES_H
#define TILE_LAYOUT_CANDIDATES_H

#include "tile/Layout/Pairwise.h"

#include <vector>

namespace mlir::tile {

/// Layouts that give each thread short runs along one dimension, and deal the
/// runs out to lanes, warps and further registers. There is at least one, all
/// differ, and row-major ones with long runs come first.
std::vector<Layout> getBlockedLayouts(ArrayRef<int64_t> shape, int64_t warps);

/// Blocked layouts in which each of `blocks` takes one contiguous range of a
/// dimension. There is none for a single element.
std::vector<Layout> getSpanningLayouts(ArrayRef<int64_t> shape, int64_t warps,
                                       int64_t blocks);

/// Layouts that keep a pairwise order. There is at least one. With several
/// `blocks`, each takes one contiguous range of the order's dimension.
std::vector<Layout> getPairwiseLayouts(ArrayRef<int64_t> shape, int64_t warps,
                                       int64_t blocks,
                                       const PairwiseOrder &order);

/// Layouts of `shape` that `project(dims)` takes to `part`. They spread the
/// other dimensions over the threads that are replicas in `part`.
std::vector<Layout> getExpandedLayouts(const Layout &part, ArrayRef<int> dims,
                                       ArrayRef<int64_t> shape);

} // namespace mlir::tile

#endif // TILE_LAYOUT_CANDIDATES_H
