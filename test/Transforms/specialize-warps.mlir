// RUN: tile-opt %s --tile-infer-layout --tile-specialize-warps=remarks --verify-diagnostics \
// RUN:   | FileCheck %s
// RUN: tile-opt %s --tile-to-threads | tile-opt | FileCheck %s --check-prefix=THREADS
// RUN: tile-opt %s --tile-to-threads=portable=true \
// RUN:   | FileCheck %s --check-prefix=PORTABLE --implicit-check-not=wgmma --implicit-check-not=tensor_map

!tile = memref<64x64xf16, #gpu.address_space<workgroup>>
!sums = !tile.fragment<64x64xf32>
!long = memref<64x512xf16>
!odd = memref<64x511xf16>
!square = memref<64x64xf16>

// CHECK-LABEL: func.func @product(
// CHECK:       tile.tensor_map {{.*}} to !tile.tensor_map<[64, 64], f16, 128>
// CHECK:       tile.producer
// CHECK:         tile.mbarrier_init {{.*}} arrivals 4
// CHECK:       } then {
// CHECK:         scf.for
// CHECK:           tile.mbarrier_wait %left_empty
// CHECK:           tile.mbarrier_arrive %left_full{{.*}} expect 8192
// CHECK:           tile.tensor_load
// CHECK:       scf.for
// CHECK:         tile.mbarrier_wait %left_full
// CHECK:         tile.gemm
// CHECK:         tile.mbarrier_arrive %left_empty
// CHECK:       tile.tensor_store
// CHECK:       tile.tensor_wait

// THREADS-LABEL: gpu.func @product_kernel(
// THREADS:       tile.set_registers
// THREADS:       tile.wgmma_fence
// THREADS:       tile.wgmma %left
// THREADS:       tile.wgmma_wait
// THREADS:       tile.proxy_fence
// THREADS:       tile.partial_barrier 128
// THREADS:       tile.tensor_store

// PORTABLE: tile.mma
func.func @product(%a: !long {tile.readonly}, %b: !long {tile.readonly}, %c: !square) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c64 = arith.constant 64 : index
  %c512 = arith.constant 512 : index
  %zero = arith.constant 0.0 : f32
  tile.launch blocks(%block) in (%c1) threads(128) {
    // expected-remark @below {{'left' has 3 stages, which TMA fills}}
    %left = tile.alloc : !tile
    // expected-remark @below {{'right' has 3 stages, which TMA fills}}
    %right = tile.alloc : !tile
    %sums = tile.alloc : !sums
    tile.fill %sums with %zero : !sums
    scf.for %k = %c0 to %c512 step %c64 {
      tile.copy %a[%c0, %k] to %left : !long, !tile
      tile.copy %b[%c0, %k] to %right : !long, !tile
      tile.gemm %left, %right into %sums transpose_b : !tile, !tile, !sums
    } {tile.stages = 3}
    tile.copy %sums to %c : !sums, !square
  }
  return
}

// CHECK-LABEL: func.func @left_to_threads(
// CHECK-NOT:   tile.producer
// THREADS-LABEL: gpu.func @left_to_threads_kernel(
// THREADS:       tile.proxy_fence
// THREADS:       tile.wgmma %left
func.func @left_to_threads(%a: !odd, %b: !long) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c64 = arith.constant 64 : index
  %c512 = arith.constant 512 : index
  %zero = arith.constant 0.0 : f32
  // expected-remark @below {{no warp fetches ahead of this launch's loops}}
  tile.launch blocks(%block) in (%c1) threads(128) {
    %left = tile.alloc : !tile
    %right = tile.alloc : !tile
    %sums = tile.alloc : !sums
    tile.fill %sums with %zero : !sums
    scf.for %k = %c0 to %c512 step %c64 {
      // expected-remark @below {{TMA does not move 'left': the rows of its array are not aligned to 16 bytes}}
      tile.copy %a[%c0, %k] to %left : !odd, !tile
      // expected-remark @below {{TMA does not move 'right': the launch may write 'arg1'}}
      tile.copy %b[%c0, %k] to %right : !long, !tile
      tile.gemm %left, %right into %sums transpose_b : !tile, !tile, !sums
    } {tile.stages = 3}
    tile.copy %sums to %b[%c0, %c0] : !sums, !long
  }
  return
}
