// Canonicalisation only gives the constants their plain names.
// RUN: tile-opt %s --tile-assign-partials | tile-opt --tile-lower-warp-reductions \
// RUN:   | tile-opt --canonicalize | FileCheck %s

#block = #tile.layout<registers [(8, d0, 1)], lanes [(32, d0, 8)], warps [(4, d0, 256)]>
#warp = #tile.layout<registers [(8, d0, 1)], lanes [(32, d0, 8)], warps [(4, replica)]>
#half_warp = #tile.layout<registers [(8, d0, 1)],
                          lanes [(16, d0, 8), (2, replica)], warps [(4, replica)]>
#everywhere = #tile.layout<registers [], lanes [(32, replica)], warps [(4, replica)]>
#columns = #tile.layout<registers [(32, d0, 1)], lanes [(32, d1, 1)], warps []>
#scattered = #tile.layout<registers [], lanes [(32, d0, 1)], warps []>
!block = !tile.fragment<1024xf32, #block>
!warp = !tile.fragment<256xf32, #warp>
!scalar = !tile.fragment<1xf32, #everywhere>

// CHECK-LABEL: func.func @registers_then_lanes_then_warps(
func.func @registers_then_lanes_then_warps(%n: index) {
  %c0 = arith.constant 0 : index
  %c3 = arith.constant 3 : index
  %c5 = arith.constant 5 : index
  %c8 = arith.constant 8 : index
  tile.launch blocks(%block) in (%n) threads(128) {
    %tile = tile.alloc : !block
    %result = tile.alloc : !scalar
    // CHECK: scf.for %{{.*}} to %c8 step
    // CHECK: arith.addf
    // CHECK: scf.for %{{.*}} to %c5 step
    // CHECK: gpu.shuffle xor
    // CHECK-NEXT: arith.addf
    // CHECK: scf.if
    // CHECK: memref.store %{{.*}}, %result_warps[
    // CHECK: tile.step
    // CHECK: memref.load %result_warps[%c0]
    // CHECK: scf.for %{{.*}} to %c3 step
    // CHECK: memref.load %result_warps[
    // CHECK-NOT: gpu.shuffle
    // CHECK-NOT: tile.reduce
    tile.reduce sum %tile into %result : !block, !scalar
  }
  return
}

// CHECK-LABEL: func.func @lanes_that_hold_copies_do_not_shuffle(
func.func @lanes_that_hold_copies_do_not_shuffle(%n: index) {
  %c4 = arith.constant 4 : index
  tile.launch blocks(%block) in (%n) threads(128) {
    %tile = tile.alloc : !tile.fragment<128xf32, #half_warp>
    %result = tile.alloc : !tile.fragment<1xf32, #everywhere>
    // CHECK: scf.for %{{.*}} to %c4 step
    // CHECK-NOT: scf.for
    // CHECK: gpu.shuffle xor
    // CHECK-NOT: workgroup
    tile.reduce sum %tile into %result
        : !tile.fragment<128xf32, #half_warp>, !tile.fragment<1xf32, #everywhere>
  }
  return
}

// CHECK-LABEL: func.func @padding_is_masked_after_the_map(
func.func @padding_is_masked_after_the_map(%n: index) {
  %c1000 = arith.constant 1000 : index
  tile.launch blocks(%block) in (%n) threads(128) {
    %tile = tile.alloc : !tile.fragment<1000xf32, #block>
    %result = tile.alloc : !scalar
    // CHECK: %[[IS_REAL:.*]] = arith.cmpi slt, %{{.*}}, %c1000
    // CHECK: %[[MAGNITUDE:.*]] = math.absf
    // CHECK: arith.select %[[IS_REAL]], %[[MAGNITUDE]], %cst
    tile.reduce abssum %tile into %result : !tile.fragment<1000xf32, #block>, !scalar
  }
  return
}

// CHECK-LABEL: func.func @squares_are_fused_into_their_sum(
func.func @squares_are_fused_into_their_sum(%n: index) {
  tile.launch blocks(%block) in (%n) threads(128) {
    %tile = tile.alloc : !tile.fragment<1000xf32, #block>
    %result = tile.alloc : !scalar
    // CHECK: %[[X:.*]] = arith.select
    // CHECK-NEXT: math.fma %[[X]], %[[X]],
    tile.reduce sumsquare %tile into %result : !tile.fragment<1000xf32, #block>, !scalar
  }
  return
}

