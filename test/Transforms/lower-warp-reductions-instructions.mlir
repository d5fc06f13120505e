// Canonicalisation only gives the constants their plain names.
// RUN: tile-opt %s --tile-assign-partials | tile-opt --tile-lower-warp-reductions \
// RUN:   | tile-opt --canonicalize | FileCheck %s

#block = #tile.layout<registers [(8, d0, 1)], lanes [(32, d0, 8)], warps [(4, d0, 256)]>
#half_warp = #tile.layout<registers [(8, d0, 1)],
                          lanes [(16, d0, 8), (2, replica)], warps [(4, replica)]>
#everywhere = #tile.layout<registers [], lanes [(32, replica)], warps [(4, replica)]>
!block = !tile.fragment<1024xf32, #block>
!scalar = !tile.fragment<1xf32, #everywhere>

// CHECK-LABEL: func.func @redux_over_32_lanes(
func.func @redux_over_32_lanes(%n: index) {
  tile.launch blocks(%block) in (%n) threads(128) {
    %tile = tile.alloc : !tile.fragment<1024xi32, #block>
    %result = tile.alloc : !tile.fragment<1xi32, #everywhere>
    // CHECK-NOT: gpu.shuffle
    // CHECK: gpu.subgroup_reduce add
    // CHECK-NOT: gpu.shuffle
    tile.reduce sum %tile into %result
        : !tile.fragment<1024xi32, #block>, !tile.fragment<1xi32, #everywhere>
  }
  return
}

// CHECK-LABEL: func.func @no_redux_over_16_lanes(
func.func @no_redux_over_16_lanes(%n: index) {
  tile.launch blocks(%block) in (%n) threads(128) {
    %tile = tile.alloc : !tile.fragment<128xi32, #half_warp>
    %result = tile.alloc : !tile.fragment<1xi32, #everywhere>
    // CHECK-NOT: gpu.subgroup_reduce
    // CHECK: gpu.shuffle xor
    // CHECK-NOT: gpu.subgroup_reduce
    tile.reduce sum %tile into %result
        : !tile.fragment<128xi32, #half_warp>, !tile.fragment<1xi32, #everywhere>
  }
  return
}

// CHECK-LABEL: func.func @redux_widens_signed_bytes(
func.func @redux_widens_signed_bytes(%n: index) {
  tile.launch blocks(%block) in (%n) threads(128) {
    %tile = tile.alloc : !tile.fragment<1024xi8, #block>
    %result = tile.alloc : !tile.fragment<1xi8, #everywhere>
    // CHECK: %[[WORD:.*]] = arith.extsi %{{.*}} : i8 to i32
    // CHECK-NEXT: gpu.subgroup_reduce maxsi %[[WORD]]
    tile.reduce max %tile into %result
        : !tile.fragment<1024xi8, #block>, !tile.fragment<1xi8, #everywhere>
  }
  return
}

// CHECK-LABEL: func.func @redux_widens_unsigned_bytes(
func.func @redux_widens_unsigned_bytes(%n: index) {
  tile.launch blocks(%block) in (%n) threads(128) {
    %tile = tile.alloc : !tile.fragment<1024xui8, #block>
    %result = tile.alloc : !tile.fragment<1xui8, #everywhere>
    // CHECK: %[[WORD:.*]] = arith.extui %{{.*}} : i8 to i32
    // CHECK-NEXT: gpu.subgroup_reduce maxui %[[WORD]]
    tile.reduce max %tile into %result
        : !tile.fragment<1024xui8, #block>, !tile.fragment<1xui8, #everywhere>
  }
  return
}

// CHECK-LABEL: func.func @no_redux_for_products(
func.func @no_redux_for_products(%n: index) {
  tile.launch blocks(%block) in (%n) threads(128) {
    %tile = tile.alloc : !tile.fragment<1024xi32, #block>
    %result = tile.alloc : !tile.fragment<1xi32, #everywhere>
    // CHECK-NOT: gpu.subgroup_reduce
    // CHECK: gpu.shuffle xor
    // CHECK-NEXT: arith.muli
    tile.reduce prod %tile into %result
        : !tile.fragment<1024xi32, #block>, !tile.fragment<1xi32, #everywhere>
  }
  return
}

// CHECK-LABEL: func.func @wide_values_take_two_shuffles(
func.func @wide_values_take_two_shuffles(%n: index) {
  tile.launch blocks(%block) in (%n) threads(128) {
    %tile = tile.alloc : !tile.fragment<1024xi64, #block>
    %result = tile.alloc : !tile.fragment<1xi64, #everywhere>
    // CHECK-NOT: gpu.subgroup_reduce
    // CHECK-COUNT-2: gpu.shuffle xor {{.*}} : i32
    // CHECK-NOT: gpu.shuffle
    tile.reduce sum %tile into %result
        : !tile.fragment<1024xi64, #block>, !tile.fragment<1xi64, #everywhere>
  }
  return
}

