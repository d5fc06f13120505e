//===- embed.cpp - A compiler that hands its reductions to Tilefold -------===//
//
// It reads linalg, reports what each reduction will take, and prints NVVM.
//
//===----------------------------------------------------------------------===//

#include "mlir/Parser/Parser.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/Passes.h"
#include "tile/Analysis/ReductionBufferAnalysis.h"
#include "tile/Conversion/Pipeline.h"
#include "tile/Transforms/Passes.h"
#include "llvm/Support/SourceMgr.h"

using namespace mlir;

/// Costs are known once there are layouts, so this lowers a copy that far.
static LogicalResult printCosts(ModuleOp program,
                                const tile::PipelineOptions &options) {
  OwningOpRef<ModuleOp> copy = program.clone();
  PassManager passes(program.getContext());
  passes.addPass(tile::createConvertLinalgToTilePass());
  tile::buildTileToLayoutsPipeline(passes, options);
  if (failed(passes.run(*copy)))
    return failure();

  tile::ReductionBufferAnalysis analysis(*copy);
  for (const tile::ReductionBufferInfo &info : analysis.getInfos()) {
    llvm::outs() << "// '" << info.accumulator << "' takes " << info.sharedBytes
                 << " shared bytes";
    auto onOneWarp =
        tile::ReductionBufferAnalysis::whatIf(info.op, /*threads=*/32);
    if (succeeded(onOneWarp))
      llvm::outs() << ", and on one warp would take "
                   << (*onOneWarp)[info.part].sharedBytes;
    llvm::outs() << "\n";
  }
  return success();
}

int main(int argc, char **argv) {
  if (argc != 2) {
    llvm::errs() << "usage: embed FILE.mlir\n";
    return EXIT_FAILURE;
  }
  DialectRegistry registry;
  tile::registerDialects(registry);
  tile::registerLinalgDialects(registry);
  MLIRContext context(registry);
  llvm::SourceMgr sources;
  SourceMgrDiagnosticHandler diagnostics(sources, &context);
  auto module = parseSourceFile<ModuleOp>(argv[1], sources, &context);
  if (!module)
    return EXIT_FAILURE;

  tile::PipelineOptions options;
  options.arch = "sm_90";
  PassManager passes(&context);
  passes.addPass(createCanonicalizerPass());
  passes.addPass(tile::createConvertLinalgToTilePass());
  tile::buildTileToNVVMPipeline(passes, options);
  if (failed(printCosts(*module, options)) || failed(passes.run(*module)))
    return EXIT_FAILURE;
  module->print(llvm::outs());
  return EXIT_SUCCESS;
}
