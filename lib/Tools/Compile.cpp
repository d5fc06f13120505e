//===- Compile.cpp - tile-compile -----------------------------------------===//

#include "CommandLine.h"
#include "tile/Tools/Tools.h"
#include "llvm/Support/FileSystem.h"

using namespace llvm;
using namespace mlir::tile;

static Error writeInPlace(StringRef name, StringRef contents) {
  std::error_code code;
  raw_fd_ostream os(name, code);
  if (code)
    return createFileError(name, code);
  os << contents;
  return flush(os, name);
}

/// Replaces a file in one step, once all of it is written. A link stays a link,
/// and a device or a pipe is written in place.
static Error writeFile(StringRef name, StringRef contents) {
  if (name == "-") {
    outs() << contents;
    return Error::success();
  }
  if (sys::fs::exists(name) && !sys::fs::is_regular_file(name))
    return writeInPlace(name, contents);

  SmallString<128> path;
  if (sys::fs::real_path(name, path))
    path = name;
  Expected<sys::fs::TempFile> draft =
      sys::fs::TempFile::create(path + ".%%%%%%%%");
  if (!draft)
    return createFileError(name, draft.takeError());
  raw_fd_ostream os(draft->FD, /*shouldClose=*/false);
  os << contents;
  if (Error error = flush(os, name))
    return joinErrors(std::move(error), draft->discard());
  if (Error error = draft->keep(path))
    return createFileError(name, std::move(error));
  return Error::success();
}

int mlir::tile::compileMain(int argc, char **argv) {
  KernelOptions options;
  cl::opt<Artifact> artifact(
      "emit", cl::desc("What to write"), cl::init(Artifact::CUDA),
      cl::values(clEnumValN(Artifact::CUDA, "cuda", "CUDA C (default)"),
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
  auto compile = [&](const Program &program) -> Error {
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
