//===- CallAnnotations.h - Attributes that the runtime adds -----*- C++ -*-===//

#ifndef TILE_DIALECT_CALLANNOTATIONS_H
#define TILE_DIALECT_CALLANNOTATIONS_H

#include "llvm/ADT/StringRef.h"

namespace mlir::tile {

/// On a module: the GPU or its context takes no larger cluster than this.
constexpr llvm::StringLiteral kLargestClusterAttr = "tile.largest_cluster";

/// On a module: its kernels must also run on later GPUs, and take only pointers
/// and scalars. That rules out wgmma and TMA.
constexpr llvm::StringLiteral kPortableAttr = "tile.portable";

/// On a module: how many the GPU has, if not as many as is usual for its
/// architecture.
constexpr llvm::StringLiteral kMultiprocessorsAttr = "tile.multiprocessors";

/// On a module: for each fusion in turn, the number of a candidate to take in
/// place of the cheapest. If it is empty, remarks list the candidates.
constexpr llvm::StringLiteral kCandidatesAttr = "tile.candidates";

/// On a launch and its kernel: it may start while the kernel before it ends,
/// and waits for that before it touches memory.
constexpr llvm::StringLiteral kStartsEarlyAttr = "tile.starts_early";

/// On a launch and its kernel: all blocks run at once, so one may wait for any.
constexpr llvm::StringLiteral kCooperativeAttr = "tile.cooperative";

/// On an argument: what its elements start as, if a call allocates it.
constexpr llvm::StringLiteral kInitialAttr = "tile.initial";

/// On an argument: it stands for a result of a function on tensors, so it is
/// written whole and its caller allocates it.
constexpr llvm::StringLiteral kResultAttr = "tile.result";

} // namespace mlir::tile

#endif // TILE_DIALECT_CALLANNOTATIONS_H
