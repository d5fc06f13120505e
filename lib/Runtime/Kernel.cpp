//===- Kernel.cpp - Compiles a function and calls it ----------------------===//

#include "tile/Runtime/Kernel.h"

#include "CachedSteps.h"
#include "Executable.h"
#include "Overlaps.h"
#include "Presets.h"
#include "Specializer.h"
#include "mlir/Pass/PassManager.h"
#include "tile/Dialect/CallAnnotations.h"
#include "tile/Target/Emit.h"
#include "tile/Transforms/Pipeline.h"
#include "tile/Transforms/Report.h"

#include <atomic>
#include <deque>

using namespace mlir;
using namespace mlir::tile;
using llvm::Error;
using llvm::Expected;

static Expected<Architecture> parseArch(const Twine &name) {
  Expected<Architecture> arch = Architecture::parse(name.str());
  if (!arch)
    return llvm::make_error<CompileError>("error: " +
                                          toString(arch.takeError()));
  return arch;
}

static Architecture getDefaultArch(bool looksForGpu) {
  if (std::optional<int> sm = Gpu::getSMInUse(looksForGpu))
    if (std::optional<Architecture> arch =
            llvm::expectedToOptional(getNearestArch(*sm)))
      return *arch;
  return llvm::cantFail(Architecture::parse(kDefaultArch));
}

static OwningOpRef<ModuleOp> copyFor(const Source &source,
                                     const Architecture &arch) {
  OwningOpRef<ModuleOp> copy = source.getModule().clone();
  (*copy)->setAttr(kArchAttr, StringAttr::get(copy->getContext(), arch.name));
  if (arch.isPortable)
    (*copy)->setAttr(kPortableAttr, UnitAttr::get(copy->getContext()));
  return copy;
}

/// Lowers `module`, which `copyFor` has made, in place.
static Error lower(Source &source, ModuleOp module, Cache *cache) {
  PipelineOptions options;
  options.arch = Architecture::of(module).name.str();
  PassManager passes(module.getContext());
  buildTileToThreadsPipeline(passes, options);
  return source.diagnose(
      [&] { return cached::runPasses(cache, passes, module); });
}

static bool isReport(Artifact artifact) {
  return artifact == Artifact::Report || artifact == Artifact::Explanation;
}

class Kernel::Impl {
public:
  /// What a variant is compiled from, beside the source.
  struct Recipe {
    Specialization specialization;
    Architecture target;
    /// What the GPU has, if it is not what is usual for the target.
    std::optional<int64_t> largestCluster = {}, multiprocessors = {};
  };

  struct Variant {
    Backend backend;
    /// Null for the simulator.
    const Gpu *gpu;
    Recipe recipe;
    Executable executable;
    const Variant *older;
  };

  Error parse(StringRef text, const CompileOptions &options);
  Error compile(StringRef text, const CompileOptions &options);

  StringRef getArch() const { return arch.name; }
  const Signature &getSignature() const { return signature; }

  Error declareOutputs(ArrayRef<unsigned> outputs);
  std::string takeWarnings();
  Expected<std::string> emit(Artifact artifact);
  Expected<std::string> emit(Artifact artifact, const Recipe &recipe,
                             const CallSizes &sizes);
  /// Binds `call`, and finds or builds the variant for it.
  Expected<const Variant &> prepare(ArrayRef<Argument> arguments,
                                    const RunOptions &options, Call &call);

private:
  Error chooseArch(StringRef requested);
  /// These make `source` and `lowered`, unless they are there.
  Error restoreSource();
  Error restoreLowered();
  Expected<Signature> readSignature();
  const Variant *findVariant(const Call &call, const Gpu *gpu,
                             ArrayRef<Traits> specialization) const;
  Expected<const Variant *> addVariant(const Call &call, Gpu *gpu,
                                       ArrayRef<Traits> specialization);
  Expected<Architecture> chooseTarget(const Call &call, const Gpu *gpu) const;
  /// A copy of the source, not yet lowered.
  OwningOpRef<ModuleOp> specialize(const Recipe &recipe) const;
  Expected<Executable> build(const Recipe &recipe, Backend backend, Gpu *gpu);
  /// `module` is lowered, unless the artifact is a report.
  Expected<std::string> print(Artifact artifact, ModuleOp module,
                              const CallSizes *sizes);

  Architecture arch{};
  /// Otherwise each GPU gets code for its own architecture.
  bool isArchFixed = false;
  std::string text;
  CompileOptions options;
  Signature signature;
  std::optional<Specializer> specializer;
  Overlaps overlaps;
  Presets presets;

