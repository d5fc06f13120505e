//===- ContiguousRange.h - A tile without gaps in memory --------*- C++ -*-===//

#ifndef TILE_LIB_TRANSFORMS_CONTIGUOUSRANGE_H
#define TILE_LIB_TRANSFORMS_CONTIGUOUSRANGE_H

#include "CodeBuilder.h"

namespace mlir::tile {

/// Whether a tile is large enough to repay the barriers of a staging buffer.
bool repaysStaging(int64_t bytes, LaunchOp launch);
/// What a staging buffer may take, and still leave most to the partials and
/// conversions.
int64_t getStagingRoom(LaunchOp launch);

/// Its rows may start anywhere, yet as a whole it can move in 16-byte accesses.
/// It does so through a staging buffer in shared memory. If the tile is
/// misaligned, it lies as far into the staging buffer as into its first cache
/// line.
class ContiguousRange {
public:
  /// The tile of `shape` at `origin`, if it is such a run.
  static std::optional<ContiguousRange> find(CodeBuilder &b, Value buffer,
                                             ValueRange origin,
                                             ArrayRef<int64_t> shape);

  /// The bytes that every row's address is known to be a multiple of.
  int64_t getRowAlignment() const { return rowAlignment; }
  /// Whether `load` stays within the tile. If not, it also reads the rest of
  /// its first line.
  bool startsAligned() const { return isZeroInteger(shift); }

  /// The part of the tile that lies in the buffer, as one row.
  Value viewFlat(CodeBuilder &b) const { return viewRun(b, offset, count); }

  /// These two give the staging buffer, shaped like the tile.
  Value allocate(CodeBuilder &b) const;
  Value load(CodeBuilder &b, Value pad) const;
  void store(CodeBuilder &b, Value staging) const;

private:
  Value viewRun(CodeBuilder &b, Value start, Value length) const;
  int64_t getCapacity() const;

  Value root;
  SmallVector<int64_t> shape;
  /// In elements. The staging buffer starts `shift` before `offset`, at a
  /// multiple of `unit`.
  Value offset, count, shift;
  int64_t width = 1, unit = 1;
  int64_t rowAlignment = 1;
};

} // namespace mlir::tile

#endif // TILE_LIB_TRANSFORMS_CONTIGUOUSRANGE_H
