// RUN: tile-opt %s --tile-to-nvvm=arch=sm_90 | FileCheck %s

// CHECK-LABEL: llvm.func @copy_kernel(
// CHECK-SAME: !llvm.ptr<1> {llvm.align = 16 : i64, llvm.noalias, llvm.readonly}
// CHECK-SAME: !llvm.ptr<1> {llvm.align = 4 : i64}
// CHECK-SAME: i64
// CHECK-SAME: nvvm.maxntid = array<i32: 64, 1, 1>
// CHECK: llvm.load {{.*}} {alignment = 16 : i64} : !llvm.ptr<1> -> vector<4xf32>
// CHECK: llvm.store {{.*}} {alignment = 16 : i64} : vector<4xf32>, !llvm.ptr<3>
// CHECK-NOT: unrealized_conversion_cast

// The host passes pointers, whichever convention upstream then uses for memrefs.
// CHECK-LABEL: func.func @copy(
// CHECK-NOT: tile.
// CHECK: gpu.launch_func @kernels::@copy_kernel {{.*}} : !llvm.ptr, %{{.*}} : !llvm.ptr,

!shared = memref<4xf32, #gpu.address_space<workgroup>>
module attributes {gpu.container_module, tile.arch = "sm_90"} {
  gpu.module @kernels {
    gpu.func @copy_kernel(%x: memref<?xf32> {tile.readonly}, %y: memref<?xf32> {tile.align = 4, tile.may_alias}, %at: index)
        kernel attributes {known_block_size = array<i32: 64, 1, 1>, tile.shared_bytes = 32} {
      %shared = tile.alloc offset 16 : !shared
      %four = vector.load %x[%at] : memref<?xf32>, vector<4xf32>
      vector.store %four, %shared[%at] : !shared, vector<4xf32>
      gpu.return
    }
  }
  func.func @copy(%x: memref<4xf32> {tile.readonly}, %y: memref<4xf32> {tile.align = 4, tile.may_alias}, %at: index) {
    %c1 = arith.constant 1 : index
    %c64 = arith.constant 64 : index
    %bytes = arith.constant 32 : i32
    %xs = tile.storage %x : memref<4xf32> to memref<?xf32>
    %ys = tile.storage %y : memref<4xf32> to memref<?xf32>
    gpu.launch_func @kernels::@copy_kernel blocks in (%c1, %c1, %c1) threads in (%c64, %c1, %c1)
        dynamic_shared_memory_size %bytes args(%xs : memref<?xf32>, %ys : memref<?xf32>, %at : index)
    return
  }
}
