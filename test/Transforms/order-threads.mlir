// RUN: tile-opt %s --tile-order-threads | FileCheck %s

// CHECK-LABEL: @a_branch_is_split_at_a_conflict
// CHECK: %[[THEIRS:.*]] = scf.if %[[LOW:.*]] -> (f32) {
// CHECK-NEXT: tile.load
// CHECK: scf.if %[[LOW]] {
// CHECK-NEXT: tile.store %[[THEIRS]]
func.func @a_branch_is_split_at_a_conflict(%y: memref<256xf32>) {
  %c1 = arith.constant 1 : index
  %c128 = arith.constant 128 : index
  tile.launch blocks(%block) in (%c1) threads(256) {
    %thread = tile.thread_id
    %is_low = arith.cmpi ult, %thread, %c128 : index
    scf.if %is_low {
      %next = arith.addi %thread, %c1 : index
      %theirs = tile.load %y[%next] : memref<256xf32>
      tile.store %theirs, %y[%thread] : memref<256xf32>
    }
  }
  return
}

// CHECK-LABEL: @the_block_makes_the_most_trips
// CHECK: tile.accumulate max %[[TRIPS:.*]] into %most_trips
// CHECK: %[[MOST:.*]] = tile.load %most_trips
// CHECK: scf.for %[[TRIP:.*]] = %{{.*}} to %[[MOST]]
// CHECK-NEXT: %[[RUNS:.*]] = arith.cmpi slt, %[[TRIP]], %[[TRIPS]]
// CHECK: scf.if %[[RUNS]] {
// CHECK-NEXT: tile.store
func.func @the_block_makes_the_most_trips(%y: memref<256xf32>, %value: f32) {
  %c1 = arith.constant 1 : index
  %c256 = arith.constant 256 : index
  tile.launch blocks(%block) in (%c1) threads(64) {
    %thread = tile.thread_id
    scf.for %i = %thread to %c256 step %c1 {
      tile.store %value, %y[%i] : memref<256xf32>
    }
  }
  return
}
