//===- Printers.h - The two halves of a CUDA C file -------------*- C++ -*-===//

#ifndef TILE_LIB_TARGET_CUDA_PRINTERS_H
#define TILE_LIB_TARGET_CUDA_PRINTERS_H

#include "mlir/Support/LLVM.h"

namespace mlir::gpu {
class GPUFuncOp;
} // namespace mlir::gpu

namespace mlir::tile {
struct Architecture;
struct LaunchPlan;
} // namespace mlir::tile

namespace mlir::tile::cuda {

class Source;
class ValueFacts;

/// Reports an op or a type outside the thread IR as an error at its location.
LogicalResult printKernel(gpu::GPUFuncOp kernel, const ValueFacts &facts,
                          const Architecture &arch, Source &source);

/// Prints the host function that checks a call and launches its kernels, one
/// that gives the size of its workspace, and one for the extents of its
/// results, if it has those. A header gets their declarations, in C.
void printLauncher(const LaunchPlan &plan, Source &source, bool isHeader);

} // namespace mlir::tile::cuda

#endif // TILE_LIB_TARGET_CUDA_PRINTERS_H
