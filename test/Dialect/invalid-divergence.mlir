// RUN: tile-opt %s --split-input-file --verify-diagnostics

func.func @nested_parallel(%n: index) {
  tile.launch blocks(%block) in (%n) threads(32) {
    // expected-note @below {{it is inside this}}
    tile.parallel (%i) in (4) {
      // expected-error @below {{'tile.parallel' op is run by the whole block, so it cannot be inside a parallel loop}}
      tile.parallel (%j) in (4) {
      }
    }
  }
  return
}

// -----

func.func @barriers_on_both_sides(%n: index) {
  %c16 = arith.constant 16 : index
  tile.launch blocks(%block) in (%n) threads(32) {
    %thread = tile.thread_id
    %is_low = arith.cmpi ult, %thread, %c16 : index
    scf.if %is_low {
      tile.barrier
    } else {
      // expected-error @below {{threads cannot meet at barriers on both sides of a branch}}
      tile.barrier
    }
  }
  return
}

// -----

func.func @reduce_in_a_loop(%n: index, %x: memref<64xf32>, %y: memref<1xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  tile.launch blocks(%block) in (%n) threads(32) {
    %thread = tile.thread_id
    // expected-note @below {{it is inside this}}
    scf.for %i = %c0 to %thread step %c1 {
      // expected-error @below {{'tile.reduce' op is run by the whole block, so it cannot be inside control flow that differs by thread}}
      tile.reduce sum %x into %y : memref<64xf32>, memref<1xf32>
    }
  }
  return
}

// -----

func.func @fill_in_a_while_loop(%n: index, %y: memref<4xf32>, %value: f32) {
  %c32 = arith.constant 32 : index
  tile.launch blocks(%block) in (%n) threads(32) {
    %thread = tile.thread_id
    // expected-note @below {{it is inside this}}
    %last = scf.while (%i = %thread) : (index) -> index {
      %goes_on = arith.cmpi ult, %i, %n : index
      scf.condition(%goes_on) %i : index
    } do {
    ^bb0(%i: index):
      // expected-error @below {{'tile.fill' op is run by the whole block, so it cannot be inside control flow that differs by thread}}
      tile.fill %y with %value : memref<4xf32>
      %next = arith.addi %i, %c32 : index
      scf.yield %next : index
    }
  }
  return
}

// -----

func.func @origin_differs(%n: index, %x: memref<64xf32>) {
  tile.launch blocks(%block) in (%n) threads(32) {
    %tile = tile.alloc : !tile.fragment<32xf32>
    // expected-note @below {{the value comes from here}}
    %thread = tile.thread_id
    // expected-error @below {{'tile.copy' is run by the whole block, so it cannot use a value that differs by thread}}
    tile.copy %x[%thread] to %tile : memref<64xf32>, !tile.fragment<32xf32>
  }
  return
}

// -----

func.func @thread_id_in_a_parallel_loop(%n: index) {
  tile.launch blocks(%block) in (%n) threads(32) {
    tile.parallel (%i) in (32) {
      // expected-note @below {{the value comes from here}}
      %thread = tile.thread_id
      // expected-error @below {{'tile.parallel' is run by the whole block, so it cannot use a value that differs by thread}}
      %number = arith.index_cast %thread : index to i32
    }
  }
  return
}

// -----

func.func @differs_through_a_private_buffer(%n: index, %y: memref<4xi32>) {
  %c0 = arith.constant 0 : index
  tile.launch blocks(%block) in (%n) threads(32) {
    %mine = tile.alloc : memref<1xi32, #gpu.address_space<private>>
    %thread = tile.thread_id
    %number = arith.index_cast %thread : index to i32
    tile.store %number, %mine[%c0] : memref<1xi32, #gpu.address_space<private>>
    // expected-note @below {{the value comes from here}}
    %value = tile.load %mine[%c0] : memref<1xi32, #gpu.address_space<private>>
    // expected-error @below {{'tile.fill' is run by the whole block, so it cannot use a value that differs by thread}}
    tile.fill %y with %value : memref<4xi32>
  }
  return
}

// -----

func.func @differs_from_the_second_trip_on(%n: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  tile.launch blocks(%block) in (%n) threads(32) {
    %thread = tile.thread_id
    // expected-note @below {{the value comes from here}}
    %last = scf.for %i = %c0 to %n step %c1 iter_args(%extent = %c0) -> index {
      // expected-error @below {{'tile.parallel' is run by the whole block, so it cannot use a value that differs by thread}}
      tile.parallel (%j) in (%extent) {
      }
      scf.yield %thread : index
    }
  }
  return
}

// -----

func.func @warp_reduce_in_a_parallel_loop(%n: index, %value: f32) {
  tile.launch blocks(%block) in (%n) threads(32) {
    // expected-note @below {{it is inside this}}
    tile.parallel (%i) in (16) {
      // expected-error @below {{'tile.warp_reduce' op is run by the whole block, so it cannot be inside a parallel loop}}
      %total = tile.warp_reduce sum %value : f32
    }
  }
  return
}

// -----

func.func @upstream_barrier_in_a_branch(%n: index) {
  %c16 = arith.constant 16 : index
  tile.launch blocks(%block) in (%n) threads(32) {
    %thread = gpu.thread_id x
    %is_low = arith.cmpi ult, %thread, %c16 : index
    // expected-note @below {{it is inside this}}
    scf.if %is_low {
      // expected-error @below {{'gpu.barrier' op is run by the whole block, so it cannot be inside control flow that differs by thread}}
      gpu.barrier
    }
  }
  return
}

// -----

func.func @old_value_of_an_atomic(%n: index, %y: memref<4xi32>, %value: i32) {
  tile.launch blocks(%block) in (%n) threads(32) {
    // expected-note @below {{the value comes from here}}
    %old = tile.atomic add %value, %y[%block] : memref<4xi32>
    // expected-error @below {{'tile.fill' is run by the whole block, so it cannot use a value that differs by thread}}
    tile.fill %y with %old : memref<4xi32>
  }
  return
}
