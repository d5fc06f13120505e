// RUN: tile-opt %s --split-input-file --tile-infer-layout | FileCheck %s
// RUN: tile-opt %s --split-input-file --tile-to-threads | FileCheck %s --check-prefix=THREADS

!rows = memref<?x50257xbf16>

// Each block of the cluster stages its own half, with room for a head and a tail.
// CHECK-LABEL: func @cluster
// CHECK: tile.alloc "{{.*}}_staging" : memref<4224xbf16,
// CHECK: tile.strided_view {{.*}} {tile.align = 16
// THREADS-LABEL: gpu.func @cluster
// THREADS: tile.async_copy 8 from
// THREADS: vector.store {{.*}} memref<?xbf16>, vector<8xbf16>
func.func @cluster(%n: index, %x: !rows, %y: !rows) {
  tile.launch blocks(%row) in (%n) threads(128) cluster(2) {
    tile.parallel (%j) in (8192) {
      %element = tile.load %x[%row, %j] : !rows
      tile.store %element, %y[%row, %j] : !rows
    }
  }
  return
}

// -----

// Only the kernel knows where a misaligned array's first vector starts.
// CHECK-LABEL: func @misaligned_array
// CHECK: memref.extract_aligned_pointer_as_index
// CHECK: tile.alloc "{{.*}}_staging"
// CHECK-NOT: _staging"
func.func @misaligned_array(%n: index, %x: memref<4096xf16> {tile.align = 2}, %y: memref<4096xf16>) {
  tile.launch blocks(%block) in (%n) threads(128) {
    tile.parallel (%j) in (4096) {
      %element = tile.load %x[%j] : memref<4096xf16>
      tile.store %element, %y[%j] : memref<4096xf16>
    }
  }
  return
}

// -----

!matrix = memref<?x4491xf16>

// Lanes take neighbouring elements of these short runs, which is the faster way.
// CHECK-LABEL: func @columns
// CHECK-NOT: _staging
func.func @columns(%n: index, %x: !matrix, %y: !matrix) {
  tile.launch blocks(%block) in (%n) threads(128) {
    tile.parallel (%i, %j) in (32, 128) {
      %element = tile.load %x[%i, %j] : !matrix
      tile.store %element, %y[%i, %j] : !matrix
    }
  }
  return
}
