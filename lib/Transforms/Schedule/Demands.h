//===- Demands.h - What a fusion takes of a GPU -----------------*- C++ -*-===//

#ifndef TILE_LIB_TRANSFORMS_SCHEDULE_DEMANDS_H
#define TILE_LIB_TRANSFORMS_SCHEDULE_DEMANDS_H

#include "Schedule/Device.h"
#include "Schedule/FusedProblem.h"

namespace mlir::tile {

/// What an extent with no bound is taken to stay below.
constexpr int64_t kLongExtent = int64_t{1} << 24;
/// Of a multiprocessor's registers, what tiles may take.
constexpr int64_t kBlockTileBytes = 192 << 10;

/// Bytes and instructions are those of one point of the iteration space.
struct Demands {
  /// Of the folds and prefixes along some dimensions, together.
  struct Folds {
    int64_t stateBytes = 0;
    /// Of a combine.
    int64_t instructions = 0;
  };

  explicit Demands(const FusedProblem &problem);

  /// The larger of what a point reads and writes.
  int64_t getMovedBytes() const {
    return std::max({readBytes, writtenBytes, itemBytes});
  }
  int64_t getBound(int dim) const;
  /// A bound on the points along `dims`. It saturates far above any tile.
  int64_t countPoints(DimSet dims) const;
  /// Widens a tile to at most `room` points along `dims`, the nearest first.
  void widen(MutableArrayRef<int64_t> tile, DimSet dims, int64_t room) const;
  /// How many points each of 1,024 threads can hold, at `bytes` each.
  int64_t countMostElements(int64_t bytes) const;
  /// Whether a row is gone over more than once, unless it stays on chip.
  bool reusesRows() const;
  bool allowsClusters() const;

  const FusedProblem &problem;
  Device device;
  /// The dimensions that lie nearer in memory than any of the row's.
  DimSet beside = 0;
  /// In the first operand that has all dimensions.
  int64_t itemBytes = 0;
  int64_t readBytes = 0, writtenBytes = 0;
  /// In registers, while a row stays on chip.
  int64_t heldBytes = 0;
  /// What it would hold besides, if all rows had weights of their own.
  int64_t weightBytes = 0;
  int64_t instructions = 0;
  Folds rows, columns, scans;
  int levels = 0;
  /// How often a row is read if it streams.
  int64_t passes = 1;
  bool hasWideColumns;
  /// Every row of every operand starts on a boundary of so many bytes.
  int64_t alignment;
  /// Whether that allows vectors that are wide enough as they are.
  bool isAligned = true;
  /// Of the folds that keep a pairwise order.
  bool isPairwise = false, scansPairwise = false, hasChunks = false;

private:
  void measureAccesses();
  void measureFolds();
};

/// The points of a tile along `dims`.
int64_t getTileSize(ArrayRef<int64_t> tile, DimSet dims);

/// A part takes at least a register.
int64_t getStateBytes(FoldLike fold);

} // namespace mlir::tile

#endif // TILE_LIB_TRANSFORMS_SCHEDULE_DEMANDS_H
