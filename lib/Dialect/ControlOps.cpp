//===- ControlOps.cpp - Launches, loops and threads -----------------------===//

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/PatternMatch.h"
#include "tile/Dialect/Format.h"
#include "tile/Dialect/Limits.h"
#include "tile/Dialect/Ops.h"
#include "tile/Dialect/ThreadArithmetic.h"
#include "tile/Dialect/Uniformity.h"

using namespace mlir;
using namespace mlir::tile;

LogicalResult tile::verifyOptionNames(Operation *op) {
  for (NamedAttribute attribute : op->getDiscardableAttrs())
    if (!attribute.getName().strref().contains('.'))
      return op->emitOpError()
             << "has no option '" << attribute.getName().strref() << "'";
  return success();
}

bool tile::isWholeTensorOp(Operation *op) {
  return op->hasTrait<TakesWholeTensors>() &&
         isa<func::FuncOp>(op->getParentOp());
}

LogicalResult tile::verifyInLaunch(Operation *op) {
  bool isHostView =
      isa<StridedViewOp>(op) && isa<func::FuncOp>(op->getParentOp());
  if (!op->getParentOfType<LaunchOp>() && !isWholeTensorOp(op) && !isHostView &&
      !isa<FusionOp>(op->getParentOp()))
    return op->emitOpError("must be inside a 'tile.launch'");
  return verifyOptionNames(op);
}

bool tile::isCollective(Operation *op) {
  if (!isa<CopyOp, FillOp>(op))
    return op->hasTrait<Collective>();
  return llvm::none_of(op->getOperands(), [](Value operand) {
    return getScope(operand) == Scope::Private;
  });
}

bool tile::takesActiveThreads(Operation *op) {
  return isa<BarrierOp, ShuffleOp, WarpReduceOp>(op);
}

static LogicalResult verifyBody(Operation *op, size_t extents) {
  Block &body = op->getRegion(0).front();
  if (body.getNumArguments() != extents ||
      !llvm::all_of(body.getArgumentTypes(), llvm::IsaPred<IndexType>))
    return op->emitOpError()
           << "expected an index for each of " << extents
           << " extents, but found " << body.getNumArguments();
  if (body.back().getNumOperands() != 0 && isa<YieldOp>(body.back()))
    return op->emitOpError("has no results to yield");
  return success();
}

static LogicalResult verifyChains(Operation *function) {
  int64_t ops = 0;
  function->walk([&](Operation *) { ++ops; });
  if (ops <= kMaxChainedOps)
    return success();

  DenseMap<Operation *, int64_t> lengths;
  WalkResult walk = function->walk<WalkOrder::PreOrder>([&](Operation *op) {
    int64_t longest = 0;
    for (Value operand : op->getOperands()) {
      Operation *source = operand.getDefiningOp();
      longest = std::max(
          longest,
          lengths.lookup(source ? source
                                : operand.getParentBlock()->getParentOp()));
    }
    if (longest == kMaxChainedOps)
      return WalkResult(op->emitError()
                        << "a chain has at most " << kMaxChainedOps
                        << " ops that each use the result of the last; write "
                           "it as a loop");
    lengths[op] = op == function ? 0 : longest + 1;
    return WalkResult::advance();
  });
  return failure(walk.wasInterrupted());
}

LogicalResult LaunchOp::verify() {
  int64_t threads = getThreadsAttr().getInt();
  if (threads < 1 || threads > kMaxThreads)
    return emitError() << "a block has 1 to " << kMaxThreads
                       << " threads, but found " << threads;
  if (auto blocks = static_cast<int64_t>(getCluster());
      blocks < 1 || blocks > kMaxClusterSize)
    return emitError() << "a cluster has 1 to " << kMaxClusterSize
                       << " blocks, but found " << blocks;
  if (getGrid().empty() || getGrid().size() > 3)
    return emitError() << "a grid has 1 to 3 dimensions, but found "
                       << getGrid().size();
  if (failed(verifyOptionNames(*this)))
    return failure();
  // Chains start on the host, so the first launch checks the whole function.
  if (*this == *(*this)->getParentRegion()->op_begin<LaunchOp>() &&
      failed(verifyChains((*this)->getParentOp())))
    return failure();
  return verifyBody(*this, getGrid().size());
}

