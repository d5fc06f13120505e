//===- Assertions.h - What a failed assertion prints on a GPU ---*- C++ -*-===//

#ifndef TILE_CONVERSION_ASSERTIONS_H
#define TILE_CONVERSION_ASSERTIONS_H

#include "tile/Dialect/Ops.h"

#include <string>

namespace mlir::tile {

/// The arguments of CUDA's `__assertfail`. Neither string holds a null.
struct AssertionText {
  static AssertionText get(AssertOp op);

  std::string message;
  std::string file;
  unsigned line = 0;
};

} // namespace mlir::tile

#endif // TILE_CONVERSION_ASSERTIONS_H
