// RUN: tile-opt %s --tile-stage-reductions | FileCheck %s

// CHECK-LABEL: func.func @short_source_takes_one_tile(
func.func @short_source_takes_one_tile(%n: index, %x: memref<96xf32>, %y: memref<1xf32>) {
  tile.launch blocks(%block) in (%n) threads(32) {
    // CHECK-NOT: scf.for
    // CHECK: tile.reduce sum %arg1_tile into %arg2_tile
    // CHECK: tile.copy %arg2_tile to %arg2[
    tile.reduce sum %x into %y : memref<96xf32>, memref<1xf32>
  }
  return
}

// CHECK-LABEL: func.func @long_source_streams(
func.func @long_source_streams(%n: index, %x: memref<?xf32>, %y: memref<1xf32>) {
  tile.launch blocks(%block) in (%n) threads(32) {
    // The last tile is cut short by a view, so no padding enters the mean.
    // CHECK: %[[STATE:.*]] = tile.reduce_begin mean
    // CHECK: scf.for
    // CHECK: %[[PART:.*]] = tile.view %arg1_tile[0] [%
    // CHECK: tile.reduce_update %[[PART]] into %[[STATE]]
    // CHECK-NEXT: }
    // CHECK: tile.reduce_finish %[[STATE]]
    tile.reduce mean %x into %y : memref<?xf32>, memref<1xf32>
  }
  return
}

// CHECK-LABEL: func.func @long_scan_carries(
func.func @long_scan_carries(%n: index, %x: memref<?xf32>) {
  tile.launch blocks(%block) in (%n) threads(32) {
    // CHECK: tile.fill %carry
    // CHECK: scf.for
    // CHECK: tile.scan sum {{.*}} carry_in(%carry : {{.*}}) carry_out(%carry :
    tile.cumsum %x : memref<?xf32>
  }
  return
}

// CHECK-LABEL: func.func @argmax_is_guarded(
func.func @argmax_is_guarded(%n: index, %x: memref<?xf32>, %y: memref<1xi64>) {
  tile.launch blocks(%block) in (%n) threads(32) {
    // CHECK: cf.assert %{{.*}}, "'arg1' is empty along a dimension that is reduced, so there is no position to give"
    // CHECK: tile.launch
    // CHECK: scf.for %[[START:.*]] =
    // CHECK: tile.reduce_update {{.*}} at %[[START]]
    tile.reduce argmax %x into %y : memref<?xf32>, memref<1xi64>
  }
  return
}

// CHECK-LABEL: func.func @leading_part_is_reduced_in_place(
func.func @leading_part_is_reduced_in_place(%n: index) {
  tile.launch blocks(%block) in (%n) threads(32) {
    %tile = tile.alloc : !tile.fragment<128xf32>
    %sum = tile.alloc : !tile.fragment<1xf32>
    // CHECK: %[[HEAD:.*]] = tile.view %tile[0] [%arg0]
    // CHECK-NOT: tile.copy
    // CHECK: tile.reduce sum %[[HEAD]] into %sum
    %head = tile.view %tile[0] [%n] : !tile.fragment<128xf32> to !tile.fragment<?xf32>
    tile.reduce sum %head into %sum : !tile.fragment<?xf32>, !tile.fragment<1xf32>
  }
  return
}
