// RUN: tile-opt %s --split-input-file --tile-form-fusions -o %t.fused
// RUN: tile-opt %t.fused --split-input-file --tile-choose-schedule | FileCheck %s
// RUN: tile-opt %t.fused --split-input-file --tile-set-target=arch=sm_80 --tile-choose-schedule \
// RUN:   | FileCheck %s --check-prefix=AMPERE

// Without the schedules, the output is the input.
// DEFINE: %{strip} = sed -E 's/ [{]tile.schedule = [^}]*[}]//'
// RUN: tile-opt %t.fused --split-input-file | %{strip} > %t
// RUN: tile-opt %t.fused --split-input-file --tile-choose-schedule | %{strip} | diff %t -

// AMPERE-NOT:   <cluster
// AMPERE-LABEL: func.func @rows_of_a_cluster
// AMPERE-NOT:   <cluster
// AMPERE:       #tile.schedule<looped
// AMPERE-NOT:   <cluster

// The two dimensions merge.

!matrix = memref<4096x4096xf32>

// CHECK-LABEL: func.func @nothing_reduced
// CHECK: #tile.schedule<elementwise, tile = [{{[0-9]+}}],
func.func @nothing_reduced(%x: !matrix, %y: !matrix) {
  tile.fusion (%i, %j) in (4096, 4096) {
    %element = tile.load %x[%i, %j] : !matrix
    %square = arith.mulf %element, %element : f32
    tile.store %square, %y[%i, %j] : !matrix
  }
  return
}

// -----

!matrix = memref<4096x4096xf32>

// CHECK-LABEL: func.func @rows_of_a_block
// CHECK: #tile.schedule<persistent, tile = [{{[0-9]+}}, 4096],
func.func @rows_of_a_block(%x: !matrix, %y: !matrix) {
  tile.fusion (%i, %j) in (4096, 4096) {
    %element = tile.load %x[%i, %j] : !matrix
    %mean = tile.fold mean %element dim 1 : f32 -> f32
    %centred = arith.subf %element, %mean : f32
    tile.store %centred, %y[%i, %j] : !matrix
  }
  return
}

// -----

!matrix = memref<4096x131072xf32>

// CHECK-LABEL: func.func @rows_of_a_cluster
// CHECK: #tile.schedule<cluster, tile = [1, 131072], {{.*}} cluster =
func.func @rows_of_a_cluster(%x: !matrix, %y: !matrix) {
  tile.fusion (%i, %j) in (4096, 131072) {
    %element = tile.load %x[%i, %j] : !matrix
    %mean = tile.fold mean %element dim 1 : f32 -> f32
    %centred = arith.subf %element, %mean : f32
    tile.store %centred, %y[%i, %j] : !matrix
  }
  return
}

// -----

!matrix = memref<4096x4194304xf32>

// CHECK-LABEL: func.func @rows_too_long_to_hold
// CHECK: #tile.schedule<looped,
func.func @rows_too_long_to_hold(%x: !matrix, %y: !matrix) {
  tile.fusion (%i, %j) in (4096, 4194304) {
    %element = tile.load %x[%i, %j] : !matrix
    %mean = tile.fold mean %element dim 1 : f32 -> f32
    %centred = arith.subf %element, %mean : f32
    tile.store %centred, %y[%i, %j] : !matrix
  }
  return
}

// -----

// Nothing reads the row again, so there is no gain in holding it.

!matrix = memref<4096x131072xf32>
!rows = memref<4096xf32>

// CHECK-LABEL: func.func @rows_read_once
// CHECK: #tile.schedule<looped,
func.func @rows_read_once(%x: !matrix, %y: !rows) {
  tile.fusion (%i, %j) in (4096, 131072) {
    %element = tile.load %x[%i, %j] : !matrix
    %term = math.exp %element : f32
    %sum = tile.fold sum %term dim 1 : f32 -> f32
    tile.store %sum, %y[%i] : !rows
  }
  return
}

// -----

!matrix = memref<4x4194304xf32>
!rows = memref<4xf32>

// CHECK-LABEL: func.func @few_long_rows
// CHECK: #tile.schedule<split, {{.*}} split = 1,
func.func @few_long_rows(%x: !matrix, %y: !rows) {
  tile.fusion (%i, %j) in (4, 4194304) {
    %element = tile.load %x[%i, %j] : !matrix
    %term = math.exp %element : f32
    %sum = tile.fold sum %term dim 1 : f32 -> f32
    tile.store %sum, %y[%i] : !rows
  }
  return
}

// -----

!matrix = memref<32768x4096xf32>
!columns = memref<4096xf32>

// CHECK-LABEL: func.func @rows_and_columns
// CHECK: #tile.schedule<inner_outer, tile = [{{[0-9]+}}, 4096], {{.*}} split = 0,
func.func @rows_and_columns(%x: !matrix, %y: !columns) {
  tile.fusion (%i, %j) in (32768, 4096) {
    %element = tile.load %x[%i, %j] : !matrix
    %mean = tile.fold mean %element dim 1 : f32 -> f32
    %centred = arith.subf %element, %mean : f32
    %sum = tile.fold sum %centred dim 0 : f32 -> f32
    tile.store %sum, %y[%j] : !columns
  }
  return
}

// -----

!matrix = memref<4096x4096xf32>

