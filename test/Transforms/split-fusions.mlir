// RUN: tile-opt %s --split-input-file --tile-split-fusions | FileCheck %s

!matrix = memref<4096x4096xf32>

// CHECK-LABEL: func.func @rows_on_chip
// CHECK-NOT: tile.workspace
// CHECK: tile.fusion
// CHECK-NOT: tile.fusion
func.func @rows_on_chip(%x: !matrix, %y: !matrix) {
  tile.fusion (%i, %j) in (4096, 4096) {
    %element = tile.load %x[%i, %j] : !matrix
    %mean = tile.fold mean %element dim 1 : f32 -> f32
    %centred = arith.subf %element, %mean : f32
    tile.store %centred, %y[%i, %j] : !matrix
  }
  return
}

// -----

!matrix = memref<4x4194304xf32>

// CHECK-LABEL: func.func @few_long_rows
// CHECK: tile.workspace
// CHECK: tile.fold mean
// CHECK: } {tile.reason = "its rows are few and long
// CHECK: tile.fusion
// CHECK-NOT: tile.fold
// CHECK: arith.subf
func.func @few_long_rows(%x: !matrix, %y: !matrix) {
  tile.fusion (%i, %j) in (4, 4194304) {
    %element = tile.load %x[%i, %j] : !matrix
    %mean = tile.fold mean %element dim 1 : f32 -> f32
    %centred = arith.subf %element, %mean : f32
    tile.store %centred, %y[%i, %j] : !matrix
  }
  return
}

// -----

!matrix = memref<4x4194304xf32>

// CHECK-LABEL: func.func @scheduled_by_hand
// CHECK-NOT: tile.workspace
// CHECK: tile.fusion
// CHECK: tile.fold mean
func.func @scheduled_by_hand(%x: !matrix, %y: !matrix) {
  tile.fusion (%i, %j) in (4, 4194304) {
    %element = tile.load %x[%i, %j] : !matrix
    %mean = tile.fold mean %element dim 1 : f32 -> f32
    %centred = arith.subf %element, %mean : f32
    tile.store %centred, %y[%i, %j] : !matrix
  } {tile.schedule = #tile.schedule<looped, tile = [1, 1024], threads = 128>}
  return
}

// -----

!matrix = memref<4096x131072xf32>
!columns = memref<131072xf32>

// CHECK-LABEL: func.func @too_many_columns
// CHECK: tile.fold mean
// CHECK: "its rows are too long for a block to keep a partial result for each column"
// CHECK: tile.fusion
// CHECK: tile.fold sum {{.*}} dim 0
func.func @too_many_columns(%x: !matrix, %y: !columns) {
  tile.fusion (%i, %j) in (4096, 131072) {
    %element = tile.load %x[%i, %j] : !matrix
    %mean = tile.fold mean %element dim 1 : f32 -> f32
    %centred = arith.subf %element, %mean : f32
    %sum = tile.fold sum %centred dim 0 : f32 -> f32
    tile.store %sum, %y[%j] : !columns
  }
  return
}

// -----

!matrix = memref<4096x4194304xf32>

// CHECK-LABEL: func.func @scans_both_ways
// CHECK: tile.prefix sum
// CHECK: "its rows are too long to scan in both directions on chip"
// CHECK: tile.prefix max {{.*}} reverse
func.func @scans_both_ways(%x: !matrix, %y: !matrix) {
  tile.fusion (%i, %j) in (4096, 4194304) {
    %element = tile.load %x[%i, %j] : !matrix
    %sums = tile.prefix sum %element dim 1 : f32 -> f32
    %later = tile.prefix max %sums dim 1 reverse : f32 -> f32
    tile.store %later, %y[%i, %j] : !matrix
  }
  return
}

// -----

!matrix = memref<4x4194304xf32>

// The blocks that share a scan compute its terms, but cannot wait for its end.

// CHECK-LABEL: func.func @few_long_scans
// CHECK: tile.fusion
// CHECK: math.sin
// CHECK: tile.prefix sum
// CHECK: tile.reason = "its rows are few and long
// CHECK: tile.fold max
func.func @few_long_scans(%x: !matrix, %y: memref<4xf32>) {
  tile.fusion (%i, %j) in (4, 4194304) {
    %element = tile.load %x[%i, %j] : !matrix
    %term = math.sin %element : f32
    %sums = tile.prefix sum %term dim 1 : f32 -> f32
    %peak = tile.fold max %sums dim 1 : f32 -> f32
    tile.store %peak, %y[%i] : memref<4xf32>
  }
  return
}

// -----

!matrix = memref<64x64xf32>

// CHECK-LABEL: func.func @in_place
// CHECK-NOT: tile.workspace
// CHECK: tile.fusion
// CHECK-NOT: tile.fusion
func.func @in_place(%x: !matrix) {
  tile.fusion (%i, %j) in (64, 64) {
    %element = tile.load %x[%i, %j] : !matrix
    %mean = tile.fold mean %element dim 1 : f32 -> f32
    %centred = arith.subf %element, %mean : f32
    tile.store %centred, %x[%i, %j] : !matrix
  }
  return
}

// -----

!matrix = memref<64x64xf32>

// CHECK-LABEL: func.func @transposed_in_place
// CHECK: tile.workspace
// CHECK: tile.fusion
// CHECK: tile.reason = "a result overlaps an operand, so it is copied afterwards"
// CHECK: tile.fusion
// CHECK: tile.store %{{.*}}, %arg0
func.func @transposed_in_place(%x: !matrix) {
  tile.fusion (%i, %j) in (64, 64) {
    %element = tile.load %x[%i, %j] : !matrix
    tile.store %element, %x[%j, %i] : !matrix
  }
  return
}
