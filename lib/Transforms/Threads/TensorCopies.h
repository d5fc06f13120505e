//===- TensorCopies.h - The copies that TMA can make ------------*- C++ -*-===//

#ifndef TILE_LIB_TRANSFORMS_THREADS_TENSORCOPIES_H
#define TILE_LIB_TRANSFORMS_THREADS_TENSORCOPIES_H

#include "CodeBuilder.h"
#include "mlir/IR/IRMapping.h"

namespace mlir::tile {

/// A parallel loop that copies a box of a global array to all of a shared
/// buffer, or back.
class TensorCopy {
public:
  /// Gives nothing unless the loop is a plain copy in that direction. Calls
  /// `refuse` on one that TMA cannot make.
  static std::optional<TensorCopy>
  match(ParallelOp loop, Scope from, function_ref<void(const Twine &)> refuse);

  AllocOp getBuffer() const {
    return shared.getBuffer().getDefiningOp<AllocOp>();
  }
  Value getArray() const { return global.getBuffer(); }
  /// What it takes from around the loop to find its box.
  SmallVector<Value> getInputs() const;
  /// What its buffer must be aligned to.
  int64_t getAlignment() const;

  /// Starts the copy, to `storage` from the element `start` on. `mapping` gives
  /// the inputs.
  void emitLoad(CodeBuilder &b, IRMapping mapping, Value storage, Value start,
                Value barriers, Value barrier) const;
  void emitStore(CodeBuilder &b) const;

  ParallelOp loop;

private:
  /// A dimension of the array, and what the box takes of it.
  struct Side {
    unsigned dim;
    int64_t length;
  };

  TensorCopy(ParallelOp loop, Access global, Access shared)
      : loop(loop), global(global), shared(shared) {}

  bool coversBuffer() const;
  LogicalResult findSides();
  StringRef findObstacle(bool isStore);
  /// Of a panel, in elements.
  int64_t getWidth() const;
  /// Gives the map, and the array's own extents along the sides.
  std::pair<TensorMapOp, SmallVector<Value>> emitMap() const;
  /// One copy moves one panel. `body` gets its place in the buffer.
  void forEachPanel(CodeBuilder &b, IRMapping &mapping,
                    function_ref<void(Value, SmallVector<Value>)> body) const;

  Access global, shared;
  /// The outermost first.
  SmallVector<Side> sides;
};

} // namespace mlir::tile

#endif // TILE_LIB_TRANSFORMS_THREADS_TENSORCOPIES_H
