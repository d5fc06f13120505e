//===- Segments.h - The segments that meet one tile -------------*- C++ -*-===//
//
// Tiles are cut by elements, whatever the offsets, so every block has the same
// work. Each finds its own stretch of the offsets, checks it, and marks those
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

class TileSegments {
public:
  /// The tile has `length` of the `total` positions, from `origin` on.
  TileSegments(CodeBuilder &b, Value offsets, Value origin, int64_t length,
               Value total);

  /// Whether an offset lies so far into the tile, which may be `length`.
  Value isOffset(CodeBuilder &b, Value at) const;
  /// Fills an i64 fragment, which is wide only along `dim`, with the segment of
  /// each position.
  void number(CodeBuilder &b, Value fragment, int dim) const;
  /// The segments that end in this tile and in no other: the first, and how
  /// many.
  std::pair<Value, Value> getEnding(CodeBuilder &b) const;
  Value getOffset(CodeBuilder &b, Value segment) const;

private:
  Value offsets;
  /// The offsets that lie past the tile's start and not past its end. The outer
  /// tiles take all that lie beyond them too.
  Value begin, end;
  /// For each position, the last offset that lies there, counted from the one
  /// before `begin`, or else -1.
  Value marks;
};

} // namespace mlir::tile

#endif // TILE_LIB_TRANSFORMS_SCHEDULE_SEGMENTS_H
