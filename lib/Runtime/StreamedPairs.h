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

/// Whether two arrays, whose ranges of addresses overlap, may have a byte in
/// common. Those that only interleave have none.
bool shareBytes(const Call &call, ArrayRef<PlanArgument> parameters,
                unsigned first, unsigned second);

/// Whether equal indices give the same element of both.
bool isInPlace(const Call &call, ArrayRef<PlanArgument> parameters,
               unsigned first, unsigned second);

} // namespace mlir::tile

#endif // TILE_LIB_RUNTIME_STREAMEDPAIRS_H
