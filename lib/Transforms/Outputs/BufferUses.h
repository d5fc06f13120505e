//===- BufferUses.h - The reads and writes of one buffer --------*- C++ -*-===//

#ifndef TILE_LIB_TRANSFORMS_OUTPUTS_BUFFERUSES_H
#define TILE_LIB_TRANSFORMS_OUTPUTS_BUFFERUSES_H

#include "tile/Dialect/Reduction.h"

namespace mlir::tile {

/// One op's use of a buffer, or of a view of it.
struct BufferUse {
  /// Those of a root, in program order. An op's reads come before its writes.
  static SmallVector<BufferUse, 0> collect(Value root);

  Operation *getOp() const { return operand->getOwner(); }
  Value getBuffer() const { return operand->get(); }
  /// If the op takes one element.
  std::optional<ValueRange> getIndices() const;
  bool isSameElement(const BufferUse &other) const;
  /// Whether it replaces the old values without looking at them.
  bool overwrites() const { return writes && !reads; }

  OpOperand *operand;
  bool reads;
  bool writes;
};

/// A result of a reduction or a scan.
struct ReductionResult {
  static std::optional<ReductionResult> get(const BufferUse &use);

  Reduction reduction;
  Reduction::Output output;
  /// Among the output's destinations.
  unsigned number;
};

/// Whether two values are computed alike, from the same values and arguments.
bool isSameValue(Value a, Value b);

} // namespace mlir::tile

#endif // TILE_LIB_TRANSFORMS_OUTPUTS_BUFFERUSES_H
