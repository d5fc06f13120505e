//===- OutlineKernels.cpp - tile-outline-kernels --------------------------===//

#include "KernelNames.h"
#include "Launches.h"
#include "PassOrder.h"
#include "Threads/Producer.h"
#include "Threads/Simplify.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/RegionUtils.h"
#include "tile/Dialect/Annotations.h"
#include "tile/Dialect/Architecture.h"
#include "tile/Dialect/CallAnnotations.h"
#include "tile/Dialect/Host.h"
#include "tile/Dialect/Limits.h"
#include "tile/Dialect/ThreadArithmetic.h"

#include <utility>

namespace mlir::tile {
#define GEN_PASS_DEF_OUTLINEKERNELSPASS
#include "tile/Transforms/Passes.h.inc"
} // namespace mlir::tile

using namespace mlir;
using namespace mlir::tile;

static void hoistAllocs(LaunchOp launch) {
  SmallVector<Operation *> allocs = collectOps<AllocOp>(launch);
  for (Operation *alloc : llvm::reverse(allocs))
    if (Operation *first = &launch.getBody()->front(); alloc != first)
      alloc->moveBefore(first);
}

/// The function's argument that a value is, or that it says something about.
static BlockArgument getSubject(Value value) {
  Operation *op = value.getDefiningOp();
  if (isa_and_nonnull<StorageOp, memref::DimOp,
                      memref::ExtractStridedMetadataOp>(op))
    value = op->getOperand(0);
  return dyn_cast<BlockArgument>(value);
}

/// Whether it is a quotient that the host can work out once for all threads.
static bool isCostly(Value value) {
  Operation *op = value.getDefiningOp();
  if (!isa<arith::CeilDivSIOp, arith::CeilDivUIOp, arith::DivSIOp,
           arith::DivUIOp>(op) ||
      !value.getType().isIndex() || getConstantIntValue(op->getOperand(1)))
    return false;
  SetVector<Value> slice;
  slice.insert(value);
  for (size_t next = 0; next < slice.size(); ++next) {
    if (!slice[next].getType().isIntOrIndex())
      return false;
    if (Operation *source = slice[next].getDefiningOp();
        !getSubject(slice[next]) && !isa<LoopBeginOp>(source))
      slice.insert_range(source->getOperands());
  }
  return true;
}

/// Copies the host's arithmetic into the launch. Returns what is left to pass:
/// arguments first, then their extents and strides, then the rest.
static FailureOr<SmallVector<Value>> sinkHostValues(LaunchOp launch) {
  SetVector<Value> used;
  getUsedValuesDefinedAbove(launch.getRegion(), used);
  SmallVector<Operation *> sunk;
  SmallVector<Value> passed;
  for (size_t next = 0; next < used.size(); ++next) {
    Operation *op = used[next].getDefiningOp();
    if (getSubject(used[next]) ||
        isa<WorkspaceOp, LoopBeginOp, TensorMapOp>(op) ||
        isCostly(used[next])) {
      passed.push_back(used[next]);
    } else if (op && (isSourceArithmetic(op) || isa<TableOp>(op))) {
      sunk.push_back(op);
      used.insert_range(op->getOperands());
    } else {
      return emitError(used[next].getLoc(),
                       "outside a launch, only arithmetic on the arguments and "
                       "their extents can be used inside it");
    }
  }

  llvm::sort(sunk, std::mem_fn(&Operation::isBeforeInBlock));
  auto b = OpBuilder::atBlockBegin(launch.getBody());
  IRMapping mapping;
  for (Operation *op : sunk)
    replaceAllUsesInRegionWith(op->getResult(0),
                               b.clone(*op, mapping)->getResult(0),
                               launch.getRegion());

  auto isWhole = [](Value value) {
    return isa<BlockArgument>(value) || value.getDefiningOp<StorageOp>();
  };
  std::ranges::sort(passed, {}, [&](Value value) {
    BlockArgument subject = getSubject(value);
    return std::tuple(!isWhole(value),
                      subject ? subject.getArgNumber() : UINT_MAX,
                      llvm::find(used, value));
  });
  return passed;
}

static std::string getParameterName(Value value, const ArgumentInfo &info) {
  if (auto dim = value.getDefiningOp<memref::DimOp>()) {
    size_t which = dim.getConstantIndex().value_or(-1);
    if (which < info.dims.size() && !info.dims[which].empty())
      return info.dims[which].str();
    return info.name + "_dim" + std::to_string(which);
  }
  if (auto metadata = value.getDefiningOp<memref::ExtractStridedMetadataOp>())
    return info.name + "_stride" +
           std::to_string(llvm::find(metadata.getStrides(), value) -
                          metadata.getStrides().begin());
  return info.name;
}

static bool isWritten(Value storage) {
  return llvm::any_of(storage.getUsers(), [&](Operation *user) {
    return hasEffect<MemoryEffects::Write>(user, storage);
  });
}

