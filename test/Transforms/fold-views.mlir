// RUN: tile-opt %s --tile-fold-views | FileCheck %s

// CHECK-LABEL: func.func @offset_is_added(
// CHECK: tile.parallel (%[[I:.*]]) in (8)
// CHECK-NEXT: arith.constant 16
// CHECK-NEXT: %[[AT:.*]] = arith.addi %[[I]]
// CHECK-NEXT: tile.store %{{.*}}, %tile[%[[AT]]]
func.func @offset_is_added(%n: index) {
  %zero = arith.constant 0.0 : f32
  tile.launch blocks(%block) in (%n) threads(32) {
    %tile = tile.alloc : !tile.fragment<64xf32>
    %part = tile.view %tile[16] [8] : !tile.fragment<64xf32> to !tile.fragment<8xf32>
    tile.parallel (%i) in (8) {
      tile.store %zero, %part[%i] : !tile.fragment<8xf32>
    }
  }
  return
}

// CHECK-LABEL: func.func @slice_keeps_its_end(
// CHECK: %[[INSIDE:.*]] = arith.cmpi ult
// CHECK-NEXT: scf.if %[[INSIDE]]
// CHECK-NEXT: tile.store %{{.*}}, %tile[
func.func @slice_keeps_its_end(%n: index) {
  %zero = arith.constant 0.0 : f32
  tile.launch blocks(%block) in (%n) threads(32) {
    %tile = tile.alloc : !tile.fragment<64xf32>
    %part = tile.view %tile[16] [8] : !tile.fragment<64xf32> to !tile.fragment<8xf32>
    tile.parallel (%i) in (9) {
      tile.store %zero, %part[%i] : !tile.fragment<8xf32>
    }
  }
  return
}
