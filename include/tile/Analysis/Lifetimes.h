//===- Lifetimes.h - When each buffer is in use -----------------*- C++ -*-===//

#ifndef TILE_ANALYSIS_LIFETIMES_H
#define TILE_ANALYSIS_LIFETIMES_H

#include "tile/Dialect/Ops.h"

namespace mlir::tile {

/// Between two positions in the program, both included.
struct Lifetime {
  bool meets(const Lifetime &other) const {
    return first <= other.last && other.first <= last;
  }

  AllocOp alloc;
  int64_t first = INT64_MAX;
  int64_t last = -1;
};

/// Of the buffers of one scope. A buffer lives through all of a step or a
/// parallel loop that uses it, since no barrier can go inside, and through all
/// of a loop that it comes into.
SmallVector<Lifetime> getLifetimes(LaunchOp launch, Scope scope);

} // namespace mlir::tile

#endif // TILE_ANALYSIS_LIFETIMES_H
