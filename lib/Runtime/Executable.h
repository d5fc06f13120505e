//===- Executable.h - Thread IR, made ready for one back end ----*- C++ -*-===//

#ifndef TILE_LIB_RUNTIME_EXECUTABLE_H
#define TILE_LIB_RUNTIME_EXECUTABLE_H

#include "Gpu.h"
#include "Signature.h"
#include "Source.h"
#include "Workspaces.h"
#include "tile/Dialect/Architecture.h"
#include "tile/Simulator/Simulator.h"
#include "tile/Target/LaunchPlan.h"
#include "tile/Transforms/Report.h"

namespace mlir::tile {

/// The newest target whose PTX runs on a GPU of that compute capability.
llvm::Expected<Architecture> getNearestArch(int sm);

/// A launch plan and its kernels, decoded for the simulator or loaded on a GPU.
/// It does not refer to the IR, and can run on several threads at once.
class Executable {
public:
  /// `lowered` is the thread IR of `source`. `gpu` is null for the simulator.
  static llvm::Expected<Executable> build(Source &source, ModuleOp lowered,
                                          Backend backend, Gpu *gpu,
                                          Cache *cache);

  /// Launches nothing unless every guard holds and every grid fits.
  llvm::Error run(Call &call, const RunOptions &options) const;
  llvm::Expected<CallSizes> measure(const Call &call) const;

  /// If a launch has a cluster that the GPU's context does not take, a size
  /// that it does.
  std::optional<int64_t> findClusterLimit() const;

private:
  llvm::Error decodeKernels(ModuleOp lowered);
  llvm::Error loadKernels(const std::string &image);

  using Grid = std::array<int64_t, 3>;

  /// Gives `run` the number and the grid of each launch that has blocks, in
  /// order. It checks the guards on the way, if they are `unchecked`.
  template <bool unchecked = false, typename Run>
  llvm::Error forEachLaunch(MutableArrayRef<int64_t> values, Run run) const;
  /// Also checks the guards and the grids.
  llvm::Error evaluate(const Call &call,
                       SmallVectorImpl<int64_t> &values) const;
  /// On a GPU, nothing would notice if two blocks met in such arrays.
  llvm::Error checkConflicts(const Call &call,
                             MutableArrayRef<int64_t> values) const;
  /// Snapshots follow the plan's own workspaces, from `snapshotOffsets` on.
  Workspaces::Sizes
  getWorkspaceSizes(const Call &call, ArrayRef<int64_t> values,
                    SmallVectorImpl<int64_t> &snapshotOffsets) const;
  llvm::Error simulate(Call &call, MutableArrayRef<int64_t> values,
                       const RunOptions &options) const;
  llvm::Error launch(const Call &call, MutableArrayRef<int64_t> values,
                     Workspaces::Addresses memory, void *stream) const;

  LaunchPlan plan;
  Gpu *gpu = nullptr;
  Workspaces *workspaces = nullptr;
  std::shared_ptr<Gpu::Module> module;
  // One of these holds a kernel for each launch.
  std::vector<sim::Kernel> simulated;
  std::vector<Gpu::Function> loaded;
};

} // namespace mlir::tile

#endif // TILE_LIB_RUNTIME_EXECUTABLE_H
