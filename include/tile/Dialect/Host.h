//===- Host.h - Functions, in a larger module -------------------*- C++ -*-===//

#ifndef TILE_DIALECT_HOST_H
#define TILE_DIALECT_HOST_H

#include "mlir/IR/BuiltinOps.h"
#include "tile/Dialect/Ops.h"

namespace mlir::tile {

/// Whether it holds an op or an attribute of this dialect. The passes leave any
/// other function, or `gpu.module`, as it is.
bool mentionsTile(Operation *op);

/// The module and those nested in it, the innermost first.
SmallVector<ModuleOp> collectModules(ModuleOp module);

/// Of all those modules, the functions that mention this dialect or that write
/// tensors to memrefs for it.
SmallVector<func::FuncOp> collectOurFunctions(ModuleOp module);

/// An op that keeps a function of linalg ops from being ours: one of a dialect
/// that we do not know, or a call of code that we cannot see. Otherwise null.
Operation *findForeignOp(func::FuncOp function);

/// The host's loops that an op of a function lies in, the innermost first.
SmallVector<LoopBeginOp> getLoopsAround(Operation *op);

/// An attribute of the nearest module that has it.
IntegerAttr findModuleNumber(Operation *op, StringRef name);

} // namespace mlir::tile

#endif // TILE_DIALECT_HOST_H
