//===- Entries.h - The functions to convert ---------------------*- C++ -*-===//

#ifndef TILE_LIB_TRANSFORMS_TENSORS_ENTRIES_H
#define TILE_LIB_TRANSFORMS_TENSORS_ENTRIES_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"

namespace mlir::tile {

/// Finds the module's functions that reach a linalg op, and the one `named`.
/// They take in the functions that they call, and the private ones that are
/// then unused go. Gives those that are left.
FailureOr<SmallVector<func::FuncOp>> inlineIntoEntries(ModuleOp module,
                                                       StringRef named);

} // namespace mlir::tile

#endif // TILE_LIB_TRANSFORMS_TENSORS_ENTRIES_H
