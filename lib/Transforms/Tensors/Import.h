//===- Import.h - From what front ends emit to what fuses -------*- C++ -*-===//
//
// Afterwards a function is one block, takes only memrefs and scalars, and has
// only the ops on tensors that `tile-form-fusions` knows.
//
//===----------------------------------------------------------------------===//

#ifndef TILE_LIB_TRANSFORMS_TENSORS_IMPORT_H
#define TILE_LIB_TRANSFORMS_TENSORS_IMPORT_H

#include "mlir/Dialect/Func/IR/FuncOps.h"

namespace mlir::tile {

/// Takes the steps below, in order.
LogicalResult importTensors(func::FuncOp function);

/// Takes scalars straight from the tensors that only wrap them.
void foldExtracts(func::FuncOp function);

/// Gives the function a memref for each tensor that it takes, and for each
/// result. Its callers get one with the old signature.
LogicalResult passBuffers(func::FuncOp function);

/// Only a memref says that its integers are unsigned.
void dropSignedness(func::FuncOp function);

/// A loop around ops on arrays becomes one of the host, and what it carries
/// lies in memory.
LogicalResult flattenLoops(func::FuncOp function);

/// A window that grows over a padded tensor is a scan.
void findScans(func::FuncOp function);

/// Whatever else makes a tensor element by element becomes a `linalg.generic`.
void generalize(func::FuncOp function);

/// The host cannot read an element of a tensor, so each body that needs one, or
/// what is computed from it, does that itself.
LogicalResult sinkDeviceScalars(func::FuncOp function);

/// Moves the ops that no fusion can hold to memrefs. Tensors that pass such an
/// op, or the ends of a loop, go through memory.
LogicalResult separateStages(func::FuncOp function);

} // namespace mlir::tile

#endif // TILE_LIB_TRANSFORMS_TENSORS_IMPORT_H
