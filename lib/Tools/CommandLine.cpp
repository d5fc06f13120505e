//===- CommandLine.cpp - What the tools share -----------------------------===//

#include "CommandLine.h"

#include "tile/Simulator/Simulator.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/InitLLVM.h"
#include "llvm/Support/MemoryBuffer.h"

using namespace llvm;
using namespace mlir::tile;

Error Program::withKernel(function_ref<Error(const Kernel &)> use) const {
  Expected<std::unique_ptr<Kernel>> kernel = Kernel::compile(text, options);
  if (!kernel)
    return kernel.takeError();
  Error error = use(**kernel);
  if (std::string warnings = (*kernel)->takeWarnings(); !warnings.empty())
    errs() << warnings << "\n";
  return error;
}

Error mlir::tile::flush(raw_fd_ostream &os, StringRef name) {
  os.flush();
  std::error_code code = os.error();
  os.clear_error();
  return code ? createFileError(name, code) : Error::success();
}

static Error writeInPlace(StringRef name, StringRef contents) {
  std::error_code code;
  raw_fd_ostream os(name, code);
  if (code)
    return createFileError(name, code);
  os << contents;
  return flush(os, name);
}

Error mlir::tile::writeFile(StringRef name, StringRef contents) {
  if (name == "-") {
    outs() << contents;
    return flush(outs(), "standard output");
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
  if (ErrorOr<sys::fs::perms> old = sys::fs::getPermissions(path))
    std::ignore = sys::fs::setPermissions(draft->FD, *old);
  raw_fd_ostream os(draft->FD, /*shouldClose=*/false);
  os << contents;
  if (Error error = flush(os, name))
    return joinErrors(std::move(error), draft->discard());
  if (Error error = draft->keep(path))
    return createFileError(name, std::move(error));
  return Error::success();
}

int KernelOptions::runTool(int argc, char **argv, StringRef overview,
                           function_ref<Error(const Program &)> tool) {
  InitLLVM init(argc, argv);
  setBugReportMsg("Tilefold crashed. Please report it, with the input.\n");
  cl::SetVersionPrinter(
      [](raw_ostream &os) { os << "Tilefold " TILEFOLD_VERSION "\n"; });
  cl::HideUnrelatedOptions(category);
  cl::ParseCommandLineOptions(argc, argv, overview);

  auto run = [&]() -> Error {
    ErrorOr<std::unique_ptr<MemoryBuffer>> file =
        MemoryBuffer::getFileOrSTDIN(input);
    if (!file)
      return createFileError(input, file.getError());
    Error error = tool({(*file)->getBuffer(),
                        {.fileName = (*file)->getBufferIdentifier().str(),
                         .function = function,
                         .arch = arch,
                         .isPortable = portable}});
    return error ? std::move(error) : flush(outs(), "standard output");
  };
  Error error = run();
  if (!error)
    return EXIT_SUCCESS;
  // These come with their place and their severity.
  bool isDiagnostic =
      error.isA<CompileError>() || error.isA<sim::SimulationError>();
  errs() << (isDiagnostic ? "" : "error: ") << toString(std::move(error))
         << "\n";
  return EXIT_FAILURE;
}
