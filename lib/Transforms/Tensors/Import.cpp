//===- Import.cpp - From what front ends emit to what fuses ---------------===//

#include "Tensors/Import.h"

#include "Fusion/TensorProgram.h"
#include "Linalg/Host.h"
#include "Linalg/Prepare.h"
#include "Tensors/TensorBuilder.h"
#include "mlir/IR/Dominance.h"
#include "mlir/IR/IRMapping.h"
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
    if (auto constant = dyn_cast<arith::ConstantOp>(op);
        constant && isa<TensorType>(constant.getType()) &&
        succeeded(checkType(constant)) && !readElements(constant.getValue()))
      return WalkResult(
          op->emitError("this constant's elements are sparse, or missing from "
                        "the file; write "
                        "them as 'dense', or pass them as an argument"));
    SmallVector<Value> values = op->getResults();
    for (Region &region : op->getRegions())
      llvm::append_range(values, region.getArguments());
    return WalkResult(success(llvm::all_of(
        values, [](Value it) { return succeeded(checkType(it)); })));
  });
  return failure(walk.wasInterrupted());
}

/// JAX calls its helpers on tensors of rank 0, even within a body.
static Value computeElement(CodeBuilder &b, Value tensor) {
  if (!isa<TensorType>(tensor.getType()))
    return tensor;
  if (auto wrapped = tensor.getDefiningOp<tensor::FromElementsOp>())
    return wrapped.getElements().front();
  auto op = tensor.getDefiningOp<linalg::LinalgOp>();
  if (!op || op.getNumLoops() > 0 || !op->getParentOfType<linalg::LinalgOp>() ||
      llvm::any_of(op.getIndexingMapsArray(),
                   [](AffineMap it) { return it.getNumResults() > 0; })) {
    Value uniform = findUniformElement(b, tensor);
    return uniform ? uniform
                   : tensor::ExtractOp::create(b, tensor, ValueRange());
  }
  IRMapping mapping;
  for (OpOperand *operand : op.getOpOperandsMatchingBBargs())
    if (op.payloadUsesValueFromOperand(operand))
      mapping.map(op.getMatchingBlockArgument(operand),
                  computeElement(b, operand->get()));
  for (Operation &inner : op.getBlock()->without_terminator())
    b.clone(inner, mapping);
  return mapping.lookupOrDefault(op.getBlock()->getTerminator()->getOperand(
      cast<OpResult>(tensor).getResultNumber()));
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
  if (op.getIndices().empty() && isa_and_nonnull<linalg::LinalgOp>(source) &&
      source->getParentOfType<linalg::LinalgOp>())
    return computeElement(b, op.getTensor());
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
