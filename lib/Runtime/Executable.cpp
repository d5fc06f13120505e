//===- Executable.cpp - Thread IR, made ready for one back end ------------===//

#include "Executable.h"

#include "CachedSteps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "tile/Dialect/Annotations.h"
#include "tile/Dialect/Limits.h"
#include "tile/Target/Emit.h"
#include "llvm/ADT/SmallVectorExtras.h"

#include <cstdlib>
#include <cstring>

using namespace mlir;
using namespace mlir::tile;
using llvm::Error;
using llvm::Expected;

Expected<Architecture> tile::getNearestArch(int sm) {
  auto parse = [](int sm) {
    return Architecture::parse("sm_" + std::to_string(sm));
  };
  for (int older = sm; older > 0; --older)
    if (std::optional<Architecture> arch = expectedToOptional(parse(older)))
      return *arch;
  return llvm::make_error<CompileError>("error: " +
                                        toString(parse(sm).takeError()));
}

static Expected<std::string> buildImage(Source &source, ModuleOp lowered,
                                        Backend backend, const Gpu &gpu,
                                        Cache *cache) {
  if (backend == Backend::NVVM)
    return source.produce([&] { return cached::emitPTX(cache, lowered); });
  Expected<std::string> code =
      source.produce([&] { return emitCUDA(lowered); });
  if (!code)
    return code;
  // Unlike PTX, a cubin does not run on later architectures than its own.
  Architecture nearest = llvm::cantFail(getNearestArch(gpu.getSM()));
  StringRef target = nearest.sm == Architecture::of(lowered).sm
                         ? getInstructionSet(lowered)
                         : nearest.name;
  return cached::compileWithNVRTC(cache, *code, target,
                                  /*toPTX=*/nearest.sm != gpu.getSM());
}

Expected<Executable> Executable::build(Source &source, ModuleOp lowered,
                                       Backend backend, Gpu *gpu,
                                       Cache *cache) {
  Executable executable;
  executable.gpu = gpu;
  auto readPlan = [&] { return LaunchPlan::read(source.getFunction(lowered)); };
  if (Error error = source.produce(readPlan).moveInto(executable.plan))
    return error;

  if (backend == Backend::Sim) {
    if (Error error = executable.decodeKernels(lowered))
      return error;
    return executable;
  }
  Expected<std::string> image =
      buildImage(source, lowered, backend, *gpu, cache);
  if (!image)
    return image.takeError();
  if (Error error = executable.loadKernels(*image))
    return error;
  return executable;
}

Error Executable::decodeKernels(ModuleOp lowered) {
  llvm::StringMap<gpu::GPUFuncOp> kernels;
  lowered.walk([&](gpu::GPUFuncOp op) { kernels[op.getName()] = op; });
  for (const PlanLaunch &launch : plan.launches) {
    Expected<sim::Kernel> kernel =
        sim::Kernel::decode(kernels.at(launch.kernel));
    if (!kernel)
      return llvm::make_error<CompileError>(toString(kernel.takeError()));
    simulated.push_back(std::move(*kernel));
  }
  return Error::success();
}

Error Executable::loadKernels(const std::string &image) {
  workspaces = &Workspaces::get(*gpu);
  if (plan.launches.empty())
    return Error::success();
  if (Error error = gpu->load(image).moveInto(module))
    return error;
  for (const PlanLaunch &launch : plan.launches)
    if (Error error =
            gpu->getFunction(*module, launch).moveInto(loaded.emplace_back()))
      return error;
  return Error::success();
}

std::optional<int64_t> Executable::findClusterLimit() const {
  for (auto [launch, function] : llvm::zip(plan.launches, loaded))
    if (int64_t allowed = gpu->getAllowedCluster(function, launch);
        allowed < launch.clusterSize)
      return allowed;
  return std::nullopt;
}

