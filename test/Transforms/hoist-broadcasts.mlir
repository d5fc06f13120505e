// RUN: tile-opt %s --tile-assign-layouts --tile-hoist-broadcasts --mlir-print-local-scope \
// RUN:   | FileCheck %s

!tile = !tile.fragment<8x256xf32, #tile.layout<
    registers [(8, d1, 1), (2, d0, 4)], lanes [(32, d1, 8)], warps [(4, d0, 1)]>>
!rows = !tile.fragment<8xf32>

// CHECK-LABEL: func.func @per_row(
// CHECK: %squares = tile.alloc {{.*}}!tile.fragment<8xf32, #tile.layout<registers [(2, d0, 4)], lanes [(32, replica)], warps [(4, d0, 1)]>>
// CHECK: %[[HOISTED:hoisted.*]] = tile.alloc
// CHECK-NEXT: tile.parallel (%[[ROW:.*]]) in (8)
// CHECK: math.rsqrt
// CHECK-NEXT: %[[SCALE:.*]] = arith.mulf
// CHECK-NEXT: tile.store %[[SCALE]], %[[HOISTED]][%[[ROW]]]
// CHECK: tile.parallel (%[[I:.*]], %{{.*}}) in (8, 256)
// CHECK-NOT: math.rsqrt
// CHECK: %[[SHARED:.*]] = tile.load %[[HOISTED]][%[[I]]]
// CHECK: arith.divf %{{.*}}, %[[SHARED]]
func.func @per_row(%n: index, %gain: f32) {
  tile.launch blocks(%block) in (%n) threads(128) {
    %squares = tile.alloc : !rows
    %tile = tile.alloc : !tile
    tile.parallel (%i, %j) in (8, 256) {
      %square = tile.load %squares[%i] : !rows
      %root = math.rsqrt %square : f32
      %scale = arith.mulf %root, %gain : f32
      %x = tile.load %tile[%i, %j] : !tile
      %y = arith.divf %x, %scale : f32
      tile.store %y, %tile[%i, %j] : !tile
    }
  }
  return
}

// Cheap arithmetic stays, and so does what the loop itself may change.
// CHECK-LABEL: func.func @stays(
// CHECK-NOT: hoisted
func.func @stays(%n: index, %gain: f32) {
  %c0 = arith.constant 0 : index
  tile.launch blocks(%block) in (%n) threads(128) {
    %tile = tile.alloc : !tile
    %mine = tile.alloc : memref<1xf32, #gpu.address_space<private>>
    tile.parallel (%i, %j) in (8, 256) {
      %twice = arith.addf %gain, %gain : f32
      %last = tile.load %mine[%c0] : memref<1xf32, #gpu.address_space<private>>
      %next = math.powf %last, %twice : f32
      tile.store %next, %mine[%c0] : memref<1xf32, #gpu.address_space<private>>
      tile.store %next, %tile[%i, %j] : !tile
    }
  }
  return
}
