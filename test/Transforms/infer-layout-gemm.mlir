// RUN: tile-opt %s --tile-infer-layout --split-input-file --verify-diagnostics \
// RUN:   --mlir-print-local-scope | FileCheck %s

!shared = memref<64x64xf16, #gpu.address_space<workgroup>>
!sum = !tile.fragment<64x64xf32>
!halves = !tile.fragment<64x64xf16>

// The accumulator's layout reaches its reduction and the next gemm's operand.
// CHECK-LABEL: func.func @chain(
// CHECK: %first = {{.*}}xf32, [[ROWS:#tile.layout<registers \[\(2, d1, 1\), \(8, d1, 8\), \(2, d0, 8\)\], lanes \[\(4, d1, 2\), \(8, d0, 1\)\], warps \[\(4, d0, 16\)\]>]]>
// CHECK: %halves = {{.*}}xf16, [[ROWS]]>
// CHECK: %second = {{.*}}xf32, [[ROWS]]>
// CHECK-NOT: tile.alloc
// CHECK: tile.gemm %halves, %a into %second
func.func @chain(%n: index) {
  tile.launch blocks(%block) in (%n) threads(128) {
    %a = tile.alloc : !shared
    %peaks = tile.alloc : !tile.fragment<64xf32>
    %first = tile.alloc : !sum
    %halves = tile.alloc : !halves
    %second = tile.alloc : !sum
    tile.gemm %a, %a into %first clear policy full_row : !shared, !shared, !sum
    tile.reduce max %first into %peaks dim 1 : !sum, !tile.fragment<64xf32>
    tile.copy %first to %halves : !sum, !halves
    tile.gemm %halves, %a into %second clear policy full_row : !halves, !shared, !sum
  }
  return
}

// -----

!a = !tile.fragment<16x20xf16>
!b = memref<20x5xf16, #gpu.address_space<workgroup>>

// A ragged K is padded with zeros, and a fragment's stays in registers.
// CHECK-LABEL: func.func @ragged(
// CHECK: %a_staged = tile.alloc "a_staged" : !tile.fragment<16x32xf16
// CHECK-NOT: tile.alloc
// CHECK: %b_staged = tile.alloc "b_staged" : memref<32x8xf16
// CHECK: %[[LEADING:.*]] = memref.subview %b_staged[0, 0] [32, 5]
// CHECK: tile.gemm %a_staged, %[[LEADING]] into %c
func.func @ragged(%n: index) {
  tile.launch blocks(%block) in (%n) threads(32) {
    %a = tile.alloc : !a
    %b = tile.alloc : !b
    %c = tile.alloc : !tile.fragment<16x5xf32>
    tile.gemm %a, %b into %c : !a, !b, !tile.fragment<16x5xf32>
  }
  return
}

// -----

func.func @too_large(%n: index, %a: memref<256x256xf16>,
                     %c: memref<256x256xf32> {tile.name = "c"}) {
  tile.launch blocks(%block) in (%n) threads(32) {
    // expected-error @below {{a thread holds at most 1024 elements of a buffer, but this gemm needs it to hold 2048 of 'c'; use smaller tiles or more threads}}
    tile.gemm %a, %a into %c : memref<256x256xf16>, memref<256x256xf16>, memref<256x256xf32>
  }
  return
}