// CHECK-LABEL: func.func @count_of_a_mean_takes_redux(
func.func @count_of_a_mean_takes_redux(%n: index) {
  tile.launch blocks(%block) in (%n) threads(128) {
    %tile = tile.alloc : !block
    %result = tile.alloc : !scalar
    // CHECK: gpu.subgroup_reduce add
    // CHECK: gpu.shuffle xor {{.*}} : f32
    // CHECK-NOT: gpu.shuffle
    // CHECK: arith.divf {{.*}} fastmath<afn>
    tile.reduce mean %tile into %result {fast_div} : !block, !scalar
  }
  return
}

// CHECK-LABEL: func.func @packed_max(
func.func @packed_max(%n: index) {
  %c4 = arith.constant 4 : index
  tile.launch blocks(%block) in (%n) threads(128) {
    %tile = tile.alloc : !tile.fragment<1024xbf16, #block>
    %result = tile.alloc : !tile.fragment<1xbf16, #everywhere>
    // CHECK: scf.for %{{.*}} to %c4 step
    // CHECK: vector.load
    // CHECK-NEXT: arith.maxnumf {{.*}} : vector<2xbf16>
    tile.reduce max %tile into %result
        : !tile.fragment<1024xbf16, #block>, !tile.fragment<1xbf16, #everywhere>
  }
  return
}

// CHECK-LABEL: func.func @packed_absmax_keeps_nan(
func.func @packed_absmax_keeps_nan(%n: index) {
  tile.launch blocks(%block) in (%n) threads(128) {
    %tile = tile.alloc : !tile.fragment<1024xf16, #block>
    %result = tile.alloc : !tile.fragment<1xf16, #everywhere>
    // CHECK: math.absf {{.*}} : vector<2xf16>
    // CHECK-NEXT: arith.maximumf {{.*}} : vector<2xf16>
    tile.reduce absmax %tile into %result {nan_propagate}
        : !tile.fragment<1024xf16, #block>, !tile.fragment<1xf16, #everywhere>
  }
  return
}

// CHECK-LABEL: func.func @sums_are_not_packed(
func.func @sums_are_not_packed(%n: index) {
  tile.launch blocks(%block) in (%n) threads(128) {
    %tile = tile.alloc : !tile.fragment<1024xf16, #block>
    %result = tile.alloc : !tile.fragment<1xf16, #everywhere>
    // CHECK-NOT: vector
    // CHECK: arith.extf {{.*}} : f16 to f32
    // CHECK-NEXT: arith.addf {{.*}} : f32
    tile.reduce sum %tile into %result
        : !tile.fragment<1024xf16, #block>, !tile.fragment<1xf16, #everywhere>
  }
  return
}

// CHECK-LABEL: func.func @only_whole_warps_are_packed(
func.func @only_whole_warps_are_packed(%n: index) {
  tile.launch blocks(%block) in (%n) threads(128) {
    %tile = tile.alloc : !tile.fragment<1001xf16, #block>
    %result = tile.alloc : !tile.fragment<1xf16, #everywhere>
    // CHECK: scf.if
    // CHECK: arith.maxnumf {{.*}} : vector<2xf16>
    // CHECK: } else {
    // CHECK-NOT: vector
    // CHECK: arith.select
    // CHECK: arith.maxnumf {{.*}} : f32
    tile.reduce max %tile into %result
        : !tile.fragment<1001xf16, #block>, !tile.fragment<1xf16, #everywhere>
  }
  return
}

// CHECK-LABEL: func.func @welford_divides_once_for_a_chunk(
func.func @welford_divides_once_for_a_chunk(%n: index) {
  %c8 = arith.constant 8 : index
  tile.launch blocks(%block) in (%n) threads(128) {
    %tile = tile.alloc : !block
    %mean = tile.alloc : !scalar
    %variance = tile.alloc : !scalar
    // CHECK: scf.for %{{.*}} to %c8 step
    // CHECK-NOT: arith.divf
    // CHECK: } {tile.unroll}
    // CHECK: arith.divf
    // CHECK-NOT: arith.divf
    // CHECK: scf.for %{{.*}} to %c8 step
    // CHECK-NOT: arith.divf
    // CHECK: math.fma
    // CHECK-NOT: arith.divf
    // CHECK: gpu.shuffle
    tile.reduce welford %tile into %mean, %variance : !block, !scalar, !scalar
  }
  return
}

// CHECK-LABEL: func.func @logsumexp_finds_the_largest_first(
func.func @logsumexp_finds_the_largest_first(%n: index) {
  %c8 = arith.constant 8 : index
  tile.launch blocks(%block) in (%n) threads(128) {
    %tile = tile.alloc : !block
    %result = tile.alloc : !scalar
    // CHECK: scf.for %{{.*}} to %c8 step
    // CHECK-NOT: math.exp
    // CHECK: arith.maximumf
    // CHECK-NOT: math.exp
    // CHECK: scf.for %{{.*}} to %c8 step
    // CHECK: math.exp
    // CHECK-NEXT: arith.addf
    // CHECK-NEXT: scf.yield
    tile.reduce logsumexp %tile into %result : !block, !scalar
  }
  return
}
