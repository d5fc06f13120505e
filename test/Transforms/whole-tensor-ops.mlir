// RUN: tile-opt %s --split-input-file --tile-form-fusions | FileCheck %s

// CHECK-LABEL: func.func @plain
// CHECK: tile.fusion (%[[I:[a-z_0-9]+]], %[[J:[a-z_0-9]+]]) in (8, 64)
// CHECK-NEXT: %[[X:[a-z_0-9]+]] = tile.load %arg0[%[[I]], %[[J]]]
// CHECK-NEXT: %[[Y:[a-z_0-9]+]] = tile.fold max %[[X]] dim 1 {nan_propagate} : f16 -> f32
// CHECK-NEXT: tile.store %[[Y]], %arg1[%[[I]]]
// CHECK-NEXT: } {tile.schedule = #tile.schedule<persistent, tile = [4, 64], threads = 32>}
func.func @plain(%x: memref<8x64xf16>, %y: memref<8xf32>) {
  tile.reduce max %x into %y dim 1
      {nan_propagate, tile.schedule = #tile.schedule<persistent, tile = [4, 64], threads = 32>}
      : memref<8x64xf16>, memref<8xf32>
  return
}

// -----

// CHECK-LABEL: func.func @in_place
// CHECK: %[[X:[a-z_0-9]+]] = tile.load %arg0
// CHECK-NEXT: %[[Y:[a-z_0-9]+]] = tile.prefix sum %[[X]] dim 0 exclusive
// CHECK-SAME: unsigned_results, unsigned_sources
// CHECK-NEXT: tile.store %[[Y]], %arg0
func.func @in_place(%x: memref<64xui8>) {
  tile.cumsum %x exclusive : memref<64xui8>
  return
}

// -----

// The old result joins the state before it is rounded.

// CHECK-LABEL: func.func @continued
// CHECK: %[[STATE:[a-z_0-9]+]] = tile.fold sum {{.*}} {keep_state} : f16 -> f32
// CHECK: %[[OLD:[a-z_0-9]+]] = arith.extf
// CHECK: %[[SUM:[a-z_0-9]+]] = arith.addf %[[OLD]], %[[STATE]]
// CHECK: arith.truncf %[[SUM]]
func.func @continued(%x: memref<8x64xf16>, %y: memref<8xf16>) {
  tile.reduce sum %x into %y dim 1 {clear = false} : memref<8x64xf16>, memref<8xf16>
  return
}

// -----

// The carry that leaves has the bits of the last prefix.

// CHECK: tile.reducer @sum_states commutative monotonic
// CHECK-LABEL: func.func @carried
// CHECK: %[[OWN:[a-z_0-9]+]] = tile.prefix @sum_states
// CHECK: %[[CARRY:[a-z_0-9]+]] = tile.load %arg1
// CHECK: arith.addf %[[CARRY]], %[[OWN]]
// CHECK: %[[TERM:[a-z_0-9]+]] = arith.select {{.*}}, %[[OWN]],
// CHECK: %[[LAST:[a-z_0-9]+]] = tile.fold @sum_last %[[TERM]]
// CHECK: arith.addf %[[CARRY]], %[[LAST]]
func.func @carried(%x: memref<8x64xf32>, %before: memref<8xf32>, %after: memref<8xf32>) {
  tile.cumsum %x dim 1 carry_in(%before : memref<8xf32>) carry_out(%after : memref<8xf32>)
      : memref<8x64xf32>
  return
}

// -----

// CHECK-LABEL: func.func @extents_must_agree
// CHECK: cf.assert {{.*}} "dimension 0 of 'y' does not have the extent that the source gives it"
// CHECK: %[[Y:[a-z_0-9]+]] = tile.strided_view %arg1
// CHECK: tile.store {{.*}}, %[[Y]]
func.func @extents_must_agree(%x: memref<?x64xf32>, %y: memref<?xf32> {tile.name = "y"}) {
  tile.reduce sum %x into %y dim 1 : memref<?x64xf32>, memref<?xf32>
  return
}
