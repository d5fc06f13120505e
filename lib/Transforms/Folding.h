//===- Folding.h - Folds that agree with run time ---------------*- C++ -*-===//

#ifndef TILE_LIB_TRANSFORMS_FOLDING_H
#define TILE_LIB_TRANSFORMS_FOLDING_H

#include "mlir/IR/Builders.h"

namespace mlir::tile {

/// Like `OpBuilder::tryFold`, but only where the thread IR would compute the
/// same bits. Use it for any op that a user wrote. On success, `results` is
/// empty if the op changed in place.
LogicalResult foldExactly(OpBuilder &b, Operation *op,
                          SmallVectorImpl<Value> &results);

/// Drops the flags that would let a folder change a result: integers wrap, and
/// of the fast-math flags only `afn` has a meaning.
void dropFoldingFlags(Operation *root);

} // namespace mlir::tile

#endif // TILE_LIB_TRANSFORMS_FOLDING_H
