//===- ThreadArithmetic.h - What a thread can compute -----------*- C++ -*-===//

#ifndef TILE_DIALECT_THREADARITHMETIC_H
#define TILE_DIALECT_THREADARITHMETIC_H

#include "mlir/IR/Operation.h"

namespace mlir::tile {

/// An index, or the value of an element.
bool isScalarType(Type type);

/// An `arith` or `math` op of the thread IR, on whatever types.
bool isThreadArithmetic(Operation *op);

/// One that a program may use: on scalars, and of the thread IR or expanded
/// into it.
bool isSourceArithmetic(Operation *op);

/// Whether it is a float's `1 + x`, which is never subnormal.
bool addsOne(Operation *op);
/// Whether it is `1 / (1 + x)`.
bool isSigmoid(Operation *op);

/// A loop or a branch of the thread IR, on scalars.
bool isScalarControlFlow(Operation *op);

} // namespace mlir::tile

#endif // TILE_DIALECT_THREADARITHMETIC_H
