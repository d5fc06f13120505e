//===- Reducers.h - Reducers that the compiler writes -----------*- C++ -*-===//

#ifndef TILE_LIB_TRANSFORMS_REDUCERS_H
#define TILE_LIB_TRANSFORMS_REDUCERS_H

#include "tile/Dialect/Reduction.h"

namespace mlir::tile {

/// Adds a `tile.reducer` with no map and no finish before the function that
/// holds `user`. It gets a number if `name` is taken.
ReducerOp defineReducer(
    Operation *user, StringRef name, bool commutes, ArrayRef<Type> stateTypes,
    function_ref<State(ImplicitLocOpBuilder &)> identity,
    function_ref<State(ImplicitLocOpBuilder &, const State &, const State &)>
        combine);

/// A reducer whose elements are another's states. Its result is a state
/// too, unless it `finishes`.
Attribute defineMerger(Operation *user, const Reducer &reducer, bool finishes);

/// Gives `to` the reducer's options of `from`.
void copyOptions(Operation *from, Operation *to, bool keepsState);

} // namespace mlir::tile

#endif // TILE_LIB_TRANSFORMS_REDUCERS_H
