// RUN: tile-opt %s --split-input-file --tile-relax-precision | FileCheck %s

!matrix = memref<4x96xf32>

// CHECK-LABEL: func.func @narrow_softmax
// CHECK: math.exp {{.*}} fastmath<afn>
// CHECK: %[[RECIPROCAL:[0-9]+]] = arith.divf %cst
// CHECK: %[[SHARE:[0-9]+]] = arith.mulf %{{.*}}, %[[RECIPROCAL]]
// CHECK: arith.truncf %[[SHARE]]
func.func @narrow_softmax(%x: !matrix, %y: memref<4x96xbf16>) {
  tile.fusion (%i, %j) in (4, 96) {
    %element = tile.load %x[%i, %j] : !matrix
    %max = tile.fold max %element dim 1 {nan_propagate} : f32 -> f32
    %shifted = arith.subf %element, %max : f32
    %weight = math.exp %shifted : f32
    %sum = tile.fold sum %weight dim 1 : f32 -> f32
    %share = arith.divf %weight, %sum : f32
    %narrow = arith.truncf %share : f32 to bf16
    tile.store %narrow, %y[%i, %j] : memref<4x96xbf16>
  }
  return
}

// -----

// One use in f32 keeps the value exact for all.

!matrix = memref<4x96xf32>

// CHECK-LABEL: func.func @wide_result
// CHECK: %[[WEIGHT:[0-9]+]] = math.exp %{{[0-9a-z_]+}} : f32
// CHECK: arith.divf %[[WEIGHT]]
func.func @wide_result(%x: !matrix, %y: memref<4x96xbf16>, %z: !matrix) {
  tile.fusion (%i, %j) in (4, 96) {
    %element = tile.load %x[%i, %j] : !matrix
    %max = tile.fold max %element dim 1 {nan_propagate} : f32 -> f32
    %shifted = arith.subf %element, %max : f32
    %weight = math.exp %shifted : f32
    %sum = tile.fold sum %weight dim 1 : f32 -> f32
    %share = arith.divf %weight, %sum : f32
    %narrow = arith.truncf %share : f32 to bf16
    tile.store %narrow, %y[%i, %j] : memref<4x96xbf16>
    tile.store %share, %z[%i, %j] : !matrix
  }
  return
}

// -----

// Rounding to an integer would make a step of a small error.

!matrix = memref<4x96xf32>

// CHECK-LABEL: func.func @before_a_jump
// CHECK: %[[WEIGHT:[0-9]+]] = math.exp %{{[0-9a-z_]+}} : f32
// CHECK: arith.divf %[[WEIGHT]]
func.func @before_a_jump(%x: !matrix, %y: memref<4x96xbf16>) {
  tile.fusion (%i, %j) in (4, 96) {
    %element = tile.load %x[%i, %j] : !matrix
    %max = tile.fold max %element dim 1 {nan_propagate} : f32 -> f32
    %shifted = arith.subf %element, %max : f32
    %weight = math.exp %shifted : f32
    %sum = tile.fold sum %weight dim 1 : f32 -> f32
    %share = arith.divf %weight, %sum : f32
    %whole = math.floor %share : f32
    %narrow = arith.truncf %whole : f32 to bf16
    tile.store %narrow, %y[%i, %j] : memref<4x96xbf16>
  }
  return
}

// -----

// A subnormal result would be flushed, with nothing beside it to hide that.

!matrix = memref<4x96xf32>

// CHECK-LABEL: func.func @lone_exponential
// CHECK: math.exp %{{[0-9a-z_]+}} : f32
func.func @lone_exponential(%x: !matrix, %y: memref<4x96xbf16>) {
  tile.fusion (%i, %j) in (4, 96) {
    %element = tile.load %x[%i, %j] : !matrix
    %power = math.exp %element : f32
    %narrow = arith.truncf %power : f32 to bf16
    tile.store %narrow, %y[%i, %j] : memref<4x96xbf16>
  }
  return
}

// -----

// The divisor changes with each element, so a reciprocal would save nothing.

!matrix = memref<4x96xf32>

// CHECK-LABEL: func.func @sigmoid
// CHECK: math.exp {{.*}} fastmath<afn>
// CHECK-NEXT: arith.addf
// CHECK-NEXT: arith.divf {{.*}} fastmath<afn>
func.func @sigmoid(%x: !matrix, %y: memref<4x96xbf16>) {
  tile.fusion (%i, %j) in (4, 96) {
    %element = tile.load %x[%i, %j] : !matrix
    %one = arith.constant 1.0 : f32
    %power = math.exp %element : f32
    %sum = arith.addf %power, %one : f32
    %share = arith.divf %one, %sum : f32
    %slope = math.fma %share, %element, %share : f32
    %narrow = arith.truncf %slope : f32 to bf16
    tile.store %narrow, %y[%i, %j] : memref<4x96xbf16>
  }
  return
}

// -----

// Only the clamp that the rounding repeats is dropped.
// CHECK-LABEL: func.func @clamps
// CHECK: %[[LOW:.*]] = arith.maximumf
// CHECK-NOT: arith.minimumf
// CHECK: arith.truncf %[[LOW]]
func.func @clamps(%x: memref<64xf32>, %y: memref<64xf8E4M3FN>) {
  %low = arith.constant -240.0 : f32
  %high = arith.constant 448.0 : f32
  tile.fusion (%i) in (64) {
    %element = tile.load %x[%i] : memref<64xf32>
    %raised = arith.maximumf %element, %low : f32
    %clamped = arith.minimumf %raised, %high : f32
    %rounded = arith.truncf %clamped : f32 to f8E4M3FN
    tile.store %rounded, %y[%i] : memref<64xf8E4M3FN>
  }
  return
}
