//===- FusedTile.h - Computes a fusion's values on one tile -----*- C++ -*-===//

#ifndef TILE_LIB_TRANSFORMS_SCHEDULE_FUSEDTILE_H
#define TILE_LIB_TRANSFORMS_SCHEDULE_FUSEDTILE_H

#include "Fusion/Editing.h"
#include "Reducers.h"
#include "Schedule/FusedProblem.h"
#include "Schedule/Segments.h"

namespace mlir::tile {

class LookBack;

/// A tile of the iteration space, and the fragments that hold values on it. A
/// fragment has extent 1 where its value does not change. Code in a loop or a
/// branch works on a copy, so that what it holds is forgotten afterwards.
///
/// Past an edge, operands are padded and values are computed all the same.
/// Folds, stores and checks leave those out.
class FusedTile {
public:
  /// Computes what is the same everywhere. `b` is in the launch.
  FusedTile(CodeBuilder &b, const FusedProblem &problem,
            ArrayRef<int64_t> shape);

  /// Moves the tile along a dimension. If it `isWhole`, it meets no edge there.
  void select(int dim, Value origin, bool isWhole = false);
  /// Keeps at most `length` of it, from `start` on.
  void narrow(int dim, Value start, int64_t length);
  /// Leaves the row, for `extent` slots from `origin` on.
  void enterSlots(int64_t length, Value origin, OpFoldResult extent);
  Value getOrigin(int dim) const { return origins[dim]; }
  OpFoldResult getExtent(int dim) const { return extents[dim]; }
  SmallVector<int64_t> getShape(DimSet dims) const;
  Value allocate(DimSet dims, Type element, const Twine &name);

  /// Gives the fragment that the caller is to fill with a value.
  Value provide(Value value, const Twine &name);
  /// Gives a fragment that holds it, spread over `dims`.
  Value compute(Value value, DimSet dims);
  /// Visits the points that lie within a row of one dimension. `body` gets
  /// their indices in the tile, their position in the row, and the values.
  void forEachElement(ValueRange values,
                      function_ref<void(ValueRange, Value, ValueRange)> body);

  /// Leaves out what lies past the edges that the fold runs up to.
  SmallVector<Value> trim(FoldLike fold, ValueRange tiles);
  /// Spares the tile a search of these offsets.
  void setSegments(int dim, const TileSegments &found) {
    segments.try_emplace({found.getOwn().offsets, dim}, found);
  }

  /// Starts the loads of all that `values` take from whole tiles of memory.
  void load(ValueRange values);
  /// Brings those into L2, and any other operand that changes along `moved`.
  void prefetch(ValueRange values, DimSet moved = 0);
  /// Computes ahead the costly parts of `values` that do not change along
  /// `dims`.
  void hoist(ValueRange values, DimSet dims);
  /// Reduces whole rows. The folds are next to each other, and so share their
  /// exchange.
  void reduce(ArrayRef<FoldLike> folds);
  /// Reduces tile by tile.
  Value begin(FoldLike fold, bool keepsState);
  void update(ArrayRef<FoldLike> folds, ValueRange states);
  /// Gives the fragments that the fold's results are to be written to.
  SmallVector<Value> allocateResults(FoldLike fold);
  /// Has the prefixes that `values` need go on from tile to tile.
  void carryPrefixes(ValueRange values);
  /// Has them go on from block to block.
  void sharePrefixes(LookBack &through) { lookBack = &through; }
  void store(ArrayRef<StoreOp> stores);

private:
  /// A value, to be spread over these dimensions.
  struct Request {
    Value value;
    DimSet dims;
    Type element;
    std::string name;
  };

  SmallVector<Operation *> getPending(ValueRange values) const;
  bool isWholeLoad(Operation *op) const;
  Value view(const FusedProblem::Operand &operand);
  void prepare(ValueRange values, DimSet skipped);
  SmallVector<Value> compute(ArrayRef<Request> requests);
  void emitLoop(ArrayRef<Request> requests, ValueRange fragments);
  void emitOp(Operation *op, ValueRange indices, IRMapping &mapping);
  /// Null if the tile meets no edge along what the op depends on.
  Value isInside(Operation *op, ValueRange indices);
  void emitControlFlow(Operation *op, ValueRange indices, IRMapping &mapping);
  void emitCheck(CheckedOp op, ValueRange indices, IRMapping &mapping);
  SmallVector<SmallVector<Value>> computeSources(ArrayRef<FoldLike> folds);
  Value getPosition(FoldLike fold);
  DenseI64ArrayAttr getDimsAttr(FoldLike fold);
  void inherit(FoldLike fold, Operation *op, bool keepsState) const;
  void locate(LocateOp op);
  void scan(FoldLike prefix);
  SmallVector<Value> awaitCarry(FoldLike prefix, ValueRange sources);
  size_t getNumber(FoldLike prefix) const;
  void scanBeforeCarry(FoldLike prefix, ValueRange sources, ValueRange results);
  ScanOp emitScan(FoldLike prefix, ValueRange sources, ValueRange results,
                  ValueRange carryIn, ValueRange carryOut);

  CodeBuilder &b;
  const FusedProblem &problem;
  SmallVector<int64_t> shape;
  SmallVector<Value> origins;
  /// Of the part that lies in the iteration space.
  SmallVector<OpFoldResult> extents;
  DenseMap<Value, Value> scalars, fragments;
  DenseMap<Operation *, SmallVector<Value>> carries;
  /// By the offsets, and the dimension that they cut.
  DenseMap<std::pair<Value, int>, TileSegments> segments;
  LookBack *lookBack = nullptr;
};

} // namespace mlir::tile

#endif // TILE_LIB_TRANSFORMS_SCHEDULE_FUSEDTILE_H
