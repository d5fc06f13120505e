//===- Conversions.h - For uses that do not fit a layout --------*- C++ -*-===//

#ifndef TILE_LIB_TRANSFORMS_LAYOUTS_CONVERSIONS_H
#define TILE_LIB_TRANSFORMS_LAYOUTS_CONVERSIONS_H

#include "tile/Analysis/LayoutAnalysis.h"

namespace mlir::tile {

/// Makes every constraint fit, once the IR has its layouts.
void insertConversions(LaunchOp launch, const LayoutAnalysis &layouts,
                       bool remarks);

} // namespace mlir::tile

#endif // TILE_LIB_TRANSFORMS_LAYOUTS_CONVERSIONS_H
