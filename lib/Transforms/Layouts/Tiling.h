//===- Tiling.h - Covers a large or dynamic shape with tiles ----*- C++ -*-===//

#ifndef TILE_LIB_TRANSFORMS_LAYOUTS_TILING_H
#define TILE_LIB_TRANSFORMS_LAYOUTS_TILING_H

#include "CodeBuilder.h"

namespace mlir::tile {

class Tiling {
public:
  /// One tile, until `cut` says otherwise.
  explicit Tiling(ArrayRef<OpFoldResult> extents);

  /// Shrinks the tile along `dims` to about `budget` elements in all. The first
  /// of them is served first, and one is only ever cut if the later ones get 1.
  void cut(ArrayRef<int> dims, int64_t budget);

  void cutTo(int dim, int64_t extent);

  /// A dimension that has no bound and is not cut has kDynamic.
  ArrayRef<int64_t> getTileShape() const { return tile; }
  /// Saturates, and is INT64_MAX while a dimension has no bound.
  int64_t getTileSize() const;
  bool isCut(int dim) const { return cuts[dim]; }

  /// Emits a loop for each of `dims` that is cut, the first outermost.
  void forEachTile(CodeBuilder &b, ArrayRef<int> dims,
                   function_ref<void()> body, bool reverse = false);

  /// The same, but a ragged last tile along the last of `dims` gets code of its
  /// own, so that the others need no masks.
  void forEachTileApart(CodeBuilder &b, ArrayRef<int> dims,
                        function_ref<void()> body);

  /// Of the current tile, inside `forEachTile`.
  Value getOffset(CodeBuilder &b, int dim) const;
  OpFoldResult getTileExtent(CodeBuilder &b, int dim) const;
  OpFoldResult getWholeExtent(int dim) const { return extents[dim]; }

private:
  bool isEven(int dim) const;

  SmallVector<OpFoldResult> extents;
  SmallVector<int64_t> tile;
  SmallVector<bool> cuts;
  SmallVector<Value> offsets;
  /// The dimension along which the current tile is known to be whole.
  int wholeDim = kNoDim;
};

} // namespace mlir::tile

#endif // TILE_LIB_TRANSFORMS_LAYOUTS_TILING_H
