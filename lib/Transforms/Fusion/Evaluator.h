//===- Evaluator.h - Follows tensors back to memory -------------*- C++ -*-===//

#ifndef TILE_LIB_TRANSFORMS_FUSION_EVALUATOR_H
#define TILE_LIB_TRANSFORMS_FUSION_EVALUATOR_H

#include "Fusion/Draft.h"

namespace mlir::tile {

/// Adds a store of each result to the draft, with all that computes it, and
/// settles the draft. A result with no buffer goes to its workspace. A tensor
/// that `isInMemory` is loaded, unless it is such a result.
std::optional<Cut> evaluate(TensorProgram &program,
                            ArrayRef<TensorProgram::Result> results,
                            function_ref<bool(Value)> isInMemory, Draft &draft);

} // namespace mlir::tile

#endif // TILE_LIB_TRANSFORMS_FUSION_EVALUATOR_H