  /// Guards the IR, its diagnostics and `variants`.
  std::mutex mutex;
  std::shared_ptr<Diagnostics> diagnostics = std::make_shared<Diagnostics>();
  /// The IR's context is far larger than all the rest, and most kernels need
  /// one variant. So it goes whenever a variant has been built.
  std::unique_ptr<Source> source;
  /// The thread IR of the program as it is declared.
  OwningOpRef<ModuleOp> lowered;
  std::deque<Variant> variants;
  /// A variant never changes once linked, so calls search without the lock.
  std::atomic<const Variant *> newest = nullptr;
};

Error Kernel::Impl::chooseArch(StringRef requested) {
  if (auto own = source->getModule()->getAttrOfType<StringAttr>(kArchAttr)) {
    if (!requested.empty() && requested != own.getValue())
      return source->diagnose([&]() -> LogicalResult {
        return source->getModule().emitError("the module's tile.arch is ")
               << own.getValue() << ", but " << requested << " is asked for";
      });
    requested = own.getValue();
  }
  isArchFixed = !requested.empty();
  if (isArchFixed)
    return parseArch(requested).moveInto(arch);
  arch = getDefaultArch(options.looksForGpu);
  return Error::success();
}

Error Kernel::Impl::restoreSource() {
  if (source)
    return Error::success();
  return Source::parse(text, options.fileName, options.function, diagnostics)
      .moveInto(source);
}

Error Kernel::Impl::restoreLowered() {
  if (Error error = restoreSource(); error || lowered)
    return error;
  OwningOpRef<ModuleOp> copy = copyFor(*source, arch);
  if (Error error = lower(*source, *copy, options.cache.get()))
    return error;
  lowered = std::move(copy);
  return Error::success();
}

Error Kernel::Impl::parse(StringRef text, const CompileOptions &options) {
  this->text = text;
  this->options = options;
  if (Error error = restoreSource())
    return error;
  Error error = chooseArch(options.arch);
  arch.isPortable = options.isPortable;
  return error;
}

Expected<Signature> Kernel::Impl::readSignature() {
  if (options.isLazy) {
    func::FuncOp function = source->getFunction();
    auto arguments = source->produce([&] { return readArguments(function); });
    if (!arguments)
      return arguments.takeError();
    return Signature(function.getName().str(), *arguments);
  }
  if (Error error = restoreLowered())
    return error;
  Expected<LaunchPlan> plan = source->produce(
      [&] { return LaunchPlan::read(source->getFunction(*lowered)); });
  if (!plan)
    return plan.takeError();
  return Signature(*plan);
}

Error Kernel::Impl::compile(StringRef text, const CompileOptions &options) {
  if (Error error = parse(text, options))
    return error;
  if (Error error = readSignature().moveInto(signature))
    return error;
  specializer.emplace(source->getFunction(), signature.getParameters(),
                      source->isThreadIR());
  if (!source->isThreadIR())
    overlaps = Overlaps(source->getFunction(), signature.getParameters());
  return Error::success();
}

Error Kernel::Impl::declareOutputs(ArrayRef<unsigned> outputs) {
  ArrayRef<PlanArgument> parameters = signature.getParameters();
  for (unsigned index : outputs)
    if (index >= parameters.size() || !parameters[index].isBuffer)
      return llvm::make_error<ArgumentValueError>(
          llvm::formatv("'{0}' has no array argument at index {1}",
                        signature.getName(), index));
  if (Error error = restoreSource())
    return error;
  // A result is written whole.
  auto others = llvm::filter_to_vector(
      outputs, [&](unsigned index) { return !parameters[index].isResult; });
  return Presets::plan(*source, others).moveInto(presets);
}

std::string Kernel::Impl::takeWarnings() {
  if (diagnostics->empty())
    return {};
  std::scoped_lock lock(mutex);
  return diagnostics->take();
}

Expected<std::string> Kernel::Impl::print(Artifact artifact, ModuleOp module,
                                          const CallSizes *sizes) {
  return source->produce([&]() -> FailureOr<std::string> {
    switch (artifact) {
    case Artifact::ThreadIR: {
      presets.annotate(source->getFunction(module));
      std::string printed;
      llvm::raw_string_ostream os(printed);
      module.print(os, OpPrintingFlags().printNameLocAsPrefix());
      return printed;
    }
    case Artifact::CUDA:
      return emitCUDA(module);
    case Artifact::Header:
      return emitHeader(module);
    case Artifact::LLVMIR:
      return emitLLVMIR(module);
    case Artifact::PTX:
      return cached::emitPTX(options.cache.get(), module);
    case Artifact::Cubin:
      return emitCubin(module);
    case Artifact::Report:
      return reportPartials(module, /*place=*/true, sizes);
    case Artifact::Explanation:
      return explainReductions(module, sizes);
    }
    llvm_unreachable("unknown artifact");
  });
}

