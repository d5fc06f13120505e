// RUN: tile-opt %s --tile-infer-layout --tile-distribute | FileCheck %s
// RUN: tile-opt %s --tile-infer-layout | sed 's/transpose_b/transpose_a transpose_b/' \
// RUN:   | not tile-opt --tile-distribute 2>&1 | FileCheck %s --check-prefix=MISFIT

// MISFIT: 'tile.gemm' op is not ready for this pass; run 'tile-infer-layout' first

!shared = memref<32x32xf16, #gpu.address_space<workgroup>>
!narrow = memref<8x32xf16, #gpu.address_space<workgroup>>

// CHECK-LABEL: func.func @from_shared(
// CHECK: %a = tile.alloc "a" : memref<1024xf16
// CHECK: tile.step
// CHECK: arith.xori
// CHECK: tile.ldmatrix %a[{{.*}} vector<8xf16>
// CHECK: tile.ldmatrix transposed %a[{{.*}} vector<8xf16>
// CHECK: tile.mma
func.func @from_shared(%n: index) {
  tile.launch blocks(%block) in (%n) threads(32) {
    %a = tile.alloc : !shared
    %c = tile.alloc : !tile.fragment<32x32xf32>
    tile.gemm %a, %a into %c : !shared, !shared, !tile.fragment<32x32xf32>
  }
  return
}

// A fragment needs no load, and a lone tile of the right operand half of one.
// CHECK-LABEL: func.func @from_registers(
// CHECK-NOT: tile.ldmatrix
// CHECK: tile.ldmatrix %b[{{.*}} vector<4xf16>
// CHECK-NOT: tile.ldmatrix
// CHECK: tile.mma
func.func @from_registers(%n: index) {
  tile.launch blocks(%block) in (%n) threads(32) {
    %a = tile.alloc : !tile.fragment<32x32xf16>
    %b = tile.alloc : !narrow
    %c = tile.alloc : !tile.fragment<32x8xf32>
    tile.gemm %a, %b into %c clear transpose_b
        : !tile.fragment<32x32xf16>, !narrow, !tile.fragment<32x8xf32>
  }
  return
}