// CHECK-LABEL: func.func @old_result_joins_once(
func.func @old_result_joins_once(%n: index) {
  tile.launch blocks(%block) in (%n) threads(128) {
    %tile = tile.alloc : !block
    %result = tile.alloc : !scalar
    // CHECK-NOT: tile.storage %result
    // CHECK: memref.load %result_warps[
    // CHECK: %[[REGISTERS:.*]] = tile.storage %result
    // CHECK: %[[OLD:.*]] = memref.load %[[REGISTERS]]
    // CHECK: arith.addf %[[OLD]],
    // CHECK-NOT: arith.addf
    tile.reduce sum %tile into %result {clear = false} : !block, !scalar
  }
  return
}

// CHECK-LABEL: func.func @neighbours_share_their_rounds(
func.func @neighbours_share_their_rounds(%n: index) {
  %c5 = arith.constant 5 : index
  tile.launch blocks(%block) in (%n) threads(128) {
    %tile = tile.alloc : !block
    %result = tile.alloc : !scalar
    %largest = tile.alloc : !scalar
    // CHECK: scf.for %{{.*}} to %c5 step
    // CHECK-NOT: scf.for
    // CHECK: gpu.shuffle xor
    // CHECK-NEXT: arith.addf
    // CHECK-NOT: scf.for
    // CHECK: gpu.shuffle xor
    // CHECK-NEXT: arith.maxnumf
    // CHECK: memref.store %{{.*}}, %result_warps[
    // CHECK-NOT: memref.load %result_warps[
    // CHECK: memref.store %{{.*}}, %largest_warps[
    tile.reduce sum %tile into %result : !block, !scalar
    tile.reduce max %tile into %largest : !block, !scalar
  }
  return
}

// CHECK-LABEL: func.func @dependent_neighbours_do_not(
func.func @dependent_neighbours_do_not(%n: index) {
  tile.launch blocks(%block) in (%n) threads(128) {
    %tile = tile.alloc : !block
    %result = tile.alloc : !scalar
    // CHECK: gpu.shuffle xor
    // CHECK: memref.load %result_warps[
    // CHECK: gpu.shuffle xor
    tile.reduce sum %tile into %result : !block, !scalar
    tile.reduce max %tile into %result {clear = false} : !block, !scalar
  }
  return
}

// CHECK-LABEL: func.func @transposing_exchange(
func.func @transposing_exchange(%n: index) {
  %c2 = arith.constant 2 : index
  %c4 = arith.constant 4 : index
  %c8 = arith.constant 8 : index
  %c16 = arith.constant 16 : index
  tile.launch blocks(%block) in (%n) threads(32) {
    %tile = tile.alloc : !tile.fragment<32x32xf32, #columns>
    %result = tile.alloc : !tile.fragment<32xf32, #scattered>
    // Each round sends half of what is left: 16 + 8 + 4 + 2 + 1 shuffles for 32 sums.
    // CHECK: scf.for %{{.*}} to %c16 step
    // CHECK: gpu.shuffle xor %{{.*}}, %c16_i32,
    // CHECK: scf.for %{{.*}} to %c8 step
    // CHECK: gpu.shuffle xor %{{.*}}, %c8_i32,
    // CHECK: scf.for %{{.*}} to %c4 step
    // CHECK: gpu.shuffle xor %{{.*}}, %c4_i32,
    // CHECK: scf.for %{{.*}} to %c2 step
    // CHECK: gpu.shuffle xor %{{.*}}, %c2_i32,
    // CHECK-NOT: scf.for
    // CHECK: gpu.shuffle xor %{{.*}}, %c1_i32,
    // CHECK-NOT: gpu.shuffle
    tile.reduce sum %tile into %result
        : !tile.fragment<32x32xf32, #columns>, !tile.fragment<32xf32, #scattered>
  }
  return
}

// CHECK-LABEL: func.func @carried_state_crosses_threads_once(
func.func @carried_state_crosses_threads_once(%n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  tile.launch blocks(%block) in (%n) threads(128) {
    %tile = tile.alloc : !block
    %result = tile.alloc : !scalar
    // CHECK: scf.for %{{.*}} to %arg0 step
    // CHECK-NOT: gpu.shuffle
    // CHECK-NOT: %result_warps[
    // CHECK: } {test.tiles}
    // CHECK: gpu.shuffle xor
    // CHECK: memref.store %{{.*}}, %result_warps[
    %state = tile.reduce_begin logsumexp
    scf.for %i = %c0 to %n step %c1 {
      tile.reduce_update %tile into %state : !block
    } {test.tiles}
    tile.reduce_finish %state into %result : !scalar
  }
  return
}

