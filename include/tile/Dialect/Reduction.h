//===- Reduction.h - One view of every reducing op --------------*- C++ -*-===//

#ifndef TILE_DIALECT_REDUCTION_H
#define TILE_DIALECT_REDUCTION_H

#include "tile/Dialect/Ops.h"
#include "tile/Dialect/Reducer.h"
#include "tile/Layout/Pairwise.h"

namespace mlir::tile {

/// A reduce, a scan, or a `reduce_begin` with its updates and finishes. The
/// first two are their own single input and output. `Accumulation` makes one
/// for a `tile.accumulate`, whose input is no tile and whose output is its
/// nest.
class Reduction {
public:
  struct Input {
    Operation *op;
    OperandRange sources;
    /// Of the first element; may be null.
    Value position;
  };

  struct Output {
    Operation *op;
    /// For a scan in place, its sources.
    OperandRange dests;
    bool clear;
  };

  /// Whether `op` starts a reduction.
  static bool isRoot(Operation *op);
  /// Reports whatever is wrong with the reduction that `op` starts.
  static FailureOr<Reduction> read(Operation *op);
  /// For IR that has been verified.
  static Reduction get(Operation *op) { return *read(op); }
  /// Those in a launch, in order.
  static SmallVector<Reduction, 0> collect(LaunchOp launch);

  bool isScan() const { return isa<ScanOp, CumsumOp>(op); }
  bool isCarried() const { return isa<ReduceBeginOp>(op); }
  bool isAccumulation() const { return isa<AccumulateOp>(op); }
  bool isReduced(int dim) const { return llvm::is_contained(dims, dim); }
  /// Whether elements must be combined in their logical order.
  bool isOrdered() const {
    return isScan() || !getTraits().commutes || pairwise;
  }
  /// Whether all threads merge their states for each input, and not at the end.
  bool mergesEachTile() const { return isOrdered() && !pairwise; }
  bool admits(const Layout &layout) const {
    return !pairwise || pairwise->admits(layout);
  }
  const Reducer::Traits &getTraits() const { return reducer->getTraits(); }

  Value getFirstSource() const { return inputs.front().sources.front(); }
  Value getFirstDest() const { return outputs.front().dests.front(); }
  int getRank() const { return getShape(getFirstSource()).size(); }
  /// For each dimension of a buffer shaped like a reduction's result, the
  /// source's dimension that it follows, or kNoDim.
  SmallVector<int> getKeptDims(Value result) const;
  MutableOperandRange getPartials() const;
  /// What the user calls its result.
  std::string getName() const;

  Operation *op = nullptr;
  /// In ascending order.
  SmallVector<int> dims;
  SmallVector<Input, 1> inputs;
  SmallVector<Output, 1> outputs;
  std::shared_ptr<const Reducer> reducer;
  std::optional<PairwiseOrder> pairwise;
};

/// These report whatever is wrong with the op, and then give null.
std::unique_ptr<Reducer> getReducer(AccumulateOp op);
std::unique_ptr<Reducer> getReducer(WarpReduceOp op);
/// Of a `tile.fold` or a `tile.prefix`.
std::unique_ptr<Reducer> getReducer(Operation *op, ArrayRef<Type> sourceTypes,
                                    ArrayRef<Type> resultTypes);

} // namespace mlir::tile

#endif // TILE_DIALECT_REDUCTION_H
