//===- Reducers.h - Reducers that the compiler writes -----------*- C++ -*-===//

#ifndef TILE_LIB_TRANSFORMS_REDUCERS_H
#define TILE_LIB_TRANSFORMS_REDUCERS_H

#include "tile/Dialect/Fusion.h"
#include "tile/Dialect/Reduction.h"

namespace mlir::tile {

/// What the generated code calls a fold's values.
std::string getName(FoldLike fold);

/// Adds a `tile.reducer` with no map and no finish before the function that
/// holds `user`. It gets a number if `name` is taken.
ReducerOp defineReducer(
    Operation *user, StringRef name, bool commutes, ArrayRef<Type> stateTypes,
    function_ref<State(ImplicitLocOpBuilder &)> identity,
    function_ref<State(ImplicitLocOpBuilder &, const State &, const State &)>
        combine);

/// Says what reports call it and the parts of its state, if they have names.
void describeReducer(ReducerOp op, const Twine &label,
                     ArrayRef<StringRef> parts);
/// What they call an op's: a kind, a label, or "@" and a symbol.
std::string getReducerName(Operation *op);

constexpr StringLiteral kMergerName = "merge";

/// A reducer whose elements are another's states. Its result is a state
/// too, unless it `finishes`.
Attribute defineMerger(Operation *user, const Reducer &reducer, bool finishes);

/// The reducer of a segmented scan. It takes a flag after the fold's sources,
/// and its state ends in whether a segment starts within it. Where one does,
/// what came before is dropped by a select, so not even a NaN passes on. Its
/// results are the parts of the other's state, unless it `finishes`.
Attribute defineSegmented(FoldLike fold, const Reducer &reducer, bool finishes);

/// Has a scan with a monotonic reducer give the parts of its states.
void dropFinish(ScanOp scan);

/// Has an op in a launch keep a PairwiseOrder.
void setPairwise(Operation *op, int64_t run = kPairwiseRun);
/// Of such an op that is carried along a dimension with this bound.
void setMostTiles(Operation *begin, int64_t bound, int64_t tile);

/// Whether a reduction gives the bits of the scan's total.
bool reducesToTotal(const Reducer::Traits &traits, bool isReverse,
                    bool isPairwise);

/// Gives `to` the reducer's options of `from`.
void copyOptions(Operation *from, Operation *to, bool keepsState);

} // namespace mlir::tile

#endif // TILE_LIB_TRANSFORMS_REDUCERS_H
