//===- FuzzCompiler.cpp - libFuzzer's way into the compiler ---------------===//
//
// Any text may be refused with an error. What the sanitizers cannot see is
// checked here: text that verifies must print and parse back, each pass must
// leave IR that verifies, and a tile program that lowers must get through every
// back end.
//
//===----------------------------------------------------------------------===//

#include "Mutator.h"
#include "Runtime/Source.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Parser/Parser.h"
#include "mlir/Pass/Pass.h"
#include "mlir/Pass/PassInstrumentation.h"
#include "mlir/Pass/PassManager.h"
#include "tile/Dialect/Ops.h"
#include "tile/Simulator/Simulator.h"
#include "tile/Target/Emit.h"
#include "tile/Target/LaunchPlan.h"
#include "tile/Transforms/Pipeline.h"
#include "tile/Transforms/Report.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace mlir::tile;

namespace {

/// How far the inputs got, which says whether the mutations are too coarse.
struct Tally {
  ~Tally() {
    std::fprintf(stderr, "inputs: %d, verified: %d, lowered: %d, emitted: %u\n",
                 inputs, verified, lowered, emitted.size());
  }

  int inputs = 0, verified = 0, lowered = 0;
  llvm::DenseSet<llvm::hash_code> emitted;
};

} // namespace

static Tally tally;
static fuzz::Mutator mutator;

static void require(bool holds, Source &source, const Twine &fault) {
  if (holds)
    return;
  llvm::errs() << "fault: " << fault << "\n"
               << source.getDiagnostics().take() << "\n";
  std::abort();
}

static std::string print(ModuleOp module) {
  std::string text;
  llvm::raw_string_ostream os(text);
  module->print(os, OpPrintingFlags().assumeVerified());
  return text;
}

static void checkRoundTrip(Source &source, StringRef text) {
  require(!!parseSourceString<ModuleOp>(text, source.getModule().getContext()),
          source, "printed IR does not parse back");
}

/// Whether it has ops that only the passes are meant to write.
static bool isHalfLowered(ModuleOp module) {
  auto find = [](Operation *op) {
    return WalkResult(failure(isa<StepOp, StorageOp, LocalIndexOp>(op)));
  };
  return module.walk(find).wasInterrupted();
}

namespace {
/// The pass manager's own verification would look like any other refusal.
struct BlameVerifier : PassInstrumentation {
  explicit BlameVerifier(Source &source) : source(source) {}

  void runAfterPassFailed(Pass *pass, Operation *op) override {
    std::string errors = source.getDiagnostics().take();
    require(!errors.empty(), source,
            pass->getArgument() + " failed without an error");
    bool isFromVerifier =
        failed(verify(op)) &&
        StringRef(errors).ends_with(source.getDiagnostics().take());
    // The verifier also holds the buffers that a pass adds to the limits.
    require(!isFromVerifier || StringRef(errors).contains(" at most ") ||
                isHalfLowered(source.getModule()),
            source, pass->getArgument() + " left invalid IR\n" + errors);
  }

  Source &source;
};
} // namespace

static LogicalResult lower(Source &source, ModuleOp module) {
  PassManager passes(module.getContext());
  passes.addInstrumentation(std::make_unique<BlameVerifier>(source));
  buildTileToThreadsPipeline(passes, PipelineOptions());
  if (failed(passes.run(module)))
    return failure();
  return LaunchPlan::read(source.getFunction(module));
}

static void takeExits(Source &source, ModuleOp lowered) {
  // Per-thread code that was written by hand can still be refused by a back
  // end.
  bool mayFail = source.isThreadIR() || isHalfLowered(source.getModule());
  require(succeeded(emitCUDA(lowered)) || mayFail, source, "no CUDA C");
  require(succeeded(emitPTX(lowered)) || mayFail, source, "no PTX");
  lowered.walk([](gpu::GPUFuncOp kernel) {
    llvm::consumeError(sim::Kernel::decode(kernel).takeError());
  });
}

static void compile(StringRef text) {
  ++tally.inputs;
  std::optional<std::unique_ptr<Source>> parsed =
      llvm::expectedToOptional(Source::parse(text, "input", ""));
  if (!parsed)
    return;
  ++tally.verified;
  Source &source = **parsed;
  checkRoundTrip(source, print(source.getModule()));

  OwningOpRef<ModuleOp> lowered = source.getModule().clone();
  bool isLowered = succeeded(lower(source, *lowered));
  std::string threadIR = isLowered ? print(*lowered) : "";
  tally.lowered += isLowered;
  // Many edits change nothing in the end, and the back ends take most of the
  // time.
  if (isLowered && !tally.emitted.insert(llvm::hash_value(threadIR)).second)
    return;
  std::ignore = reportPartials(source.getModule(), /*place=*/true);
  std::ignore = explainReductions(source.getModule());
  if (!isLowered)
    return;
  checkRoundTrip(source, threadIR);
  takeExits(source, *lowered);
}

static StringRef asText(const uint8_t *data, size_t size) {
  return llvm::toStringRef({data, size});
}

static size_t copyOut(StringRef text, uint8_t *data, size_t capacity) {
  text = text.take_front(capacity);
  llvm::copy(text, data);
  return text.size();
}

// NOLINTBEGIN(readability-identifier-naming): libFuzzer's names.
extern "C" {

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t capacity);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  compile(asText(data, size));
  return 0;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity,
                               unsigned seed) {
  constexpr unsigned kEditsPerByteFlip = 20;
  if (seed % kEditsPerByteFlip == 0)
    return LLVMFuzzerMutate(data, size, capacity);
  return copyOut(mutator.mutate(asText(data, size), seed), data, capacity);
}

size_t LLVMFuzzerCustomCrossOver(const uint8_t *data, size_t size,
                                 const uint8_t *donor, size_t donorSize,
                                 uint8_t *out, size_t capacity, unsigned seed) {
  return copyOut(
      mutator.graft(asText(data, size), asText(donor, donorSize), seed), out,
      capacity);
}
}
// NOLINTEND(readability-identifier-naming)
