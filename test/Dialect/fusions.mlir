// RUN: tile-opt %s | tile-opt | FileCheck %s
// RUN: tile-opt %s --mlir-print-op-generic | tile-opt | FileCheck %s

// CHECK-LABEL: func.func @on_tensors
// CHECK: tile.fold welford %{{.*}} dim 1 {correction = 1 : i64} : tensor<4x?xf32> -> tensor<4xf32>, tensor<4xf32>
// CHECK: tile.fold max %{{.*}} dim [0, 1] {unsigned_results, unsigned_sources} : tensor<4x8xi8> -> tensor<i8>
// CHECK: tile.prefix sum %{{.*}} dim -1 exclusive reverse : tensor<4x?xf32> -> tensor<4x?xf32>
func.func @on_tensors(%x: tensor<4x?xf32>, %bytes: tensor<4x8xi8>) {
  %mean, %variance = tile.fold welford %x dim 1 {correction = 1} : tensor<4x?xf32> -> tensor<4xf32>, tensor<4xf32>
  %max = tile.fold max %bytes dim [0, 1] {unsigned_sources, unsigned_results} : tensor<4x8xi8> -> tensor<i8>
  %sums = tile.prefix sum %x dim -1 reverse exclusive : tensor<4x?xf32> -> tensor<4x?xf32>
  return
}

// CHECK-LABEL: func.func @rows_and_columns
// CHECK:      tile.fusion (%[[I:.*]], %[[J:.*]]) in (%{{.*}}, 96) {
// CHECK-NEXT:   %[[X:.*]] = tile.load %{{.*}}[%[[I]], %[[J]]]
// CHECK-NEXT:   %[[SUMS:.*]] = tile.prefix sum %[[X]] dim 1 : f32 -> f32
// CHECK-NEXT:   %[[SUM:.*]] = tile.fold sum %[[SUMS]] dim 0 : f32 -> f32
// CHECK-NEXT:   tile.store %[[SUM]], %{{.*}}[%[[J]]]
// CHECK-NEXT: } {tile.schedule = #tile.schedule<inner_outer, tile = [4, 96], threads = 128, split = 0, most_blocks = 8>}
func.func @rows_and_columns(%n: index, %x: memref<?x96xf32>, %y: memref<96xf32>) {
  tile.fusion (%i, %j) in (%n, 96) {
    %element = tile.load %x[%i, %j] : memref<?x96xf32>
    %running = tile.prefix sum %element dim 1 : f32 -> f32
    %sum = tile.fold sum %running dim 0 : f32 -> f32
    tile.store %sum, %y[%j] : memref<96xf32>
  } {tile.schedule = #tile.schedule<inner_outer, most_blocks = 8, split = 0, threads = 128, tile = [4, 96], steps = 1>}
  return
}

// CHECK-LABEL: func.func @no_dimensions
// CHECK: tile.fusion () in () {
func.func @no_dimensions(%value: f32, %y: memref<f32>) {
  tile.fusion () in () {
    tile.store %value, %y[] : memref<f32>
  }
  return
}

// CHECK-LABEL: func.func @whole_tensors
// CHECK: #tile.schedule<cluster, tile = [1], threads = 256, cluster = 8>
// CHECK: #tile.schedule<split, tile = [64], threads = 32, split = 0, steps = 2, least_blocks = 4, most_blocks = 64, bundle = 8>
// CHECK: #tile.schedule<look_back, tile = [64], threads = 32, split = 0, windows = [4, 2], lookahead = 3, resident_blocks = 2>
func.func @whole_tensors(%x: memref<?xf32>, %y: memref<f32>) {
  tile.reduce sum %x into %y {tile.schedule = #tile.schedule<cluster, tile = [1], threads = 256, cluster = 8>}
      : memref<?xf32>, memref<f32>
  tile.reduce sum %x into %y {tile.schedule = #tile.schedule<split, tile = [64], threads = 32, split = 0, steps = 2,
      least_blocks = 4, most_blocks = 64, bundle = 8>} : memref<?xf32>, memref<f32>
  tile.cumsum %x {tile.schedule = #tile.schedule<look_back, tile = [64], threads = 32, split = 0, windows = [4, 2],
      lookahead = 3, resident_blocks = 2>} : memref<?xf32>
  return
}

// CHECK-LABEL: func.func @checked
// CHECK: %[[AT:.*]] = tile.checked %{{.*}}, %{{.*}}, "out of range" : index
// CHECK-NEXT: tile.load %{{.*}}[%[[AT]]]
func.func @checked(%n: index, %x: memref<?xf32>, %y: memref<8xf32>) {
  tile.fusion (%i) in (8) {
    %inside = arith.cmpi ult, %i, %n : index
    %at = tile.checked %i, %inside, "out of range" : index
    %element = tile.load %x[%at] : memref<?xf32>
    tile.store %element, %y[%i] : memref<8xf32>
  }
  return
}
