//===- Nest.h - A structured op, as plain loops -----------------*- C++ -*-===//

#ifndef TILE_LIB_TRANSFORMS_LINALG_NEST_H
#define TILE_LIB_TRANSFORMS_LINALG_NEST_H

#include "CodeBuilder.h"
#include "mlir/IR/IRMapping.h"

namespace mlir::tile {

/// Loops over memrefs, with a body that computes on one element of each.
struct Nest {
  struct Operand {
    /// A memref, or a scalar that every iteration takes.
    Value value;
    /// From the loops' counters to its indices.
    AffineMap map;
    /// What the body calls its element, and for an output the new one.
    Value element;
    Value result = nullptr;
    /// For an output, its place among them, and a fill of it that nothing has
    /// seen yet.
    unsigned number = 0;
    Operation *fill = nullptr;

    Value load(CodeBuilder &b, ValueRange counters) const;
    void store(CodeBuilder &b, Value element, ValueRange counters) const;
  };

  /// Starts an iteration: binds the counters, and the elements of all but the
  /// accumulators.
  IRMapping enter(CodeBuilder &b, ValueRange at) const;
  /// Ends it: stores the results of all but the accumulators.
  void leave(CodeBuilder &b, ValueRange at, const IRMapping &mapping) const;

  Operation *op = nullptr;
  Block *body = nullptr;
  SmallVector<OpFoldResult> extents;
  /// What the body calls each loop's counter.
  SmallVector<Value> counters;
  /// A loop is parallel if it indexes every output.
  SmallVector<int> parallel, reduced;
  SmallVector<Operand, 2> inputs;
  /// The outputs that stay in place as the reduced loops run, and the others.
  SmallVector<Operand, 2> accumulators, outputs;
};

} // namespace mlir::tile

#endif // TILE_LIB_TRANSFORMS_LINALG_NEST_H
