//===- FusedMerge.h - Merges the folds that blocks share --------*- C++ -*-===//
//
// Each block leaves its states in a workspace and counts itself in. Whichever
// comes last merges them in the order of their parts, so the result does not
// depend on who that is, and stores what waited for them. Large states are
// merged in two levels, or by all blocks together, a few columns each.
//
//===----------------------------------------------------------------------===//

#ifndef TILE_LIB_TRANSFORMS_SCHEDULE_FUSEDMERGE_H
#define TILE_LIB_TRANSFORMS_SCHEDULE_FUSEDMERGE_H

#include "Schedule/FusedTile.h"
#include "Schedule/Handoff.h"
#include "Schedule/Schedule.h"

namespace mlir::tile {

class FusedMerge {
public:
  /// This goes before the launch. Each of `groups` has so many `parts`.
  FusedMerge(CodeBuilder &b, const FusedProblem &problem,
             const Schedule &schedule, DimSet shared, Value groups,
             Value parts);

  /// At the start of a block.
  void begin(Value group);
  /// `states` has a reduction in progress for each fold along the shared
  /// dimensions.
  void emit(const FusedTile &tile, ValueRange states, Value group, Value part,
            ArrayRef<StoreOp> stores);

private:
  struct Fold {
    FoldLike op;
    std::unique_ptr<Reducer> reducer;
    DimSet dims;
    bool isPairwise;
  };

  /// Each group has `count` states of each fold, shaped like its tile.
  struct Level {
    Value count;
    SmallVector<SmallVector<Value>> workspaces;
    Value counters;
  };

  /// A range of the dimension along which states are merged piece by piece.
  struct Piece {
    const FusedTile &tile;
    /// In the whole tile; null if the piece is all of it.
    Value start;
  };

  Level allocate(Value count, Value counters);
  SmallVector<int64_t> getShape(const Fold &fold) const;
  SmallVector<Value> view(const Level &level, size_t fold, Value first,
                          Value count, const Piece &piece);
  SmallVector<Value> fetch(const Level &level, size_t fold, Value first,
                           Value count, const Piece &piece);
  void forEachPiece(const FusedTile &tile, Value count,
                    function_ref<void(FusedTile &, const Piece &)> body);
  void merge(size_t fold, bool finishes, ValueRange sources, ValueRange dests);
  void finishPiece(FusedTile &tile, const Level &level, Value group,
                   const Piece &piece, ArrayRef<StoreOp> stores);
  void finishTogether(const FusedTile &tile, Value group,
                      ArrayRef<StoreOp> stores);
  void finish(const FusedTile &tile, const Level &level, Value group,
              ArrayRef<StoreOp> stores);

  CodeBuilder &b;
  const FusedProblem &problem;
  const Schedule &schedule;
  Value groups;
  /// The dimension that stands for the parts, and the one that is cut into
  /// pieces, or kNoDim.
  int partDim, pieceDim = kNoDim;
  SmallVector<Fold, 2> folds;
  SmallVector<Level, 2> levels;
  std::optional<Crew> crew;
};

} // namespace mlir::tile

#endif // TILE_LIB_TRANSFORMS_SCHEDULE_FUSEDMERGE_H
