// Each barrier is checked for.

// RUN: tile-opt %s --tile-insert-barriers | FileCheck %s --implicit-check-not=.barrier

!staging = memref<64xi8, #gpu.address_space<workgroup>>
!array = memref<?xi8>

// CHECK-LABEL: func.func @read_after_write(
func.func @read_after_write(%n: index, %value: i8) {
  tile.launch blocks(%block) in (%n) threads(32) {
    %a = tile.alloc offset 0 : !staging
    // CHECK: memref.store
    tile.step { memref.store %value, %a[%block] : !staging }
    // CHECK: gpu.barrier
    // CHECK: memref.load
    tile.step { memref.load %a[%block] : !staging }
  }
  return
}

// CHECK-LABEL: func.func @write_after_read(
func.func @write_after_read(%n: index, %value: i8) {
  tile.launch blocks(%block) in (%n) threads(32) {
    %a = tile.alloc offset 0 : !staging
    // CHECK: memref.load
    tile.step { memref.load %a[%block] : !staging }
    // CHECK: gpu.barrier
    // CHECK: memref.store
    tile.step { memref.store %value, %a[%block] : !staging }
  }
  return
}

// CHECK-LABEL: func.func @write_after_write(
func.func @write_after_write(%n: index, %value: i8) {
  tile.launch blocks(%block) in (%n) threads(32) {
    %a = tile.alloc offset 0 : !staging
    // CHECK: memref.store
    tile.step { memref.store %value, %a[%block] : !staging }
    // CHECK: gpu.barrier
    // CHECK: memref.store
    tile.step { memref.store %value, %a[%block] : !staging }
  }
  return
}

// CHECK-LABEL: func.func @reads_need_none(
func.func @reads_need_none(%n: index, %value: i8) {
  tile.launch blocks(%block) in (%n) threads(32) {
    %a = tile.alloc offset 0 : !staging
    // CHECK: memref.load
    tile.step { memref.load %a[%block] : !staging }
    // CHECK: memref.load
    tile.step { memref.load %a[%block] : !staging }
  }
  return
}

// CHECK-LABEL: func.func @one_serves_two_buffers(
func.func @one_serves_two_buffers(%n: index, %value: i8) {
  tile.launch blocks(%block) in (%n) threads(32) {
    %a = tile.alloc offset 0 : !staging
    %b = tile.alloc offset 64 : !staging
    // CHECK: memref.store
    tile.step { memref.store %value, %a[%block] : !staging }
    // CHECK: memref.store
    tile.step { memref.store %value, %b[%block] : !staging }
    // CHECK: gpu.barrier
    // CHECK: memref.load
    tile.step { memref.load %a[%block] : !staging }
    // CHECK: memref.load
    tile.step { memref.load %b[%block] : !staging }
  }
  return
}

// CHECK-LABEL: func.func @after_reuse(
func.func @after_reuse(%n: index, %value: i8) {
  tile.launch blocks(%block) in (%n) threads(32) {
    %a = tile.alloc offset 0 : !staging
    %b = tile.alloc offset 48 : !staging
    // CHECK: memref.load
    tile.step { memref.load %a[%block] : !staging }
    // CHECK: gpu.barrier
    // CHECK: memref.store
    tile.step { memref.store %value, %b[%block] : !staging }
  }
  return
}

// CHECK-LABEL: func.func @private_buffers_need_none(
func.func @private_buffers_need_none(%n: index, %value: i8) {
  tile.launch blocks(%block) in (%n) threads(32) {
    %mine = tile.alloc : memref<64xi8, #gpu.address_space<private>>
    // CHECK: memref.store
    tile.step { memref.store %value, %mine[%block] : memref<64xi8, #gpu.address_space<private>> }
    // CHECK: memref.load
    tile.step { memref.load %mine[%block] : memref<64xi8, #gpu.address_space<private>> }
  }
  return
}

// CHECK-LABEL: func.func @global_memory(
func.func @global_memory(%n: index, %value: i8, %x: !array, %y: !array) {
  tile.launch blocks(%block) in (%n) threads(32) {
    // CHECK: memref.store
    tile.step { memref.store %value, %x[%block] : !array }
    // CHECK: memref.load
    tile.step { memref.load %y[%block] : !array }
    // CHECK: gpu.barrier
    // CHECK: memref.load
    tile.step { memref.load %x[%block] : !array }
  }
  return
}

// CHECK-LABEL: func.func @arguments_that_may_alias(
func.func @arguments_that_may_alias(%n: index, %value: i8, %x: !array {tile.may_alias},
                                    %y: !array {tile.may_alias}) {
  tile.launch blocks(%block) in (%n) threads(32) {
    // CHECK: memref.store
    tile.step { memref.store %value, %x[%block] : !array }
    // CHECK: gpu.barrier
    // CHECK: memref.load
    tile.step { memref.load %y[%block] : !array }
  }
  return
}

// CHECK-LABEL: func.func @across_a_back_edge(
func.func @across_a_back_edge(%n: index, %value: i8) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  tile.launch blocks(%block) in (%n) threads(32) {
    %a = tile.alloc offset 0 : !staging
    // CHECK: scf.for
    scf.for %i = %c0 to %n step %c1 {
      // CHECK: gpu.barrier
      // CHECK: memref.store
      tile.step { memref.store %value, %a[%block] : !staging }
      // CHECK: gpu.barrier
      // CHECK: memref.load
      tile.step { memref.load %a[%block] : !staging }
    }
  }
  return
}

// CHECK-LABEL: func.func @outside_a_loop_that_only_reads(
func.func @outside_a_loop_that_only_reads(%n: index, %value: i8) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  tile.launch blocks(%block) in (%n) threads(32) {
    %a = tile.alloc offset 0 : !staging
    // CHECK: memref.store
    tile.step { memref.store %value, %a[%block] : !staging }
    // CHECK: gpu.barrier
    // CHECK: scf.for
    scf.for %i = %c0 to %n step %c1 {
      // CHECK: memref.load
      tile.step { memref.load %a[%block] : !staging }
    }
  }
  return
}

