//===- Pipeline.h - From the thread IR to NVVM ------------------*- C++ -*-===//

#ifndef TILE_CONVERSION_PIPELINE_H
#define TILE_CONVERSION_PIPELINE_H

#include "tile/Transforms/Pipeline.h"

namespace mlir::tile {

/// Lowers the kernels of a module in the thread IR to the LLVM and NVVM
/// dialects. The launch plans stay as they are.
void buildThreadsToNVVMPipeline(OpPassManager &pm);

/// `buildTileToThreadsPipeline`, then `buildThreadsToNVVMPipeline`.
void buildTileToNVVMPipeline(OpPassManager &pm,
                             const PipelineOptions &options = {});

/// After either of those, rewrites the launch plans in upstream's dialects, for
/// its `gpu-lower-to-nvvm-pipeline`. Its runtime launches clusters of at most 8
/// blocks, so `largestCluster` must have said so.
void buildHostPipeline(OpPassManager &pm);

/// Registers the passes of this folder and `--tile-to-nvvm`.
void registerConversions();

} // namespace mlir::tile

#endif // TILE_CONVERSION_PIPELINE_H
