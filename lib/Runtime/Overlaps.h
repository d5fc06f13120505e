//===- Overlaps.h - Arguments that overlap in part --------------*- C++ -*-===//
//
// A program that shares out its work by indices races if two arrays meet at
// different indices, as `x[:-1]` and `x[1:]` do. So it reads a snapshot of the
// input, wherever that cannot change what a run without races gives.
//
//===----------------------------------------------------------------------===//

#ifndef TILE_LIB_RUNTIME_OVERLAPS_H
#define TILE_LIB_RUNTIME_OVERLAPS_H

#include "Signature.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::tile {

class Overlaps {
public:
  Overlaps() = default;
  Overlaps(func::FuncOp source, ArrayRef<PlanArgument> parameters);

  /// Fills in `call.snapshots` and `call.conflicts`.
  void resolve(Call &call) const;

private:
  /// Two arguments that the program uses. It writes the second.
  struct Pair {
    unsigned other, written;
    bool shareLaunch;
    /// The first is an input, and no read of it can follow a write of the
    /// second.
    bool allowsSnapshot;
  };

  ArrayRef<PlanArgument> parameters;
  SmallVector<Pair> pairs;
};

} // namespace mlir::tile

#endif // TILE_LIB_RUNTIME_OVERLAPS_H
