// RUN: tile-opt %s --tile-distribute | FileCheck %s

#runs = #tile.layout<registers [(4, d0, 1)], lanes [(32, d0, 4)], warps []>
#long_runs = #tile.layout<registers [(16, d0, 1)], lanes [(32, d0, 16)], warps []>
#copies = #tile.layout<registers [], lanes [(8, d0, 1), (4, replica)], warps []>

// CHECK-LABEL: func.func @sixteen_bytes(
func.func @sixteen_bytes(%n: index, %x: memref<128xf32>) {
  tile.launch blocks(%block) in (%n) threads(32) {
    %tile = tile.alloc : !tile.fragment<128xf32, #runs>
    // CHECK: %[[X:.*]] = tile.storage %arg1
    // CHECK: %tile = tile.alloc "tile" : memref<4xf32, #gpu.address_space<private>>
    // CHECK-NOT: scf.if
    // CHECK: %[[VECTOR:.*]] = vector.load %[[X]][%{{.*}}] {alignment = 16 : i64} : memref<?xf32>, vector<4xf32>
    // CHECK-NEXT: vector.store %[[VECTOR]], %tile[
    tile.parallel (%i) in (128) layout #runs {
      %element = tile.load %x[%i] : memref<128xf32>
      tile.store %element, %tile[%i] : !tile.fragment<128xf32, #runs>
    }
  }
  return
}

// CHECK-LABEL: func.func @never_wider(
func.func @never_wider(%n: index, %x: memref<512xf16>) {
  tile.launch blocks(%block) in (%n) threads(32) {
    %tile = tile.alloc : !tile.fragment<512xf16, #long_runs>
    // CHECK: vector.load {{.*}} {alignment = 16 : i64} : memref<?xf16>, vector<8xf16>
    tile.parallel (%i) in (512) layout #long_runs {
      %element = tile.load %x[%i] : memref<512xf16>
      tile.store %element, %tile[%i] : !tile.fragment<512xf16, #long_runs>
    }
  }
  return
}

// CHECK-LABEL: func.func @booleans_are_bytes(
func.func @booleans_are_bytes(%n: index, %x: memref<512xi1>) {
  tile.launch blocks(%block) in (%n) threads(32) {
    %tile = tile.alloc : !tile.fragment<512xi1, #long_runs>
    // CHECK: vector.load {{.*}} : memref<?xi8>, vector<16xi8>
    tile.parallel (%i) in (512) layout #long_runs {
      %element = tile.load %x[%i] : memref<512xi1>
      tile.store %element, %tile[%i] : !tile.fragment<512xi1, #long_runs>
    }
  }
  return
}

// CHECK-LABEL: func.func @aligned_to_eight_bytes(
func.func @aligned_to_eight_bytes(%n: index, %x: memref<128xf32> {tile.align = 8}) {
  tile.launch blocks(%block) in (%n) threads(32) {
    %tile = tile.alloc : !tile.fragment<128xf32, #runs>
    // CHECK: vector.load {{.*}} {alignment = 8 : i64} : memref<?xf32>, vector<2xf32>
    tile.parallel (%i) in (128) layout #runs {
      %element = tile.load %x[%i] : memref<128xf32>
      tile.store %element, %tile[%i] : !tile.fragment<128xf32, #runs>
    }
  }
  return
}

// CHECK-LABEL: func.func @aligned_to_an_element(
func.func @aligned_to_an_element(%n: index, %x: memref<128xf32> {tile.align = 4}) {
  tile.launch blocks(%block) in (%n) threads(32) {
    %tile = tile.alloc : !tile.fragment<128xf32, #runs>
    // CHECK-NOT: vector
    // CHECK: memref.load {{.*}} : memref<?xf32>
    // CHECK-NOT: vector
    tile.parallel (%i) in (128) layout #runs {
      %element = tile.load %x[%i] : memref<128xf32>
      tile.store %element, %tile[%i] : !tile.fragment<128xf32, #runs>
    }
  }
  return
}

// CHECK-LABEL: func.func @row_pitch_narrows(
func.func @row_pitch_narrows(%n: index, %x: memref<?x130xf32>) {
  tile.launch blocks(%block) in (%n) threads(32) {
    %tile = tile.alloc : !tile.fragment<128xf32, #runs>
    // CHECK: vector.load {{.*}} : memref<?xf32>, vector<2xf32>
    tile.parallel (%i) in (128) layout #runs {
      %element = tile.load %x[%block, %i] : memref<?x130xf32>
      tile.store %element, %tile[%i] : !tile.fragment<128xf32, #runs>
    }
  }
  return
}

// CHECK-LABEL: func.func @offset_narrows(
func.func @offset_narrows(%n: index, %x: memref<256xf32>) {
  %c1 = arith.constant 1 : index
  tile.launch blocks(%block) in (%n) threads(32) {
    %tile = tile.alloc : !tile.fragment<128xf32, #runs>
    // CHECK-NOT: vector
    // CHECK: memref.load {{.*}} : memref<?xf32>
    tile.parallel (%i) in (128) layout #runs {
      %shifted = arith.addi %i, %c1 : index
      %element = tile.load %x[%shifted] : memref<256xf32>
      tile.store %element, %tile[%i] : !tile.fragment<128xf32, #runs>
    }
  }
  return
}