static void describeParameter(gpu::GPUFuncOp kernel, unsigned index,
                              Value passed, func::FuncOp host) {
  Builder b(kernel);
  ArgumentInfo info;
  if (BlockArgument subject = getSubject(passed))
    info = ArgumentInfo::get(host, subject.getArgNumber());
  else if (auto named = dyn_cast<NameLoc>(passed.getLoc()))
    info.name = named.getName().str();
  else
    info.name = passed.getDefiningOp<WorkspaceOp>()   ? "workspace"
                : passed.getDefiningOp<LoopBeginOp>() ? "iteration"
                                                      : "quotient";
  kernel.setArgAttr(index, kNameAttr,
                    b.getStringAttr(getParameterName(passed, info)));
  if (!isa<MemRefType>(passed.getType()))
    return;
  kernel.setArgAttr(index, kAlignAttr, b.getI64IntegerAttr(info.alignment));
  if (info.mayAlias)
    kernel.setArgAttr(index, kMayAliasAttr, b.getUnitAttr());
  if (!isWritten(kernel.getArgument(index)))
    kernel.setArgAttr(index, kReadOnlyAttr, b.getUnitAttr());
}

static void moveBody(LaunchOp launch, gpu::GPUFuncOp kernel,
                     ValueRange passed) {
  IRRewriter b(launch.getContext());
  Block &body = kernel.front();
  b.setInsertionPointToStart(&body);
  SmallVector<Value> blockIds;
  for (auto [axis, blocks] : llvm::enumerate(launch.getGrid())) {
    int64_t cluster = axis == 0 ? launch.getCluster() : 1;
    int64_t bound =
        std::clamp<int64_t>(getConstantIntValue(blocks).value_or(INT64_MAX), 1,
                            kMaxGrid[axis] / cluster);
    Location loc = launch.getBody()->getArgument(axis).getLoc();
    Value id = gpu::BlockIdOp::create(b, cluster == 1 ? loc : launch.getLoc(),
                                      static_cast<gpu::Dimension>(axis),
                                      b.getIndexAttr(bound * cluster));
    if (cluster > 1)
      id = arith::DivUIOp::create(
          b, loc, id, arith::ConstantIndexOp::create(b, loc, cluster));
    blockIds.push_back(id);
  }
  b.eraseOp(launch.getBody()->getTerminator());
  b.mergeBlocks(launch.getBody(), &body, blockIds);
  b.setInsertionPointToEnd(&body);
  gpu::ReturnOp::create(b, launch.getLoc());
  for (auto [value, parameter] : llvm::zip_equal(passed, kernel.getArguments()))
    replaceAllUsesInRegionWith(value, parameter, kernel.getBody());
}

static void dropUnusedParameters(gpu::GPUFuncOp kernel,
                                 SmallVector<Value> &passed) {
  BitVector unused(passed.size());
  SmallVector<Value> kept;
  for (auto [index, value] : llvm::enumerate(passed)) {
    unused[index] = kernel.getArgument(index).use_empty();
    if (!unused[index])
      kept.push_back(value);
  }
  (void)kernel.eraseArguments(unused);
  passed = kept;
}

static void emitLaunch(LaunchOp launch, gpu::GPUFuncOp kernel,
                       ValueRange passed, int64_t sharedBytes) {
  ImplicitLocOpBuilder b(launch.getLoc(), launch);
  Value one = arith::ConstantIndexOp::create(b, 1);
  SmallVector<Value> grid = launch.getGrid();
  grid.resize(3, one);
  std::optional<gpu::KernelDim3> cluster;
  if (launch.getCluster() > 1) {
    cluster = {arith::ConstantIndexOp::create(b, launch.getCluster()), one,
               one};
    grid[0] = b.createOrFold<arith::MulIOp>(grid[0], cluster->x);
  }
  Value threads =
      arith::ConstantIndexOp::create(b, kernel.getKnownBlockSize()->front());
  gpu::LaunchFuncOp::create(
      b, kernel, gpu::KernelDim3{grid[0], grid[1], grid[2]},
      gpu::KernelDim3{threads, one, one},
      arith::ConstantIntOp::create(b, sharedBytes, 32), passed,
      /*asyncTokenType=*/nullptr, ValueRange(), cluster);
}

/// Whether each block has a multiprocessor to itself. Only its own loads can
/// then hide latency, and ptxas issues them early if it need not save
/// registers.
static bool hasSmallGrid(LaunchOp launch) {
  uint64_t blocks = launch.getCluster();
  for (Value extent : launch.getGrid())
    blocks = llvm::SaturatingMultiply<uint64_t>(
        blocks, getConstantIntValue(extent).value_or(INT64_MAX));
  return std::cmp_less_equal(blocks, Architecture::of(launch).multiprocessors);
}

