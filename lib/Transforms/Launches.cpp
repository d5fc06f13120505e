//===- Launches.cpp - Runs a pass on each launch --------------------------===//

#include "Launches.h"

#include "mlir/IR/PatternMatch.h"

using namespace mlir;
using namespace mlir::tile;

LogicalResult tile::forEachLaunch(Operation *root,
                                  function_ref<LogicalResult(LaunchOp)> run) {
  SmallVector<LaunchOp> launches;
  root->walk<WalkOrder::PreOrder>([&](LaunchOp launch) {
    launches.push_back(launch);
    return WalkResult::skip();
  });
  return success(llvm::all_of(
      launches, [&](LaunchOp launch) { return succeeded(run(launch)); }));
}

bool tile::mayWrite(Operation *op, Value buffer) {
  WalkResult walk = op->walk([&](Operation *writer) {
    for (Value operand : writer->getOperands())
      if (isa<MemRefType>(operand.getType()) && mayAlias(operand, buffer) &&
          hasEffect<MemoryEffects::Write>(writer, operand))
        return WalkResult::interrupt();
    return WalkResult::advance();
  });
  return walk.wasInterrupted();
}

void tile::inlineSteps(Operation *root) {
  IRRewriter rewriter(root->getContext());
  root->walk([&](StepOp step) {
    Operation *yield = step.getBody()->getTerminator();
    rewriter.inlineBlockBefore(step.getBody(), step);
    rewriter.replaceOp(step, yield->getOperands());
    rewriter.eraseOp(yield);
  });
}
