//===- Kernel.cpp - Compiles a function and calls it ----------------------===//

#include "tile/Runtime/Kernel.h"

#include "CachedSteps.h"
#include "Executable.h"
#include "Specializer.h"
#include "mlir/Pass/PassManager.h"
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

Architecture tile::getDefaultArch() {
  if (std::optional<int> sm = Gpu::getSMInUse())
    if (std::optional<Architecture> arch =
            llvm::expectedToOptional(parseArch("sm_" + Twine(*sm))))
      return *arch;
  return llvm::cantFail(Architecture::parse(kDefaultArch));
}

/// Lowers `module`, a copy of the source's, in place.
static Error lower(Source &source, ModuleOp module, const Architecture &arch,
                   Cache *cache) {
  module->setAttr(kArchAttr, StringAttr::get(module.getContext(), arch.name));
  PipelineOptions options;
  options.arch = arch.name.str();
  PassManager passes(module.getContext());
  buildTileToThreadsPipeline(passes, options);
  return source.diagnose(
      [&] { return cached::runPasses(cache, passes, module); });
}

class Kernel::Impl {
public:
  Error parse(StringRef text, const CompileOptions &options);
  Error compile(StringRef text, const CompileOptions &options);

  StringRef getArch() const { return arch.name; }
  const Signature &getSignature() const { return signature; }

  std::string takeWarnings();
  Expected<std::string> emit(Artifact artifact);
  /// Binds `call`, and finds or builds the variant for it.
  Expected<const Executable &> prepare(ArrayRef<Argument> arguments,
                                       const RunOptions &options, Call &call);

private:
  struct Variant {
    Backend backend;
    int device;
    Specialization specialization;
    Executable executable;
    const Variant *older;
  };

  Error chooseArch(StringRef requested);
  const Variant *findVariant(const Call &call,
                             ArrayRef<Traits> specialization) const;
  Expected<const Variant *> addVariant(const Call &call,
                                       ArrayRef<Traits> specialization);
  Expected<Executable> build(const Call &call, ArrayRef<Traits> specialization);

  Architecture arch{};
  /// Otherwise each GPU gets code for its own architecture.
  bool isArchFixed = false;
  std::shared_ptr<Cache> cache;
  Signature signature;
  std::optional<Specializer> specializer;

  /// Guards the IR, its diagnostics and `variants`.
  std::mutex mutex;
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
  arch = getDefaultArch();
  return Error::success();
}

Error Kernel::Impl::parse(StringRef text, const CompileOptions &options) {
  if (Error error = Source::parse(text, options.fileName, options.function)
                        .moveInto(source))
    return error;
  return chooseArch(options.arch);
}

Error Kernel::Impl::compile(StringRef text, const CompileOptions &options) {
  if (Error error = parse(text, options))
    return error;
  cache = options.cache;
  lowered = source->getModule().clone();
  if (Error error = lower(*source, *lowered, arch, cache.get()))
    return error;

  Expected<LaunchPlan> plan = source->produce(
      [&] { return LaunchPlan::read(source->getFunction(*lowered)); });
  if (!plan)
    return plan.takeError();
  signature = Signature(plan->name, plan->arguments);
  specializer.emplace(source->getFunction(), signature.getParameters(),
                      source->isThreadIR());
  return Error::success();
}

std::string Kernel::Impl::takeWarnings() {
  if (source->getDiagnostics().empty())
    return {};
  std::scoped_lock lock(mutex);
  return source->getDiagnostics().take();
}

Expected<std::string> Kernel::Impl::emit(Artifact artifact) {
  std::scoped_lock lock(mutex);
  return source->produce([&]() -> FailureOr<std::string> {
    switch (artifact) {
    case Artifact::ThreadIR: {
      std::string text;
      llvm::raw_string_ostream os(text);
      lowered->print(os, OpPrintingFlags().printNameLocAsPrefix());
      return text;
    }
    case Artifact::CUDA:
      return emitCUDA(*lowered);
    case Artifact::LLVMIR:
      return emitLLVMIR(*lowered);
    case Artifact::PTX:
      return cached::emitPTX(cache.get(), *lowered);
    case Artifact::Cubin:
      return emitCubin(*lowered);
    case Artifact::Report:
    case Artifact::Explanation: {
      OwningOpRef<ModuleOp> copy = source->getModule().clone();
      (*copy)->setAttr(kArchAttr,
                       StringAttr::get(copy->getContext(), arch.name));
      return artifact == Artifact::Report
                 ? reportPartials(*copy, /*place=*/true)
                 : explainReductions(*copy);
    }
    }
    llvm_unreachable("unknown artifact");
  });
}

