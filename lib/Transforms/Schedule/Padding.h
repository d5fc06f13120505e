//===- Padding.h - What stands past the edge of an operand ------*- C++ -*-===//
//
// A fold of an operand needs no masks if it takes no notice of the padding.
//
//===----------------------------------------------------------------------===//

#ifndef TILE_LIB_TRANSFORMS_SCHEDULE_PADDING_H
#define TILE_LIB_TRANSFORMS_SCHEDULE_PADDING_H

#include "Schedule/FusedProblem.h"

namespace mlir::tile {

/// What makes the fold's first source, before any widening.
Operation *getSourceOp(FoldLike fold);

/// An element that the fold may meet any number of times after the real ones.
std::optional<double> getIdlePad(const FusedProblem &problem, FoldLike fold);

/// For a load of whole tiles. It is 0 unless a fold gains by another.
double choosePad(const FusedProblem &problem, Operation *load);

} // namespace mlir::tile

#endif // TILE_LIB_TRANSFORMS_SCHEDULE_PADDING_H
