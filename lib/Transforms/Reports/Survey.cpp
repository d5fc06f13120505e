//===- Survey.cpp - Lowers a copy of a program, to look at it -------------===//

#include "Reports/Survey.h"

#include "KernelNames.h"
#include "Layouts/InferLayout.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/RegionUtils.h"
#include "tile/Analysis/ReductionBufferAnalysis.h"
#include "tile/Dialect/Annotations.h"
#include "tile/Transforms/Passes.h"
#include "tile/Transforms/Pipeline.h"
#include "llvm/Support/CheckedArithmetic.h"

using namespace mlir;
using namespace mlir::tile;

StringRef tile::getStrategyName(Strategy strategy) {
  if (strategy == Strategy::InnerOuter)
    return "inner-outer";
  if (strategy == Strategy::LookBack)
    return "decoupled look-back";
  if (strategy == Strategy::RadixSelect)
    return "radix select";
  if (strategy == Strategy::MergeSort)
    return "merge sort";
  return stringifyStrategy(strategy);
}

static void addLines(KernelSummary &kernel, Region &body) {
  body.walk([&](Operation *op) {
    // A constant may be shared by distant lines, and a terminator implicit.
    if (op->hasTrait<OpTrait::ConstantLike>() ||
        op->hasTrait<OpTrait::IsTerminator>())
      return;
    op->getLoc()->walk([&](Location loc) {
      if (auto place = dyn_cast<FileLineColLoc>(loc))
        kernel.lines[place.getFilename().str()].insert(place.getLine());
      return WalkResult::advance();
    });
  });
}

/// Of the workspaces among `values`, if their sizes are constants.
static std::optional<int64_t> getWorkspaceBytes(ValueRange values) {
  int64_t bytes = 0;
  for (Value value : values) {
    auto workspace = value.getDefiningOp<WorkspaceOp>();
    if (!workspace)
      continue;
    std::optional<int64_t> count = getConstantIntValue(workspace.getCount());
    std::optional<int64_t> sum =
        count ? llvm::checkedMulAdd(*count, getStorageBytes(value.getType()),
                                    bytes)
              : std::nullopt;
    if (!sum)
      return std::nullopt;
    bytes = *sum;
  }
  return bytes;
}

static void addSizes(KernelSummary &kernel, gpu::LaunchFuncOp launch) {
  gpu::KernelDim3 grid = launch.getGridSizeOperandValues();
  kernel.grid = {getConstantIntValue(grid.x), getConstantIntValue(grid.y),
                 getConstantIntValue(grid.z)};
  if (launch.hasClusterSize())
    kernel.cluster = getConstantIntValue(launch.getClusterSizeX()).value_or(1);
  kernel.workspaceBytes = getWorkspaceBytes(launch.getKernelOperands());
}

static void addSizes(KernelSummary &kernel, LaunchOp launch) {
  kernel.threads = static_cast<int64_t>(launch.getThreads());
  kernel.cluster = static_cast<int64_t>(launch.getCluster());
  kernel.grid = {1, 1, 1};
  for (auto [extent, blocks] : llvm::zip(kernel.grid, launch.getGrid()))
    extent = getConstantIntValue(blocks);
  if (std::optional<int64_t> &x = kernel.grid[0])
    x = llvm::checkedMul(*x, kernel.cluster);
  SetVector<Value> used, roots;
  getUsedValuesDefinedAbove(launch.getRegion(), used);
  roots.insert_range(llvm::map_range(used, getRoot));
  kernel.workspaceBytes = getWorkspaceBytes(roots.getArrayRef());
}

static void addTotals(KernelSummary &kernel, Operation *lowered) {
  auto bytes = lowered->getAttrOfType<IntegerAttr>(kSharedBytesAttr);
  kernel.sharedBytes = bytes ? bytes.getInt() : 0;
  int64_t barriers = 0;
  lowered->walk([&](Operation *op) {
    barriers += isa<gpu::BarrierOp, PartialBarrierOp>(op);
  });
  lowered->walk([&](ClusterArriveOp op) { barriers += !op.getRelaxed(); });
  kernel.barriers = barriers;
}

