//===- Segments.h - The segments that meet one tile -------------*- C++ -*-===//
//
// Tiles are cut by elements, whatever the offsets, so every block has the same
// work. Each finds its own range of the offsets, checks it, and marks those
// that fall in the tile.
//
//===----------------------------------------------------------------------===//

#ifndef TILE_LIB_TRANSFORMS_SCHEDULE_SEGMENTS_H
#define TILE_LIB_TRANSFORMS_SCHEDULE_SEGMENTS_H

#include "CodeBuilder.h"

namespace mlir::tile {

/// Has the host refuse offsets that are too few or too many. `segments` may be
/// null.
void guardOffsets(CodeBuilder &b, Value offsets, Value segments);

/// Some of the offsets that cut `total` positions.
struct OffsetRange {
  /// Those that lie past `origin` and not past `limit`. The outermost ranges
  /// take all that lie beyond them too, so that each is checked by some block.
  static OffsetRange find(CodeBuilder &b, Value offsets, Value total,
                          Value origin, Value limit);

  Value read(CodeBuilder &b, Value index) const;

  Value offsets, total, begin, end;
};

class TileSegments {
public:
  /// The tile has `length` positions from `origin` on, and its offsets are the
  /// first of `range`. It takes them all if it `isLast`, or if that is null.
  TileSegments(CodeBuilder &b, OffsetRange range, Value origin, int64_t length,
               Value isLast = nullptr);

  /// Whether an offset lies so far into the tile, which may be `length`.
  Value isOffset(CodeBuilder &b, Value at) const;
  /// Fills an i64 fragment, which is wide only along `dim`, with the segment of
  /// each position.
  void number(CodeBuilder &b, Value fragment, int dim) const;
  const OffsetRange &getOwn() const { return own; }

private:
  Value mark(CodeBuilder &b, Value step, Value origin, Value limit) const;

  OffsetRange own;
  /// For each position, the last offset that lies there, counted from the one
  /// before the tile's own, or else -1.
  Value marks;
};

} // namespace mlir::tile

#endif // TILE_LIB_TRANSFORMS_SCHEDULE_SEGMENTS_H
