//===- InferLayout.h - The pipeline tile-infer-layout -----------*- C++ -*-===//

#ifndef TILE_LIB_TRANSFORMS_LAYOUTS_INFERLAYOUT_H
#define TILE_LIB_TRANSFORMS_LAYOUTS_INFERLAYOUT_H

#include "mlir/Pass/PassManager.h"

namespace mlir::tile {

/// Settles the cluster of each launch, and then gives it its layouts.
void buildInferLayoutPipeline(OpPassManager &pm, bool remarks = false);

/// The passes after `tile-settle-cluster`, which it tries on a copy.
void addLayoutPasses(OpPassManager &pm, bool remarks = false);

void registerInferLayoutPipeline();

} // namespace mlir::tile

#endif // TILE_LIB_TRANSFORMS_LAYOUTS_INFERLAYOUT_H