/// The first side of a branch runs before the second, so the threads of the two
/// could not meet.
static LogicalResult verifyBarrier(BarrierOp op, const Uniformity &uniformity) {
  uint64_t threads = op->getParentOfType<LaunchOp>().getThreads();
  if (op.getAmong()) {
    if (uniformity.getStatement(op) != op || threads % *op.getAmong() == 0)
      return success();
    return op.emitError() << "all " << threads << " threads reach this barrier "
                          << "among " << *op.getAmong();
  }
  for (Region *side = op->getParentRegion();
       !isa<LaunchOp>(side->getParentOp()); side = side->getParentRegion()) {
    auto branch = dyn_cast<scf::IfOp>(side->getParentOp());
    if (branch && uniformity.diverges(branch) &&
        side == &branch.getElseRegion() &&
        branch.getThenRegion()
            .walk([](BarrierOp) { return WalkResult::interrupt(); })
            .wasInterrupted())
      return op.emitError(
          "threads cannot meet at barriers on both sides of a "
          "branch; end the branch, and put one barrier after it");
  }
  return success();
}

static LogicalResult verifyCollective(Operation *op,
                                      const Uniformity &uniformity) {
  Operation *statement = uniformity.getStatement(op);
  if (takesActiveThreads(op))
    statement = op->getParentOfType<ParallelOp>();
  if (statement && statement != op) {
    InFlightDiagnostic diagnostic =
        op->emitOpError("is run by the whole block, so it cannot be inside ")
        << (isa<ParallelOp>(statement) ? "a parallel loop"
                                       : "control flow that differs by thread");
    diagnostic.attachNote(statement->getLoc()) << "it is inside this";
    return diagnostic;
  }
  if (auto barrier = dyn_cast<BarrierOp>(op))
    return verifyBarrier(barrier, uniformity);
  if (takesActiveThreads(op))
    return success();
  WalkResult result = op->walk<WalkOrder::PreOrder>([&](Operation *user) {
    if (isa<StepOp>(user))
      return WalkResult::skip();
    for (Value operand : user->getOperands()) {
      bool isShared = !op->isAncestor(operand.getParentRegion()->getParentOp());
      if (uniformity.varies(operand) && getScope(operand) != Scope::Private &&
          (isShared || operand.getDefiningOp<ThreadIdOp>())) {
        InFlightDiagnostic diagnostic =
            user->emitError()
            << "'" << op->getName() << "' is run by the whole block, so it "
            << "cannot use a value that differs by thread";
        diagnostic.attachNote(operand.getLoc()) << "the value comes from here";
        return WalkResult::interrupt();
      }
    }
    return WalkResult::advance();
  });
  return failure(result.wasInterrupted());
}

/// Whether a launch can hold it, outside the steps that the lowering makes.
static bool isSupported(Operation *op) {
  if (auto dim = dyn_cast<memref::DimOp>(op))
    return static_cast<size_t>(dim.getConstantIndex().value_or(-1)) <
           getShape(dim.getSource()).size();
  if (auto thread = dyn_cast<gpu::ThreadIdOp>(op))
    return thread.getDimension() == gpu::Dimension::x;
  if (auto rank = dyn_cast<gpu::ClusterBlockIdOp>(op))
    return rank.getDimension() == gpu::Dimension::x;
  if (auto print = dyn_cast<gpu::PrintfOp>(op))
    return splitFormat(print).has_value();
  if (isa<memref::ExtractAlignedPointerAsIndexOp>(op))
    return op->getOperand(0).getDefiningOp<StorageOp>();
  return isSourceArithmetic(op) || isScalarControlFlow(op) ||
         isa_and_nonnull<TileDialect>(op->getDialect()) ||
         isa<memref::LoadOp, memref::StoreOp, memref::SubViewOp, memref::CastOp,
             gpu::BarrierOp>(op);
}

static LogicalResult verifyContents(LaunchOp launch) {
  WalkResult result =
      launch.getBody()->walk<WalkOrder::PreOrder>([](Operation *op) {
        if (isa<memref::DimOp, memref::LoadOp, memref::StoreOp>(op) &&
            failed(verifyBuffer(
                op, op->getOperand(isa<memref::StoreOp>(op) ? 1 : 0))))
          return WalkResult::interrupt();
        if (!isSupported(op))
          return WalkResult(
              op->emitOpError("cannot be used in a launch in this form"));
        return isa<StepOp>(op) ? WalkResult::skip() : WalkResult::advance();
      });
  return failure(result.wasInterrupted());
}

