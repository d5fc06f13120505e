//===- Ops.h - Operations of the tile dialect -------------------*- C++ -*-===//

#ifndef TILE_DIALECT_OPS_H
#define TILE_DIALECT_OPS_H

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/Builders.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/Interfaces/InferTypeOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"
#include "mlir/Interfaces/ViewLikeInterface.h"
#include "tile/Dialect/Buffers.h"
#include "tile/Dialect/Dialect.h"
#include "tile/Dialect/Interfaces.h"
#include "tile/Dialect/Types.h"

namespace mlir::tile {

/// MLIR would carry a misspelt option along, and nothing would honour it.
LogicalResult verifyOptionNames(Operation *op);
LogicalResult verifyInLaunch(Operation *op);
LogicalResult verifyWarpCount(Operation *op, LayoutAttr layout);

/// An op that has a meaning only inside a launch.
template <typename Op>
struct InLaunch : OpTrait::TraitBase<Op, InLaunch> {
  static LogicalResult verifyTrait(Operation *op) { return verifyInLaunch(op); }
};

template <typename Op>
struct Collective : OpTrait::TraitBase<Op, Collective> {};

/// Whether all threads of the block run `op` together. A copy or a fill is such
/// an op unless it has a private operand.
bool isCollective(Operation *op);

/// Whether it works among those threads that reach it, which need not be all.
bool takesActiveThreads(Operation *op);

/// A reduce or a scan that stands in a function, for `tile-schedule` to place.
bool isWholeTensorOp(Operation *op);

/// The constant that the program clamps an index to, or else kDynamic.
int64_t getUpperBound(OpFoldResult index);

} // namespace mlir::tile

#define GET_OP_CLASSES
#include "tile/Dialect/Ops.h.inc"

namespace mlir::tile {

/// An op with `AccessOpInterface`: a load, a store or an atomic.
struct Access {
  static std::optional<Access> get(Operation *op);
  /// Those in `op` or below it, in order.
  static SmallVector<Access, 4> collect(Operation *op);

  Value getBuffer() const { return buffer->get(); }
  bool writes() const { return !isa<LoadOp>(op); }
  /// Whether anything depends on what was there.
  bool reads() const { return !op->use_empty(); }

  Operation *op;
  OpOperand *buffer;
  OperandRange indices;
};

/// Then only one of the threads that share an iteration performs its effects.
bool writesMemory(ParallelOp loop);
/// Whether a store or an atomic in or below `op` writes to that scope.
bool writesTo(Operation *op, Scope scope);

} // namespace mlir::tile

#endif // TILE_DIALECT_OPS_H
