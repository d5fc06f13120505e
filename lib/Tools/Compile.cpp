//===- Compile.cpp - tile-compile -----------------------------------------===//

#include "CommandLine.h"
#include "tile/Tools/Tools.h"
#include "llvm/Support/FileSystem.h"

using namespace llvm;
using namespace mlir::tile;

int mlir::tile::compileMain(int argc, char **argv) {
  KernelOptions options;
  cl::opt<Artifact> artifact(
      "emit", cl::desc("What to write"), cl::init(Artifact::CUDA),
      cl::values(clEnumValN(Artifact::CUDA, "cuda", "CUDA C (default)"),
                 clEnumValN(Artifact::Header, "header",
                            "A C header for its launchers"),
                 clEnumValN(Artifact::LLVMIR, "llvm", "LLVM IR"),
                 clEnumValN(Artifact::PTX, "ptx", "PTX"),
                 clEnumValN(Artifact::Cubin, "cubin", "A GPU binary"),
                 clEnumValN(Artifact::Report, "report",
                            "What each reduction takes, as JSON"),
                 clEnumValN(Artifact::Explanation, "explain",
                            "What happens to each reduction, in words"),
                 clEnumValN(Artifact::ThreadIR, "mlir", "The thread IR")),
      cl::cat(options.category));
  cl::opt<std::string> output(
      "o", cl::desc("Where to write (default: standard output)"),
      cl::value_desc("file"), cl::init("-"), cl::cat(options.category));

  auto write = [&](Expected<std::string> contents) {
    return contents ? writeFile(output, *contents) : contents.takeError();
  };
  auto compile = [&](Program program) -> Error {
    program.options.looksForGpu = true;
    if (sys::fs::equivalent(options.input, output))
      return createStringError("'" + output + "' is the input; name another");
    if (artifact == Artifact::Cubin && output == "-" && outs().is_displayed())
      return createStringError("a cubin is binary; name a file with -o");
    if (artifact == Artifact::Report)
      return write(Kernel::report(program.text, program.options));
    if (artifact == Artifact::Explanation)
      return write(Kernel::explain(program.text, program.options));
    return program.withKernel(
        [&](const Kernel &kernel) { return write(kernel.emit(artifact)); });
  };
  return options.runTool(argc, argv, "Compiles a tile program\n", compile);
}
