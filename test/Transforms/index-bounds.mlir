// An access needs no test if the index analysis proves it in bounds.

// RUN: tile-opt %s --tile-infer-layout --tile-distribute | FileCheck %s

// CHECK-LABEL: func.func @long_chain(
// CHECK-NOT: arith.cmpi ult
// CHECK: memref.store
func.func @long_chain(%n: index, %x: memref<44xf32>) {
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0.0 : f32
  tile.launch blocks(%block) in (%n) threads(32) {
    tile.parallel (%i) in (32) {
      %a0 = arith.addi %i, %c1 : index
      %a1 = arith.addi %c1, %a0 : index
      %a2 = arith.addi %c1, %a1 : index
      %a3 = arith.addi %c1, %a2 : index
      %a4 = arith.addi %c1, %a3 : index
      %a5 = arith.addi %c1, %a4 : index
      %a6 = arith.addi %c1, %a5 : index
      %a7 = arith.addi %c1, %a6 : index
      %a8 = arith.addi %c1, %a7 : index
      %a9 = arith.addi %c1, %a8 : index
      %a10 = arith.addi %c1, %a9 : index
      %a11 = arith.addi %c1, %a10 : index
      tile.store %zero, %x[%a11] : memref<44xf32>
    }
  }
  return
}

// CHECK-LABEL: func.func @one_past_the_end(
// CHECK: arith.cmpi ult
// CHECK: memref.store
func.func @one_past_the_end(%n: index, %x: memref<32xf32>) {
  %c1 = arith.constant 1 : index
  %zero = arith.constant 0.0 : f32
  tile.launch blocks(%block) in (%n) threads(32) {
    tile.parallel (%i) in (32) {
      %next = arith.addi %i, %c1 : index
      tile.store %zero, %x[%next] : memref<32xf32>
    }
  }
  return
}

// CHECK-LABEL: func.func @clamp_in_either_order(
// CHECK-NOT: arith.cmpi ult
// CHECK: memref.store
// CHECK-NOT: arith.cmpi ult
// CHECK: memref.store
func.func @clamp_in_either_order(%n: index, %x: memref<?xf32>) {
  %zero = arith.constant 0.0 : f32
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  tile.launch blocks(%block) in (%n) threads(32) {
    %length = memref.dim %x, %c0 : memref<?xf32>
    %left = arith.minsi %length, %n : index
    scf.for %k = %c0 to %left step %c1 {
      tile.store %zero, %x[%k] : memref<?xf32>
    }
    %right = arith.minsi %n, %length : index
    scf.for %k = %c0 to %right step %c1 {
      tile.store %zero, %x[%k] : memref<?xf32>
    }
  }
  return
}

// The end is below the length unless the subtraction wraps.
// CHECK-LABEL: func.func @end_that_may_wrap(
// CHECK: arith.cmpi ult
// CHECK: memref.store
func.func @end_that_may_wrap(%n: index, %x: memref<?xf32>) {
  %zero = arith.constant 0.0 : f32
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  tile.launch blocks(%block) in (%n) threads(32) {
    %length = memref.dim %x, %c0 : memref<?xf32>
    %clamped = arith.minsi %length, %n : index
    %end = arith.subi %clamped, %c1 : index
    scf.for %k = %c0 to %end step %c1 {
      tile.store %zero, %x[%k] : memref<?xf32>
    }
  }
  return
}

// CHECK-LABEL: func.func @contiguous_in_32_bits(
// CHECK: vector.store {{.*}} vector<4xf32>
func.func @contiguous_in_32_bits(%n: index, %x: memref<256xf32>) {
  %zero = arith.constant 0.0 : f32
  %half = arith.constant 128 : i32
  tile.launch blocks(%block) in (%n) threads(32) {
    tile.parallel (%i) in (128) {
      %narrow = arith.index_cast %i : index to i32
      %moved = arith.addi %narrow, %half : i32
      %at = arith.index_cast %moved : i32 to index
      tile.store %zero, %x[%at] : memref<256xf32>
    }
  }
  return
}

// A loop's bounds say nothing of a value that it carries.
// CHECK-LABEL: func.func @carried_index(
// CHECK: arith.cmpi ult
// CHECK: memref.store
func.func @carried_index(%x: memref<4xf32>, %v: f32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  tile.launch blocks(%b) in (%c1) threads(32) {
    %r = scf.for %k = %c0 to %c4 step %c1 iter_args(%at = %c0) -> index {
      tile.store %v, %x[%at] : memref<4xf32>
      %next = arith.addi %at, %c4 : index
      scf.yield %next : index
    }
  }
  return
}
