//===- VerifyThreads.cpp - tile-verify-threads ----------------------------===//

#include "Launches.h"
#include "PassOrder.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "tile/Dialect/Annotations.h"
#include "tile/Dialect/Architecture.h"
#include "tile/Dialect/Format.h"
#include "tile/Dialect/Host.h"
#include "tile/Dialect/Limits.h"
#include "tile/Dialect/Scalars.h"
#include "tile/Dialect/ThreadArithmetic.h"
#include "tile/Layout/Mma.h"

namespace mlir::tile {
#define GEN_PASS_DEF_VERIFYTHREADSPASS
#include "tile/Transforms/Passes.h.inc"
} // namespace mlir::tile

using namespace mlir;
using namespace mlir::tile;

static bool isStoredType(Type type) {
  return isScalarType(type) && !type.isIndex() && !type.isInteger(1);
}

static bool isThreadType(Type type) {
  if (isa<TensorMapType>(type))
    return true;
  if (auto buffer = dyn_cast<MemRefType>(type))
    return buffer.getRank() == 1 && buffer.getLayout().isIdentity() &&
           isScalarType(buffer.getElementType()) &&
           !buffer.getElementType().isInteger(1);
  auto vector = dyn_cast<VectorType>(type);
  if (!vector)
    return isScalarType(type);
  if (vector.getRank() != 1 || vector.isScalable() ||
      !isStoredType(vector.getElementType()))
    return false;
  int64_t bytes = vector.getNumElements() * getStorageBytes(vector);
  return llvm::isPowerOf2_64(bytes) && bytes <= kMaxAccessBytes;
}

/// Whether arithmetic is on types that it has instructions for.
static bool computesOnKnownTypes(Operation *op) {
  Type result = op->getResult(0).getType();
  if (isa<arith::ConstantOp, arith::SelectOp>(op))
    return !isa<MemRefType>(result);
  Type operand = op->getOperand(0).getType();
  if (isa<ShapedType>(result))
    return isPackedPair(result) &&
           isa<arith::MaxNumFOp, arith::MinNumFOp, arith::MaximumFOp,
               arith::MinimumFOp, math::AbsFOp>(op);
  if (isa<arith::ExtFOp, arith::TruncFOp>(op))
    return operand.isF32() || result.isF32();
  return isa<arith::BitcastOp>(op) ||
         (!isNarrowFloat(operand) && !isNarrowFloat(result));
}

static bool isClusterOp(Operation *op) {
  return op->hasTrait<NeedsCluster>() || isa<gpu::ClusterBlockIdOp>(op);
}

static bool isThreadOp(Operation *op) {
  if (isThreadArithmetic(op))
    return computesOnKnownTypes(op);
  if (isa<scf::ForOp, scf::IfOp, scf::WhileOp, scf::YieldOp, scf::ConditionOp>(
          op))
    return llvm::none_of(op->getOperandTypes(), llvm::IsaPred<MemRefType>);
  if (auto extract = dyn_cast<vector::ExtractOp>(op))
    return isPackedPair(extract.getSourceVectorType()) &&
           !extract.hasDynamicPosition();
  if (auto thread = dyn_cast<gpu::ThreadIdOp>(op))
    return thread.getDimension() == gpu::Dimension::x;
  if (auto rank = dyn_cast<gpu::ClusterBlockIdOp>(op))
    return rank.getDimension() == gpu::Dimension::x;
  if (auto shuffle = dyn_cast<gpu::ShuffleOp>(op))
    return (shuffle.getMode() == gpu::ShuffleMode::XOR ||
            shuffle.getMode() == gpu::ShuffleMode::IDX) &&
           (shuffle.getType(0).isF32() || shuffle.getType(0).isInteger(32)) &&
           isConstantIntValue(shuffle.getWidth(), kWarpSize) &&
           shuffle.getValid().use_empty();
  if (auto redux = dyn_cast<gpu::SubgroupReduceOp>(op))
    return redux.getType().isInteger(32) && !redux.getClusterSize() &&
           redux.getOp() != gpu::AllReduceOperation::MUL;
  if (isa<memref::ExtractAlignedPointerAsIndexOp>(op))
    return getScope(op->getOperand(0)) == Scope::Global;
  if (auto print = dyn_cast<gpu::PrintfOp>(op))
    return splitFormat(print).has_value();
  if (isa<TableOp>(op))
    return !mayWrite(op->getParentOp(), op->getResult(0));
  if (auto alloc = dyn_cast<AllocOp>(op))
    return isa<gpu::GPUFuncOp>(op->getParentOp()) &&
           (getScope(alloc) == Scope::Private || alloc.getOffset());
  return isa<memref::LoadOp, memref::StoreOp, vector::LoadOp, vector::StoreOp,
             gpu::BlockIdOp, gpu::BarrierOp, gpu::ReturnOp>(op) ||
         op->hasTrait<ThreadLevel>();
}