// CHECK-LABEL: func.func @keeps_a_given_schedule
// CHECK: #tile.schedule<looped, tile = [3, 5], threads = 32>
func.func @keeps_a_given_schedule(%x: !matrix, %y: !matrix) {
  tile.fusion (%i, %j) in (4096, 4096) {
    %element = tile.load %x[%i, %j] : !matrix
    %mean = tile.fold mean %element dim 1 : f32 -> f32
    %centred = arith.subf %element, %mean : f32
    tile.store %centred, %y[%i, %j] : !matrix
  } {tile.schedule = #tile.schedule<looped, tile = [3, 5], threads = 32>}
  return
}

// -----

// A bound does for a length.

// CHECK-LABEL: func.func @bounded_rows
// CHECK: #tile.schedule<persistent, tile = [{{[0-9]+}}, 2048],
func.func @bounded_rows(%x: memref<?x?xf32> {tile.extent_bounds = array<i64: 0, 2048>}) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %m = memref.dim %x, %c0 : memref<?x?xf32>
  %n = memref.dim %x, %c1 : memref<?x?xf32>
  tile.fusion (%i, %j) in (%m, %n) {
    %element = tile.load %x[%i, %j] : memref<?x?xf32>
    %mean = tile.fold mean %element dim 1 : f32 -> f32
    %centred = arith.subf %element, %mean : f32
    tile.store %centred, %x[%i, %j] : memref<?x?xf32>
  }
  return
}

// -----

// CHECK-LABEL: func.func @reduce_short_rows
// CHECK: #tile.schedule<persistent,
func.func @reduce_short_rows(%x: memref<65536x128xf32>, %y: memref<65536xf32>) {
  tile.reduce sum %x into %y dim 1 : memref<65536x128xf32>, memref<65536xf32>
  return
}

// -----

// CHECK-LABEL: func.func @reduce_long_rows
// CHECK: #tile.schedule<looped,
func.func @reduce_long_rows(%x: memref<8192x65536xf32>, %y: memref<8192xf32>) {
  tile.reduce sum %x into %y dim 1 : memref<8192x65536xf32>, memref<8192xf32>
  return
}

// -----

// A few rows meet in a cluster sooner than in a workspace.

// CHECK-LABEL: func.func @reduce_some_long_rows
// CHECK: #tile.schedule<{{.*}} cluster =
func.func @reduce_some_long_rows(%x: memref<8x131072xf32>, %y: memref<8xf32>) {
  tile.reduce sum %x into %y dim 1 : memref<8x131072xf32>, memref<8xf32>
  return
}

// -----

// CHECK-LABEL: func.func @reduce_few_long_rows
// CHECK: #tile.schedule<split, {{.*}} split = 1,
func.func @reduce_few_long_rows(%x: memref<4x4194304xf32>, %y: memref<4xf32>) {
  tile.reduce sum %x into %y dim 1 : memref<4x4194304xf32>, memref<4xf32>
  return
}

// -----

// CHECK-LABEL: func.func @reduce_columns
// CHECK: #tile.schedule<split, {{.*}} split = 0,
func.func @reduce_columns(%x: memref<1048576x64xf32>, %y: memref<64xf32>) {
  tile.reduce sum %x into %y dim 0 : memref<1048576x64xf32>, memref<64xf32>
  return
}

// -----

// CHECK-LABEL: func.func @scan_long_rows
// CHECK: #tile.schedule<looped,
func.func @scan_long_rows(%x: memref<8192x65536xf32>, %y: memref<8192x65536xf32>) {
  tile.cumsum %x into %y dim 1 : memref<8192x65536xf32>, memref<8192x65536xf32>
  return
}

// -----

// CHECK-LABEL: func.func @scan_few_long_rows
// CHECK: #tile.schedule<look_back, {{.*}} split = 1, windows =
func.func @scan_few_long_rows(%x: memref<4x4194304xf32>, %y: memref<4x4194304xf32>) {
  tile.cumsum %x into %y dim 1 : memref<4x4194304xf32>, memref<4x4194304xf32>
  return
}

// -----

// CHECK-LABEL: func.func @scan_with_a_carry
// CHECK: #tile.schedule<looped,
func.func @scan_with_a_carry(%x: memref<4x4194304xf32>, %last: memref<4xf32>) {
  tile.cumsum %x dim 1 carry_out(%last : memref<4xf32>) : memref<4x4194304xf32>
  return
}

// -----

!matrix = memref<32768x256xf32>

// CHECK-LABEL: func.func @fused_scan_down_few_columns
// CHECK: #tile.schedule<look_back, {{.*}} split = 0, windows =
func.func @fused_scan_down_few_columns(%x: !matrix, %y: !matrix) {
  tile.fusion (%i, %j) in (32768, 256) {
    %element = tile.load %x[%i, %j] : !matrix
    %term = math.exp %element : f32
    %sums = tile.prefix sum %term dim 0 : f32 -> f32
    tile.store %sums, %y[%i, %j] : !matrix
  }
  return
}

// -----

// The blocks of a split follow the GPU's size.

!matrix = memref<32768x4096xf32>
!columns = memref<4096xf32>

// CHECK-LABEL: func.func @on_seven_multiprocessors
// CHECK: #tile.schedule<inner_outer, {{.*}} most_blocks = {{(7|14|21|28)}},
module attributes {tile.multiprocessors = 7} {
  func.func @on_seven_multiprocessors(%x: !matrix, %y: !columns) {
    tile.fusion (%i, %j) in (32768, 4096) {
      %element = tile.load %x[%i, %j] : !matrix
      %mean = tile.fold mean %element dim 1 : f32 -> f32
      %centred = arith.subf %element, %mean : f32
      %sum = tile.fold sum %centred dim 0 : f32 -> f32
      tile.store %sum, %y[%j] : !columns
    }
    return
  }
}
