//===- Flags.h - What GPU back ends tell their compilers --------*- C++ -*-===//

#ifndef TILE_CONVERSION_FLAGS_H
#define TILE_CONVERSION_FLAGS_H

namespace mlir {
class Operation;
} // namespace mlir

namespace mlir::gpu {
class GPUFuncOp;
} // namespace mlir::gpu

namespace mlir::tile {

/// Whether `op` may use the hardware's approximate instruction, if it has one.
bool mayApproximate(Operation *op);

/// Clears every overflow flag under `root`, and every fast-math flag but `afn`.
/// Upstream analyses and LLVM would act on them, and the simulator does not.
void dropMeaninglessFlags(Operation *root);

/// Whether a kernel's buffer parameter can be `noalias`, or `__restrict__`.
bool isRestricted(gpu::GPUFuncOp kernel, unsigned index);

} // namespace mlir::tile

#endif // TILE_CONVERSION_FLAGS_H
