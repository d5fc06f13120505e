// RUN: tile-opt %s | tile-opt | FileCheck %s
// RUN: tile-opt %s --mlir-print-op-generic | tile-opt | FileCheck %s
// RUN: tile-opt %s --emit-bytecode | tile-opt | FileCheck %s

// CHECK: #layout = #tile.layout<registers [], lanes [(32, d0, 1)], warps []>
#lanes = #tile.layout<registers [], lanes [(32, d0, 1)], warps []>

// CHECK-LABEL: func.func @launches(
// CHECK-SAME: %[[M:.*]]: index, %[[N:.*]]: index)
func.func @launches(%m: index, %n: index) {
  // CHECK-NEXT: tile.launch blocks(%{{[a-z0-9]+}}) in (%[[M]]) threads(1) {
  // CHECK-NEXT: }
  tile.launch blocks(%i) in (%m) threads(1) {
  }
  // CHECK-NEXT: tile.launch blocks(%{{.*}}, %[[J:.*]], %{{.*}}) in (%[[M]], %[[N]], %[[M]]) threads(1024) {
  // CHECK-NEXT: arith.addi %[[J]], %[[N]]
  tile.launch blocks(%i, %j, %k) in (%m, %n, %m) threads(1024) {
    %sum = arith.addi %j, %n : index
  }
  return
}

// CHECK-LABEL: func.func @parallel_loops(
func.func @parallel_loops(%n: index) {
  %c32 = arith.constant 32 : index
  tile.launch blocks(%block) in (%n) threads(32) {
    // CHECK: tile.parallel (%[[I:.*]], %[[J:.*]]) in (4, %arg0) {
    // CHECK-NEXT: arith.muli %[[I]], %[[J]]
    tile.parallel (%i, %j) in (4, %n) {
      %product = arith.muli %i, %j : index
    }
    // CHECK: tile.parallel () in () {
    tile.parallel () in () {
    }
    // CHECK: tile.parallel (%{{.*}}) in (20) layout #layout {
    tile.parallel (%i) in (20) layout #lanes {
    }
    // A dynamic extent can have a layout if it has a constant bound.
    // CHECK: %[[CLAMPED:.*]] = arith.minsi
    // CHECK: tile.parallel (%{{.*}}) in (%[[CLAMPED]]) layout #layout {
    %clamped = arith.minsi %n, %c32 : index
    tile.parallel (%i) in (%clamped) layout #lanes {
    }
  }
  return
}

// CHECK-LABEL: func.func @threads_and_steps(
func.func @threads_and_steps(%n: index) {
  tile.launch blocks(%block) in (%n) threads(32) {
    // CHECK: %[[THREAD:.*]] = tile.thread_id
    %thread = tile.thread_id
    // CHECK-NEXT: tile.barrier
    tile.barrier
    // CHECK-NEXT: tile.step {
    // CHECK-NEXT: }
    tile.step {
    }
    // CHECK-NEXT: %{{.*}}:2 = tile.step varies -> index, index {
    // CHECK-NEXT: tile.yield %[[THREAD]], %arg0 : index, index
    %both:2 = tile.step varies -> index, index {
      tile.yield %thread, %n : index, index
    }
  }
  return
}

// CHECK-LABEL: func.func @divergence_that_needs_no_barrier(
func.func @divergence_that_needs_no_barrier(%n: index, %x: memref<64xf32>, %value: f32) {
  %c0 = arith.constant 0 : index
  %c16 = arith.constant 16 : index
  tile.launch blocks(%block) in (%n) threads(32) {
    %staging = tile.alloc : memref<32xf32, #gpu.address_space<workgroup>>
    %mine = tile.alloc : memref<4xf32, #gpu.address_space<private>>
    %thread = tile.thread_id
    // Each thread reads back its own element, and makes a copy of its own.
    // CHECK: scf.if
    // CHECK: tile.load
    // CHECK: tile.copy
    %is_low = arith.cmpi ult, %thread, %c16 : index
    scf.if %is_low {
      tile.store %value, %staging[%thread] : memref<32xf32, #gpu.address_space<workgroup>>
      %same = tile.load %staging[%thread] : memref<32xf32, #gpu.address_space<workgroup>>
      tile.copy %x[%thread] to %mine : memref<64xf32>, memref<4xf32, #gpu.address_space<private>>
    }
    // One thread has no other to wait for.
    // CHECK: scf.if
    // CHECK: tile.load
    %is_first = arith.cmpi eq, %thread, %c0 : index
    scf.if %is_first {
      tile.store %value, %staging[%block] : memref<32xf32, #gpu.address_space<workgroup>>
      %any = tile.load %staging[%n] : memref<32xf32, #gpu.address_space<workgroup>>
    }
  }
  return
}

// CHECK-LABEL: func.func @local_index(
func.func @local_index(%n: index) {
  tile.launch blocks(%block) in (%n) threads(32) {
    // CHECK: tile.parallel (%[[I:.*]]) in
    // CHECK-NEXT: tile.local_index %[[I]]
    tile.parallel (%i) in (64) {
      %local = tile.local_index %i
    }
  }
  return
}

// CHECK-LABEL: func.func @assertions(
// CHECK: tile.assert %{{.*}}, "a \22quoted\22 line\0A"
// CHECK: tile.parallel
// CHECK-NEXT: tile.assert %{{.*}}, ""
func.func @assertions(%n: index, %holds: i1) {
  tile.launch blocks(%block) in (%n) threads(32) {
    tile.assert %holds, "a \"quoted\" line\n"
    tile.parallel (%i) in (8) {
      tile.assert %holds, ""
    }
  }
  return
}
