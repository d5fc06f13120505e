//===- Opt.cpp - tile-opt -------------------------------------------------===//

#include "mlir/Bytecode/BytecodeReader.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Support/FileUtilities.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "mlir/Transforms/Passes.h"
#include "tile/Conversion/Pipeline.h"
#include "tile/Dialect/Dialect.h"
#include "tile/Runtime/Screening.h"
#include "tile/Tools/Tools.h"
#include "tile/Transforms/Pipeline.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/ToolOutputFile.h"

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
  std::unique_ptr<llvm::ToolOutputFile> output =
      openOutputFile(outputName, &cause);
  if (!output)
    return refuse(cause);
  if (failed(MlirOptMain(output->os(), std::move(input), registry, config)))
    return failure();
  output->keep();
  return success();
}

int mlir::tile::optMain(int argc, char **argv) {
  DialectRegistry registry;
  registerDialects(registry);
  registerLinalgDialects(registry);
  registry.insert<LLVM::LLVMDialect, NVVM::NVVMDialect>();
  registerCanonicalizerPass();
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
