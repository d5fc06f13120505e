// RUN: tile-opt %s --split-input-file --tile-distribute --tile-allocate-shared \
// RUN:   | tile-opt --split-input-file --tile-outline-kernels | FileCheck %s

// CHECK-LABEL: gpu.func @copy_kernel(
// CHECK-SAME: memref<?xf32> {tile.align = 4 : i64, tile.name = "x", tile.readonly},
// CHECK-SAME: memref<?xf32> {tile.align = 16 : i64, tile.name = "y"},
// CHECK-SAME: index {tile.name = "rows"})
// CHECK-SAME: known_block_size = array<i32: 64, 1, 1>, tile.shared_bytes = 0
// CHECK: gpu.block_id x
// CHECK-NOT: tile.step

// CHECK-LABEL: func.func @copy(
// CHECK-SAME: tile.name = "x", tile.readonly}
// CHECK-SAME: tile.name = "y"}
// CHECK: %[[ROWS:.*]] = memref.dim %arg0
// CHECK: gpu.launch_func @kernels::@copy_kernel blocks in (%arg3, %c1, %c1) threads in (%c64, %c1, %c1)
// CHECK-SAME: args(%{{.*}} : memref<?xf32>, %{{.*}} : memref<?xf32>, %[[ROWS]] : index)
func.func @copy(%x: memref<?xf32> {tile.name = "x", tile.dims = ["rows"], tile.align = 4},
                 %y: memref<?xf32> {tile.name = "y", tile.dims = ["rows"]},
                 %unused: f32, %blocks: index) {
  tile.launch blocks(%row) in (%blocks) threads(48) {
    %element = tile.load %x[%row] : memref<?xf32>
    tile.store %element, %y[%row] : memref<?xf32>
  }
  return
}

// -----

// A symbol is one that PTX and C accept, and each launch has its own.
// CHECK-LABEL: gpu.func @k2_passes_kernel(
// CHECK: gpu.func @k2_passes_kernel2(
// CHECK: func.func @"2 passes"(
// CHECK: gpu.launch_func @kernels::@k2_passes_kernel blocks in (%arg0, %c1
// CHECK: gpu.launch_func @kernels::@k2_passes_kernel2 blocks in (%arg0, %arg0, %c1
func.func @"2 passes"(%n: index) {
  tile.launch blocks(%i) in (%n) threads(32) {
  }
  tile.launch blocks(%i, %j) in (%n, %n) threads(32) {
  }
  return
}

// -----

// CHECK-LABEL: gpu.func @host_arithmetic_moves_in_kernel(
func.func @host_arithmetic_moves_in(%n: index, %y: memref<f32>, %value: f32) {
  %square = arith.mulf %value, %value : f32
  tile.launch blocks(%block) in (%n) threads(32) {
    // CHECK: %[[SQUARE:.*]] = arith.mulf %arg1, %arg1
    // CHECK: memref.store %[[SQUARE]]
    // CHECK: func.func
    // CHECK-NOT: arith.mulf
    tile.store %square, %y[] : memref<f32>
  }
  return
}

// -----

// CHECK-LABEL: gpu.func @allocations_move_to_the_top_kernel(
func.func @allocations_move_to_the_top(%n: index, %value: f32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  tile.launch blocks(%block) in (%n) threads(32) {
    // CHECK-SAME: tile.shared_bytes = 256
    // CHECK: tile.alloc "staging" offset 0
    // CHECK: scf.for
    // CHECK: dynamic_shared_memory_size %c256_i32
    scf.for %i = %c0 to %n step %c1 {
      %staging = tile.alloc : memref<64xf32, #gpu.address_space<workgroup>>
      tile.store %value, %staging[%i] : memref<64xf32, #gpu.address_space<workgroup>>
    }
  }
  return
}

// -----

// CHECK-LABEL: gpu.func @halves_compute_in_f32_kernel(
func.func @halves_compute_in_f32(%n: index, %y: memref<f16>, %value: f16) {
  tile.launch blocks(%block) in (%n) threads(32) {
    // CHECK: %[[WIDE:.*]] = arith.extf %arg1 : f16 to f32
    // CHECK: %[[ROOT:.*]] = math.sqrt %[[WIDE]] fastmath<afn> : f32
    // CHECK: arith.truncf %[[ROOT]] : f32 to f16
    %root = math.sqrt %value fastmath<fast> : f16
    tile.store %root, %y[] : memref<f16>
  }
  return
}

// -----

// CHECK-LABEL: gpu.func @doubles_narrow_through_f32_kernel(
func.func @doubles_narrow_through_f32(%n: index, %y: memref<f8E5M2>, %value: f64) {
  tile.launch blocks(%block) in (%n) threads(32) {
    // CHECK: %[[SINGLE:.*]] = arith.truncf %arg1 : f64 to f32
    // CHECK: arith.truncf %[[SINGLE]] : f32 to f8E5M2
    %small = arith.truncf %value : f64 to f8E5M2
    tile.store %small, %y[] : memref<f8E5M2>
  }
  return
}

// -----

module attributes {tile.arch = "sm_80"} {
  // CHECK-LABEL: gpu.func @f8_in_software_kernel(
  func.func @f8_in_software(%n: index, %y: memref<f8E5M2>, %value: f32) {
    tile.launch blocks(%block) in (%n) threads(32) {
      // CHECK-NOT: f32 to f8E5M2
      // CHECK: arith.bitcast %{{.*}} : i8 to f8E5M2
      %small = arith.truncf %value : f32 to f8E5M2
      tile.store %small, %y[] : memref<f8E5M2>
    }
    return
  }
}
