// RUN: tile-opt %s | tile-opt | FileCheck %s
// RUN: tile-opt %s --mlir-print-op-generic | tile-opt | FileCheck %s
// RUN: tile-opt %s --emit-bytecode | tile-opt | FileCheck %s

// CHECK-LABEL: func.func @allocations(
func.func @allocations(%n: index) {
  tile.launch blocks(%block) in (%n) threads(32) {
    // CHECK: %tile = tile.alloc "tile" : !tile.fragment<4x96xf32>
    %tile = tile.alloc : !tile.fragment<4x96xf32>
    // CHECK: %staging = tile.alloc "staging" : memref<32x64xf16, #gpu.address_space<workgroup>>
    %staging = tile.alloc : memref<32x64xf16, #gpu.address_space<workgroup>>
    // CHECK: %mine = tile.alloc "mine" : memref<4xi32, #gpu.address_space<private>>
    %mine = tile.alloc : memref<4xi32, #gpu.address_space<private>>
    // CHECK: tile.alloc "row \22max\22" : !tile.fragment<4xf32>
    %named = tile.alloc "row \"max\"" : !tile.fragment<4xf32>
    // CHECK: tile.alloc "warps" scratch offset 4096 : memref<4xf32, #gpu.address_space<workgroup>>
    %warps = tile.alloc scratch offset 4096 : memref<4xf32, #gpu.address_space<workgroup>>
  }
  return
}

// CHECK-LABEL: func.func @views(
func.func @views(%n: index) {
  tile.launch blocks(%block) in (%n) threads(32) {
    %tile = tile.alloc : !tile.fragment<4x96xf32>
    // CHECK: %[[HEAD:.*]] = tile.view %tile[0, 0] [4, %arg0] : !tile.fragment<4x96xf32> to !tile.fragment<4x?xf32>
    %head = tile.view %tile[0, 0] [4, %n] : !tile.fragment<4x96xf32> to !tile.fragment<4x?xf32>
    // CHECK: tile.view %[[HEAD]][%arg0, 8] [1, 16] : !tile.fragment<4x?xf32> to !tile.fragment<1x16xf32>
    %part = tile.view %head[%n, 8] [1, 16] : !tile.fragment<4x?xf32> to !tile.fragment<1x16xf32>
  }
  return
}

// CHECK-LABEL: func.func @copies(
func.func @copies(%n: index, %x: memref<?x96xbf16>, %pad: bf16) {
  %c0 = arith.constant 0 : index
  tile.launch blocks(%block) in (%n) threads(32) {
    %tile = tile.alloc : !tile.fragment<1x96xf32>
    %staging = tile.alloc : memref<96xf32, #gpu.address_space<workgroup>>
    // CHECK: tile.copy %arg1[%arg0, %c0] to %tile : memref<?x96xbf16>, !tile.fragment<1x96xf32>
    tile.copy %x[%n, %c0] to %tile : memref<?x96xbf16>, !tile.fragment<1x96xf32>
    // CHECK: tile.copy %arg1[%arg0, %c0] to %tile pad %arg2 : memref<?x96xbf16>,
    tile.copy %x[%n, %c0] to %tile pad %pad : memref<?x96xbf16>, !tile.fragment<1x96xf32>
    // CHECK: tile.copy %tile to %staging : !tile.fragment<1x96xf32>, memref<96xf32, #gpu.address_space<workgroup>>
    tile.copy %tile to %staging
        : !tile.fragment<1x96xf32>, memref<96xf32, #gpu.address_space<workgroup>>
    // CHECK: tile.copy %staging to %arg1[%arg0, %c0] :
    tile.copy %staging to %x[%n, %c0]
        : memref<96xf32, #gpu.address_space<workgroup>>, memref<?x96xbf16>
    // CHECK: tile.copy %arg1[%arg0, %c0] to %staging[%arg0] shape [1, 8] pad %arg2 :
    tile.copy %x[%n, %c0] to %staging[%n] pad %pad shape [1, 8]
        : memref<?x96xbf16>, memref<96xf32, #gpu.address_space<workgroup>>
  }
  return
}

