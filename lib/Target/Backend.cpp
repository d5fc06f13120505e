//===- Backend.cpp - LLVM's NVPTX back end --------------------------------===//

#include "Backend.h"

#include "Libdevice.h"
#include "Peepholes.h"
#include "tile/Dialect/Architecture.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/DiagnosticPrinter.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"

using namespace llvm;
using namespace mlir::tile;

static const Target &initializeTarget(const Triple &triple) {
  LLVMInitializeNVPTXTargetInfo();
  LLVMInitializeNVPTXTarget();
  LLVMInitializeNVPTXTargetMC();
  LLVMInitializeNVPTXAsmPrinter();
  // LLVM offers 32-bit shared addresses only as a command-line option.
  cl::getRegisteredOptions()["nvptx-short-ptr"]->addOccurrence(0, "", "true");
  std::string error;
  return *TargetRegistry::lookupTarget(triple, error);
}

static std::unique_ptr<TargetMachine>
createTargetMachine(const Architecture &architecture,
                    StringRef instructionSet) {
  static const Triple kTriple("nvptx64-nvidia-cuda");
  static const Target &kTarget = initializeTarget(kTriple);

  TargetOptions options;
  options.AllowFPOpFusion = FPOpFusion::Strict;
  // The f8 conversions need PTX 8.1. Later GPUs start from a later version.
  StringRef features = architecture.sm <= 90 ? "+ptx81" : "";
  return std::unique_ptr<TargetMachine>(kTarget.createTargetMachine(
      kTriple, instructionSet, features, options, std::nullopt));
}

/// A `.sync` instruction needs its whole warp, so no pass may copy it into
/// the arms of a branch. MLIR's inline assembly has no way to say so.
static void markConvergent(Module &module) {
  for (Function &function : module)
    for (Instruction &instruction : instructions(function))
      if (auto *call = dyn_cast<CallInst>(&instruction);
          call && call->isInlineAsm() &&
          cast<InlineAsm>(call->getCalledOperand())
              ->getAsmString()
              .contains(".sync"))
        call->setConvergent();
}

static void optimize(Module &module, TargetMachine &machine) {
  LoopAnalysisManager loops;
  FunctionAnalysisManager functions;
  CGSCCAnalysisManager components;
  ModuleAnalysisManager modules;
  // The thread IR has chosen its vectors and its unrolling.
  PipelineTuningOptions tuning;
  tuning.LoopVectorization = false;
  tuning.SLPVectorization = false;
  PassBuilder builder(&machine, tuning);
  builder.registerModuleAnalyses(modules);
  builder.registerCGSCCAnalyses(components);
  builder.registerFunctionAnalyses(functions);
  builder.registerLoopAnalyses(loops);
  builder.crossRegisterProxies(loops, functions, components, modules);
  builder.buildPerModuleDefaultPipeline(OptimizationLevel::O2)
      .run(module, modules);
}

namespace {
/// Left to itself, LLVM prints each hint that it cannot follow, and ends the
/// process at an error.
struct ErrorCollector : DiagnosticHandler {
  bool handleDiagnostics(const DiagnosticInfo &info) override {
    raw_string_ostream stream(errors);
    DiagnosticPrinterRawOStream printer(stream);
    if (info.getSeverity() == DS_Error)
      info.print(printer);
    return true;
  }

  std::string errors;
};
} // namespace

Expected<std::string> mlir::tile::runBackend(Module &module,
                                             const Architecture &architecture,
                                             StringRef instructionSet,
                                             BackendOutput output) {
  auto collector = std::make_unique<ErrorCollector>();
  const std::string &errors = collector->errors;
  module.getContext().setDiagnosticHandler(std::move(collector));
  std::unique_ptr<TargetMachine> machine =
      createTargetMachine(architecture, instructionSet);
  module.setTargetTriple(machine->getTargetTriple());
  module.setDataLayout(machine->createDataLayout());
  markConvergent(module);
  if (Error error = linkLibdevice(module))
    return error;
  optimize(module, *machine);
  for (Function &function : module)
    applyPeepholes(function);

  SmallString<0> text;
  raw_svector_ostream stream(text);
  if (output == BackendOutput::LLVMIR) {
    stream << module;
    return std::string(text);
  }
  legacy::PassManager passes;
  if (machine->addPassesToEmitFile(passes, stream, nullptr,
                                   CodeGenFileType::AssemblyFile))
    return createStringError("this build of LLVM cannot print PTX");
  passes.run(module);
  if (!errors.empty())
    return createStringError("LLVM cannot make PTX of this: " + errors);
  return std::string(text);
}
