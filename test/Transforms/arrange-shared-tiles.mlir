// RUN: tile-opt %s --tile-stage-gemms --tile-normalize-accesses --tile-assign-layouts \
// RUN:   --tile-arrange-shared-tiles --split-input-file --mlir-print-local-scope | FileCheck %s

#shared = #gpu.address_space<workgroup>

// A swizzle spans the largest power of two in a row's bytes, up to the banks'.
// CHECK-LABEL: func.func @swizzles(
func.func @swizzles(%n: index) {
  tile.launch blocks(%block) in (%n) threads(32) {
    // CHECK: tile.alloc "a" swizzle 32 :
    %a = tile.alloc : memref<16x48xf16, #shared>
    // CHECK: tile.alloc "wide" swizzle 128 :
    %wide = tile.alloc : memref<48x128xf16, #shared>
    // CHECK: tile.alloc "odd" :
    %odd = tile.alloc : memref<48x24xf16, #shared>
    // CHECK: tile.alloc "result" swizzle 32 :
    %result = tile.alloc : memref<16x24xf32, #shared>
    // CHECK: tile.alloc "unrelated" :
    %unrelated = tile.alloc : memref<16x64xf16, #shared>
    %c = tile.alloc : !tile.fragment<16x128xf32>
    tile.gemm %a, %wide into %c
        : memref<16x48xf16, #shared>, memref<48x128xf16, #shared>, !tile.fragment<16x128xf32>
    tile.gemm %a, %odd into %result
        : memref<16x48xf16, #shared>, memref<48x24xf16, #shared>, memref<16x24xf32, #shared>
  }
  return
}

// -----

!shared = memref<32x32xf16, #gpu.address_space<workgroup>>
!sum = !tile.fragment<32x32xf32>

// Four lanes' floats fill a sector, but their halves do not.
// CHECK-LABEL: func.func @stores(
// CHECK-SAME: %[[FLOATS:[^:]*]]: memref<32x32xf32>, %[[HALVES:[^:]*]]: memref<32x32xf16>
// CHECK: tile.gemm
// CHECK-NOT: tile.alloc
// CHECK: tile.store %{{.*}}, %[[FLOATS]][
// CHECK: %[[TILE:.*]] = tile.alloc "halves_tile" swizzle 64
// CHECK: tile.store %{{.*}}, %[[TILE]][
// CHECK: tile.parallel {{.*}} layout #tile.layout<registers [(8, d1, 1)
// CHECK: tile.store %{{.*}}, %[[HALVES]][
func.func @stores(%n: index, %floats: memref<32x32xf32>,
                  %halves: memref<32x32xf16> {tile.name = "halves"}) {
  tile.launch blocks(%block) in (%n) threads(32) {
    %a = tile.alloc : !shared
    %c = tile.alloc : !sum
    tile.gemm %a, %a into %c clear : !shared, !shared, !sum
    tile.copy %c to %floats : !sum, memref<32x32xf32>
    tile.copy %c to %halves : !sum, memref<32x32xf16>
  }
  return
}