template <bool unchecked, typename Run>
Error Executable::forEachLaunch(MutableArrayRef<int64_t> values,
                                Run run) const {
  auto take = [&](const PlanStep &step) -> Error {
    if (step.kind == PlanStep::Kind::Launch) {
      auto [x, y, z] = plan.launches[step.index].grid;
      Grid grid = {values[x], values[y], values[z]};
      return *llvm::min_element(grid) > 0 ? run(step.index, grid)
                                          : Error::success();
    }
    const PlanGuard &guard = plan.guards[step.index];
    if (!unchecked || values[guard.condition])
      return Error::success();
    return llvm::make_error<ArgumentValueError>(
        "'" + plan.name + "' refuses these arguments: " + guard.message);
  };
  std::optional<Error> first;
  plan.walk(values, [&](const PlanStep &step) {
    if (Error error = take(step))
      first.emplace(std::move(error));
    return !first;
  });
  return first ? std::move(*first) : Error::success();
}

Error Executable::evaluate(const Call &call,
                           SmallVectorImpl<int64_t> &values) const {
  plan.evaluate(call.getValues(), values);
  return forEachLaunch<
      /*unchecked=*/true>(values, [&](unsigned index, Grid grid) -> Error {
    for (size_t axis = 0; axis < grid.size(); ++axis)
      if (grid[axis] > kMaxGrid[axis])
        return llvm::make_error<ArgumentValueError>(llvm::formatv(
            "'{0}' needs {1} blocks along {2}, but a grid has at most {3}",
            plan.name, grid[axis], "xyz"[axis], kMaxGrid[axis]));
    if (int64_t cluster = plan.launches[index].clusterSize;
        cluster > 1 && grid[0] % cluster != 0)
      return llvm::make_error<ArgumentValueError>(llvm::formatv(
          "'{0}' needs {1} blocks along x, which is not whole clusters of {2}",
          plan.name, grid[0], cluster));
    return Error::success();
  });
}

Error Executable::checkConflicts(const Call &call,
                                 MutableArrayRef<int64_t> values) const {
  if (call.conflicts.empty())
    return Error::success();
  return forEachLaunch(values, [&](unsigned index, Grid grid) -> Error {
    const PlanLaunch &launch = plan.launches[index];
    auto takes = [&](unsigned array) {
      return llvm::any_of(launch.arguments, [&](KernelArgument argument) {
        return argument.kind == KernelArgument::Kind::Array &&
               argument.index == array;
      });
    };
    for (auto [other, written] : call.conflicts)
      if (takes(other) && takes(written) &&
          grid != Grid{launch.clusterSize, 1, 1})
        return refuse(plan.arguments[written],
                      "it overlaps '{0}' in part, so one block may write what "
                      "another uses; pass a copy of '{0}'",
                      plan.arguments[other].name);
    return Error::success();
  });
}

Workspaces::Sizes
Executable::getWorkspaceSizes(const Call &call, ArrayRef<int64_t> values,
                              SmallVectorImpl<int64_t> &snapshotOffsets) const {
  Workspaces::Sizes sizes = {};
  if (!plan.workspaces.empty())
    sizes = {values[plan.workspaceBytes[0]], values[plan.workspaceBytes[1]]};
  for (unsigned index : call.snapshots) {
    // The variant counts on the array's own alignment.
    const BoundArgument &array = call.arguments[index];
    snapshotOffsets.push_back(
        llvm::alignTo(sizes[0], PlanWorkspace::kAlignment) +
        array.bits % PlanWorkspace::kAlignment);
    sizes[0] = snapshotOffsets.back() + array.bytes;
  }
  return sizes;
}

namespace {
/// A workspace in host memory.
struct SimulatedWorkspace {
  sim::Buffer getBuffer() {
    return {
        memory.get(), {count}, {1}, isZeroed ? nullptr : &written, isZeroed};
  }

  std::unique_ptr<void, decltype(&std::free)> memory;
  int64_t count;
  bool isZeroed;
  llvm::BitVector written;
};
} // namespace

