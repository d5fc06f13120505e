//===- Threshold.h - A cheap test that spares most elements -----*- C++ -*-===//
//
// Making an entry takes ten instructions, and sorting it a hundred. Where few
// are wanted, one comparison in the elements' own type drops nearly all first.
//
//===----------------------------------------------------------------------===//

#ifndef TILE_LIB_TRANSFORMS_SELECTION_THRESHOLD_H
#define TILE_LIB_TRANSFORMS_SELECTION_THRESHOLD_H

#include "Selection/Entries.h"

namespace mlir::tile {

/// False only if the element comes after every one that equals the threshold.
Value mayReach(CodeBuilder &b, const EntryFormat &format, Value element,
               Value threshold);

/// Into how many groups `findThresholds` deals a row, or 0 if it would not pay.
/// The row's length must be a multiple of that.
int64_t countGroups(const EntryFormat &format, int64_t length, int64_t k);

/// Gives a fragment with a threshold for each row, which `k` of its first
/// `count` elements reach: the k-th best of its groups' best. `dim` is the row,
/// and the fragment has extent 1 there.
Value findThresholds(CodeBuilder &b, const EntryFormat &format, Value elements,
                     int dim, Value count, int64_t k);

/// The entry after all that reach such a threshold, in a row of that `length`.
State makeBound(CodeBuilder &b, const EntryFormat &format, Value threshold,
                int64_t length);

} // namespace mlir::tile

#endif // TILE_LIB_TRANSFORMS_SELECTION_THRESHOLD_H
