// RUN: tile-opt %s --tile-normalize-accesses | FileCheck %s

// CHECK-LABEL: func.func @copy_becomes_a_loop(
func.func @copy_becomes_a_loop(%n: index, %x: memref<?x?xf16>, %pad: f16) {
  %c0 = arith.constant 0 : index
  tile.launch blocks(%block) in (%n) threads(32) {
    %tile = tile.alloc : !tile.fragment<1x96xf32>
    // CHECK: tile.parallel (%[[J:.*]]) in (96) {
    // CHECK-NEXT: %[[HALF:.*]] = tile.load %arg1[%{{.*}}, %[[J]]] pad %arg2
    // CHECK-NEXT: %[[WIDE:.*]] = arith.extf %[[HALF]]
    // CHECK-NEXT: tile.store %[[WIDE]], %tile[%c0{{.*}}, %[[J]]]
    tile.copy %x[%block, %c0] to %tile pad %pad : memref<?x?xf16>, !tile.fragment<1x96xf32>
  }
  return
}

// CHECK-LABEL: func.func @private_copy_is_serial(
func.func @private_copy_is_serial(%n: index, %x: memref<4xf32>) {
  tile.launch blocks(%block) in (%n) threads(32) {
    %mine = tile.alloc : memref<4xf32, #gpu.address_space<private>>
    // CHECK-NOT: tile.parallel
    // CHECK: scf.for
    // CHECK: tile.store %{{.*}}, %mine[
    // CHECK-NEXT: } {tile.unroll}
    tile.copy %x to %mine : memref<4xf32>, memref<4xf32, #gpu.address_space<private>>
  }
  return
}

// CHECK-LABEL: func.func @unbounded_loop_is_tiled(
func.func @unbounded_loop_is_tiled(%n: index, %y: memref<?xf32>, %value: f32) {
  %c0 = arith.constant 0 : index
  tile.launch blocks(%block) in (%n) threads(32) {
    // CHECK: scf.for %[[START:.*]] = %c0{{.*}} to %{{.*}} step
    // CHECK: %[[LEFT:.*]] = arith.minsi
    // CHECK: tile.parallel (%[[I:.*]]) in (%[[LEFT]]) {
    // CHECK: %[[AT:.*]] = arith.addi %[[START]], %[[I]]
    // CHECK: tile.store %arg2, %arg1[%[[AT]]]
    tile.fill %y with %value : memref<?xf32>
  }
  return
}
