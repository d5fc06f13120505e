//===- StreamedPairs.h - Arrays that must not overlap in part ---*- C++ -*-===//

#ifndef TILE_LIB_RUNTIME_STREAMEDPAIRS_H
#define TILE_LIB_RUNTIME_STREAMEDPAIRS_H

#include "Signature.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::tile {

/// Two arguments of which a copy, a reduction or a scan starts to write one
/// before it has read all of the other.
struct StreamedPair {
  static SmallVector<StreamedPair, 1> collect(func::FuncOp function);

  /// Refuses arrays with a byte in common, unless the op is then in place.
  /// Their ranges of addresses overlap.
  llvm::Error check(const Call &call, ArrayRef<PlanArgument> parameters) const;

  unsigned source, dest;
  bool canBeInPlace;
};

} // namespace mlir::tile

#endif // TILE_LIB_RUNTIME_STREAMEDPAIRS_H