Expected<std::string> Kernel::Impl::emit(Artifact artifact) {
  std::scoped_lock lock(mutex);
  if (Error error = isReport(artifact) ? restoreSource() : restoreLowered())
    return error;
  if (isReport(artifact))
    return print(artifact, *copyFor(*source, arch), /*sizes=*/nullptr);
  return print(artifact, *lowered, /*sizes=*/nullptr);
}

Expected<std::string> Kernel::Impl::emit(Artifact artifact,
                                         const Recipe &recipe,
                                         const CallSizes &sizes) {
  std::scoped_lock lock(mutex);
  if (Error error = restoreSource())
    return error;
  OwningOpRef<ModuleOp> copy = specialize(recipe);
  if (!isReport(artifact))
    if (Error error = lower(*source, *copy, options.cache.get()))
      return error;
  return print(artifact, *copy, &sizes);
}

Expected<Architecture> Kernel::Impl::chooseTarget(const Call &call,
                                                  const Gpu *gpu) const {
  if (!gpu)
    return arch;
  Expected<Architecture> target =
      isArchFixed ? arch : getNearestArch(gpu->getSM());
  if (!target)
    return target;
  if (target->sm > gpu->getSM())
    return llvm::make_error<ArgumentValueError>(llvm::formatv(
        "'{0}' is compiled for {1}, but GPU {2} is sm_{3}", signature.getName(),
        arch.name, call.device, gpu->getSM()));
  target->isPortable = arch.isPortable || target->sm < gpu->getSM();
  return target;
}

OwningOpRef<ModuleOp> Kernel::Impl::specialize(const Recipe &recipe) const {
  OwningOpRef<ModuleOp> copy = copyFor(*source, recipe.target);
  specializer->apply(recipe.specialization, source->getFunction(*copy));
  for (auto [name, number] :
       {std::pair(kLargestClusterAttr, recipe.largestCluster),
        std::pair(kMultiprocessorsAttr, recipe.multiprocessors)})
    if (number)
      (*copy)->setAttr(name, Builder(*copy).getI64IntegerAttr(*number));
  return copy;
}

Expected<Executable> Kernel::Impl::build(const Recipe &recipe, Backend backend,
                                         Gpu *gpu) {
  Cache *cache = options.cache.get();
  bool isAsDeclared =
      llvm::all_of(recipe.specialization,
                   [](const Traits &traits) { return traits == Traits(); });
  if (isAsDeclared && recipe.target.sm == arch.sm &&
      recipe.target.hasWarpgroups() == arch.hasWarpgroups() &&
      !recipe.largestCluster && !recipe.multiprocessors) {
    if (Error error = restoreLowered())
      return error;
    return Executable::build(*source, *lowered, backend, gpu, cache);
  }

  if (Error error = restoreSource())
    return error;
  OwningOpRef<ModuleOp> copy = specialize(recipe);
  if (Error error = lower(*source, *copy, cache))
    return error;
  return Executable::build(*source, *copy, backend, gpu, cache);
}

const Kernel::Impl::Variant *
Kernel::Impl::findVariant(const Call &call, const Gpu *gpu,
                          ArrayRef<Traits> specialization) const {
  for (const Variant *variant = newest.load(std::memory_order_acquire); variant;
       variant = variant->older)
    if (variant->backend == call.backend && variant->gpu == gpu &&
        llvm::equal(variant->recipe.specialization, specialization))
      return variant;
  return nullptr;
}

Expected<const Kernel::Impl::Variant *>
Kernel::Impl::addVariant(const Call &call, Gpu *gpu,
                         ArrayRef<Traits> specialization) {
  std::scoped_lock lock(mutex);
  // Another thread may have added it while this one waited.
  if (const Variant *variant = findVariant(call, gpu, specialization))
    return variant;

  Expected<Architecture> target = chooseTarget(call, gpu);
  if (!target)
    return target.takeError();
  Recipe recipe = {Specialization(specialization), *target};
  if (gpu && gpu->getMultiprocessors() != target->multiprocessors)
    recipe.multiprocessors = gpu->getMultiprocessors();
  // What the driver allows depends on the kernel, so it is asked of each try.
  while (true) {
    Expected<Executable> executable = build(recipe, call.backend, gpu);
    if (!executable)
      return executable.takeError();
    std::optional<int64_t> limit = executable->findClusterLimit();
    if (!limit) {
      variants.push_back(
          {call.backend, gpu, recipe, std::move(*executable), newest.load()});
      break;
    }
    if (source->isThreadIR())
      return llvm::make_error<ArgumentValueError>(llvm::formatv(
          "GPU {0} takes clusters of at most {1} blocks here, but the thread "
          "IR of '{2}' has a larger one; compile the tile program instead",
          call.device, *limit, signature.getName()));
    recipe.largestCluster = llvm::bit_floor<uint64_t>(*limit);
  }
  newest.store(&variants.back(), std::memory_order_release);
  lowered = nullptr;
  source = nullptr;
  return &variants.back();
}

