//===- CommandLine.h - What the tools share ---------------------*- C++ -*-===//

#ifndef TILE_LIB_TOOLS_COMMANDLINE_H
#define TILE_LIB_TOOLS_COMMANDLINE_H

#include "tile/Runtime/Kernel.h"
#include "llvm/Support/CommandLine.h"

namespace mlir::tile {

struct Program {
  /// Compiles it for `use`, and then prints its warnings.
  llvm::Error
  withKernel(llvm::function_ref<llvm::Error(const Kernel &)> use) const;

  llvm::StringRef text;
  CompileOptions options;
};

/// The options that choose a kernel. LLVM keeps one table of options for the
/// whole library, so a tool's options are locals of its entry point.
struct KernelOptions {
  /// Reads the command line, with LLVM's own options hidden from --help, and
  /// runs `tool` on the program that it names. Returns the exit status.
  int runTool(int argc, char **argv, llvm::StringRef overview,
              llvm::function_ref<llvm::Error(const Program &)> tool);

  llvm::cl::OptionCategory category{"Options"};
  llvm::cl::opt<std::string> input{llvm::cl::Positional, llvm::cl::Required,
                                   llvm::cl::desc("<file.mlir, or ->"),
                                   llvm::cl::cat(category)};
  llvm::cl::opt<std::string> function{
      "function", llvm::cl::desc("The function, if the file has several"),
      llvm::cl::value_desc("name"), llvm::cl::cat(category)};
  llvm::cl::opt<std::string> arch{
      "arch",
      llvm::cl::desc("The target (default: the GPU in use, else sm_90)"),
      llvm::cl::value_desc("sm_NN"), llvm::cl::cat(category)};
  llvm::cl::opt<bool> portable{
      "portable",
      llvm::cl::desc("Use neither wgmma nor TMA, so that code for sm_90 runs "
                     "on later GPUs too"),
      llvm::cl::cat(category)};
};

/// Returns a failed write as an error; left in the stream, it would be fatal.
llvm::Error flush(llvm::raw_fd_ostream &os, llvm::StringRef name);

/// Replaces a file in one step, once all of it is written. A link stays a link,
/// and a device or a pipe is written in place.
llvm::Error writeFile(llvm::StringRef name, llvm::StringRef contents);

} // namespace mlir::tile

#endif // TILE_LIB_TOOLS_COMMANDLINE_H
