//===- Launches.h - Runs a pass on each launch ------------------*- C++ -*-===//

#ifndef TILE_LIB_TRANSFORMS_LAUNCHES_H
#define TILE_LIB_TRANSFORMS_LAUNCHES_H

#include "tile/Dialect/Ops.h"
#include "tile/Transforms/Passes.h"

namespace mlir::tile {

LogicalResult forEachLaunch(Operation *root,
                            function_ref<LogicalResult(LaunchOp)> run);

/// The ops of some types under `root`, in order, but not those already lowered
/// into a step. The caller may then erase them.
template <typename... Ops>
SmallVector<Operation *> collectOps(Operation *root) {
  SmallVector<Operation *> ops;
  root->walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (isa<Ops...>(op))
      ops.push_back(op);
    return isa<StepOp>(op) ? WalkResult::skip() : WalkResult::advance();
  });
  return ops;
}

/// Whether `op`, or an op in it, writes to a memref that may alias `buffer`.
bool mayWrite(Operation *op, Value buffer);

/// Replaces each `tile.step` under `root` with its body.
void inlineSteps(Operation *root);

} // namespace mlir::tile

#endif // TILE_LIB_TRANSFORMS_LAUNCHES_H
