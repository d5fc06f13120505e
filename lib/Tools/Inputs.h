//===- Inputs.h - Arguments from tile-run's command line --------*- C++ -*-===//

#ifndef TILE_LIB_TOOLS_INPUTS_H
#define TILE_LIB_TOOLS_INPUTS_H

#include "HostArray.h"
#include "tile/Runtime/Kernel.h"

namespace mlir::tile {

/// An array, or else a scalar.
struct Input {
  std::optional<HostArray> array;
  Argument scalar;
};

/// One input for each parameter, from the values of --arg and --dim.
llvm::Expected<std::vector<Input>> makeInputs(const Kernel &kernel,
                                              llvm::ArrayRef<std::string> args,
                                              llvm::ArrayRef<std::string> dims,
                                              uint64_t seed);

} // namespace mlir::tile

#endif // TILE_LIB_TOOLS_INPUTS_H
