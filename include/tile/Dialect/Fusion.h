//===- Fusion.h - What the values of a fusion depend on ---------*- C++ -*-===//

#ifndef TILE_DIALECT_FUSION_H
#define TILE_DIALECT_FUSION_H

#include "tile/Dialect/Ops.h"
#include "tile/Dialect/Reducer.h"

namespace mlir::tile {

/// A bit for each dimension of an iteration space.
using DimSet = uint32_t;
constexpr int kMaxFusionRank = 32;

constexpr DimSet getDimSet(size_t dim) { return DimSet{1} << dim; }
constexpr bool contains(DimSet dims, size_t dim) { return dims >> dim & 1; }
SmallVector<int> listDims(DimSet dims);

/// Those that the `dim` of an op on tensors, or in a fusion, names.
DimSet getNamedDims(Operation *op);
/// The index that a `tile.segment` or a `tile.select` trades its dimension for,
/// or on tensors that extent. Null for any other op.
Value getSlot(Operation *op);
/// Null unless the op takes offsets.
OpOperand *getOffsets(Operation *op);
/// Whether each of its results needs many elements along its `dim`.
bool runsAlongDims(Operation *op);

/// Its operands, and what its regions take from around it.
SmallVector<Value> getUsedValues(Operation *op);

/// A `tile.fold` or a `tile.prefix`. It also reads a `tile.segment`.
struct FoldLike {
  static std::optional<FoldLike> get(Operation *op);

  bool isPrefix() const { return isa<PrefixOp>(op); }
  bool isReverse() const { return op->hasAttr("reverse"); }
  /// Empty for a reducer of the user's own, and if the results are a state.
  StringRef getKind() const;
  bool keepsState() const { return op->hasAttr("keep_state"); }
  /// Whether a tile must be one range of its elements, in their own order.
  bool needsOrder() const;
  DimSet getDims() const { return getNamedDims(op); }
  /// What the reducer maps.
  OperandRange getSources() const;
  /// Element types, with their signedness.
  SmallVector<Type, 2> getSourceTypes() const;
  SmallVector<Type, 2> getResultTypes() const;
  /// Reports a request that it cannot honour, and then gives null.
  std::unique_ptr<Reducer> getReducer() const;

  Operation *op;
};

/// Of the source tensors of an op that `runsAlongDims`, or of its fusion.
int64_t getSpaceRank(Operation *op);

/// Reports an op that neither a fusion nor the body of a linalg op may hold.
LogicalResult verifyFusible(Operation *op);

/// Follows the body's values along the iteration space.
class FusionStructure {
public:
  /// Of two sets of reduced dimensions, the row is the one with `nearestDim`,
  /// if that is valid.
  explicit FusionStructure(FusionOp fusion, int nearestDim = kNoDim);

  /// Those along which the value changes.
  DimSet getDims(Value value) const { return facts.lookup(value).dims; }
  /// Those that index a store, or that an op with a `dim` goes over.
  DimSet getDomain(Operation *op) const;
  /// The longest chain of folds that leads to the value.
  int getLevel(Value value) const { return facts.lookup(value).level; }
  /// The dimensions of all the folds and prefixes that lead to the value.
  DimSet getReducedDims(Value value) const {
    return facts.lookup(value).reduced;
  }
  /// Whether it changes along the slots, or waits for what fills them.
  bool isLate(Value value) const {
    return (getDims(value) | getReducedDims(value)) & slots;
  }
  bool isLate(StoreOp store) const {
    return isLate(store.getValue()) || getDomain(store) & slots;
  }
  /// Null if there is none.
  SelectionOp getSelect() const;

  DimSet all = 0, row = 0, column = 0, slots = 0;
  /// Those along the slots are in `slotFolds` instead, prefixes too.
  SmallVector<FoldLike> folds, prefixes, slotFolds;
  /// The ops that trade the row for the slots.
  SmallVector<Operation *> compactions;
  SmallVector<CutoffOp> cutoffs;
  SmallVector<LocateOp> locates;
  SmallVector<DotOp> dots;
  SmallVector<StoreOp> stores;
  /// Unless it is null, this op keeps the fusion from being valid.
  Operation *obstacle = nullptr;
  StringRef complaint;

private:
  struct Facts {
    DimSet dims = 0, reduced = 0;
    /// The dimensions of the folds and prefixes that it uses with no other
    /// between.
    DimSet latest = 0;
    int level = 0;
  };

  Facts merge(ValueRange operands) const;
  void add(Operation *op);
  void require(bool holds, Operation *op, StringRef otherwise);
  void classify(DimSet asRow, DimSet asColumn);
  void classifyCutoffs();
  void classifyCompactions();

  DenseMap<Value, Facts> facts;
  /// The first two disjoint sets of dimensions that anything runs along.
  DimSet first = 0, second = 0;
};

/// The ops of the body that `values` are computed by, in order. The search does
/// not enter a value that `isGiven`.
SmallVector<Operation *> getSlice(FusionOp fusion, ValueRange values,
                                  function_ref<bool(Value)> isGiven = nullptr);

} // namespace mlir::tile

#endif // TILE_DIALECT_FUSION_H