// The last element that is a number: the operands cannot be swapped.
tile.reducer @latest identity {
  %nan = arith.constant 0x7FC00000 : f32
  tile.yield %nan : f32
} combine {
^bb0(%earlier: f32, %later: f32):
  %is_unset = arith.cmpf uno, %later, %later : f32
  %latest = arith.select %is_unset, %earlier, %later : f32
  tile.yield %latest : f32
}

// CHECK-LABEL: func.func @ordered_state_crosses_threads_each_time(
func.func @ordered_state_crosses_threads_each_time(%n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  tile.launch blocks(%block) in (%n) threads(128) {
    %tile = tile.alloc : !block
    %result = tile.alloc : !scalar
    // CHECK: scf.for %{{.*}} to %arg0 step
    // CHECK: gpu.shuffle xor
    // CHECK: memref.store %{{.*}}, %result_warps[
    // CHECK: } {test.tiles}
    // CHECK-NOT: gpu.shuffle
    %state = tile.reduce_begin @latest
    scf.for %i = %c0 to %n step %c1 {
      tile.reduce_update %tile into %state : !block
    } {test.tiles}
    tile.reduce_finish %state into %result : !scalar
  }
  return
}

// CHECK-LABEL: func.func @lower_lane_is_the_left_operand(
func.func @lower_lane_is_the_left_operand(%n: index) {
  tile.launch blocks(%block) in (%n) threads(128) {
    %tile = tile.alloc : !warp
    %result = tile.alloc : !scalar
    // CHECK: %[[IS_LATER:.*]] = arith.cmpi ne
    // CHECK: %[[THEIRS:.*]], %{{.*}} = gpu.shuffle xor %[[MINE:[0-9]+]],
    // CHECK: %[[EARLIER:.*]] = arith.select %[[IS_LATER]], %[[THEIRS]], %[[MINE]]
    // CHECK: %[[LATER:.*]] = arith.select %[[IS_LATER]], %[[MINE]], %[[THEIRS]]
    // CHECK: arith.select %{{.*}}, %[[EARLIER]], %[[LATER]]
    tile.reduce @latest %tile into %result : !warp, !scalar
  }
  return
}

// CHECK-LABEL: func.func @exclusive_scan_never_divides(
func.func @exclusive_scan_never_divides(%n: index) {
  %c1 = arith.constant 1 : index
  %c8 = arith.constant 8 : index
  tile.launch blocks(%block) in (%n) threads(128) {
    %tile = tile.alloc : !block
    // CHECK-NOT: arith.divf
    // CHECK: gpu.shuffle xor
    // CHECK-NOT: arith.divf
    // CHECK: memref.store %{{.*}}, %tile_warps[
    // CHECK-NOT: arith.divf
    // CHECK: scf.for %{{.*}} to %c8 step %c1 iter_args(%[[BEFORE:[a-z0-9]+]] =
    // CHECK: arith.mulf %[[BEFORE]],
    // CHECK: memref.store %[[BEFORE]],
    // CHECK-NOT: arith.divf
    tile.scan prod %tile exclusive : !block
  }
  return
}

// CHECK-LABEL: func.func @a_float_sum_adds_outer_prefixes_last(
func.func @a_float_sum_adds_outer_prefixes_last(%n: index) {
  tile.launch blocks(%block) in (%n) threads(128) {
    %tile = tile.alloc : !block
    // CHECK: scf.for %{{.*}} to %c8 step %c1 iter_args(%[[BEFORE:[a-z0-9]+]] =
    // CHECK: memref.store %[[BEFORE]], %{{.*}}[
    // CHECK: %[[THEIRS:.*]], %{{.*}} = gpu.shuffle xor
    // CHECK: %[[EARLIER:.*]] = arith.select %{{.*}}, %[[THEIRS]],
    // CHECK: %[[OWN:.*]] = memref.load
    // CHECK: arith.addf %[[EARLIER]], %[[OWN]]
    // CHECK: memref.load %tile_warps[
    // CHECK: tile.storage %tile
    // CHECK: arith.addf
    // CHECK: memref.store
    tile.scan sum %tile exclusive : !block
  }
  return
}
