//===- KernelNames.h - The symbols of kernels -------------------*- C++ -*-===//

#ifndef TILE_LIB_TRANSFORMS_KERNELNAMES_H
#define TILE_LIB_TRANSFORMS_KERNELNAMES_H

#include "tile/Dialect/Ops.h"
#include "llvm/ADT/StringSet.h"

namespace mlir::tile {

/// Gives launches symbols that PTX and C take as they are.
class KernelNames {
public:
  void reserve(StringRef symbol) { taken.insert(symbol); }
  std::string choose(LaunchOp launch);

private:
  llvm::StringSet<> taken;
};

} // namespace mlir::tile

#endif // TILE_LIB_TRANSFORMS_KERNELNAMES_H
