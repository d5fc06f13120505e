//===- Plugin.cpp - The dialect and the passes, for mlir-opt --------------===//

#include "mlir/Tools/Plugins/DialectPlugin.h"
#include "mlir/Tools/Plugins/PassPlugin.h"
#include "tile/Conversion/Pipeline.h"
#include "tile/Dialect/Dialect.h"

#include <mutex>

using namespace mlir;

/// Both of mlir-opt's options may load the one library.
static void registerPasses() {
  static std::once_flag once;
  std::call_once(once, [] {
    tile::registerTransforms();
    tile::registerConversions();
  });
}

extern "C" LLVM_ATTRIBUTE_WEAK DialectPluginLibraryInfo
mlirGetDialectPluginInfo() {
  return {MLIR_PLUGIN_API_VERSION, "Tilefold", TILEFOLD_VERSION,
          [](DialectRegistry *registry) {
            tile::registerDialects(*registry);
            registerPasses();
          }};
}

extern "C" LLVM_ATTRIBUTE_WEAK PassPluginLibraryInfo mlirGetPassPluginInfo() {
  return {MLIR_PLUGIN_API_VERSION, "Tilefold", TILEFOLD_VERSION,
          registerPasses};
}
