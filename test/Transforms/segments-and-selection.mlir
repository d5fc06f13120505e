// RUN: tile-opt %s --split-input-file --tile-schedule | FileCheck %s

// CHECK-LABEL: func.func @short_rows
// CHECK: %best{{.*}} = tile.alloc
// CHECK: tile.atomic add %{{.*}}, %candidates
// CHECK: #tile.schedule<persistent, tile = [8, 1, 256]
// CHECK-NOT: tile.launch
func.func @short_rows(%x: memref<8192x256xf32>, %y: memref<8192x8xf32>) {
  tile.fusion (%i, %r, %j) in (8192, 8, 256) {
    %element = tile.load %x[%i, %j] : memref<8192x256xf32>
    %value, %position = tile.select %r of %element dim 2 descending : f32 -> f32, i64
    tile.store %value, %y[%i, %r] : memref<8192x8xf32>
  }
  return
}

// -----

// CHECK-LABEL: func.func @long_rows
// CHECK-NOT: tile.workspace
// CHECK: tile.atomic add %{{.*}}, %histogram
// CHECK: #tile.schedule<radix_select
// CHECK-NOT: tile.launch
func.func @long_rows(%x: memref<512x100000xf32>, %y: memref<512x50xf32>) {
  tile.fusion (%i, %r, %j) in (512, 50, 100000) {
    %element = tile.load %x[%i, %j] : memref<512x100000xf32>
    %value, %position = tile.select %r of %element dim 2 descending : f32 -> f32, i64
    tile.store %value, %y[%i, %r] : memref<512x50xf32>
  }
  return
}

// -----

// CHECK-LABEL: func.func @few_long_rows
// CHECK: tile.workspace
// CHECK-COUNT-2: #tile.schedule<radix_select, {{.*}} split = 2
// CHECK-NOT: tile.launch
func.func @few_long_rows(%x: memref<2x100000xf32>, %y: memref<2x50xf32>) {
  tile.fusion (%i, %r, %j) in (2, 50, 100000) {
    %element = tile.load %x[%i, %j] : memref<2x100000xf32>
    %value, %position = tile.select %r of %element dim 2 descending : f32 -> f32, i64
    tile.store %value, %y[%i, %r] : memref<2x50xf32>
  }
  return
}

// -----

// CHECK-LABEL: func.func @large_k
// CHECK: tile.workspace
// CHECK-COUNT-3: #tile.schedule<merge_sort
// CHECK-NOT: tile.launch
func.func @large_k(%x: memref<2x16384xf32>, %y: memref<2x5000xf32>) {
  tile.fusion (%i, %r, %j) in (2, 5000, 16384) {
    %element = tile.load %x[%i, %j] : memref<2x16384xf32>
    %value, %position = tile.select %r of %element dim 2 descending : f32 -> f32, i64
    tile.store %value, %y[%i, %r] : memref<2x5000xf32>
  }
  return
}

// -----

// CHECK: tile.reducer @segmented_sum identity
// CHECK: arith.select
// CHECK: arith.ori
// CHECK-LABEL: func.func @segments
// CHECK: tile.assert %{{.*}}, "offsets must not fall"
// CHECK: tile.scan @segmented_sum
// CHECK: tile.reason = "segments that cross{{.*}}#tile.schedule<split
// CHECK: tile.reduce @merge
func.func @segments(%x: memref<100000xf32>, %offsets: memref<9xi64>, %y: memref<8xf32>) {
  tile.fusion (%s, %j) in (8, 100000) {
    %element = tile.load %x[%j] : memref<100000xf32>
    %sum = tile.segment sum %element dim 1 by %offsets[%s] : memref<9xi64>, f32 -> f32
    tile.store %sum, %y[%s] : memref<8xf32>
  }
  return
}
