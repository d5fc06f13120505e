//===- AccessPattern.h - How a loop moves through memory --------*- C++ -*-===//

#ifndef TILE_ANALYSIS_ACCESSPATTERN_H
#define TILE_ANALYSIS_ACCESSPATTERN_H

#include "tile/Dialect/Ops.h"

#include <numeric>

namespace mlir::tile {

/// Of a load or a store of shared or global memory, in a parallel loop.
struct AccessPattern {
  /// What happens along one dimension of the loop. Widths are in elements.
  struct Step {
    /// How many elements the address moves, if that is a constant.
    std::optional<int64_t> stride;
    /// But for its alignment, a vector could stand for consecutive iterations.
    bool isConsecutive = false;
    /// The widest vector that can stand for consecutive iterations.
    int64_t width = 1;
    /// The same if the argument's own address were aligned. Layouts follow this
    /// one, so that results do not depend on where an array lies.
    int64_t nominalWidth = 1;
    /// A vector up to this wide lies wholly inside the buffer or wholly
    /// outside.
    int64_t unsplitWidth = 1;
    /// The buffer's dimension that a vector runs along.
    unsigned bufferDim = 0;
  };

  static SmallVector<AccessPattern, 2> collect(ParallelOp loop);

  /// The vector width along `dim` under a layout.
  int64_t getWidth(const Layout &layout, int dim) const {
    return std::gcd(steps[dim].width, layout.getRunLength(dim));
  }

  Access access;
  SmallVector<Step, 2> steps;
};

/// Whether each row of a memref is contiguous and starts on a 16-byte boundary.
/// Rows run `along` this dimension, by default the last.
bool hasAlignedRows(Value buffer, std::optional<size_t> along = std::nullopt);

/// The same as a step of a pattern, for a loop that one thread runs. The
/// indices start with so many low zeros, and only `dim` moves, by 1.
AccessPattern::Step analyzeRun(Value buffer, ArrayRef<int> firstZeros,
                               unsigned dim);

/// The operands of an access that say where it goes and what it reads outside.
SmallVector<Value> getAddressOperands(const Access &access);

} // namespace mlir::tile

#endif // TILE_ANALYSIS_ACCESSPATTERN_H