// CHECK-LABEL: func.func @scratch_needs_none_on_the_back_edge(
func.func @scratch_needs_none_on_the_back_edge(%n: index, %value: i8) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  tile.launch blocks(%block) in (%n) threads(32) {
    %a = tile.alloc scratch offset 0 : !staging
    // CHECK: scf.for
    scf.for %i = %c0 to %n step %c1 {
      // CHECK: memref.store
      tile.step { memref.store %value, %a[%block] : !staging }
      // CHECK: gpu.barrier
      // CHECK: memref.load
      tile.step { memref.load %a[%block] : !staging }
    }
  }
  return
}

// CHECK-LABEL: func.func @the_programs_own_counts(
func.func @the_programs_own_counts(%n: index, %value: i8) {
  tile.launch blocks(%block) in (%n) threads(32) {
    %a = tile.alloc offset 0 : !staging
    // CHECK: memref.store
    tile.step { memref.store %value, %a[%block] : !staging }
    // CHECK: gpu.barrier
    tile.barrier
    // CHECK: memref.load
    tile.step { memref.load %a[%block] : !staging }
  }
  return
}

// CHECK-LABEL: func.func @branch_may_skip_its_barrier(
func.func @branch_may_skip_its_barrier(%n: index, %value: i8, %flag: i1) {
  tile.launch blocks(%block) in (%n) threads(32) {
    %a = tile.alloc offset 0 : !staging
    // CHECK: memref.store
    tile.step { memref.store %value, %a[%block] : !staging }
    // CHECK: scf.if
    scf.if %flag {
      // CHECK: gpu.barrier
      tile.barrier
    }
    // CHECK: gpu.barrier
    // CHECK: memref.load
    tile.step { memref.load %a[%block] : !staging }
  }
  return
}

// CHECK-LABEL: func.func @both_branches_have_one(
func.func @both_branches_have_one(%n: index, %value: i8, %flag: i1) {
  tile.launch blocks(%block) in (%n) threads(32) {
    %a = tile.alloc offset 0 : !staging
    // CHECK: memref.store
    tile.step { memref.store %value, %a[%block] : !staging }
    // CHECK: scf.if
    scf.if %flag {
      // CHECK: gpu.barrier
      tile.barrier
    } else {
      // CHECK: gpu.barrier
      tile.barrier
    }
    // CHECK: memref.load
    tile.step { memref.load %a[%block] : !staging }
  }
  return
}

// CHECK-LABEL: func.func @loop_may_not_run(
func.func @loop_may_not_run(%n: index, %value: i8) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  tile.launch blocks(%block) in (%n) threads(32) {
    %a = tile.alloc offset 0 : !staging
    // CHECK: memref.store
    tile.step { memref.store %value, %a[%block] : !staging }
    // CHECK: scf.for
    scf.for %i = %c0 to %n step %c1 {
      // CHECK: gpu.barrier
      tile.barrier
    }
    // CHECK: gpu.barrier
    // CHECK: memref.load
    tile.step { memref.load %a[%block] : !staging }
  }
  return
}

// CHECK-LABEL: func.func @loop_that_runs(
func.func @loop_that_runs(%n: index, %value: i8) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c4 = arith.constant 4 : index
  tile.launch blocks(%block) in (%n) threads(32) {
    %a = tile.alloc offset 0 : !staging
    // CHECK: memref.store
    tile.step { memref.store %value, %a[%block] : !staging }
    // CHECK: scf.for
    scf.for %i = %c0 to %c4 step %c1 {
      // CHECK: gpu.barrier
      tile.barrier
    }
    // CHECK: memref.load
    tile.step { memref.load %a[%block] : !staging }
  }
  return
}

// Threads write 32 elements from 0, 32 and 63 past a common start, and then from
// a start of their own.
// CHECK-LABEL: func.func @parts_of_an_array(
func.func @parts_of_an_array(%n: index, %value: i8, %x: !array) {
  %c32 = arith.constant 32 : index
  %c63 = arith.constant 63 : index
  tile.launch blocks(%block) in (%n) threads(32) {
    %thread = gpu.thread_id x
    %start = arith.muli %block, %n : index
    %first = arith.addi %start, %thread : index
    %second = arith.addi %first, %c32 : index
    %third = arith.addi %first, %c63 : index
    %own = arith.muli %thread, %n : index
    %next = arith.addi %own, %c32 : index
    // CHECK-COUNT-2: memref.store
    tile.step { memref.store %value, %x[%first] : !array }
    tile.step { memref.store %value, %x[%second] : !array }
    // CHECK: gpu.barrier
    // CHECK: memref.store
    tile.step { memref.store %value, %x[%third] : !array }
    // CHECK: gpu.barrier
    // CHECK: memref.store
    tile.step { memref.store %value, %x[%own] : !array }
    // CHECK: gpu.barrier
    // CHECK: memref.store
    tile.step { memref.store %value, %x[%next] : !array }
  }
  return
}
