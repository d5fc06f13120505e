// RUN: tile-opt %s --split-input-file --tile-stage-misaligned-rows | FileCheck %s
// RUN: tile-opt %s --split-input-file --tile-to-threads | FileCheck %s --check-prefix=THREADS

// Sixteen such rows start on a vector again, so the buffer needs no shift.
// CHECK-LABEL: func @whole_rows
// CHECK: tile.alloc "{{.*}}_staging" : memref<1616xbf16,
// CHECK: tile.alloc "{{.*}}_staging" : memref<1616xbf16,
// THREADS-LABEL: gpu.func @whole_rows
// THREADS: tile.async_copy 8 from
// THREADS: vector.store {{.*}} memref<?xbf16>, vector<8xbf16>
func.func @whole_rows(%n: index, %x: memref<?x101xbf16>, %y: memref<?x101xbf16>) {
  %c0 = arith.constant 0 : index
  %c16 = arith.constant 16 : index
  tile.launch blocks(%block) in (%n) threads(64) {
    %first = arith.muli %block, %c16 : index
    %tile = tile.alloc : !tile.fragment<16x101xf32>
    tile.copy %x[%first, %c0] to %tile : memref<?x101xbf16>, !tile.fragment<16x101xf32>
    tile.copy %tile to %y[%first, %c0] : !tile.fragment<16x101xf32>, memref<?x101xbf16>
  }
  return
}

// -----

// A row that starts anywhere needs room for the rest of its first line. That is
// not read from an array that other blocks write.
// CHECK-LABEL: func @one_row
// CHECK: tile.alloc "{{.*}}_staging" : memref<2112xf16,
// CHECK-NOT: _staging"
// CHECK: tile.copy %arg2[
// CHECK: tile.alloc "{{.*}}_staging" : memref<2112xf16,
func.func @one_row(%n: index, %x: memref<?x2049xf16>, %y: memref<?x2049xf16>) {
  %c0 = arith.constant 0 : index
  tile.launch blocks(%row) in (%n) threads(128) {
    %tile = tile.alloc : !tile.fragment<2049xf16>
    %old = tile.alloc : !tile.fragment<2049xf16>
    tile.copy %x[%row, %c0] to %tile : memref<?x2049xf16>, !tile.fragment<2049xf16>
    tile.copy %y[%row, %c0] to %old : memref<?x2049xf16>, !tile.fragment<2049xf16>
    tile.copy %tile to %y[%row, %c0] : !tile.fragment<2049xf16>, memref<?x2049xf16>
  }
  return
}

// -----

// Aligned rows go straight to registers. A tile that is clear of the edge takes
// a path with no guards.
// CHECK-LABEL: func @aligned
// CHECK-NOT: _staging
// THREADS-LABEL: gpu.func @aligned
// THREADS: scf.if
// THREADS-NOT: scf.if
// THREADS: vector.load {{.*}} memref<?xf32>, vector<4xf32>
// THREADS: } else {
// THREADS: scf.if
// THREADS: vector.load {{.*}} memref<?xf32>, vector<4xf32>
func.func @aligned(%n: index, %x: memref<?x64xf32>, %y: memref<?xf32>) {
  %c0 = arith.constant 0 : index
  %c32 = arith.constant 32 : index
  tile.launch blocks(%block) in (%n) threads(128) {
    %first = arith.muli %block, %c32 : index
    %tile = tile.alloc : !tile.fragment<32x64xf32>
    %sums = tile.alloc : !tile.fragment<32xf32>
    tile.copy %x[%first, %c0] to %tile : memref<?x64xf32>, !tile.fragment<32x64xf32>
    tile.reduce sum %tile into %sums dim 1 : !tile.fragment<32x64xf32>, !tile.fragment<32xf32>
    tile.copy %sums to %y[%first] : !tile.fragment<32xf32>, memref<?xf32>
  }
  return
}
