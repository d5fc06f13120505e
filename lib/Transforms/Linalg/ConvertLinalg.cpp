//===- ConvertLinalg.cpp - convert-linalg-to-tile -------------------------===//

#include "Extents.h"
#include "Fusion/Checks.h"
#include "Fusion/TensorProgram.h"
#include "Linalg/Host.h"
#include "Linalg/IndexGuards.h"
#include "Linalg/Lowerings.h"
#include "Linalg/Prepare.h"
#include "Linalg/Temporaries.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/IR/Matchers.h"
#include "tile/Dialect/Limits.h"
#include "tile/Dialect/ThreadArithmetic.h"
#include "tile/Transforms/Passes.h"
#include "tile/Transforms/Pipeline.h"

namespace mlir::tile {
#define GEN_PASS_DEF_CONVERTLINALGTOTILEPASS
#include "tile/Transforms/Passes.h.inc"
} // namespace mlir::tile

using namespace mlir;
using namespace mlir::tile;

/// Up to so many iterations for each result, one thread is quick enough.
static constexpr int64_t kMostSerialIterations = 64;

/// One that nothing between it and `user` can see or undo.
static linalg::FillOp findFill(Operation *user, Value buffer) {
  for (Operation *op = user->getPrevNode(); op; op = op->getPrevNode()) {
    auto fill = dyn_cast<linalg::FillOp>(op);
    if (fill && fill.getOutputs().front() == buffer)
      return fill;
    if (fill ? mayAlias(fill.getOutputs().front(), buffer)
             : !isMemoryEffectFree(op) && !isa<WorkspaceOp>(op))
      break;
  }
  return nullptr;
}

static void readOperands(linalg::LinalgOp op, Nest &nest) {
  auto read = [&](OpOperand &use) {
    return Nest::Operand{use.get(), op.getMatchingIndexingMap(&use),
                         op.getMatchingBlockArgument(&use)};
  };
  for (OpOperand *input : op.getDpsInputOperands())
    nest.inputs.push_back(read(*input));
  for (auto [use, result] :
       llvm::zip_equal(op.getDpsInitsMutable(),
                       nest.body->getTerminator()->getOperands())) {
    Nest::Operand output = read(use);
    output.result = result;
    if (linalg::FillOp fill = findFill(op, output.value);
        fill && fill.getInputs().front().getType() == result.getType()) {
      output.fill = fill;
      matchPattern(fill.getInputs().front(), m_Constant(&output.filledWith));
    }
    bool stays =
        !nest.reduced.empty() && llvm::none_of(nest.reduced, [&](int loop) {
          return output.map.isFunctionOfDim(loop);
        });
    (stays ? nest.accumulators : nest.outputs).push_back(output);
  }
}

/// Takes one operand's extent, and guards the others. The best is static. Next
/// comes a temporary's, which other ops share, and then that of the highest
/// rank, which a call specialises on most finely.
static void readExtents(linalg::LinalgOp op, Nest &nest) {
  CodeBuilder b(op);
  for (unsigned loop : llvm::seq(op.getNumLoops())) {
    SmallVector<std::pair<Value, unsigned>> dims;
    for (OpOperand &use : op->getOpOperands())
      for (auto [dim, index] :
           llvm::enumerate(op.getMatchingIndexingMap(&use).getResults()))
        if (index == b.getAffineDimExpr(loop))
          dims.emplace_back(use.get(), dim);
    auto [buffer, dim] = std::ranges::min(dims, {}, [](const auto &it) {
      ArrayRef<int64_t> shape = getShape(it.first);
      return std::tuple(ShapedType::isDynamic(shape[it.second]),
                        isa<BlockArgument>(getRoot(it.first)),
                        -std::ssize(shape));
    });
    nest.extents.push_back(getExtent(b, buffer, dim));
    for (auto [other, along] : dims)
      if (other != buffer || along != dim)
        guardExtent(b, other, along, nest.extents.back());
  }
}

/// This gives the body an argument for each counter, so the op is then invalid.
static Nest readNest(linalg::LinalgOp op) {
  Nest nest;
  nest.op = op;
  nest.body = op.getBlock();
  for (int loop : llvm::seq<int>(op.getNumLoops())) {
    bool isParallel =
        llvm::all_of(op.getDpsInitsMutable(), [&](OpOperand &use) {
          return llvm::is_contained(
              op.getMatchingIndexingMap(&use).getResults(),
              getAffineDimExpr(loop, op.getContext()));
        });
    (isParallel ? nest.parallel : nest.reduced).push_back(loop);
    nest.counters.push_back(
        nest.body->addArgument(IndexType::get(op.getContext()), op.getLoc()));
  }
  op->walk([&](linalg::IndexOp index) {
    index.replaceAllUsesWith(nest.counters[index.getDim()]);
    index.erase();
  });
  readOperands(op, nest);
  readExtents(op, nest);
  guardIndices(nest);
  return nest;
}

static bool isShort(const Nest &nest) {
  uint64_t iterations = 1;
  for (int loop : nest.reduced)
    iterations = llvm::SaturatingMultiply<uint64_t>(
        iterations,
        getConstantIntValue(nest.extents[loop]).value_or(INT64_MAX));
  return iterations <= kMostSerialIterations;
}