Expected<const Kernel::Impl::Variant &>
Kernel::Impl::prepare(ArrayRef<Argument> arguments, const RunOptions &options,
                      Call &call) {
  if (Error error = signature.bind(arguments, options.backend, call))
    return error;
  Specialization specialization;
  if (Error error = specializer->observe(call, specialization))
    return error;
  overlaps.resolve(call);
  if (Error error = presets.select(call))
    return error;
  if (options.keepsUnwritten)
    llvm::erase_if(call.presets, std::mem_fn(&Preset::isUndefined));
  Gpu *gpu = nullptr;
  if (call.backend != Backend::Sim) {
    Expected<Gpu &> opened = Gpu::get(call.device, options.stream);
    if (!opened)
      return opened.takeError();
    gpu = &*opened;
  }
  const Variant *variant = findVariant(call, gpu, specialization);
  if (!variant)
    if (Error error = addVariant(call, gpu, specialization).moveInto(variant))
      return error;
  return *variant;
}

Kernel::Kernel(std::unique_ptr<Impl> impl) : impl(std::move(impl)) {}

Kernel::~Kernel() = default;

Expected<std::unique_ptr<Kernel>>
Kernel::compile(StringRef source, const CompileOptions &options) {
  auto impl = std::make_unique<Impl>();
  if (Error error = impl->compile(source, options))
    return error;
  return std::unique_ptr<Kernel>(new Kernel(std::move(impl)));
}

Expected<std::string> Kernel::report(StringRef source,
                                     const CompileOptions &options) {
  Impl impl;
  if (Error error = impl.parse(source, options))
    return error;
  return impl.emit(Artifact::Report);
}

Expected<std::string> Kernel::explain(StringRef source,
                                      const CompileOptions &options) {
  Impl impl;
  if (Error error = impl.parse(source, options))
    return error;
  return impl.emit(Artifact::Explanation);
}

Error Kernel::declareOutputs(ArrayRef<unsigned> outputs) {
  return impl->declareOutputs(outputs);
}

StringRef Kernel::getName() const { return impl->getSignature().getName(); }

StringRef Kernel::getArch() const { return impl->getArch(); }

ArrayRef<PlanArgument> Kernel::getParameters() const {
  return impl->getSignature().getParameters();
}

std::string Kernel::takeWarnings() const { return impl->takeWarnings(); }

Expected<std::string> Kernel::emit(Artifact artifact) const {
  return impl->emit(artifact);
}

Expected<std::string> Kernel::emit(Artifact artifact,
                                   ArrayRef<Argument> arguments,
                                   const RunOptions &options) const {
  Call call;
  auto variant = impl->prepare(arguments, options, call);
  if (!variant)
    return variant.takeError();
  Expected<CallSizes> sizes = variant->executable.measure(call);
  if (!sizes)
    return sizes.takeError();
  return impl->emit(artifact, variant->recipe, *sizes);
}

Expected<SmallVector<int64_t>>
Kernel::inferShape(unsigned index, ArrayRef<Argument> arguments) const {
  return impl->getSignature().inferShape(index, arguments);
}

Error Kernel::run(ArrayRef<Argument> arguments,
                  const RunOptions &options) const {
  Call call;
  auto variant = impl->prepare(arguments, options, call);
  return variant ? variant->executable.run(call, options) : variant.takeError();
}

Expected<int64_t> Kernel::getWorkspaceBytes(ArrayRef<Argument> arguments,
                                            const RunOptions &options) const {
  Call call;
  auto variant = impl->prepare(arguments, options, call);
  if (!variant)
    return variant.takeError();
  Expected<CallSizes> sizes = variant->executable.measure(call);
  if (!sizes)
    return sizes.takeError();
  return sizes->workspaceBytes;
}

Expected<int64_t> Kernel::getPresetBytes(ArrayRef<Argument> arguments,
                                         const RunOptions &options) const {
  Call call;
  if (Error error = impl->prepare(arguments, options, call).takeError())
    return error;
  int64_t bytes = 0;
  for (const Preset &preset : call.presets)
    bytes += static_cast<int64_t>(call.arguments[preset.argument].bytes);
  return bytes;
}
