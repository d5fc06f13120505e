// RUN: tile-opt %s --split-input-file --verify-diagnostics --convert-linalg-to-tile --tile-schedule | FileCheck %s

// A row's check runs once for the row, and not past the tile's edge.

// CHECK-LABEL: func.func @by_row
// CHECK: tile.parallel (%[[I:.*]], %{{.*}}) in (4, 1)
// CHECK: %[[INSIDE:.*]] = arith.cmpi slt, %[[I]]
// CHECK-NEXT: scf.if %[[INSIDE]] {
// CHECK-NEXT: tile.assert %{{.*}}, "not finite"
// CHECK: tile.parallel (%{{.*}}) in (4, 16)
// CHECK-NOT: tile.assert
func.func @by_row(%x: memref<7x53xf32>, %scales: memref<7xf32>, %y: memref<7x53xf32>) {
  tile.fusion (%i, %j) in (7, 53) {
    %element = tile.load %x[%i, %j] : memref<7x53xf32>
    %scale = tile.load %scales[%i] : memref<7xf32>
    %finite = math.isfinite %scale : f32
    %checked = tile.checked %scale, %finite, "not finite" : f32
    %scaled = arith.mulf %element, %checked : f32
    tile.store %scaled, %y[%i, %j] : memref<7x53xf32>
  } {tile.schedule = #tile.schedule<elementwise, tile = [4, 16], threads = 32>}
  return
}

// -----

// Joining the two would drop the temporary, and the check with it.

// CHECK-LABEL: func.func @never_read
// CHECK: tile.launch
// CHECK: tile.assert %{{.*}}, "not finite"
// CHECK: tile.launch
func.func @never_read(%x: memref<64xf32>, %y: memref<64xf32>) {
  %unread = memref.alloc() : memref<64xf32>
  linalg.map ins(%x : memref<64xf32>) outs(%unread : memref<64xf32>) (%element: f32, %old: f32) {
    %finite = math.isfinite %element : f32
    cf.assert %finite, "not finite"
    linalg.yield %element : f32
  }
  linalg.copy ins(%x : memref<64xf32>) outs(%y : memref<64xf32>)
  return
}

// -----

// CHECK-LABEL: func.func @long_reduction
// CHECK: tile.assert %{{.*}}, "not finite"
// CHECK: tile.reduce sum
func.func @long_reduction(%x: memref<8x100xf32>, %y: memref<8xf32>) {
  linalg.reduce ins(%x : memref<8x100xf32>) outs(%y : memref<8xf32>) dimensions = [1] (%element: f32, %sum: f32) {
    %finite = math.isfinite %element : f32
    cf.assert %finite, "not finite"
    %next = arith.addf %sum, %element : f32
    linalg.yield %next : f32
  }
  return
}