static void convert(linalg::LinalgOp op) {
  Nest nest = readNest(op);
  bool isFusible = canFuse(nest);
  if (isFusible && nest.reduced.empty())
    return emitFusion(nest);
  std::optional<Combiner> combiner =
      isFusible ? Combiner::find(nest) : std::nullopt;
  if (combiner && combiner->needsPrologue()) {
    if (isShort(nest))
      return emitThreadPerResult(nest);
    emitPrologue(nest, *combiner);
  }
  if (combiner && !combiner->commutes() &&
      succeeded(emitWholeTensorReduce(nest, *combiner)))
    return;
  if (combiner)
    return emitFusion(nest, *combiner);
  if (!isShort(nest))
    emitWarning(op.getLoc(), "this body ")
        << (hasAssertions(*nest.body) ? "asserts"
                                      : "is not known to be associative")
        << ", so one thread computes each result, in order";
  emitThreadPerResult(nest);
}

static LogicalResult checkBody(Block *body) {
  WalkResult result = body->walk([](Operation *op) -> WalkResult {
    if (isSourceArithmetic(op) || isScalarControlFlow(op) ||
        isa<linalg::IndexOp, linalg::YieldOp, memref::LoadOp, memref::DimOp,
            cf::AssertOp>(op))
      return WalkResult::advance();
    return op->emitOpError("is not among the ops that a body may hold");
  });
  return failure(result.wasInterrupted());
}

/// The verifier would find most of this later, but in ops of ours.
static LogicalResult checkConvertible(Operation *op) {
  if (llvm::any_of(op->getOperandTypes(), llvm::IsaPred<TensorType>))
    return op->emitOpError("is on tensors; bufferize it first");
  if (!isa<linalg::LinalgOp, linalg::SoftmaxOp>(op))
    return op->emitOpError("has no conversion to the tile dialect");
  if (!isa<func::FuncOp>(op->getParentOp()))
    return op->emitOpError(
        "must stand directly in a function, to become a launch");
  for (Value operand : op->getOperands()) {
    auto type = dyn_cast<BaseMemRefType>(operand.getType());
    if (!type)
      continue;
    Type element = type.getElementType();
    if (element.isIndex())
      return op->emitOpError()
             << "cannot be converted with " << type << "; store indices as i64";
    if (failed(verifyBuffer(op, operand)))
      return failure();
    if (!cast<MemRefType>(type).isStrided() ||
        element != getValueType(element) ||
        (isa<linalg::SoftmaxOp>(op) && !isa<FloatType>(element)))
      return op->emitOpError() << "cannot be converted with " << type;
  }
  auto structured = dyn_cast<linalg::LinalgOp>(op);
  if (!structured)
    return success();
  if (structured.getNumLoops() > kMaxRank)
    return op->emitOpError()
           << "has " << structured.getNumLoops() << " loops, but at most "
           << kMaxRank << " are converted";
  return success(succeeded(checkDivisors(structured)) &&
                 succeeded(checkBody(structured.getBlock())));
}

static SmallVector<Operation *> collectLinalgOps(func::FuncOp function) {
  SmallVector<Operation *> ops;
  function.walk([&](Operation *op) {
    if (isa_and_nonnull<linalg::LinalgDialect>(op->getDialect()) &&
        !isa<linalg::YieldOp, linalg::IndexOp>(op))
      ops.push_back(op);
  });
  return ops;
}

static LogicalResult convertFunction(func::FuncOp function) {
  if (collectLinalgOps(function).empty() || holdsTensorProgram(function))
    return success();
  if (llvm::any_of(function.getResultTypes(), llvm::IsaPred<BaseMemRefType>))
    return emitError(function.getLoc(),
                     "a function cannot return a memref; make it an argument, "
                     "as mlir-opt's --buffer-results-to-out-params does");
  prepareArithmetic(function);
  if (failed(prepareBuffers(function)))
    return failure();
  SmallVector<Operation *> ops = collectLinalgOps(function);
  if (!llvm::all_of(
          ops, [](Operation *op) { return succeeded(checkConvertible(op)); }))
    return failure();

  // The user's own may have schedules, scans and folds that count positions.
  bool hasOwnFusions = !function.getOps<FusionOp>().empty();
  // Fills wait, since a reduction that follows may need none.
  llvm::erase_if(ops, llvm::IsaPred<linalg::FillOp>);
  for (Operation *op : ops) {
    if (auto softmax = dyn_cast<linalg::SoftmaxOp>(op))
      emitSoftmax(op, softmax.getInput(), softmax.getOutput(),
                  static_cast<int>(softmax.getDimension()));
    else
      convert(cast<linalg::LinalgOp>(op));
    op->erase();
  }
  for (Operation *fill : collectLinalgOps(function)) {
    convert(cast<linalg::LinalgOp>(fill));
    fill->erase();
  }
  if (!hasOwnFusions)
    fuseThroughTemporaries(function);
  return success();
}

namespace {
struct ConvertLinalgToTile
    : tile::impl::ConvertLinalgToTilePassBase<ConvertLinalgToTile> {
  void getDependentDialects(DialectRegistry &registry) const override {
    registry.insert<TileDialect, linalg::LinalgDialect>();
  }

  void runOnOperation() override {
    ModuleOp module = getOperation();
    auto isUsed = [&](memref::GlobalOp global) {
      return !global.isPrivate() || !global.symbolKnownUseEmpty(module);
    };
    auto globals =
        llvm::filter_to_vector(module.getOps<memref::GlobalOp>(), isUsed);
    for (auto function : llvm::to_vector(module.getOps<func::FuncOp>()))
      if (failed(convertFunction(function)))
        return signalPassFailure();
    // These have become fills.
    for (memref::GlobalOp global : globals)
      if (!isUsed(global))
        global.erase();
  }
};
} // namespace

void tile::registerLinalgDialects(DialectRegistry &registry) {
  registry.insert<affine::AffineDialect, bufferization::BufferizationDialect,
                  linalg::LinalgDialect, tensor::TensorDialect>();
}
