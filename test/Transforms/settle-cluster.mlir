// RUN: tile-opt %s --tile-settle-cluster --split-input-file --verify-diagnostics \
// RUN:   --mlir-print-local-scope | FileCheck %s --implicit-check-not=cluster

// CHECK: threads(64) {
func.func @nothing_to_spread(%y: memref<1xf32>, %value: f32, %n: index) {
  // expected-warning @below {{one block does the work of the cluster's 2, since no loop or fragment can be spread over them}}
  tile.launch blocks(%block) in (%n) threads(32) cluster(2) {
    tile.store %value, %y[%block] : memref<1xf32>
  }
  return
}

// -----

// CHECK: threads(128) {
func.func @shared_atomics(%x: memref<512xi32>, %n: index) {
  tile.launch blocks(%block) in (%n) threads(32) cluster(4) {
    %bins = tile.alloc : memref<512xi32, #gpu.address_space<workgroup>>
    tile.parallel (%i) in (512) {
      %value = tile.load %x[%i] : memref<512xi32>
      // expected-warning @below {{since their copies of 'bins' would differ}}
      %old = tile.atomic add %value, %bins[%i] : memref<512xi32, #gpu.address_space<workgroup>>
    }
  }
  return
}

// -----

// Each thread draws a ticket, so their number must stay.
// CHECK: threads(32) {
func.func @tickets(%x: memref<1xi32>, %y: memref<1xi32>, %one: i32, %n: index) {
  tile.launch blocks(%block) in (%n) threads(32) cluster(4) {
    // expected-warning @below {{since only one of them can write to global memory here, and all need the result}}
    %ticket = tile.atomic add %one, %x[%block] : memref<1xi32>
    %old = tile.atomic max %ticket, %y[%block] : memref<1xi32>
  }
  return
}

// -----

// CHECK: tile.fence
func.func @unknown_effects(%n: index) {
  tile.launch blocks(%block) in (%n) threads(32) cluster(4) {
    // expected-warning @below {{since 'tile.fence' works within one block}}
    tile.fence
  }
  return
}

// -----

// CHECK: threads(32) {
// CHECK: #tile.layout<registers [(2, d0, 32)], lanes [(32, d0, 1)], warps []>
module attributes {tile.arch = "sm_80"} {
  func.func @given_layout(%n: index) {
    tile.launch blocks(%block) in (%n) threads(32) cluster(4) {
      %tile = tile.alloc : !tile.fragment<64xf32, #tile.layout<
          registers [], lanes [(32, d0, 1)], warps [], blocks [(2, d0, 32), (2, replica)]>>
    }
    return
  }
}

// -----

module attributes {tile.arch = "sm_80"} {
  func.func @no_room(%n: index) {
    tile.launch blocks(%block) in (%n) threads(1024) cluster(4) {
      // expected-error @below {{a thread holds at most 1024 elements of a buffer, but would hold 2048 of 'tile'}}
      %tile = tile.alloc : !tile.fragment<2097152xi8>
    }
    return
  }
}