Expected<Executable> Kernel::Impl::build(const Call &call,
                                         ArrayRef<Traits> specialization) {
  Gpu *gpu = nullptr;
  Architecture target = arch;
  if (call.backend != Backend::Sim) {
    Expected<Gpu &> opened = Gpu::get(call.device);
    if (!opened)
      return opened.takeError();
    gpu = &*opened;
    if (!isArchFixed)
      if (Error error = parseArch("sm_" + Twine(gpu->getSM())).moveInto(target))
        return error;
    if (target.sm > gpu->getSM())
      return llvm::make_error<ArgumentValueError>(llvm::formatv(
          "'{0}' is compiled for {1}, but GPU {2} is sm_{3}",
          signature.getName(), target.name, call.device, gpu->getSM()));
  }

  bool isAsDeclared = llvm::all_of(
      specialization, [](const Traits &traits) { return traits == Traits(); });
  if (isAsDeclared && target.sm == arch.sm)
    return Executable::build(*source, *lowered, call.backend, gpu, cache.get());

  OwningOpRef<ModuleOp> copy = source->getModule().clone();
  specializer->apply(specialization, source->getFunction(*copy));
  if (Error error = lower(*source, *copy, target, cache.get()))
    return error;
  return Executable::build(*source, *copy, call.backend, gpu, cache.get());
}

const Kernel::Impl::Variant *
Kernel::Impl::findVariant(const Call &call,
                          ArrayRef<Traits> specialization) const {
  for (const Variant *variant = newest.load(std::memory_order_acquire); variant;
       variant = variant->older)
    if (variant->backend == call.backend && variant->device == call.device &&
        llvm::equal(variant->specialization, specialization))
      return variant;
  return nullptr;
}

Expected<const Kernel::Impl::Variant *>
Kernel::Impl::addVariant(const Call &call, ArrayRef<Traits> specialization) {
  std::scoped_lock lock(mutex);
  // Another thread may have added it while this one waited.
  if (const Variant *variant = findVariant(call, specialization))
    return variant;
  Expected<Executable> executable = build(call, specialization);
  if (!executable)
    return executable.takeError();
  variants.push_back({call.backend, call.device, Specialization(specialization),
                      std::move(*executable), newest.load()});
  newest.store(&variants.back(), std::memory_order_release);
  return &variants.back();
}

Expected<const Executable &> Kernel::Impl::prepare(ArrayRef<Argument> arguments,
                                                   const RunOptions &options,
                                                   Call &call) {
  if (Error error = signature.bind(arguments, options.backend, call))
    return error;
  Specialization specialization;
  if (Error error = specializer->observe(call, specialization))
    return error;
  const Variant *variant = findVariant(call, specialization);
  if (!variant)
    if (Error error = addVariant(call, specialization).moveInto(variant))
      return error;
  return variant->executable;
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

StringRef Kernel::getName() const { return impl->getSignature().getName(); }

StringRef Kernel::getArch() const { return impl->getArch(); }

ArrayRef<PlanArgument> Kernel::getParameters() const {
  return impl->getSignature().getParameters();
}

std::string Kernel::takeWarnings() const { return impl->takeWarnings(); }

Expected<std::string> Kernel::emit(Artifact artifact) const {
  return impl->emit(artifact);
}

Expected<SmallVector<int64_t>>
Kernel::inferShape(unsigned index, ArrayRef<Argument> arguments) const {
  return impl->getSignature().inferShape(index, arguments);
}

Error Kernel::run(ArrayRef<Argument> arguments,
                  const RunOptions &options) const {
  Call call;
  Expected<const Executable &> executable =
      impl->prepare(arguments, options, call);
  return executable ? executable->run(call, options) : executable.takeError();
}

Expected<int64_t> Kernel::getWorkspaceBytes(ArrayRef<Argument> arguments,
                                            const RunOptions &options) const {
  Call call;
  Expected<const Executable &> executable =
      impl->prepare(arguments, options, call);
  if (!executable)
    return executable.takeError();
  return executable->getWorkspaceBytes(call);
}
