// RUN: tile-opt %s --split-input-file --tile-schedule | FileCheck %s
// RUN: tile-opt %s --split-input-file --tile-schedule --tile-infer-layout --tile-assign-partials=remarks \
// RUN:   2>&1 >/dev/null | FileCheck %s --check-prefix=PLAN

// Two rounds move the four runs of a lane to other lanes, and five merge them.
// CHECK-LABEL: func @rows
// CHECK: tile.reduce sum {{.*}}tile.pairwise = 4
// PLAN: 4 registers, 2 lanes (scattering), 2 lanes (scattering), 32 lanes, 8 warps; shuffles: 8,
func.func @rows(%x: memref<4096x4096xf32>, %y: memref<4096xf32>) {
  tile.reduce sum %x into %y dim 1
      {tile.schedule = #tile.schedule<persistent, tile = [1, 4096], threads = 256>}
      : memref<4096x4096xf32>, memref<4096xf32>
  return
}

// -----

// CHECK-LABEL: func @parts
// CHECK: tile.reduce_begin sum {{.*}}tile.pairwise = 4
// CHECK: tile.reduce @merge {{.*}}tile.pairwise = 1
func.func @parts(%x: memref<?xf32>, %y: memref<f32>) {
  tile.reduce sum %x into %y : memref<?xf32>, memref<f32>
  return
}

// -----

// Any order gives a maximum the same bits, and columns have no such promise.
// CHECK-LABEL: func @others
// CHECK-NOT: tile.pairwise
func.func @others(%x: memref<4096x4096xf32>, %y: memref<4096xf32>) {
  tile.reduce max %x into %y dim 1 : memref<4096x4096xf32>, memref<4096xf32>
  tile.reduce sum %x into %y dim 0 : memref<4096x4096xf32>, memref<4096xf32>
  return
}