/// Gives, by argument, which elements hold a value; or nothing, if all do.
static SmallVector<llvm::BitVector> presetOnHost(const Call &call,
                                                 const LaunchPlan &plan) {
  SmallVector<llvm::BitVector> written(call.arguments.size());
  for (const Preset &preset : call.presets) {
    const BoundArgument &array = call.arguments[preset.argument];
    size_t size = plan.arguments[preset.argument].type.bytes;
    for (size_t offset = 0; offset < array.bytes; offset += size)
      std::memcpy(llvm::bit_cast<char *>(array.bits) + offset, &preset.bits,
                  size);
    if (preset.isUndefined && array.bytes / size <= INT32_MAX)
      written[preset.argument].resize(array.bytes / size);
  }
  return written;
}

Error Executable::simulate(Call &call, MutableArrayRef<int64_t> values,
                           const RunOptions &options) const {
  std::vector<SimulatedWorkspace> buffers;
  for (const PlanWorkspace &workspace : plan.workspaces) {
    int64_t count = values[workspace.count];
    void *memory = count > INT32_MAX
                       ? nullptr
                       : std::calloc(count + 1, workspace.type.bytes);
    if (!memory)
      return llvm::make_error<ArgumentValueError>(llvm::formatv(
          "'{0}' needs a workspace of {1} elements, too many to simulate",
          plan.name, count));
    buffers.push_back({{memory, std::free},
                       count,
                       workspace.isZeroed,
                       llvm::BitVector(count)});
  }

  std::vector<std::vector<char>> snapshots;
  for (unsigned index : call.snapshots) {
    BoundArgument &array = call.arguments[index];
    char *copy = snapshots.emplace_back(array.bytes + kMaxAccessBytes).data();
    copy += (array.bits - llvm::bit_cast<uint64_t>(copy)) % kMaxAccessBytes;
    std::memcpy(copy, llvm::bit_cast<char *>(array.bits), array.bytes);
    array.bits = llvm::bit_cast<uint64_t>(copy);
  }

  SmallVector<llvm::BitVector> written = presetOnHost(call, plan);
  auto getArgument = [&](KernelArgument argument) -> sim::Argument {
    if (argument.kind == KernelArgument::Kind::Scalar)
      return sim::Scalar{static_cast<uint64_t>(values[argument.index])};
    if (argument.kind == KernelArgument::Kind::Workspace)
      return buffers[argument.index].getBuffer();
    if (argument.kind == KernelArgument::Kind::TensorMap) {
      const PlanTensorMap &map = plan.tensorMaps[argument.index];
      auto get = [&](ExpressionId id) { return values[id]; };
      return sim::TensorMap{get(map.offset),
                            llvm::map_to_vector<4>(map.extents, get),
                            llvm::map_to_vector<4>(map.strides, get)};
    }
    const BoundArgument &array = call.arguments[argument.index];
    llvm::BitVector &known = written[argument.index];
    return sim::Buffer{
        llvm::bit_cast<void *>(array.bits), llvm::to_vector<4>(array.shape),
        llvm::to_vector<4>(array.strides), known.empty() ? nullptr : &known};
  };
  return forEachLaunch(values, [&](unsigned index, Grid grid) {
    const PlanLaunch &launch = plan.launches[index];
    return simulated[index].run(
        grid, llvm::map_to_vector<0>(launch.arguments, getArgument),
        options.seed, launch.clusterSize, options.shouldStop);
  });
}

