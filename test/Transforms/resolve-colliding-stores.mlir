// RUN: tile-opt %s --tile-resolve-colliding-stores --split-input-file --verify-diagnostics \
// RUN:   | FileCheck %s

// CHECK-LABEL: func.func @update_becomes_an_atomic(
// CHECK-NOT: tile.load
// CHECK: tile.atomic add
// CHECK-NOT: tile.store
func.func @update_becomes_an_atomic(%n: index, %counts: memref<4xi32>, %one: i32) {
  %c4 = arith.constant 4 : index
  tile.launch blocks(%block) in (%n) threads(32) {
    %thread = tile.thread_id
    %bin = arith.remui %thread, %c4 : index
    %old = tile.load %counts[%bin] : memref<4xi32>
    %new = arith.addi %old, %one : i32
    tile.store %new, %counts[%bin] : memref<4xi32>
  }
  return
}

// -----

// CHECK-LABEL: func.func @index_in_either_order(
// CHECK: tile.atomic add
func.func @index_in_either_order(%n: index, %counts: memref<?xi32>, %one: i32) {
  %c4 = arith.constant 4 : index
  tile.launch blocks(%block) in (%n) threads(32) {
    %thread = tile.thread_id
    %bin = arith.remui %thread, %c4 : index
    %from = arith.addi %bin, %n : index
    %to = arith.addi %n, %bin : index
    %old = tile.load %counts[%from] : memref<?xi32>
    %new = arith.addi %old, %one : i32
    tile.store %new, %counts[%to] : memref<?xi32>
  }
  return
}

// -----

// CHECK-LABEL: func.func @own_elements_stay(
// CHECK-NOT: tile.atomic
// CHECK: tile.store
func.func @own_elements_stay(%n: index, %counts: memref<32xi32>, %one: i32) {
  tile.launch blocks(%block) in (%n) threads(32) {
    %thread = tile.thread_id
    %old = tile.load %counts[%thread] : memref<32xi32>
    %new = arith.addi %old, %one : i32
    tile.store %new, %counts[%thread] : memref<32xi32>
  }
  return
}

// -----

func.func @lost_value(%n: index, %y: memref<1xi32>) {
  %c0 = arith.constant 0 : index
  tile.launch blocks(%block) in (%n) threads(32) {
    %thread = tile.thread_id
    %number = arith.index_cast %thread : index to i32
    // expected-error @below {{threads 0 and 1 store to the same element}}
    tile.store %number, %y[%c0] : memref<1xi32>
  }
  return
}
