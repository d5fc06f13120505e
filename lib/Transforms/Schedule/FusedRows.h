//===- FusedRows.h - A block's passes over its rows -------------*- C++ -*-===//

#ifndef TILE_LIB_TRANSFORMS_SCHEDULE_FUSEDROWS_H
#define TILE_LIB_TRANSFORMS_SCHEDULE_FUSEDROWS_H

#include "Schedule/FusedTile.h"
#include "Schedule/Schedule.h"

namespace mlir::tile {

SmallVector<Value> getInputs(ArrayRef<FoldLike> folds,
                             ArrayRef<StoreOp> stores);

/// Sorts a fusion's dimensions into those that blocks share, those that each
/// goes over on its own, and those that it keeps one tile of.
class FusedRows {
public:
  /// Emits the host's arithmetic and guards.
  FusedRows(CodeBuilder &b, const FusedProblem &problem,
            const Schedule &schedule);

  Value countTiles(DimSet dims);
  /// Tiles are numbered in row-major order. One that `isWhole` meets no edge.
  void select(FusedTile &tile, DimSet dims, Value number, bool isWhole = false);
  /// Computes and stores all along the block's own dimensions, in registers or
  /// with a loop for each level, and updates the states of the shared folds.
  void emit(FusedTile &tile, ValueRange states);
  /// Streams the row once, for a body that needs `inputs`. If the order of the
  /// tiles is free, a pass that `turnsBack` starts with those that the last has
  /// left in the cache.
  void walk(FusedTile &tile, ValueRange inputs,
            function_ref<void(FusedTile &)> body, Value turnsBack = nullptr);
  /// Of a row along one dimension, whose present tile starts at `origin`.
  void prefetchAhead(FusedTile tile, Value origin, ValueRange inputs,
                     Value turnsBack = nullptr);

  DimSet shared, own, kept;
  SmallVector<FoldLike> sharedFolds;
  /// What every block stores; and what only the last of a group does, or what
  /// waits for the slots.
  SmallVector<StoreOp> stores, lastStores;

private:
  void guardAgainstNothing();
  SmallVector<FoldLike> getFolds(int level) const;
  bool isRead(StoreOp store) const;
  void stream(FusedTile &tile, ValueRange states, int levels);
  void emitPass(FusedTile &tile, ArrayRef<FoldLike> folds,
                ArrayRef<StoreOp> written);
  void forEachTile(const FusedTile &tile, ArrayRef<int> dims, Value turnsBack,
                   function_ref<void(FusedTile &)> body);

  CodeBuilder &b;
  const FusedProblem &problem;
  const Schedule &schedule;
  SmallVector<Value> tileCounts;
};

} // namespace mlir::tile

#endif // TILE_LIB_TRANSFORMS_SCHEDULE_FUSEDROWS_H