Error Executable::launch(const Call &call, MutableArrayRef<int64_t> values,
                         Workspaces::Addresses memory, void *stream) const {
  for (const Preset &preset : call.presets) {
    const BoundArgument &array = call.arguments[preset.argument];
    unsigned size = plan.arguments[preset.argument].type.bytes;
    if (Error error = gpu->fill(llvm::bit_cast<void *>(array.bits),
                                array.bytes / size, size, preset.bits, stream))
      return error;
  }
  if (module)
    gpu->noteUse(*module, stream);

  SmallVector<char *> addresses;
  for (const PlanWorkspace &workspace : plan.workspaces)
    addresses.push_back(memory[workspace.isZeroed] + values[workspace.offset]);

  std::vector<Gpu::TensorMap> maps(plan.tensorMaps.size());
  // The driver reads as many bytes as each parameter has: the low ones.
  static_assert(llvm::endianness::native == llvm::endianness::little);
  auto getArgument = [&](KernelArgument argument) -> const void * {
    if (argument.kind == KernelArgument::Kind::Scalar)
      return &values[argument.index];
    if (argument.kind == KernelArgument::Kind::Workspace)
      return static_cast<const void *>(&addresses[argument.index]);
    if (argument.kind == KernelArgument::Kind::TensorMap)
      return &maps[argument.index];
    return &call.arguments[argument.index].bits;
  };
  return forEachLaunch(values, [&](unsigned index, Grid grid) -> Error {
    const PlanLaunch &launch = plan.launches[index];
    for (auto [kind, number] : launch.arguments) {
      if (kind != KernelArgument::Kind::TensorMap)
        continue;
      const PlanTensorMap &map = plan.tensorMaps[number];
      if (Error error = gpu->encode(
              map, *static_cast<const uint64_t *>(getArgument(map.array)),
              values, maps[number]))
        return error;
    }
    auto arguments = llvm::map_to_vector<32>(launch.arguments, getArgument);
    return gpu->launch(loaded[index], launch, grid, stream, arguments.data());
  });
}

Error Executable::run(Call &call, const RunOptions &options) const {
  SmallVector<int64_t, 128> values;
  if (Error error = evaluate(call, values))
    return error;
  if (!gpu)
    return simulate(call, values, options);

  if (Error error = checkConflicts(call, values))
    return error;
  SmallVector<int64_t, 2> offsets;
  Workspaces::Sizes sizes = getWorkspaceSizes(call, values, offsets);
  auto launchWith = [&](Workspaces::Addresses memory) -> Error {
    for (auto [index, offset] : llvm::zip_equal(call.snapshots, offsets)) {
      BoundArgument &array = call.arguments[index];
      if (Error error =
              gpu->copy(memory[0] + offset, llvm::bit_cast<void *>(array.bits),
                        array.bytes, options.stream))
        return error;
      array.bits = llvm::bit_cast<uint64_t>(memory[0] + offset);
    }
    return launch(call, values, memory, options.stream);
  };
  if (sizes == Workspaces::Sizes())
    return launchWith({});
  return workspaces->lend(options.stream, sizes, launchWith);
}

Expected<CallSizes> Executable::measure(const Call &call) const {
  SmallVector<int64_t, 128> values;
  if (Error error = evaluate(call, values))
    return error;
  SmallVector<int64_t, 2> offsets;
  auto [undefined, zeroed] = getWorkspaceSizes(call, values, offsets);
  CallSizes sizes;
  sizes.workspaceBytes = undefined + zeroed;
  llvm::BitVector seen(plan.launches.size());
  llvm::cantFail(forEachLaunch(values, [&](unsigned index, Grid grid) -> Error {
    // A launch in a loop is listed once.
    if (seen.test(index))
      return Error::success();
    seen.set(index);
    const PlanLaunch &launch = plan.launches[index];
    int64_t bytes = 0;
    for (KernelArgument argument : launch.arguments) {
      if (argument.kind != KernelArgument::Kind::Workspace)
        continue;
      const PlanWorkspace &workspace = plan.workspaces[argument.index];
      bytes += values[workspace.count] * workspace.type.bytes;
    }
    sizes.launches.push_back({launch.kernel, grid, bytes});
    return Error::success();
  }));
  return sizes;
}
