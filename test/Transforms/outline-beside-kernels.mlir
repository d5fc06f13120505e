// RUN: tile-opt %s --tile-to-threads | FileCheck %s

// Another compiler's module of kernels stays as it is.
// CHECK: module attributes {gpu.container_module
// CHECK: gpu.module @theirs {
// CHECK-NEXT: }
// CHECK: gpu.launch_func @kernels::@zero_kernel
gpu.module @theirs {
}

func.func @zero(%n: index, %y: memref<?xi32>) {
  %zero = arith.constant 0 : i32
  tile.launch blocks(%block) in (%n) threads(32) {
    tile.store %zero, %y[%block] : memref<?xi32>
  }
  return
}
