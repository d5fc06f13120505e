//===- OneHotSums.h - Sums in which one term differs ------------*- C++ -*-===//

#ifndef TILE_LIB_TRANSFORMS_FUSION_ONEHOTSUMS_H
#define TILE_LIB_TRANSFORMS_FUSION_ONEHOTSUMS_H

#include "tile/Dialect/Fusion.h"

namespace mlir::tile {

/// Replaces the sums whose terms change only with `position == t`, as those of
/// a gather's gradient do: the sum of f(j == t) is f(true) + (n - 1) f(false).
void resolveOneHotSums(FusionOp fusion);

} // namespace mlir::tile

#endif // TILE_LIB_TRANSFORMS_FUSION_ONEHOTSUMS_H