// CHECK-LABEL: func.func @unknown_pitch(
func.func @unknown_pitch(%n: index, %x: memref<?x?xf32>) {
  tile.launch blocks(%block) in (%n) threads(32) {
    %tile = tile.alloc : !tile.fragment<128xf32, #runs>
    // CHECK-NOT: vector
    // CHECK: memref.load {{.*}} : memref<?xf32>
    tile.parallel (%i) in (128) layout #runs {
      %element = tile.load %x[%block, %i] : memref<?x?xf32>
      tile.store %element, %tile[%i] : !tile.fragment<128xf32, #runs>
    }
  }
  return
}

// CHECK-LABEL: func.func @declared_pitch(
func.func @declared_pitch(%n: index,
                          %x: memref<?x?xf32> {tile.extent_multiples = array<i64: 1, 4>}) {
  tile.launch blocks(%block) in (%n) threads(32) {
    %tile = tile.alloc : !tile.fragment<128xf32, #runs>
    // A vector is wholly inside or wholly outside, where it reads as zeros.
    // CHECK: %[[ZEROS:.*]] = arith.constant dense<0.000000e+00> : vector<4xf32>
    // CHECK: scf.if %{{.*}} -> (vector<4xf32>) {
    // CHECK-NEXT: vector.load
    // CHECK: scf.yield %[[ZEROS]]
    // CHECK-NOT: memref.load
    tile.parallel (%i) in (128) layout #runs {
      %element = tile.load %x[%block, %i] : memref<?x?xf32>
      tile.store %element, %tile[%i] : !tile.fragment<128xf32, #runs>
    }
  }
  return
}

// CHECK-LABEL: func.func @ragged_edge(
func.func @ragged_edge(%n: index, %x: memref<?xf32>) {
  tile.launch blocks(%block) in (%n) threads(32) {
    %tile = tile.alloc : !tile.fragment<128xf32, #runs>
    // The vector that the array ends in is read an element at a time.
    // CHECK: arith.cmpi sge
    // CHECK: scf.if {{.*}} -> (vector<4xf32>)
    // CHECK: vector.load {{.*}} : memref<?xf32>, vector<4xf32>
    // CHECK: arith.cmpi slt
    // CHECK: scf.if
    // CHECK: memref.load {{.*}} : memref<?xf32>
    tile.parallel (%i) in (128) layout #runs {
      %element = tile.load %x[%i] : memref<?xf32>
      tile.store %element, %tile[%i] : !tile.fragment<128xf32, #runs>
    }
  }
  return
}

// CHECK-LABEL: func.func @only_the_first_replica_stores(
func.func @only_the_first_replica_stores(%n: index, %y: memref<8xf32>, %value: f32) {
  %c0 = arith.constant 0 : index
  %c8 = arith.constant 8 : index
  tile.launch blocks(%block) in (%n) threads(32) {
    // CHECK: %[[THREAD:.*]] = gpu.thread_id
    // CHECK: %[[REPLICA:.*]] = arith.divui %[[THREAD]], %c8
    // CHECK: %[[IS_FIRST:.*]] = arith.cmpi eq, %[[REPLICA]], %c0
    // CHECK: scf.if %[[IS_FIRST]]
    // CHECK: memref.store %arg2,
    tile.parallel (%i) in (8) layout #copies {
      tile.store %value, %y[%i] : memref<8xf32>
    }
  }
  return
}

// CHECK-LABEL: func.func @one_thread_makes_a_uniform_store(
func.func @one_thread_makes_a_uniform_store(%n: index, %y: memref<8xf32>, %value: f32) {
  %c0 = arith.constant 0 : index
  tile.launch blocks(%block) in (%n) threads(32) {
    // CHECK: %[[THREAD:.*]] = gpu.thread_id
    // CHECK: %[[IS_FIRST:.*]] = arith.cmpi eq, %[[THREAD]], %c0
    // CHECK: scf.if %[[IS_FIRST]]
    // CHECK: memref.store %arg2,
    tile.store %value, %y[%c0] : memref<8xf32>
  }
  return
}

// CHECK-LABEL: func.func @extra_lanes_skip_thread_level_code(
func.func @extra_lanes_skip_thread_level_code(%n: index, %y: memref<64xf32>, %value: f32) {
  %c48 = arith.constant 48 : index
  tile.launch blocks(%block) in (%n) threads(48) {
    // CHECK: gpu.thread_id x upper_bound 64
    // CHECK: %[[IS_USERS:.*]] = arith.cmpi ult, %{{.*}}, %c48
    // CHECK: scf.if %[[IS_USERS]]
    // CHECK: memref.store %arg2,
    %thread = tile.thread_id
    tile.store %value, %y[%thread] : memref<64xf32>
  }
  return
}

// CHECK-LABEL: func.func @views_become_offsets(
func.func @views_become_offsets(%n: index, %value: f32) {
  %c1 = arith.constant 1 : index
  %c137 = arith.constant 137 : index
  tile.launch blocks(%block) in (%n) threads(32) {
    // CHECK: %staging = tile.alloc "staging" : memref<512xf32, #gpu.address_space<workgroup>>
    // CHECK-NOT: memref.subview
    // CHECK: memref.store %arg1, %staging[%c137{{.*}}]
    %staging = tile.alloc : memref<8x64xf32, #gpu.address_space<workgroup>>
    %part = memref.subview %staging[2, 8] [1, 16] [1, 1]
        : memref<8x64xf32, #gpu.address_space<workgroup>> to memref<16xf32, strided<[1], offset: 136>, #gpu.address_space<workgroup>>
    tile.store %value, %part[%c1]
        : memref<16xf32, strided<[1], offset: 136>, #gpu.address_space<workgroup>>
  }
  return
}
