// RUN: tile-opt %s --tile-infer-layout --tile-distribute --tile-pipeline-loops=remarks \
// RUN:   --verify-diagnostics | tile-opt --tile-allocate-shared --tile-insert-barriers | FileCheck %s

!tile = memref<256xf32, #gpu.address_space<workgroup>>
!rows = memref<8x256xf32>

// CHECK-LABEL: func.func @three_stages(
// CHECK:       tile.alloc "tile" {{.*}}memref<768xf32
// CHECK:       scf.for
// CHECK:         tile.async_copy 4
// CHECK:         tile.async_commit
// CHECK:       scf.for {{.*}} iter_args
// CHECK:         tile.async_wait 1
// CHECK-NOT:     tile.async_copy
// CHECK:         gpu.barrier
// CHECK:         tile.async_copy 4
// CHECK:         tile.async_commit
// CHECK-NOT:     {{gpu.barrier|tile.async_wait|tile.stages}}
// CHECK:       return
func.func @three_stages(%n: index, %x: !rows) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  tile.launch blocks(%block) in (%c1) threads(64) {
    %tile = tile.alloc : !tile
    %held = tile.alloc : !tile.fragment<256xf32>
    scf.for %i = %c0 to %n step %c1 {
      // expected-remark @below {{'tile' has 3 stages}}
      tile.copy %x[%i, %c0] to %tile : !rows, !tile
      tile.copy %tile to %held : !tile, !tile.fragment<256xf32>
    } {tile.stages = 3}
  }
  return
}

// Each wait stands just before its tile's first use, and lets the later copy be.
// CHECK-LABEL: func.func @late_waits(
// CHECK-COUNT-2: tile.async_commit
// CHECK:         tile.async_wait 1
// CHECK:         vector.load %first
// CHECK:         tile.async_wait 0
// CHECK:         vector.load %second
func.func @late_waits(%x: !rows, %y: !rows) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  tile.launch blocks(%block) in (%c1) threads(64) {
    %first = tile.alloc : !tile
    %second = tile.alloc : !tile
    tile.copy %x[%c0, %c0] to %first : !rows, !tile
    tile.copy %x[%c1, %c0] to %second : !rows, !tile
    tile.copy %first to %y[%c0, %c0] : !tile, !rows
    tile.copy %second to %y[%c1, %c0] : !tile, !rows
  }
  return
}

func.func @obstacles(%n: index, %x: !rows, %y: !rows {tile.name = "y"}, %wanted: i1) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  tile.launch blocks(%block) in (%c1) threads(64) {
    %rare = tile.alloc : !tile
    %part = tile.alloc : memref<2x256xf32, #gpu.address_space<workgroup>>
    %stale = tile.alloc : !tile
    %chased = tile.alloc : !tile
    %kept = tile.alloc : !tile
    // expected-remark @below {{no copy runs ahead of this loop}}
    scf.for %i = %c0 to %n step %c1 iter_args(%row = %c0) -> index {
      scf.if %wanted {
        // expected-remark @below {{'rare' is not fetched ahead: not every iteration copies it once}}
        tile.copy %x[%i, %c0] to %rare : !rows, !tile
      }
      // expected-remark @below {{'part' is not fetched ahead: the copy fills only a part of it}}
      tile.copy %x[%i, %c0] to %part[%c0, %c0] shape [256]
          : !rows, memref<2x256xf32, #gpu.address_space<workgroup>>
      // expected-remark @below {{'stale' is not fetched ahead: the loop may write 'y'}}
      tile.copy %y[%i, %c0] to %stale : !rows, !tile
      // expected-remark @below {{'chased' is not fetched ahead: where it comes from depends on what the loop computes}}
      tile.copy %x[%row, %c0] to %chased : !rows, !tile
      // expected-remark @below {{'kept' is not fetched ahead: it is used in the next iteration or after the loop}}
      tile.copy %x[%i, %c0] to %kept : !rows, !tile
      tile.copy %chased to %y[%c1, %c0] : !tile, !rows
      %next = arith.addi %row, %i : index
      scf.yield %next : index
    } {tile.stages = 2}
    tile.copy %kept to %y[%c0, %c0] : !tile, !rows
  }
  return
}

func.func @no_room(%n: index, %x: memref<8x20000xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  tile.launch blocks(%block) in (%c1) threads(256) {
    %tile = tile.alloc : memref<20000xf32, #gpu.address_space<workgroup>>
    // expected-remark @below {{shared memory has room for 2 of 4 stages}}
    scf.for %i = %c0 to %n step %c1 {
      // expected-remark @below {{'tile' has 2 stages}}
      tile.copy %x[%i, %c0] to %tile : memref<8x20000xf32>, memref<20000xf32, #gpu.address_space<workgroup>>
    } {tile.stages = 4}
  }
  return
}

!operand = memref<32x32xf16, #gpu.address_space<workgroup>>

// The fetch lies between a gemm's loads and its products, behind the one
// barrier. The products lag, so the last of them follow the loop.
// CHECK-LABEL: func.func @among_products(
// CHECK:       scf.for {{.*}} iter_args
// CHECK:         tile.async_wait 1
// CHECK:         gpu.barrier
// CHECK-NOT:     {{gpu.barrier|tile.async_copy|tile.mma}}
// CHECK:         tile.ldmatrix transposed
// CHECK-NOT:     {{gpu.barrier|tile.mma}}
// CHECK:         tile.async_copy 8
// CHECK-NOT:     gpu.barrier
// CHECK:         tile.mma
// CHECK:         tile.async_commit
// CHECK-NOT:     {{gpu.barrier|tile.ldmatrix}}
// CHECK:       tile.mma
func.func @among_products(%n: index, %x: memref<?x32xf16>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c32 = arith.constant 32 : index
  tile.launch blocks(%block) in (%c1) threads(32) {
    %tile = tile.alloc : !operand
    %total = tile.alloc : !tile.fragment<32x32xf32>
    scf.for %i = %c0 to %n step %c32 {
      // expected-remark @below {{'tile' has 3 stages}}
      tile.copy %x[%i, %c0] to %tile : memref<?x32xf16>, !operand
      tile.gemm %tile, %tile into %total : !operand, !operand, !tile.fragment<32x32xf32>
    } {tile.stages = 3}
  }
  return
}
