//===- Simplify.cpp - Brings a new kernel to the thread IR ----------------===//

#include "Threads/Simplify.h"

#include "Folding.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Dominance.h"
#include "mlir/Transforms/CSE.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"
#include "tile/Dialect/Ops.h"

using namespace mlir;
using namespace mlir::tile;

namespace {
/// Stands in for the driver's own folding.
struct FoldExactly : RewritePattern {
  explicit FoldExactly(MLIRContext *context)
      : RewritePattern(MatchAnyOpTypeTag(), /*benefit=*/10, context) {}

  LogicalResult matchAndRewrite(Operation *op,
                                PatternRewriter &rewriter) const override {
    SmallVector<Value> results;
    if (failed(foldExactly(rewriter, op, results)))
      return failure();
    if (results.empty())
      rewriter.modifyOpInPlace(op, [] {});
    else
      rewriter.replaceOp(op, results);
    return success();
  }
};
} // namespace

static void canonicalize(gpu::GPUFuncOp kernel) {
  MLIRContext *context = kernel.getContext();
  RewritePatternSet patterns(context);
  patterns.add<FoldExactly>(context);
  // Those of scf.if would merge guards, and a branch must not see what the
  // guard around it keeps out.
  scf::ForOp::getCanonicalizationPatterns(patterns, context);
  arith::AddIOp::getCanonicalizationPatterns(patterns, context);
  arith::SubIOp::getCanonicalizationPatterns(patterns, context);
  arith::MulIOp::getCanonicalizationPatterns(patterns, context);
  AssertOp::getCanonicalizationPatterns(patterns, context);
  arith::populateCeilFloorDivExpandOpsPatterns(patterns);
  (void)applyPatternsGreedily(kernel, std::move(patterns),
                              GreedyRewriteConfig().enableFolding(false));
}

static void mergeEqualValues(gpu::GPUFuncOp kernel) {
  IRRewriter rewriter(kernel.getContext());
  DominanceInfo dominance(kernel);
  eliminateCommonSubExpressions(rewriter, dominance, kernel);
}

void tile::simplifyKernel(gpu::GPUFuncOp kernel) {
  dropFoldingFlags(kernel);
  mergeEqualValues(kernel);
  canonicalize(kernel);
  // This comes after folding, which would join two conversions into one.
  widenNarrowFloats(kernel);
  mergeEqualValues(kernel);
}
