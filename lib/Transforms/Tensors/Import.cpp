//===- Import.cpp - From what front ends emit to what fuses ---------------===//

#include "Tensors/Import.h"

#include "Fusion/TensorProgram.h"
#include "Linalg/Prepare.h"
#include "Tensors/TensorBuilder.h"
#include "mlir/IR/Dominance.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/CSE.h"
#include "tile/Dialect/Limits.h"
#include "tile/Dialect/ThreadArithmetic.h"

using namespace mlir;
using namespace mlir::tile;

static LogicalResult checkType(Value value) {
  auto type = dyn_cast<TensorType>(value.getType());
  if (!type)
    return success();
  auto refuse = [&] { return emitError(value.getLoc()) << type << " has "; };
  if (!type.hasRank())
    return refuse() << "no rank; refine the shapes first";
  if (cast<RankedTensorType>(type).getEncoding())
    return refuse() << "an encoding; make it dense first";
  if (!isScalarType(getValueType(type)))
    return refuse()
           << "elements that Tilefold lacks; convert them to booleans, "
              "integers of 8 to 64 bits, f8E4M3FN, f8E5M2, f16, bf16, "
              "f32 or f64";
  return success();
}

static LogicalResult checkTypes(func::FuncOp function) {
  WalkResult walk = function.walk<WalkOrder::PreOrder>([](Operation *op) {
    SmallVector<Value> values = op->getResults();
    for (Region &region : op->getRegions())
      llvm::append_range(values, region.getArguments());
    return WalkResult(success(llvm::all_of(
        values, [](Value it) { return succeeded(checkType(it)); })));
  });
  return failure(walk.wasInterrupted());
}

static Value foldExtract(tensor::ExtractOp op) {
  // Any other index has yet to be checked.
  if (!llvm::all_of(op.getIndices(),
                    [](Value it) { return matchPattern(it, m_Constant()); }))
    return nullptr;
  CodeBuilder b(op);
  if (Value element = findUniformElement(b, op.getTensor()))
    return element;
  Operation *source = op.getTensor().getDefiningOp();
  SmallVector<Value> folded;
  if (!isa_and_nonnull<tensor::FromElementsOp, arith::ConstantOp>(source) ||
      failed(b.tryFold(op, folded)) || folded.empty())
    return nullptr;
  return folded.front();
}

void tile::foldExtracts(func::FuncOp function) {
  function.walk([](tensor::ExtractOp op) {
    if (op.getType() != getValueType(op.getType()))
      return;
    if (Value element = foldExtract(op)) {
      op.replaceAllUsesWith(element);
      op.erase();
    }
  });
}

static void eraseDeadOps(Block &block) {
  for (Operation &op : llvm::make_early_inc_range(llvm::reverse(block))) {
    if (op.getNumResults() > 0 && isOpTriviallyDead(&op))
      op.erase();
    else if (!isa<LaunchOp, FusionOp>(op))
      for (Region &region : op.getRegions())
        llvm::for_each(region, [](Block &inner) { eraseDeadOps(inner); });
  }
}

LogicalResult tile::importTensors(func::FuncOp function) {
  if (!function.getBody().hasOneBlock())
    return emitError(function.getLoc(),
                     "a function of linalg ops is one block; write its loops "
                     "with 'scf.for', as mlir-opt's --lift-cf-to-scf does");
  if (failed(checkTypes(function)))
    return failure();
  foldExtracts(function);
  prepareArithmetic(function);
  eraseDeadOps(function.front());
  if (failed(passBuffers(function)))
    return failure();
  dropSignedness(function);
  // Once loops are flat, an op after one could take a value from within it.
  if (holdsTensorProgram(function)) {
    IRRewriter rewriter(function.getContext());
    DominanceInfo dominance;
    eliminateCommonSubExpressions(rewriter, dominance, function);
  }
  if (failed(flattenLoops(function)))
    return failure();
  findScans(function);
  eraseDeadOps(function.front());
  generalize(function);
  eraseDeadOps(function.front());
  if (failed(sinkDeviceScalars(function)))
    return failure();
  prepareArithmetic(function);
  eraseDeadOps(function.front());
  if (failed(separateStages(function)))
    return failure();
  eraseDeadOps(function.front());
  return success();
}
