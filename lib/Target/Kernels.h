//===- Kernels.h - The kernels that a back end compiles ---------*- C++ -*-===//

#ifndef TILE_LIB_TARGET_KERNELS_H
#define TILE_LIB_TARGET_KERNELS_H

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/IR/OwningOpRef.h"

namespace mlir::tile {

/// Copies every kernel of `module` into one `gpu.module` that a back end may
/// edit. Fails, with an error, unless their symbols can stand side by side in
/// PTX and in C++.
OwningOpRef<gpu::GPUModuleOp> copyKernels(ModuleOp module);

} // namespace mlir::tile

#endif // TILE_LIB_TARGET_KERNELS_H
