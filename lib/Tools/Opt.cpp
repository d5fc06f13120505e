//===- Opt.cpp - tile-opt -------------------------------------------------===//

#include "CommandLine.h"
#include "mlir/Bytecode/BytecodeReader.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Support/FileUtilities.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"
#include "mlir/Transforms/Passes.h"
#include "tile/Conversion/Pipeline.h"
#include "tile/Dialect/Dialect.h"
#include "tile/Runtime/Screening.h"
#include "tile/Tools/Tools.h"
#include "tile/Transforms/Pipeline.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/MemoryBuffer.h"

using namespace mlir;

static LogicalResult refuse(const Twine &message) {
  llvm::errs() << message << "\n";
  return failure();
}

/// What mlir-opt does, with the text screened first.
static LogicalResult runOnFile(StringRef inputName, StringRef outputName,
                               DialectRegistry &registry,
                               const MlirOptMainConfig &config) {
  std::string cause;
  std::unique_ptr<llvm::MemoryBuffer> input = openInputFile(inputName, &cause);
  if (!input)
    return refuse(cause);
  if (!isBytecode(*input)) {
    StringRef name = input->getBufferIdentifier();
    llvm::Expected<StringRef> text = tile::screenText(input->getBuffer(), name);
    if (!text)
      return refuse(toString(text.takeError()));
    input = llvm::MemoryBuffer::getMemBufferCopy(*text, name);
  }
  // With --split-input-file, the parts that succeed are still printed.
  if (outputName == "-")
    return MlirOptMain(llvm::outs(), std::move(input), registry, config);
  std::string output;
  llvm::raw_string_ostream os(output);
  if (failed(MlirOptMain(os, std::move(input), registry, config)))
    return failure();
  if (llvm::Error error = tile::writeFile(outputName, output))
    return refuse("error: " + toString(std::move(error)));
  return success();
}

/// Two of upstream's patterns drop a pair of index casts even if it wraps.
static std::unique_ptr<Pass> createCanonicalizer() {
  return createCanonicalizerPass(
      GreedyRewriteConfig()
          .setUseTopDownTraversal()
          .setRegionSimplificationLevel(GreedySimplifyRegionLevel::Normal),
      {"(anonymous namespace)::IndexCastOfIndexCast",
       "(anonymous namespace)::IndexCastUIOfIndexCastUI"});
}

int mlir::tile::optMain(int argc, char **argv) {
  DialectRegistry registry;
  registerDialects(registry);
  registerLinalgDialects(registry);
  registry.insert<LLVM::LLVMDialect, NVVM::NVVMDialect>();
  registerPass(createCanonicalizer);
  registerCSEPass();
  registerTransforms();
  registerConversions();
  auto [input, output] = registerAndParseCLIOptions(
      argc, argv, "Runs Tilefold's passes\n", registry);
  MlirOptMainConfig config = MlirOptMainConfig::createFromCLOptions();
  if (config.shouldShowDialects() || config.shouldListPasses())
    return asMainReturnCode(MlirOptMain(argc, argv, input, output, registry));
  llvm::InitLLVM init(argc, argv);
  return asMainReturnCode(runOnFile(input, output, registry, config));
}
