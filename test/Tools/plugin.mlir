// A stock tool cannot load the sanitizers' runtime.
// UNSUPPORTED: sanitizers

// Stock mlir-opt parses the dialect,
// RUN: mlir-opt %load_plugin %examples/softmax.mlir | FileCheck %s --check-prefix=DIALECT
// DIALECT: tile.launch

// runs its passes,
// RUN: mlir-opt %load_plugin %examples/softmax.mlir --pass-pipeline='builtin.module(tile-to-nvvm{arch=sm_80})' \
// RUN:   | FileCheck %s --check-prefix=NVVM
// NVVM: nvvm.shfl.sync
// NVVM-NOT: tile.

// and gives what our own tool gives.
// RUN: mlir-opt %load_plugin %front_ends/jax_softmax.mlir -o %t.theirs \
// RUN:   --pass-pipeline='builtin.module(tile-to-threads)'
// RUN: tile-opt %front_ends/jax_softmax.mlir --tile-to-threads -o %t.ours
// RUN: diff %t.theirs %t.ours

// In a larger module, only what is Tilefold's changes.
// RUN: mlir-opt %load_plugin %s --pass-pipeline='builtin.module(tile-to-nvvm)' \
// RUN:   | FileCheck %s

// CHECK: emitc.include "other.h"
emitc.include "other.h"

// CHECK: gpu.module @theirs {
// CHECK-NEXT: gpu.func @nothing() kernel {
gpu.module @theirs {
  gpu.func @nothing() kernel {
    gpu.return
  }
}

// CHECK-LABEL: func.func @on_the_cpu(
// CHECK-NEXT: affine.for
// CHECK-NEXT: affine.store
func.func @on_the_cpu(%y: memref<8xf32>, %value: f32) {
  affine.for %i = 0 to 8 {
    affine.store %value, %y[%i] : memref<8xf32>
  }
  return
}

// CHECK-LABEL: module @inner
// CHECK: llvm.func @sums_kernel(
// CHECK: nvvm.shfl.sync
// CHECK: func.func @sums(
// CHECK: gpu.launch_func
module @inner {
  func.func @sums(%x: tensor<4x999xf32>) -> tensor<4xf32> {
    %zero = arith.constant dense<0.0> : tensor<4xf32>
    %sums = linalg.reduce { arith.addf } ins(%x : tensor<4x999xf32>) outs(%zero : tensor<4xf32>) dimensions = [1]
    return %sums : tensor<4xf32>
  }
}