static LogicalResult outline(LaunchOp launch, gpu::GPUModuleOp kernels,
                             StringRef symbol) {
  auto host = launch->getParentOfType<func::FuncOp>();
  auto sharedBytes = launch->getAttrOfType<IntegerAttr>(kSharedBytesAttr);
  if (!sharedBytes)
    return emitNeedsPass(launch, "tile-allocate-shared");
  inlineSteps(launch);
  int64_t threads = forkProducer(launch, sharedBytes.getInt());
  FailureOr<SmallVector<Value>> passed = sinkHostValues(launch);
  if (failed(passed))
    return failure();
  hoistAllocs(launch);

  auto b = OpBuilder::atBlockEnd(kernels.getBody());
  auto kernel = gpu::GPUFuncOp::create(
      b, launch.getLoc(), symbol,
      b.getFunctionType(ValueRange(*passed).getTypes(), {}));
  kernel->setAttr(gpu::GPUDialect::getKernelFuncAttrName(), b.getUnitAttr());
  kernel->setAttr(kSharedBytesAttr, sharedBytes);
  if (launch->hasAttr(kCooperativeAttr))
    kernel->setAttr(kCooperativeAttr, b.getUnitAttr());
  else if (launch->hasAttr(kStartsEarlyAttr) &&
           Architecture::of(launch).hasClusters())
    kernel->setAttr(kStartsEarlyAttr, b.getUnitAttr());
  // No SM holds more than 1536 threads on every target.
  if (auto wanted = launch->getAttrOfType<IntegerAttr>(kResidentBlocksAttr))
    kernel->setAttr(
        kResidentBlocksAttr,
        b.getI64IntegerAttr(limitResidentBlocks(
            launch, threads, std::min(wanted.getInt(), 1536 / threads))));
  else if (hasSmallGrid(launch))
    kernel->setAttr(kResidentBlocksAttr, b.getI64IntegerAttr(1));
  kernel.setKnownBlockSizeAttr(
      b.getDenseI32ArrayAttr({static_cast<int32_t>(threads), 1, 1}));

  moveBody(launch, kernel, *passed);
  simplifyKernel(kernel);
  dropUnusedParameters(kernel, *passed);
  for (auto [index, value] : llvm::enumerate(*passed))
    describeParameter(kernel, index, value, host);
  emitLaunch(launch, kernel, *passed, sharedBytes.getInt());
  launch.erase();
  return success();
}

static LogicalResult markReadOnly(func::FuncOp host) {
  for (BlockArgument argument : host.getArguments()) {
    if (!isa<MemRefType>(argument.getType()))
      continue;
    unsigned index = argument.getArgNumber();
    if (llvm::none_of(argument.getUsers(), [](Operation *user) {
          return isa<StorageOp>(user) && isWritten(user->getResult(0));
        }))
      host.setArgAttr(index, kReadOnlyAttr, UnitAttr::get(host.getContext()));
    else if (host.getArgAttr(index, kReadOnlyAttr))
      return emitError(argument.getLoc())
             << "'" << getBufferName(argument)
             << "' is declared read-only, but a launch writes it";
  }
  return success();
}

static gpu::GPUModuleOp getKernelModule(ModuleOp module) {
  OpBuilder b(module.getContext());
  module->setAttr(gpu::GPUDialect::getContainerModuleAttrName(),
                  b.getUnitAttr());
  for (auto kernels : module.getOps<gpu::GPUModuleOp>())
    if (mentionsTile(kernels))
      return kernels;
  auto kernels = gpu::GPUModuleOp::create(b, module.getLoc(), "kernels");
  SymbolTable(module).insert(kernels, module.getBody()->begin());
  return kernels;
}

static LogicalResult outlineAll(ModuleOp module) {
  KernelNames names;
  for (auto kernels : module.getOps<gpu::GPUModuleOp>())
    for (auto existing : kernels.getOps<SymbolOpInterface>())
      names.reserve(existing.getName());
  for (auto host : module.getOps<func::FuncOp>()) {
    if (host.isExternal() || host.getOps<LaunchOp>().empty())
      continue;
    gpu::GPUModuleOp kernels = getKernelModule(module);
    if (failed(markReadOnly(host)) ||
        failed(forEachLaunch(host, [&](LaunchOp launch) {
          return outline(launch, kernels, names.choose(launch));
        })))
      return failure();
    IRRewriter rewriter(module.getContext());
    (void)runRegionDCE(rewriter, host.getBody());
  }
  for (auto reducer : llvm::make_early_inc_range(module.getOps<ReducerOp>()))
    reducer.erase();
  return success();
}

namespace {
struct OutlineKernels : tile::impl::OutlineKernelsPassBase<OutlineKernels> {
  void runOnOperation() override {
    if (failed(forEachLaunch(getOperation(), checkAllocated)))
      return signalPassFailure();
    for (ModuleOp module : collectModules(getOperation()))
      if (failed(outlineAll(module)))
        return signalPassFailure();
  }
};
} // namespace
