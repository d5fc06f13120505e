//===- EmitCubin.cpp - From PTX to a cubin, by ptxas ----------------------===//

#include "mlir/IR/BuiltinOps.h"
#include "tile/Dialect/Architecture.h"
#include "tile/Target/Emit.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/FileSystem.h"
#include "llvm/Support/MemoryBuffer.h"
#include "llvm/Support/Process.h"
#include "llvm/Support/Program.h"

using namespace mlir;
using namespace mlir::tile;

namespace sys = llvm::sys;

static llvm::Expected<std::string> findPtxas() {
  if (auto onPath = sys::findProgramByName("ptxas"))
    return *onPath;
  std::string folder =
      sys::Process::GetEnv("CUDA_HOME").value_or("/usr/local/cuda") + "/bin";
  if (auto inToolkit = sys::findProgramByName("ptxas", {folder}))
    return *inToolkit;
  return llvm::createStringError(
      "a cubin needs ptxas, which is neither on PATH nor in " + folder +
      "; install the CUDA toolkit or set CUDA_HOME");
}

static llvm::Expected<std::string> readFile(const std::string &path) {
  auto file = llvm::MemoryBuffer::getFile(path);
  if (!file)
    return llvm::createFileError(path, file.getError());
  return (*file)->getBuffer().str();
}

static llvm::Expected<std::string> assemble(StringRef ptx, StringRef arch) {
  llvm::Expected<std::string> ptxas = findPtxas();
  if (!ptxas)
    return ptxas.takeError();

  SmallString<128> folder;
  if (std::error_code code = sys::fs::createUniqueDirectory("tilefold", folder))
    return llvm::createStringError("cannot make a temporary folder: " +
                                   code.message());
  llvm::scope_exit cleanUp(
      [&] { std::ignore = sys::fs::remove_directories(folder); });
  std::string input = (folder + "/kernels.ptx").str();
  std::string output = (folder + "/kernels.cubin").str();
  std::string log = (folder + "/ptxas.log").str();

  if (llvm::Error error = llvm::writeToOutput(input, [&](raw_ostream &os) {
        os << ptx;
        return llvm::Error::success();
      }))
    return error;
  if (sys::ExecuteAndWait(*ptxas, {*ptxas, "-arch", arch, input, "-o", output},
                          std::nullopt, {"", log, log}) == 0)
    return readFile(output);
  llvm::Expected<std::string> messages = readFile(log);
  if (!messages)
    return messages.takeError();
  return llvm::createStringError(*ptxas + " failed:\n" + *messages);
}

FailureOr<std::string> tile::emitCubin(ModuleOp module) {
  FailureOr<std::string> ptx = emitPTX(module);
  if (failed(ptx))
    return failure();
  llvm::Expected<std::string> cubin = assemble(*ptx, getInstructionSet(module));
  if (!cubin)
    return emitError(module.getLoc(), llvm::toString(cubin.takeError()));
  return std::move(*cubin);
}
