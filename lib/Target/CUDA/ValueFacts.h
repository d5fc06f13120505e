//===- ValueFacts.h - What the printer knows of a kernel --------*- C++ -*-===//

#ifndef TILE_LIB_TARGET_CUDA_VALUEFACTS_H
#define TILE_LIB_TARGET_CUDA_VALUEFACTS_H

#include "Expression.h"
#include "tile/Analysis/IndexDataFlow.h"

namespace mlir::tile::cuda {

/// Which integers are small, and which values need no variable.
class ValueFacts {
public:
  /// Analyses every kernel in a `gpu.module`.
  LogicalResult analyze(Operation *module);

  /// Of an integer or an index.
  Range getRange(Value value) const;

  /// Whether the result of `op` may be computed where its only user is.
  bool canInline(Operation *op) const { return inlinable.contains(op); }

private:
  void findInlinable(Block &block);

  IndexDataFlow indices;
  DenseSet<Operation *> inlinable;
};

} // namespace mlir::tile::cuda

#endif // TILE_LIB_TARGET_CUDA_VALUEFACTS_H
