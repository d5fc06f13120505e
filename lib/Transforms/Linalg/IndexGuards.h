//===- IndexGuards.h - Refuses indices that leave an operand ----*- C++ -*-===//

#ifndef TILE_LIB_TRANSFORMS_LINALG_INDEXGUARDS_H
#define TILE_LIB_TRANSFORMS_LINALG_INDEXGUARDS_H

#include "Linalg/Nest.h"

namespace mlir::tile {

/// Makes the host refuse a call in which an index that is more than a counter,
/// such as `i + k`, would leave its operand.
void guardIndices(const Nest &nest);

} // namespace mlir::tile

#endif // TILE_LIB_TRANSFORMS_LINALG_INDEXGUARDS_H
