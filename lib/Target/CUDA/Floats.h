//===- Floats.h - A launch plan's floats in C -------------------*- C++ -*-===//

#ifndef TILE_LIB_TARGET_CUDA_FLOATS_H
#define TILE_LIB_TARGET_CUDA_FLOATS_H

#include "Expression.h"
#include "tile/Target/LaunchPlan.h"

namespace mlir::tile::cuda {

StringRef getFloatName(unsigned width);

/// A constant, or any kind whose result or last operand is a float.
Expression printFloatOp(const PlanExpression &expression,
                        ArrayRef<Expression> operands, unsigned operandWidth);

} // namespace mlir::tile::cuda

#endif // TILE_LIB_TARGET_CUDA_FLOATS_H