LogicalResult LaunchOp::verifyRegions() {
  if (failed(verifyContents(*this)))
    return failure();
  Uniformity uniformity(*this);
  WalkResult result = getBody()->walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (isa<StepOp>(op))
      return WalkResult::skip();
    if (isCollective(op) || takesActiveThreads(op) || isa<gpu::BarrierOp>(op))
      return WalkResult(verifyCollective(op, uniformity));
    return WalkResult::advance();
  });
  return failure(result.wasInterrupted());
}

void ParallelOp::build(OpBuilder &builder, OperationState &result,
                       ArrayRef<OpFoldResult> extents) {
  auto [staticExtents, dynamicExtents] = decomposeMixedValues(extents);
  build(builder, result, dynamicExtents, staticExtents, LayoutAttr());
  Region &body = *result.regions.front();
  ensureTerminator(body, builder, result.location);
  for (size_t dim = 0; dim < extents.size(); ++dim)
    body.addArgument(builder.getIndexType(), result.location);
}

SmallVector<OpFoldResult> ParallelOp::getExtents() {
  return getMixedValues(getStaticExtents(), getDynamicExtents(), getContext());
}

SmallVector<int64_t> ParallelOp::getBounds() {
  return llvm::map_to_vector(getExtents(), getUpperBound);
}

LogicalResult ParallelOp::verify() {
  ArrayRef<int64_t> extents = getStaticExtents();
  if (extents.size() > kMaxRank)
    return emitError() << "a parallel loop has at most " << kMaxRank
                       << " dimensions, but found " << extents.size();
  if (failed(verifyListOfOperandsOrIntegers(*this, "extent", extents.size(),
                                            extents, getDynamicExtents())) ||
      failed(verifyBody(*this, extents.size())))
    return failure();
  for (int64_t extent : extents)
    if (extent < 0 && !ShapedType::isDynamic(extent))
      return emitError() << "an extent cannot be negative, but found "
                         << extent;

  LayoutAttr layout = getLayoutAttr();
  if (!layout)
    return success();
  if (ShapedType::isDynamicShape(getBounds()) ||
      !layout.getValue().covers(getBounds()))
    return emitError() << "the layout does not cover the extents "
                       << formatShape(getBounds());
  return verifyWarpCount(*this, layout);
}

LogicalResult tile::verifyWarpCount(Operation *op, LayoutAttr layout) {
  auto launch = op->getParentOfType<LaunchOp>();
  int64_t warps = layout.getValue().getCount(Level::Warp);
  if (warps != launch.getWarpCount())
    return op->emitError() << "a block of " << launch.getThreads()
                           << " threads has " << launch.getWarpCount()
                           << " warps, but the layout has " << warps;
  uint64_t blocks = layout.getValue().getCount(Level::Block);
  if (blocks != 1 && blocks != launch.getCluster())
    return op->emitError() << "the launch has a cluster of "
                           << launch.getCluster() << ", but the layout has "
                           << blocks << " blocks";
  return success();
}

void BarrierOp::build(OpBuilder &builder, OperationState &result) {
  build(builder, result, /*among=*/IntegerAttr());
}

LogicalResult AssertOp::verify() {
  if (isa<FusionOp>((*this)->getParentOp()))
    return emitOpError("cannot stand in a fusion; use 'tile.checked'");
  if (!(*this)->getParentOfType<LaunchOp>() &&
      !(*this)->getParentOfType<gpu::GPUFuncOp>())
    return emitOpError(
        "must be inside a 'tile.launch'; the host has 'cf.assert'");
  return verifyOptionNames(*this);
}

LogicalResult AssertOp::canonicalize(AssertOp op, PatternRewriter &rewriter) {
  if (!matchPattern(op.getCondition(), m_One()))
    return rewriter.notifyMatchFailure(op, "the condition may be false");
  rewriter.eraseOp(op);
  return success();
}

LogicalResult LocalIndexOp::verify() {
  auto index = dyn_cast<BlockArgument>(getIndex());
  if (!index || !isa<ParallelOp>(index.getOwner()->getParentOp()))
    return emitOpError("takes an index of a parallel loop");
  return success();
}

LogicalResult StepOp::verify() {
  if (getBody()->back().getOperandTypes() != getResultTypes())
    return emitOpError("must yield values of its result types");
  return success();
}
