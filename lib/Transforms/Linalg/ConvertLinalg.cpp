//===- ConvertLinalg.cpp - convert-linalg-to-tile -------------------------===//

#include "Extents.h"
#include "Fusion/TensorProgram.h"
#include "Linalg/Host.h"
#include "Linalg/IndexGuards.h"
#include "Linalg/Lowerings.h"
#include "Linalg/Prepare.h"
#include "Linalg/Temporaries.h"
#include "Tensors/Entries.h"
#include "Tensors/Import.h"
#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MLProgram/IR/MLProgram.h"
#include "tile/Dialect/Host.h"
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
  for (auto [number, use, result] :
       llvm::enumerate(op.getDpsInitsMutable(),
                       nest.body->getTerminator()->getOperands())) {
    Nest::Operand output = read(use);
    output.result = result;
    output.number = number;
    if (linalg::FillOp fill = findFill(op, output.value);
        fill && fill.getInputs().front().getType() == result.getType())
      output.fill = fill;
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

/// Afterwards the body asks for each counter once, at its start.
static Nest readNest(linalg::LinalgOp op) {
  Nest nest;
  nest.op = op;
  nest.body = op.getBlock();
  nest.reduced = getReducedLoops(op);
  SmallVector<linalg::IndexOp> indices;
  op->walk([&](linalg::IndexOp index) { indices.push_back(index); });
  auto b = OpBuilder::atBlockBegin(nest.body);
  for (int loop : llvm::seq<int>(op.getNumLoops())) {
    if (!llvm::is_contained(nest.reduced, loop))
      nest.parallel.push_back(loop);
    nest.counters.push_back(linalg::IndexOp::create(b, op.getLoc(), loop));
  }
  for (linalg::IndexOp index : indices) {
    index.replaceAllUsesWith(nest.counters[index.getDim()]);
    index.erase();
  }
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
  std::string reason = findReasonToLoop(nest);
  Operation *cause = nullptr;
  if (reason.empty()) {
    if (nest.reduced.empty())
      return emitFusion(nest);
    if (std::optional<Combiner> combiner = Combiner::find(op, cause))
      return emitFusion(nest, *combiner);
    reason = ("this body is not known to be associative, because of its '" +
              cause->getName().getStringRef() + "'")
                 .str();
  }
  if (!isShort(nest)) {
    InFlightDiagnostic warning = emitWarning(op.getLoc(), reason);
    warning << ", so one thread computes each result, in order";
    if (cause)
      warning.attachNote(cause->getLoc())
          << "threads can share a sum, a product, a maximum, a minimum, a "
             "bitwise op or an argmax of terms that use no output";
  }
  emitThreadPerResult(nest);
}

static LogicalResult checkBody(Block *body) {
  WalkResult result = body->walk([](Operation *op) -> WalkResult {
    if (isSourceArithmetic(op) || isScalarControlFlow(op) ||
        isa<linalg::IndexOp, linalg::YieldOp, memref::LoadOp, memref::DimOp,
            cf::AssertOp>(op))
      return WalkResult::advance();
    return op->emitOpError(
        "is not among the ops that a body may hold; write it with the "
        "'arith', 'math' and 'scf' ops on scalars that Tilefold's manual "
        "lists");
  });
  return failure(result.wasInterrupted());
}

/// The verifier would find most of this later, but in ops of ours.
static LogicalResult checkConvertible(Operation *op) {
  if (!isa<linalg::LinalgOp, linalg::SoftmaxOp>(op))
    return op->emitOpError("is not a structured op; decompose it first");
  if (!isa<func::FuncOp>(op->getParentOp()))
    return op->emitOpError() << "stands in '" << op->getParentOp()->getName()
                             << "', but only a function and its 'scf.for' "
                                "loops can launch a kernel; move it out";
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
      return op->emitOpError()
             << "cannot be converted with " << type
             << "; use a strided layout, and floats or signless integers";
  }
  auto structured = dyn_cast<linalg::LinalgOp>(op);
  if (!structured)
    return success();
  if (structured.getNumLoops() > kMaxRank)
    return op->emitOpError()
           << "has " << structured.getNumLoops() << " loops, but at most "
           << kMaxRank << " are converted; collapse some";
  return success(succeeded(checkDivisors(structured)) &&
                 succeeded(checkBody(structured.getBlock())));
}

static SmallVector<Operation *> collectLinalgOps(func::FuncOp function) {
  SmallVector<Operation *> ops;
  function.walk([&](Operation *op) {
    if (isa_and_nonnull<linalg::LinalgDialect>(op->getDialect()) &&
        !isa<linalg::YieldOp, linalg::IndexOp>(op) && !isOnTensors(op))
      ops.push_back(op);
  });
  return ops;
}

static LogicalResult convertFunction(func::FuncOp function) {
  if (llvm::any_of(function.getResultTypes(), llvm::IsaPred<BaseMemRefType>))
    return emitError(function.getLoc(),
                     "a function cannot return a memref; return a tensor, or "
                     "make it an argument, as mlir-opt's "
                     "--buffer-results-to-out-params does");
  if (failed(importTensors(function)))
    return failure();
  if (collectLinalgOps(function).empty() &&
      function.getOps<memref::CopyOp>().empty())
    return success();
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
  using Base::Base;

  void getDependentDialects(DialectRegistry &registry) const override {
    registry.insert<TileDialect, func::FuncDialect>();
    registry.insert<affine::AffineDialect, bufferization::BufferizationDialect,
                    linalg::LinalgDialect, tensor::TensorDialect>();
  }

  void runOnOperation() override {
    for (ModuleOp module : collectModules(getOperation()))
      if (failed(convertModule(module)))
        return signalPassFailure();
  }

  LogicalResult convertModule(ModuleOp module) {
    auto isUsed = [&](memref::GlobalOp global) {
      return !global.isPrivate() || !global.symbolKnownUseEmpty(module);
    };
    auto globals =
        llvm::filter_to_vector(module.getOps<memref::GlobalOp>(), isUsed);
    FailureOr<SmallVector<func::FuncOp>> entries =
        inlineIntoEntries(module, function);
    if (failed(entries) || !llvm::all_of(*entries, [](func::FuncOp entry) {
          return succeeded(convertFunction(entry));
        }))
      return failure();
    // These have become fills and tables.
    for (memref::GlobalOp global : globals)
      if (!isUsed(global))
        global.erase();
    return success();
  }
};
} // namespace

void tile::registerLinalgDialects(DialectRegistry &registry) {
  registry.insert<affine::AffineDialect, bufferization::BufferizationDialect,
                  linalg::LinalgDialect, ml_program::MLProgramDialect,
                  tensor::TensorDialect>();
}
