// RUN: tile-opt %s --tile-stage-gemms | FileCheck %s

!shared = memref<16x16xf16, #gpu.address_space<workgroup>>
!sum = !tile.fragment<16x16xf32>

// CHECK-LABEL: func.func @used_in_place(
// CHECK-NOT: tile.copy
// CHECK: tile.gemm %a, %a into %c
func.func @used_in_place(%n: index) {
  tile.launch blocks(%block) in (%n) threads(32) {
    %a = tile.alloc : !shared
    %c = tile.alloc : !sum
    tile.gemm %a, %a into %c clear : !shared, !shared, !sum
  }
  return
}

// K is padded to a whole instruction.
// CHECK-LABEL: func.func @global_operands(
// CHECK: %[[A:.*]] = tile.alloc {{.*}}memref<16x32xf16, #gpu.address_space<workgroup>>
// CHECK: tile.copy {{.*}} to %[[A]]
// CHECK: %[[B:.*]] = tile.alloc {{.*}}memref<32x16xf16, #gpu.address_space<workgroup>>
// CHECK: tile.copy {{.*}} to %[[B]]
// CHECK: %[[C:.*]] = tile.alloc {{.*}}!tile.fragment<16x16xf32>
// CHECK-NEXT: tile.gemm %[[A]], %[[B]] into %[[C]] clear
// CHECK-NEXT: tile.copy %[[C]] to
func.func @global_operands(%n: index, %a: memref<16x20xf16>, %b: memref<20x16xf16>,
                           %c: memref<16x16xf32>) {
  tile.launch blocks(%block) in (%n) threads(32) {
    tile.gemm %a, %b into %c clear : memref<16x20xf16>, memref<20x16xf16>, memref<16x16xf32>
  }
  return
}
