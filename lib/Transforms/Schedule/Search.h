//===- Search.h - A block searches sorted data in memory --------*- C++ -*-===//

#ifndef TILE_LIB_TRANSFORMS_SCHEDULE_SEARCH_H
#define TILE_LIB_TRANSFORMS_SCHEDULE_SEARCH_H

#include "CodeBuilder.h"

namespace mlir::tile {

/// For the two edges of a tile.
using EdgePair = std::array<Value, 2>;

/// For each edge, gives the first position from `begins` up to `ends` at which
/// `holds` fails, or else that end. It gets the edge's entry of `keys`. Many
/// positions are tried at once, so there are few trips to memory.
///
/// Whatever the data, the answer stays in its range, and if `holds` only gains
/// from a larger key, so does the answer.
EdgePair findPartitionPoints(CodeBuilder &b, EdgePair begins, EdgePair ends,
                             EdgePair keys,
                             function_ref<Value(Value key, Value at)> holds);

} // namespace mlir::tile

#endif // TILE_LIB_TRANSFORMS_SCHEDULE_SEARCH_H
