// RUN: tile-opt %s --tile-infer-layout=remarks --verify-diagnostics | FileCheck %s

#runs = #tile.layout<registers [(2, d0, 1)], lanes [(32, d0, 2)], warps []>
#strided = #tile.layout<registers [(2, d0, 32)], lanes [(32, d0, 1)], warps []>
!runs = !tile.fragment<64xf32, #runs>
!strided = !tile.fragment<64xf32, #strided>

// CHECK-LABEL: func.func @layouts_conflict(
func.func @layouts_conflict(%n: index) {
  tile.launch blocks(%block) in (%n) threads(32) {
    // expected-remark @below {{'from': registers}}
    %from = tile.alloc : !runs
    // expected-remark @below {{'to': registers}}
    %to = tile.alloc : !strided
    // CHECK: %to_shared = tile.alloc "to_shared" : memref<64xf32, #gpu.address_space<workgroup>>
    // CHECK: %[[VALUE:.*]] = tile.load %from[
    // CHECK-NEXT: tile.store %[[VALUE]], %to_shared[
    // CHECK: %[[BACK:.*]] = tile.load %to_shared[
    // CHECK-NEXT: tile.store %[[BACK]], %to[
    // expected-remark @below {{'to' goes through shared memory here}}
    tile.copy %from to %to : !runs, !strided
  }
  return
}

// No thread is to hold all of a long fragment for the sake of one element.
// CHECK-LABEL: func.func @one_of_many(
func.func @one_of_many(%n: index, %x: memref<512xf32>) {
  %c346 = arith.constant 346 : index
  tile.launch blocks(%block) in (%n) threads(32) {
    // expected-remark @below {{'long': registers [(4, d0, 1), (4, d0, 128)]}}
    %long = tile.alloc : !tile.fragment<512xf32>
    // expected-remark @below {{'to': registers}}
    %to = tile.alloc : !runs
    tile.copy %x to %long : memref<512xf32>, !tile.fragment<512xf32>
    // CHECK: tile.load %long_shared[%c346]
    // expected-remark @below {{'long' goes through shared memory here}}
    tile.parallel (%i) in (64) {
      %element = tile.load %long[%c346] : !tile.fragment<512xf32>
      tile.store %element, %to[%i] : !runs
    }
  }
  return
}

// CHECK-LABEL: func.func @run_time_index(
func.func @run_time_index(%n: index, %y: memref<?xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  tile.launch blocks(%block) in (%n) threads(32) {
    // expected-remark @below {{'tile': registers}}
    %tile = tile.alloc : !runs
    // One copy serves all trips, and nothing is written back.
    // CHECK: tile.store %{{.*}}, %tile_shared[
    // CHECK: scf.for
    // CHECK-NEXT: tile.load %tile_shared[
    // CHECK-NOT: %tile[
    scf.for %i = %c0 to %n step %c1 {
      // expected-remark @below {{'tile' goes through shared memory here}}
      %element = tile.load %tile[%i] : !runs
      tile.store %element, %y[%i] : memref<?xf32>
    }
  }
  return
}

// CHECK-LABEL: func.func @reads_a_neighbour(
func.func @reads_a_neighbour(%n: index, %y: memref<64xf32>) {
  %c1 = arith.constant 1 : index
  tile.launch blocks(%block) in (%n) threads(32) {
    // expected-remark @below {{'tile': registers}}
    %tile = tile.alloc : !runs
    // Only the access that does not fit is redirected.
    // CHECK: arith.addi
    // CHECK-NEXT: tile.load %tile[
    // CHECK-NEXT: tile.load %tile_shared[
    // expected-remark @below {{'tile' goes through shared memory here}}
    tile.parallel (%i) in (64) {
      %next = arith.addi %i, %c1 : index
      %own = tile.load %tile[%i] : !runs
      %other = tile.load %tile[%next] : !runs
      %step = arith.subf %other, %own : f32
      tile.store %step, %y[%i] : memref<64xf32>
    }
  }
  return
}

// CHECK-LABEL: func.func @scan_into_another_layout(
func.func @scan_into_another_layout(%n: index) {
  tile.launch blocks(%block) in (%n) threads(32) {
    // expected-remark @below {{'from': registers}}
    %from = tile.alloc : !runs
    // expected-remark @below {{'to': registers}}
    %to = tile.alloc : !strided
    // CHECK: tile.scan sum %from into %to_converted
    // CHECK: tile.store %{{.*}}, %to_converted_shared[
    // CHECK: tile.store %{{.*}}, %to[
    // expected-remark @below {{'to_converted' goes through shared memory here}}
    tile.cumsum %from into %to : !runs, !strided
  }
  return
}

// However much the later uses cost, the load gains nothing by leaving them to another layout.
// CHECK-LABEL: func.func @much_work_on_a_long_row(
// CHECK-NOT: workgroup
func.func @much_work_on_a_long_row(%n: index, %x: memref<4096xf32>) {
  tile.launch blocks(%block) in (%n) threads(64) {
    %c0 = arith.constant 0 : index
    %c1 = arith.constant 1 : index
    %c100 = arith.constant 100 : index
    // expected-remark @below {{'tile': registers}}
    %tile = tile.alloc : !tile.fragment<4096xf32>
    tile.copy %x to %tile : memref<4096xf32>, !tile.fragment<4096xf32>
    scf.for %round = %c0 to %c100 step %c1 {
      tile.scan sum %tile into %tile : !tile.fragment<4096xf32>, !tile.fragment<4096xf32>
    }
    tile.copy %tile to %x : !tile.fragment<4096xf32>, memref<4096xf32>
  }
  return
}