namespace {

class Surveyor {
public:
  Surveyor(ModuleOp module, Observer observe)
      : module(module.clone()), observe(observe) {}

  LogicalResult run() {
    PassManager schedules(module->getContext());
    buildSchedulePipeline(schedules);
    if (failed(schedules.run(*module)))
      return failure();
    findKernels();
    show(Phase::Scheduled);
    if (failed(lower(createMergeBlocksPass())))
      return failure();
    show(Phase::Merged);
    PassManager layouts(module->getContext());
    buildInferLayoutPipeline(layouts);
    if (failed(layouts.run(*module)))
      return failure();
    show(Phase::LaidOut);
    dropUnknown();
    if (failed(lower(createAssignPartialsPass({.acceptBounds = true}))))
      return failure();
    show(Phase::Placed);
    if (failed(lower(createLowerWarpReductionsPass(),
                     createSpecializeWarpsPass(), createDistributePass(),
                     createPipelineLoopsPass(), createAllocateSharedPass(),
                     createInsertBarriersPass())))
      return failure();
    for (auto [index, launch] : launches)
      addTotals(kernels[index], launch);
    return success();
  }

  std::vector<KernelSummary> kernels;

private:
  template <typename... Passes>
  LogicalResult lower(Passes... passes) {
    PassManager manager(module->getContext());
    (manager.addPass(std::move(passes)), ...);
    return manager.run(*module);
  }

  KernelSummary &addKernel(StringRef name, Region &body) {
    KernelSummary &kernel = kernels.emplace_back();
    kernel.index = kernels.size() - 1;
    kernel.name = name;
    addLines(kernel, body);
    return kernel;
  }

  void findKernels() {
    KernelNames names;
    module->walk([&](gpu::GPUFuncOp function) {
      names.reserve(function.getName());
      KernelSummary &kernel = addKernel(function.getName(), function.getBody());
      if (std::optional<ArrayRef<int32_t>> block = function.getKnownBlockSize())
        kernel.threads = block->front();
      module->walk([&](gpu::LaunchFuncOp launch) {
        if (launch.getKernelName() == function.getName())
          addSizes(kernel, launch);
      });
      addTotals(kernel, function);
    });
    module->walk([&](LaunchOp launch) {
      KernelSummary &kernel =
          addKernel(names.choose(launch), launch.getRegion());
      launches.emplace_back(kernel.index, launch);
      if (auto schedule = launch->getAttrOfType<ScheduleAttr>(kScheduleAttr))
        kernel.strategy = schedule.getStrategy();
      if (auto reason = launch->getAttrOfType<StringAttr>(kReasonAttr))
        kernel.reason = reason.str();
    });
  }

  void show(Phase phase) {
    for (auto [index, launch] : launches) {
      // Inference may trade a cluster for more threads.
      addSizes(kernels[index], launch);
      observe(phase, index, launch);
    }
  }

  void dropUnknown() {
    llvm::erase_if(launches, [](std::pair<size_t, LaunchOp> entry) {
      if (ReductionBufferAnalysis(entry.second).getSharedBytes())
        return false;
      entry.second.erase();
      return true;
    });
  }

  OwningOpRef<ModuleOp> module;
  Observer observe;
  SmallVector<std::pair<size_t, LaunchOp>> launches;
};

} // namespace

FailureOr<std::vector<KernelSummary>>
tile::survey(ModuleOp module, Observer observe, const CallSizes *call) {
  Surveyor surveyor(module, observe);
  if (failed(surveyor.run()))
    return failure();
  if (!call)
    return std::move(surveyor.kernels);
  std::vector<KernelSummary> launched;
  for (const CallSizes::Launch &launch : call->launches) {
    auto kernel = std::ranges::find(surveyor.kernels, launch.kernel,
                                    &KernelSummary::name);
    assert(kernel != surveyor.kernels.end() && "a call of another module");
    launched.push_back(*kernel);
    llvm::copy(launch.grid, launched.back().grid.begin());
    launched.back().workspaceBytes = launch.workspaceBytes;
  }
  return launched;
}
