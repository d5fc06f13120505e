//===- Kernel.h - Compiles a function and calls it --------------*- C++ -*-===//

#ifndef TILE_RUNTIME_KERNEL_H
#define TILE_RUNTIME_KERNEL_H

#include "tile/Runtime/Arguments.h"
#include "tile/Runtime/Errors.h"
#include "tile/Target/LaunchPlan.h"

#include <memory>
#include <optional>

namespace mlir::tile {

class Cache;

enum class Backend : uint8_t {
  /// The simulator, on host arrays.
  Sim,
  /// PTX, compiled by the driver.
  NVVM,
  /// CUDA C, compiled by NVRTC.
  CUDA,
};

enum class Artifact : uint8_t {
  ThreadIR,
  CUDA,
  LLVMIR,
  PTX,
  Cubin,
  Report,
  Explanation,
  Header,
};

struct CompileOptions {
  /// What diagnostics call the source.
  std::string fileName = "<string>";
  /// May be empty if the module has one function, or one that is public.
  std::string function;
  /// Such as "sm_90". If empty, a call compiles for the GPU that holds its
  /// arrays, and everything else for that of the thread's current context, else
  /// for sm_90.
  std::string arch;
  /// Use neither wgmma nor TMA, so that code for sm_90 runs on later GPUs too.
  bool isPortable = false;
  /// With no current context, take GPU 0 if there is one. This starts the CUDA
  /// driver, after which a forked process cannot use it.
  bool looksForGpu = false;
  /// Lowers only the variants that calls need, so errors wait for those. An
  /// array then counts as written unless it declares `tile.readonly`.
  bool isLazy = false;
  /// Keeps the thread IR, PTX and cubins for other kernels. May be null.
  std::shared_ptr<Cache> cache = nullptr;
};

struct RunOptions {
  /// By default Sim for host arrays and NVVM for GPU arrays.
  std::optional<Backend> backend;
  /// The CUstream to launch on; null is the legacy default stream.
  void *stream = nullptr;
  /// Picks the order in which the simulator runs warps and blocks.
  uint64_t seed = 0;
  /// Leaves out the zeros that only hide an output's old memory, for a caller
  /// who wants to see which elements the program writes.
  bool keepsUnwritten = false;
  /// The simulator polls this, and fails as soon as it holds.
  llvm::function_ref<bool()> shouldStop = nullptr;
};

/// One function of a program, compiled. Every method may be called from
/// several threads at once.
class Kernel {
public:
  /// Parses and lowers a tile program, or thread IR. Fails with a CompileError.
  static llvm::Expected<std::unique_ptr<Kernel>>
  compile(llvm::StringRef source, const CompileOptions &options = {});

  /// The same as `Artifact::Report` and `Artifact::Explanation`, also for a
  /// program that cannot be compiled because of its reductions or its size.
  static llvm::Expected<std::string> report(llvm::StringRef source,
                                            const CompileOptions &options = {});
  static llvm::Expected<std::string>
  explain(llvm::StringRef source, const CompileOptions &options = {});

  ~Kernel();

  /// Says that each call passes new, dense memory for these array arguments.
  /// `run` then presets those that the program does not write whole before it
  /// reads them: with the identity of the program's update, or else with zeros.
  /// Fails with a CompileError if no one value is right. Call it before any
  /// other thread has the kernel.
  llvm::Error declareOutputs(llvm::ArrayRef<unsigned> outputs);

  llvm::StringRef getName() const;
  llvm::StringRef getArch() const;
  llvm::ArrayRef<PlanArgument> getParameters() const;

  /// The warnings and remarks that compiling has given since the last call, as
  /// `file:line:col: warning:` text. `emit` and `run` may add to them, but none
  /// is given twice. With nothing to return, this costs one load.
  std::string takeWarnings() const;

  /// The program as declared, in another form. Needs no GPU.
  llvm::Expected<std::string> emit(Artifact artifact) const;
  /// The variant that `run` would launch for the same call. It checks and
  /// compiles as `run` does, but launches nothing.
  llvm::Expected<std::string> emit(Artifact artifact,
                                   llvm::ArrayRef<Argument> arguments,
                                   const RunOptions &options = {}) const;

  /// The shape that array argument `index` must have, from static extents, the
  /// `tile.dims` names that it shares with the others, and for a result the
  /// function's own arithmetic. `arguments` has an
  /// entry for each parameter; those not yet known are std::monostate.
  llvm::Expected<llvm::SmallVector<int64_t>>
  inferShape(unsigned index, llvm::ArrayRef<Argument> arguments) const;

  /// Checks the arguments, then launches in the context of the stream. The
  /// first call with a new context, alignment or overlap of arrays compiles and
  /// loads a variant for it; later ones do not wait for the GPU. Any call may
  /// be captured in a CUDA graph.
  ///
  /// Fails with an error of Errors.h, or with the simulator's SimulationError.
  llvm::Error run(llvm::ArrayRef<Argument> arguments,
                  const RunOptions &options = {}) const;

  /// The bytes of workspace that `run` would borrow for the same call. It
  /// checks and compiles as `run` does, but launches nothing.
  llvm::Expected<int64_t>
  getWorkspaceBytes(llvm::ArrayRef<Argument> arguments,
                    const RunOptions &options = {}) const;
  /// Likewise, the bytes of outputs that `run` would preset.
  llvm::Expected<int64_t> getPresetBytes(llvm::ArrayRef<Argument> arguments,
                                         const RunOptions &options = {}) const;

private:
  class Impl;
  explicit Kernel(std::unique_ptr<Impl> impl);

  std::unique_ptr<Impl> impl;
};

/// Names the NVRTC library to try before those on the loader's path. It has no
/// effect once NVRTC is loaded.
void setNVRTCPath(llvm::StringRef path);

} // namespace mlir::tile

#endif // TILE_RUNTIME_KERNEL_H
