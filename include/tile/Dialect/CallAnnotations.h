//===- CallAnnotations.h - Attributes that the runtime adds -----*- C++ -*-===//

#ifndef TILE_DIALECT_CALLANNOTATIONS_H
#define TILE_DIALECT_CALLANNOTATIONS_H

#include "llvm/ADT/StringRef.h"

namespace mlir::tile {

/// On a module: the GPU or its context takes no larger cluster than this.
constexpr llvm::StringLiteral kLargestClusterAttr = "tile.largest_cluster";

/// On an argument: what its elements start as, if a call allocates it.
constexpr llvm::StringLiteral kInitialAttr = "tile.initial";

} // namespace mlir::tile

#endif // TILE_DIALECT_CALLANNOTATIONS_H
