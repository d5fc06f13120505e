//===- FusedProblem.h - A fusion with the fewest dimensions -----*- C++ -*-===//

#ifndef TILE_LIB_TRANSFORMS_SCHEDULE_FUSEDPROBLEM_H
#define TILE_LIB_TRANSFORMS_SCHEDULE_FUSEDPROBLEM_H

#include "CodeBuilder.h"
#include "tile/Dialect/Fusion.h"
#include "llvm/ADT/MapVector.h"

namespace mlir::tile {

/// Dimensions of extent 1 are dropped, the others are ordered as they lie in
/// memory where that changes no result, and neighbours that can be are merged.
/// Every `DimSet` here counts those, of which there is at least one.
class FusedProblem {
public:
  struct Dim {
    OpFoldResult extent;
    /// The extent, a bound on it, or kDynamic.
    int64_t bound;
    /// A constant that it reaches.
    int64_t least = 0;
  };

  /// What a store, or a load that is no gather, goes over.
  struct Operand {
    /// Each row starts on a boundary of so many bytes, up to the widest access.
    int64_t getRowAlignment() const;

    Value root;
    OpFoldResult offset;
    SmallVector<OpFoldResult> strides;
    DimSet dims = 0;
  };

  /// An operand of a `tile.dot`: its rows, and the stride along them.
  struct Factor {
    Operand rows;
    OpFoldResult stride;
  };

  struct Dot {
    std::array<Factor, 2> factors;
    Dim depth;
  };

  /// Emits the host's arithmetic and guards.
  FusedProblem(CodeBuilder &b, FusionOp op);

  int getRank() const { return static_cast<int>(dims.size()); }
  DimSet getDims(Value value) const { return map(structure.getDims(value)); }
  DimSet getDims(FoldLike fold) const { return map(fold.getDims()); }
  DimSet getDomain(Operation *op) const { return map(structure.getDomain(op)); }
  /// The dimension that an index of the fusion counts, or kNoDim if it is 0.
  int getPlace(BlockArgument index) const {
    return places[index.getArgNumber()];
  }
  /// Those along exactly these dimensions.
  SmallVector<FoldLike> getFolds(DimSet along) const;
  /// Of a fusion whose row is one dimension, or that has slots.
  const Dim &getRowDim() const { return dims[llvm::countr_zero(row)]; }
  const Dim &getSlotDim() const { return dims[llvm::countr_zero(slots)]; }
  /// Whether it has a `tile.select` or a `tile.cutoff`.
  bool selects() const {
    return structure.getSelect() || !structure.cutoffs.empty();
  }
  /// Whether it runs along rows, whose bits must not depend on the schedule.
  bool isPairwise(FoldLike fold) const;
  /// Whether a fold along these dimensions does not commute.
  bool keepsOrder(DimSet along) const;
  /// Whether no one order of a row's tiles would suit all its scans and folds.
  bool runsBothWays() const;
  /// The longest chain of folds and cut-offs along the row.
  int countLevels() const;
  /// Whether something is stored along the row that waits for its folds.
  bool storesAfterFolds() const;
  /// Whether the columns' folds take anything that changes along the row.
  bool hasWideColumns() const;

  FusionOp op;
  FusionStructure structure;
  SmallVector<Dim> dims;
  /// The slots are not among `all`, and come just before the row.
  DimSet all = 0, row = 0, column = 0, slots = 0;
  llvm::MapVector<Operation *, Operand> operands;
  llvm::MapVector<Operation *, Dot> dots;

private:
  DimSet map(DimSet original) const;

  SmallVector<int> places;
  DimSet ordered = 0;
};

} // namespace mlir::tile

#endif // TILE_LIB_TRANSFORMS_SCHEDULE_FUSEDPROBLEM_H