// CHECK-LABEL: func.func @elements(
func.func @elements(%n: index, %x: memref<?x4xui8>, %y: memref<i8>, %byte: i8) {
  %c0 = arith.constant 0 : index
  tile.launch blocks(%block) in (%n) threads(32) {
    // CHECK: tile.fill %arg1 with %arg3 : memref<?x4xui8>
    tile.fill %x with %byte : memref<?x4xui8>
    // CHECK: %[[FIRST:.*]] = tile.load %arg1[%arg0, %c0] : memref<?x4xui8>
    %first = tile.load %x[%n, %c0] : memref<?x4xui8>
    // CHECK: tile.load %arg1[%arg0, %c0] pad %arg3 : memref<?x4xui8>
    %padded = tile.load %x[%n, %c0] pad %byte : memref<?x4xui8>
    // CHECK: tile.store %[[FIRST]], %arg2[] : memref<i8>
    tile.store %first, %y[] : memref<i8>
  }
  return
}

// CHECK-LABEL: func.func @storage(
func.func @storage(%x: memref<?x4xi1>) {
  // CHECK: tile.storage %arg0 : memref<?x4xi1> to memref<?xi8>
  %flat = tile.storage %x : memref<?x4xi1> to memref<?xi8>
  return
}

// CHECK-LABEL: func.func @reshapes(
func.func @reshapes(%n: index, %x: memref<1x1xf32>) {
  tile.launch blocks(%block) in (%n) threads(32) {
    %tile = tile.alloc : !tile.fragment<4x96xf32>
    // CHECK: %[[FLAT:.*]] = tile.reshape %tile : !tile.fragment<4x96xf32> to !tile.fragment<384xf32>
    %flat = tile.reshape %tile : !tile.fragment<4x96xf32> to !tile.fragment<384xf32>
    // CHECK: tile.reshape %[[FLAT]] : !tile.fragment<384xf32> to !tile.fragment<2x2x96xf32>
    %cube = tile.reshape %flat : !tile.fragment<384xf32> to !tile.fragment<2x2x96xf32>
    // CHECK: tile.reshape %arg1 : memref<1x1xf32> to memref<f32>
    %scalar = tile.reshape %x : memref<1x1xf32> to memref<f32>
  }
  return
}

// CHECK-LABEL: func.func @atomics(
func.func @atomics(%n: index, %y: memref<?xui32>, %value: i32) {
  tile.launch blocks(%block) in (%n) threads(32) {
    // CHECK: tile.atomic add %arg2, %arg1[%arg0] : memref<?xui32>
    %add = tile.atomic add %value, %y[%n] : memref<?xui32>
    // CHECK: tile.atomic max %arg2, %arg1[%arg0] : memref<?xui32>
    %max = tile.atomic max %value, %y[%n] : memref<?xui32>
    // CHECK: tile.atomic min %arg2, %arg1[%arg0] : memref<?xui32>
    %min = tile.atomic min %value, %y[%n] : memref<?xui32>
    // CHECK: tile.atomic and %arg2, %arg1[%arg0] : memref<?xui32>
    %and = tile.atomic and %value, %y[%n] : memref<?xui32>
    // CHECK: tile.atomic or %arg2, %arg1[%arg0] : memref<?xui32>
    %or = tile.atomic or %value, %y[%n] : memref<?xui32>
    // CHECK: tile.atomic xor %arg2, %arg1[%arg0] : memref<?xui32>
    %xor = tile.atomic xor %value, %y[%n] : memref<?xui32>
    // CHECK: tile.atomic exchange %arg2, %arg1[%arg0] : memref<?xui32>
    %exchange = tile.atomic exchange %value, %y[%n] : memref<?xui32>
  }
  return
}

// CHECK-LABEL: func.func @strided_views(
func.func @strided_views(%n: index, %x: memref<?xf32>) {
  tile.launch blocks(%block) in (%n) threads(32) {
    // CHECK: tile.strided_view %arg1 offset [%arg0] extents [4, %arg0] strides [%arg0, 1]
    // CHECK-SAME: : memref<?xf32> to memref<4x?xf32, strided<[?, 1], offset: ?>>
    %rows = tile.strided_view %x offset [%n] extents [4, %n] strides [%n, 1]
        : memref<?xf32> to memref<4x?xf32, strided<[?, 1], offset: ?>>
  }
  return
}
