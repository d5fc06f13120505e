// RUN: tile-opt %s --tile-infer-layout=remarks --split-input-file --verify-diagnostics
// RUN: tile-opt %s --tile-stage-reductions --tile-normalize-accesses --tile-assign-layouts=remarks \
// RUN:   --split-input-file --verify-diagnostics

func.func @runs_of_16_bytes(%n: index, %x: memref<512xf32>, %y: memref<2048xi8>) {
  tile.launch blocks(%block) in (%n) threads(128) {
    // expected-remark @below {{'floats': registers [(4, d0, 1)], lanes [(32, d0, 4)], warps [(4, d0, 128)]}}
    %floats = tile.alloc : !tile.fragment<512xf32>
    // expected-remark @below {{'bytes': registers [(16, d0, 1)], lanes [(32, d0, 16)], warps [(4, d0, 512)]}}
    %bytes = tile.alloc : !tile.fragment<2048xi8>
    tile.copy %x to %floats : memref<512xf32>, !tile.fragment<512xf32>
    tile.copy %y to %bytes : memref<2048xi8>, !tile.fragment<2048xi8>
  }
  return
}

// -----

// A layout does not depend on where an array lies.
func.func @misaligned(%n: index, %x: memref<512xf32> {tile.align = 4}) {
  tile.launch blocks(%block) in (%n) threads(128) {
    // expected-remark @below {{'tile': registers [(4, d0, 1)], lanes [(32, d0, 4)], warps [(4, d0, 128)]}}
    %tile = tile.alloc : !tile.fragment<512xf32>
    tile.copy %x to %tile : memref<512xf32>, !tile.fragment<512xf32>
  }
  return
}

// -----

// Only the lanes need a power of two, so this has no padding.
func.func @three_warps(%n: index, %x: memref<384xf32>) {
  tile.launch blocks(%block) in (%n) threads(96) {
    // expected-remark @below {{'tile': registers [(4, d0, 1)], lanes [(32, d0, 4)], warps [(3, d0, 128)]}}
    %tile = tile.alloc : !tile.fragment<384xf32>
    tile.copy %x to %tile : memref<384xf32>, !tile.fragment<384xf32>
  }
  return
}

// -----

// A thread's run follows the dimension that is contiguous in memory.
func.func @column_major(%n: index, %x: memref<128x4xf32, strided<[1, 256]>>) {
  tile.launch blocks(%block) in (%n) threads(128) {
    // expected-remark @below {{'tile': registers [(4, d0, 1)], lanes}}
    %tile = tile.alloc : !tile.fragment<128x4xf32>
    tile.copy %x to %tile : memref<128x4xf32, strided<[1, 256]>>, !tile.fragment<128x4xf32>
  }
  return
}

// -----

#rows = #tile.layout<registers [(4, d1, 1)], lanes [(32, d1, 4)], warps [(4, d0, 1)]>
func.func @given_layout_spreads(%n: index) {
  tile.launch blocks(%block) in (%n) threads(128) {
    // expected-remark @below {{'given': registers [(4, d1, 1)], lanes [(32, d1, 4)], warps [(4, d0, 1)]}}
    %given = tile.alloc : !tile.fragment<4x128xf32, #rows>
    // expected-remark @below {{'halves': registers [(4, d1, 1)], lanes [(32, d1, 4)], warps [(4, d0, 1)]}}
    %halves = tile.alloc : !tile.fragment<4x128xf16>
    // expected-remark @below {{'row_sums': registers [], lanes [(32, replica)], warps [(4, d0, 1)]}}
    %row_sums = tile.alloc : !tile.fragment<4xf32>
    // expected-remark @below {{'bias': registers [(4, d0, 1)], lanes [(32, d0, 4)], warps [(4, replica)]}}
    %bias = tile.alloc : !tile.fragment<128xf32>
    tile.parallel (%i, %j) in (4, 128) {
      %broadcast = tile.load %bias[%j] : !tile.fragment<128xf32>
      tile.store %broadcast, %given[%i, %j] : !tile.fragment<4x128xf32, #rows>
    }
    tile.copy %given to %halves : !tile.fragment<4x128xf32, #rows>, !tile.fragment<4x128xf16>
    tile.reduce sum %halves into %row_sums : !tile.fragment<4x128xf16>, !tile.fragment<4xf32>
  }
  return
}

// -----

// Nothing broadcasts the sums, so one copy of each is enough.
#columns = #tile.layout<registers [(32, d0, 1)], lanes [(32, d1, 1)], warps []>
func.func @results_scatter(%n: index, %y: memref<32xf32>) {
  tile.launch blocks(%block) in (%n) threads(32) {
    // expected-remark @below {{'tile': registers [(32, d0, 1)]}}
    %tile = tile.alloc : !tile.fragment<32x32xf32, #columns>
    // expected-remark @below {{'sums': registers [], lanes [(32, d0, 1)], warps []}}
    %sums = tile.alloc : !tile.fragment<32xf32>
    tile.reduce sum %tile into %sums : !tile.fragment<32x32xf32, #columns>, !tile.fragment<32xf32>
    tile.copy %sums to %y : !tile.fragment<32xf32>, memref<32xf32>
  }
  return
}

// -----

// Here every lane needs every sum.
#columns = #tile.layout<registers [(32, d0, 1)], lanes [(32, d1, 1)], warps []>
func.func @results_replicate(%n: index) {
  tile.launch blocks(%block) in (%n) threads(32) {
    // expected-remark @below {{'tile': registers [(32, d0, 1)]}}
    %tile = tile.alloc : !tile.fragment<32x32xf32, #columns>
    // expected-remark @below {{'sums': registers [(32, d0, 1)], lanes [(32, replica)], warps []}}
    %sums = tile.alloc : !tile.fragment<32xf32>
    tile.reduce sum %tile into %sums : !tile.fragment<32x32xf32, #columns>, !tile.fragment<32xf32>
    tile.parallel (%i, %j) in (32, 32) {
      %sum = tile.load %sums[%i] : !tile.fragment<32xf32>
      tile.store %sum, %tile[%i, %j] : !tile.fragment<32x32xf32, #columns>
    }
  }
  return
}

// -----

#rows = #tile.layout<registers [(4, d1, 1)], lanes [(32, d1, 4)], warps [(4, d0, 1)]>
func.func @transpose_needs_no_conversion(%n: index) {
  tile.launch blocks(%block) in (%n) threads(128) {
    // expected-remark @below {{'given': registers [(4, d1, 1)], lanes [(32, d1, 4)], warps [(4, d0, 1)]}}
    %given = tile.alloc : !tile.fragment<4x128xf32, #rows>
    // expected-remark @below {{'turned': registers [(4, d0, 1)], lanes [(32, d0, 4)], warps [(4, d1, 1)]}}
    %turned = tile.alloc : !tile.fragment<128x4xf32>
    tile.parallel (%i, %j) in (4, 128) {
      %element = tile.load %given[%i, %j] : !tile.fragment<4x128xf32, #rows>
      tile.store %element, %turned[%j, %i] : !tile.fragment<128x4xf32>
    }
  }
  return
}
