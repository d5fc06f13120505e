//===- CachedSteps.cpp - The costly steps of compiling, cached ------------===//

#include "CachedSteps.h"

#include "NVRTC.h"
#include "mlir/Bytecode/BytecodeReader.h"
#include "mlir/Bytecode/BytecodeWriter.h"
#include "tile/Dialect/Ops.h"
#include "tile/Target/Emit.h"
#include "llvm/Support/MemoryBufferRef.h"

using namespace mlir;
using namespace mlir::tile;

/// Keeps the locations, which name the buffers and place the simulator's
/// faults.
static std::string writeModule(ModuleOp module) {
  std::string bytes;
  llvm::raw_string_ostream os(bytes);
  // Only a request for another version of the bytecode can fail.
  std::ignore = writeBytecodeToFile(module, os);
  return bytes;
}

/// Gives `module` the contents of the one in `bytes`, or else leaves it alone.
static LogicalResult readModule(StringRef bytes, ModuleOp module) {
  ScopedDiagnosticHandler silence(module.getContext(), [](Diagnostic &) {});
  ParserConfig config(module.getContext(), /*verifyAfterParse=*/false);
  Block block;
  if (failed(readBytecodeFile({bytes, "cache"}, &block, config)))
    return failure();
  auto stored = cast<ModuleOp>(block.front());
  module->setAttrs(stored->getAttrDictionary());
  module.getBodyRegion().takeBody(stored.getBodyRegion());
  return success();
}

LogicalResult cached::runPasses(Cache *cache, PassManager &passes,
                                ModuleOp module) {
  if (!cache)
    return passes.run(module);
  std::string pipeline;
  llvm::raw_string_ostream os(pipeline);
  passes.printAsTextualPipeline(os);
  Cache::Key key({"passes", pipeline, writeModule(module)});
  if (std::optional<std::string> bytes = cache->find(key))
    if (succeeded(readModule(*bytes, module)))
      return success();

  bool hasWarned = false;
  ScopedDiagnosticHandler watch(module.getContext(), [&](Diagnostic &) {
    hasWarned = true;
    return failure(); // Leaves it to the next handler.
  });
  if (failed(passes.run(module)))
    return failure();
  if (!hasWarned)
    cache->store(key, writeModule(module));
  return success();
}

FailureOr<std::string> cached::emitPTX(Cache *cache, ModuleOp lowered) {
  if (!cache)
    return tile::emitPTX(lowered);
  // PTX has no locations but those of assertions, so any other kernel that
  // moves in its file keeps this key.
  std::string text;
  llvm::raw_string_ostream os(text);
  lowered->print(os, OpPrintingFlags().printGenericOpForm().useLocalScope());
  lowered.walk([&](AssertOp op) { os << op.getLoc(); });
  Cache::Key key({"ptx", text});
  if (std::optional<std::string> ptx = cache->find(key))
    return std::move(*ptx);

  FailureOr<std::string> ptx = tile::emitPTX(lowered);
  if (succeeded(ptx))
    cache->store(key, *ptx);
  return ptx;
}

llvm::Expected<std::string> cached::compileWithNVRTC(Cache *cache,
                                                     const std::string &source,
                                                     StringRef target,
                                                     bool toPTX) {
  if (!cache)
    return tile::compileWithNVRTC(source, target, toPTX);
  llvm::Expected<std::string> version = getNVRTCVersion();
  if (!version)
    return version;
  Cache::Key key({"nvrtc", *version, target, toPTX ? "ptx" : "cubin", source});
  if (std::optional<std::string> image = cache->find(key))
    return std::move(*image);

  llvm::Expected<std::string> image =
      tile::compileWithNVRTC(source, target, toPTX);
  if (image)
    cache->store(key, *image);
  return image;
}
