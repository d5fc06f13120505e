//===- Survey.cpp - Lowers a copy of a program, to look at it -------------===//

#include "Reports/Survey.h"

#include "KernelNames.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/Pass/PassManager.h"
#include "tile/Analysis/ReductionBufferAnalysis.h"
#include "tile/Dialect/Annotations.h"
#include "tile/Transforms/Passes.h"

using namespace mlir;
using namespace mlir::tile;

std::string tile::getReducerName(Operation *op) {
  Attribute reducer = op->getAttr("reducer");
  if (auto kind = dyn_cast<StringAttr>(reducer))
    return kind.str();
  return "@" + cast<FlatSymbolRefAttr>(reducer).getValue().str();
}

static int64_t getClusterSize(gpu::GPUFuncOp kernel, ModuleOp module) {
  int64_t size = 1;
  module.walk([&](gpu::LaunchFuncOp launch) {
    if (launch.getKernelName() == kernel.getName() && launch.hasClusterSize())
      size = getConstantIntValue(launch.getClusterSizeX()).value_or(1);
  });
  return size;
}

static void addTotals(KernelSummary &kernel, Operation *lowered) {
  auto bytes = lowered->getAttrOfType<IntegerAttr>(kSharedBytesAttr);
  kernel.sharedBytes = bytes ? bytes.getInt() : 0;
  int64_t barriers = 0;
  lowered->walk([&](gpu::BarrierOp) { ++barriers; });
  lowered->walk([&](ClusterArriveOp op) { barriers += !op.getRelaxed(); });
  kernel.barriers = barriers;
}

namespace {

class Surveyor {
public:
  Surveyor(ModuleOp module, Observer observe)
      : module(module.clone()), observe(observe) {}

  LogicalResult run() {
    if (failed(lower(createSchedulePass())))
      return failure();
    findKernels();
    show(Phase::Scheduled);
    if (failed(lower(createMergeBlocksPass())))
      return failure();
    show(Phase::Merged);
    if (failed(lower(createInferLayoutPass())))
      return failure();
    show(Phase::LaidOut);
    dropUnknown();
    if (failed(lower(createAssignPartialsPass({.acceptBounds = true}))))
      return failure();
    show(Phase::Placed);
    if (failed(lower(createLowerWarpReductionsPass(), createDistributePass(),
                     createPipelineLoopsPass(), createAllocateSharedPass(),
                     createInsertBarriersPass())))
      return failure();
    for (auto [index, launch] : launches)
      addTotals(kernels[index], launch);
    return success();
  }

  SmallVector<KernelSummary> kernels;

private:
  template <typename... Passes>
  LogicalResult lower(Passes... passes) {
    PassManager manager(module->getContext());
    (manager.addPass(std::move(passes)), ...);
    return manager.run(*module);
  }

  void findKernels() {
    KernelNames names;
    module->walk([&](gpu::GPUFuncOp kernel) {
      std::optional<ArrayRef<int32_t>> block = kernel.getKnownBlockSize();
      names.reserve(kernel.getName());
      kernels.push_back({kernel.getName().str(), block ? block->front() : 0,
                         getClusterSize(kernel, *module)});
      addTotals(kernels.back(), kernel);
    });
    module->walk([&](LaunchOp launch) {
      launches.emplace_back(kernels.size(), launch);
      kernels.push_back({names.choose(launch)});
    });
  }

  void show(Phase phase) {
    for (auto [index, launch] : launches) {
      // Inference may trade a cluster for more threads.
      kernels[index].threads = static_cast<int64_t>(launch.getThreads());
      kernels[index].cluster = static_cast<int64_t>(launch.getCluster());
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

FailureOr<SmallVector<KernelSummary>> tile::survey(ModuleOp module,
                                                   Observer observe) {
  Surveyor surveyor(module, observe);
  if (failed(surveyor.run()))
    return failure();
  return std::move(surveyor.kernels);
}