/// Saturates.
static uint64_t countUnrolledOps(Operation *op) {
  uint64_t count = 0;
  for (Region &region : op->getRegions())
    for (Operation &nested : region.getOps())
      count = llvm::SaturatingAdd(count, countUnrolledOps(&nested));
  uint64_t copies = 1;
  if (auto factor = op->getAttrOfType<IntegerAttr>(kUnrollAttr))
    copies = factor.getInt();
  else if (op->hasAttr(kUnrollAttr))
    if (std::optional<APInt> trips = cast<scf::ForOp>(op).getStaticTripCount())
      copies = trips->getLimitedValue();
  return llvm::SaturatingMultiplyAdd<uint64_t>(count, copies, 1);
}

static LogicalResult verifyKernel(gpu::GPUFuncOp kernel) {
  std::optional<ArrayRef<int32_t>> block = kernel.getKnownBlockSize();
  if (!block || (*block)[0] < 1 || (*block)[0] > kMaxThreads ||
      (*block)[0] % kWarpSize != 0 || (*block)[1] != 1 || (*block)[2] != 1)
    return kernel.emitError("expected a 'known_block_size' of one dimension, "
                            "made of 1 to 32 whole warps");

  Architecture arch = Architecture::of(kernel);
  WalkResult walk = kernel.getBody().walk([&](Operation *op) -> WalkResult {
    for (Type type : llvm::concat<Type>(llvm::to_vector(op->getOperandTypes()),
                                        llvm::to_vector(op->getResultTypes())))
      if (!isThreadType(type))
        return op->emitOpError()
               << "uses " << type << ", which the thread IR does not have";
    if (!isThreadOp(op))
      return op->emitOpError("is not part of the thread IR in this form");
    if (isClusterOp(op) && !arch.hasClusters())
      return op->emitOpError("needs sm_90 or later, but the target is ")
             << arch.name;
    if (isa<WgmmaOp, SetRegistersOp, TensorLoadOp, TensorStoreOp>(op) &&
        (!arch.hasWarpgroups() || (*block)[0] % kWarpgroupThreads != 0))
      return op->emitOpError("needs whole warpgroups, on sm_90 alone");
    return WalkResult::advance();
  });
  if (walk.wasInterrupted())
    return failure();

  if (uint64_t ops = countUnrolledOps(kernel); ops > kMaxUnrolledOps)
    return kernel.emitError() << "a kernel has at most " << kMaxUnrolledOps
                              << " ops once unrolled, but this one has " << ops
                              << "; use smaller fragments or more threads";
  return success();
}

namespace {
struct VerifyThreads : tile::impl::VerifyThreadsPassBase<VerifyThreads> {
  void runOnOperation() override {
    markAllAnalysesPreserved();
    WalkResult walk = getOperation().walk([](Operation *op) -> WalkResult {
      if (isa<LaunchOp>(op))
        return emitNeedsPass(op, "tile-outline-kernels");
      auto kernels = dyn_cast<gpu::GPUModuleOp>(op);
      return success(
          !kernels || !mentionsTile(kernels) ||
          llvm::all_of(kernels.getOps<gpu::GPUFuncOp>(), [](auto kernel) {
            return succeeded(verifyKernel(kernel));
          }));
    });
    if (walk.wasInterrupted())
      signalPassFailure();
  }
};
} // namespace
