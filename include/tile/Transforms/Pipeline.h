//===- Pipeline.h - From tile programs to the thread IR ---------*- C++ -*-===//

#ifndef TILE_TRANSFORMS_PIPELINE_H
#define TILE_TRANSFORMS_PIPELINE_H

#include "mlir/Pass/PassOptions.h"
#include "tile/Dialect/Architecture.h"

namespace mlir::tile {

struct PipelineOptions : PassPipelineOptions<PipelineOptions> {
  Option<std::string> arch{
      *this, "arch",
      llvm::cl::desc("The target, such as sm_90. By default the module's own, "
                     "else sm_90")};
  Option<int64_t> largestCluster{
      *this, "largest-cluster",
      llvm::cl::desc("The most blocks in a cluster. By default, as many as the "
                     "target takes"),
      llvm::cl::init(0)};
  Option<bool> portable{
      *this, "portable",
      llvm::cl::desc("Use neither wgmma nor TMA, which need sm_90a and tensor "
                     "maps")};
};

/// `--tile-schedule`: makes launches of formulas on tensors, of fusions and of
/// whole-tensor ops.
void buildSchedulePipeline(OpPassManager &pm);

/// The first passes of `buildTileToThreadsPipeline`. After them,
/// `ReductionBufferAnalysis` knows the costs of each reduction.
void buildTileToLayoutsPipeline(OpPassManager &pm,
                                const PipelineOptions &options = {});

/// Lowers a module of tile programs to kernels in the thread IR and their
/// launch plans. Thread IR passes through unchanged, and is verified.
void buildTileToThreadsPipeline(OpPassManager &pm,
                                const PipelineOptions &options = {});

/// Adds the dialects that the input of `--convert-linalg-to-tile` is parsed
/// with, besides those of `registerDialects`.
void registerLinalgDialects(DialectRegistry &registry);

/// Registers the passes of this folder and their pipelines.
void registerTransforms();

} // namespace mlir::tile

#endif // TILE_TRANSFORMS_PIPELINE_H
