//===- Problem.h - A whole-tensor op with the fewest dimensions -*- C++ -*-===//

#ifndef TILE_LIB_TRANSFORMS_SCHEDULE_PROBLEM_H
#define TILE_LIB_TRANSFORMS_SCHEDULE_PROBLEM_H

#include "CodeBuilder.h"
#include "tile/Dialect/Reduction.h"

namespace mlir::tile {

/// A reduce or a scan outside a launch. Dimensions of extent 1 are dropped, the
/// others are ordered as they lie in memory where that changes no result, and
/// neighbours that can be are merged. At least one is reduced.
struct Problem {
  struct Dim {
    OpFoldResult extent;
    /// The extent, a bound on it, or kDynamic.
    int64_t bound;
    bool isReduced;
  };

  /// Has a stride for each dimension; a result's is 0 along the reduced ones.
  struct Operand {
    Value root;
    OpFoldResult offset;
    SmallVector<OpFoldResult> strides;
  };

  using Operands = SmallVector<Operand, 2>;

  /// Emits the host's arithmetic, and guards for the extents that must agree.
  Problem(CodeBuilder &b, const Reduction &reduction);

  int getRank() const { return static_cast<int>(dims.size()); }
  SmallVector<int> getDims(bool reduced) const;
  /// Of one element of every source.
  int64_t getElementBytes() const;
  /// Whether it runs along rows, whose bits must not depend on the schedule.
  bool isPairwise() const {
    return reduction.getTraits().rounds &&
           getDims(/*reduced=*/true).front() == getRank() - 1;
  }
  /// Whether the op itself asks for states in place of results.
  bool keepsState() const {
    auto reduce = dyn_cast<ReduceOp>(reduction.op);
    return reduce && reduce.getKeepState();
  }

  Reduction reduction;
  SmallVector<Dim> dims;
  Operands sources, dests, carryIn, carryOut;
};

} // namespace mlir::tile

#endif // TILE_LIB_TRANSFORMS_SCHEDULE_PROBLEM_H
