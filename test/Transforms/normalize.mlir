// RUN: tile-opt %s --tile-normalize --split-input-file --verify-diagnostics | FileCheck %s

// CHECK-LABEL: func @constants
// CHECK: %[[SIX:.*]] = arith.constant 6 : index
// CHECK: tile.launch blocks({{.*}}) in (%[[SIX]])
func.func @constants() {
  %two = arith.constant 2 : i32
  %three = arith.constant 3 : i32
  %product = arith.muli %two, %three : i32
  %blocks = arith.index_cast %product : i32 to index
  tile.launch blocks(%block) in (%blocks) threads(32) {
  }
  return
}

// -----

// Two casts cancel only where the first loses nothing.
// CHECK-LABEL: func @round_trips
// CHECK: tile.parallel (%[[I:.*]], %[[J:.*]]) in
// CHECK: %[[BYTE:.*]] = arith.index_cast %[[J]] : index to i8
// CHECK: %[[WRAPPED:.*]] = arith.index_cast %[[BYTE]] : i8 to index
// CHECK: tile.store {{.*}}[%[[I]], %[[WRAPPED]]]
func.func @round_trips(%n: index, %y: memref<128x129xi8>) {
  tile.launch blocks(%block) in (%n) threads(32) {
    tile.parallel (%i, %j) in (128, 129) {
      %i8 = arith.index_cast %i : index to i8
      %row = arith.index_cast %i8 : i8 to index
      %j8 = arith.index_cast %j : index to i8
      %column = arith.index_cast %j8 : i8 to index
      tile.store %j8, %y[%row, %column] : memref<128x129xi8>
    }
  }
  return
}

// -----

// CHECK-LABEL: func @narrow_loop
// CHECK: %[[STOP:.*]] = arith.index_castui %arg1 : i8 to index
// CHECK: scf.for %[[I:.*]] = %{{.*}} to %[[STOP]] step
// CHECK-NEXT: arith.index_cast %[[I]] : index to i8
func.func @narrow_loop(%n: index, %stop: i8, %y: memref<i8>) {
  %step = arith.constant 100 : i8
  tile.launch blocks(%block) in (%n) threads(32) {
    scf.for unsigned %i = %step to %stop step %step : i8 {
      tile.store %i, %y[] : memref<i8>
    }
  }
  return
}

// -----

func.func @linalg(%x: memref<8xf32>, %y: memref<8xf32>) {
  // expected-error @below {{run 'convert-linalg-to-tile' first}}
  linalg.copy ins(%x : memref<8xf32>) outs(%y : memref<8xf32>)
  return
}
