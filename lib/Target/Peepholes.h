//===- Peepholes.h - Rewrites for ptxas's sake ------------------*- C++ -*-===//

#ifndef TILE_LIB_TARGET_PEEPHOLES_H
#define TILE_LIB_TARGET_PEEPHOLES_H

namespace llvm {
class Function;
} // namespace llvm

namespace mlir::tile {

/// Runs after LLVM's optimiser, which unrolls the loops that hide these
/// patterns, and would undo some of the rewrites.
void applyPeepholes(llvm::Function &function);

} // namespace mlir::tile

#endif // TILE_LIB_TARGET_PEEPHOLES_H
