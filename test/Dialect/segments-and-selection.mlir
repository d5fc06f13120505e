// RUN: tile-opt %s | tile-opt | FileCheck %s
// RUN: tile-opt %s --mlir-print-op-generic | tile-opt | FileCheck %s

// CHECK-LABEL: func.func @segments
// CHECK: tile.locate %{{.*}} in %{{.*}} : memref<?xi32> -> i64, i1, i1
// CHECK: tile.prefix max %{{.*}}, %{{.*}} dim 0 reverse segmented {nan_propagate}
// CHECK: tile.segment welford %{{.*}} dim 1 by %{{.*}}[%{{.*}}] {correction = 1 : i64}
func.func @segments(%x: memref<96xf32>, %offsets: memref<?xi32>, %y: memref<?xf32>, %n: index) {
  tile.fusion (%j) in (96) {
    %element = tile.load %x[%j] : memref<96xf32>
    %segment, %first, %last = tile.locate %j in %offsets : memref<?xi32> -> i64, i1, i1
    %peak = tile.prefix max %element, %last dim 0 reverse segmented {nan_propagate} : f32, i1 -> f32
    tile.store %peak, %x[%j] : memref<96xf32>
  }
  tile.fusion (%s, %j) in (%n, 96) {
    %element = tile.load %x[%j] : memref<96xf32>
    %mean, %variance = tile.segment welford %element dim 1 by %offsets[%s] {correction = 1}
        : memref<?xi32>, f32 -> f32, f32
    tile.store %variance, %y[%s] : memref<?xf32>
  }
  return
}

// CHECK-LABEL: func.func @selection
// CHECK: tile.select %{{.*}} of %{{.*}} dim 1 descending {unsigned_sources}
// CHECK: tile.cutoff %{{.*}} at %{{.*}} dim 1 : tensor<4x96xi8>, tensor<4xi64> ->
// CHECK: tile.cutoff %{{.*}} weights %{{.*}} at %{{.*}} dim -1
func.func @selection(%k: index) {
  %x = tensor.empty() : tensor<4x96xi8>
  %weights = tensor.empty() : tensor<4x96xi64>
  %counts = tensor.empty() : tensor<4xi64>
  %shares = tensor.empty() : tensor<4xf64>
  %a:2 = tile.select %k of %x dim 1 descending {unsigned_sources}
      : tensor<4x96xi8> -> tensor<4x?xi8>, tensor<4x?xi64>
  %b:2 = tile.cutoff %x at %counts dim 1 : tensor<4x96xi8>, tensor<4xi64> -> tensor<4xi8>, tensor<4xi64>
  %c:2 = tile.cutoff %x weights %weights at %shares dim -1
      : tensor<4x96xi8>, tensor<4xf64>, tensor<4x96xi64> -> tensor<4xi8>, tensor<4xi64>
  return
}

// CHECK-LABEL: func.func @sort
// CHECK: tile.sort %{{.*}} into %{{.*}}, %{{.*}} dim 0 descending
func.func @sort(%x: memref<96xf32>, %where: memref<8xi32>, %n: index) {
  tile.launch blocks(%block) in (%n) threads(32) {
    %best = tile.alloc : !tile.fragment<8xf32>
    tile.sort %x into %best, %where dim 0 descending
        : memref<96xf32>, !tile.fragment<8xf32>, memref<8xi32>
  }
  return
}
