// RUN: tile-opt %s --tile-stage-accumulations | FileCheck %s

// CHECK-LABEL: func.func @totals_are_written_back(
// CHECK: %[[TOTAL:.*]] = tile.alloc "y_total" : !tile.fragment<4xf32>
// CHECK-NEXT: tile.parallel {{.*}} in (4, 96)
// CHECK-NEXT: tile.accumulate {{.*}} totals(%[[TOTAL]]
// CHECK: tile.parallel {{.*}} in (4)
// CHECK: tile.load %[[TOTAL]]
// CHECK: arith.addf
// CHECK: tile.store
func.func @totals_are_written_back(%n: index, %v: f32) {
  tile.launch blocks(%block) in (%n) threads(32) {
    %y = tile.alloc : !tile.fragment<4xf32>
    tile.parallel (%i, %j) in (4, 96) {
      tile.accumulate sum %v into %y[%i] : f32, !tile.fragment<4xf32>
    }
  }
  return
}

// CHECK-LABEL: func.func @says_why_not(
// CHECK-NOT: tile.alloc
// CHECK: tile.accumulate {{.*}}unsupported = "{{.*}}is not affine
func.func @says_why_not(%n: index, %y: memref<?xf32>, %v: f32) {
  tile.launch blocks(%block) in (%n) threads(32) {
    tile.parallel (%i, %j) in (4, 96) {
      %at = arith.muli %i, %j : index
      tile.accumulate sum %v into %y[%at] : f32, memref<?xf32>
    }
  }
  return
}

// A value that a loop carries is not its induction variable.
// CHECK-LABEL: func.func @carried_index(
// CHECK: tile.accumulate {{.*}}unsupported = "
func.func @carried_index(%n: index, %v: f32) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  tile.launch blocks(%block) in (%n) threads(32) {
    %y = tile.alloc : !tile.fragment<4xf32>
    tile.parallel (%i) in (96) {
      %last = scf.for %k = %c0 to %c2 step %c1 iter_args(%at = %c1) -> index {
        tile.accumulate sum %v into %y[%at] : f32, !tile.fragment<4xf32>
        %next = arith.addi %at, %c2 : index
        scf.yield %next : index
      }
    }
  }
  return
}
