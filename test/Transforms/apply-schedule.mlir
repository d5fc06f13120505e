// RUN: tile-opt %s --split-input-file --tile-apply-schedule | FileCheck %s

!matrix = memref<8x64xf32>

// CHECK-LABEL: func.func @elementwise
// CHECK: tile.launch {{.*}} threads(32)
// CHECK: tile.copy {{.*}} !tile.fragment<128xf32>
// CHECK: tile.parallel {{.*}} in (128)
// CHECK: arith.mulf
// CHECK: tile.copy
// CHECK: } {tile.schedule = #tile.schedule<elementwise
func.func @elementwise(%x: !matrix, %y: !matrix) {
  tile.fusion (%i, %j) in (8, 64) {
    %element = tile.load %x[%i, %j] : !matrix
    %square = arith.mulf %element, %element : f32
    tile.store %square, %y[%i, %j] : !matrix
  } {tile.schedule = #tile.schedule<elementwise, tile = [128], threads = 32>}
  return
}

// -----

// The row is read once.

!matrix = memref<8x64xf32>

// CHECK-LABEL: func.func @persistent
// CHECK: tile.copy {{.*}} to %[[X:[a-z_0-9]+]] : {{.*}} !tile.fragment<2x64xf32>
// CHECK-NOT: scf.for
// CHECK: tile.reduce mean %[[X]] into %[[MEAN:[a-z_0-9]+]] dim 1
// CHECK-NOT: tile.copy
// CHECK: tile.load %[[X]]
// CHECK: tile.load %[[MEAN]]
// CHECK: tile.copy
func.func @persistent(%x: !matrix, %y: !matrix) {
  tile.fusion (%i, %j) in (8, 64) {
    %element = tile.load %x[%i, %j] : !matrix
    %mean = tile.fold mean %element dim 1 : f32 -> f32
    %centred = arith.subf %element, %mean : f32
    tile.store %centred, %y[%i, %j] : !matrix
  } {tile.schedule = #tile.schedule<persistent, tile = [2, 64], threads = 32>}
  return
}

// -----

!matrix = memref<8x512xf32>

// CHECK-LABEL: func.func @cluster
// CHECK: tile.launch {{.*}} threads(32) cluster(4)
// CHECK-NOT: scf.for
// CHECK: tile.reduce mean {{.*}} !tile.fragment<1x512xf32>
func.func @cluster(%x: !matrix, %y: !matrix) {
  tile.fusion (%i, %j) in (8, 512) {
    %element = tile.load %x[%i, %j] : !matrix
    %mean = tile.fold mean %element dim 1 : f32 -> f32
    %centred = arith.subf %element, %mean : f32
    tile.store %centred, %y[%i, %j] : !matrix
  } {tile.schedule = #tile.schedule<cluster, tile = [1, 512], threads = 32, cluster = 4>}
  return
}

// -----

// One loop finds the mean, and another reads the row again to store it.

!matrix = memref<8x512xf32>

// CHECK-LABEL: func.func @looped
// CHECK: tile.reduce_begin mean
// CHECK: scf.for
// CHECK: tile.copy
// CHECK: tile.reduce_update
// CHECK: tile.reduce_finish
// CHECK: scf.for
// CHECK: tile.copy
// CHECK: arith.subf
// CHECK: tile.copy
func.func @looped(%x: !matrix, %y: !matrix) {
  tile.fusion (%i, %j) in (8, 512) {
    %element = tile.load %x[%i, %j] : !matrix
    %mean = tile.fold mean %element dim 1 : f32 -> f32
    %centred = arith.subf %element, %mean : f32
    tile.store %centred, %y[%i, %j] : !matrix
  } {tile.schedule = #tile.schedule<looped, tile = [1, 64], threads = 32>}
  return
}

// -----

// Only the last tile of a ragged row is masked.

!matrix = memref<8x500xf32>
!rows = memref<8xf32>

// CHECK-LABEL: func.func @looped_ragged
// CHECK: scf.for
// CHECK-NOT: tile.view
// CHECK: tile.reduce_update {{.*}} !tile.fragment<1x64xf32>
// CHECK: tile.view
// CHECK: tile.reduce_update {{.*}} !tile.fragment<1x52xf32>
func.func @looped_ragged(%x: !matrix, %y: !rows) {
  tile.fusion (%i, %j) in (8, 500) {
    %element = tile.load %x[%i, %j] : !matrix
    %term = math.exp %element : f32
    %sum = tile.fold sum %term dim 1 : f32 -> f32
    tile.store %sum, %y[%i] : !rows
  } {tile.schedule = #tile.schedule<looped, tile = [1, 64], threads = 32>}
  return
}

// -----

!matrix = memref<8x512xf32>

// CHECK-LABEL: func.func @looped_scan
// CHECK: tile.fill %[[CARRY:[a-z_0-9]+]]
// CHECK: scf.for
// CHECK: tile.scan sum {{.*}} carry_in(%[[CARRY]] {{.*}} carry_out(%[[CARRY]]
func.func @looped_scan(%x: !matrix, %y: !matrix) {
  tile.fusion (%i, %j) in (8, 512) {
    %element = tile.load %x[%i, %j] : !matrix
    %term = math.exp %element : f32
    %sums = tile.prefix sum %term dim 1 : f32 -> f32
    tile.store %sums, %y[%i, %j] : !matrix
  } {tile.schedule = #tile.schedule<looped, tile = [1, 64], threads = 32>}
  return
}

// -----

// Each block leaves its state, and the last to arrive merges them all.

!matrix = memref<2x512xf32>
!rows = memref<2xf32>

// CHECK-LABEL: func.func @split
// CHECK: tile.workspace {{.*}} zeroed
// CHECK: tile.launch
// CHECK: scf.for
// CHECK: tile.reduce_update
// CHECK: tile.reduce_finish {{.*}} {keep_state
// CHECK: tile.rmw add acq_rel
// CHECK: scf.if
// CHECK: tile.reduce @merge
// CHECK-NOT: tile.rmw
func.func @split(%x: !matrix, %y: !rows) {
  tile.fusion (%i, %j) in (2, 512) {
    %element = tile.load %x[%i, %j] : !matrix
    %term = math.exp %element : f32
    %sum = tile.fold sum %term dim 1 : f32 -> f32
    tile.store %sum, %y[%i] : !rows
  } {tile.schedule = #tile.schedule<split, tile = [1, 64], threads = 32, split = 1, most_blocks = 8>}
  return
}

// -----

!matrix = memref<2x512xf32>
!rows = memref<2xf32>

// CHECK-LABEL: func.func @two_level_merge
// CHECK: tile.reduce_finish {{.*}} {keep_state
// CHECK: tile.rmw add acq_rel
// CHECK: tile.reduce @merge
// CHECK: tile.rmw add acq_rel
// CHECK: tile.reduce @merge
func.func @two_level_merge(%x: !matrix, %y: !rows) {
  tile.fusion (%i, %j) in (2, 512) {
    %element = tile.load %x[%i, %j] : !matrix
    %term = math.exp %element : f32
    %sum = tile.fold sum %term dim 1 : f32 -> f32
    tile.store %sum, %y[%i] : !rows
  } {tile.schedule = #tile.schedule<split, tile = [1, 64], threads = 32, split = 1, most_blocks = 16, bundle = 4>}
  return
}

// -----

// The columns' state lives across the loop over rows.

!matrix = memref<64x64xf32>
!columns = memref<64xf32>

// CHECK-LABEL: func.func @inner_outer
// CHECK: %[[SUM:[a-z_0-9]+]] = tile.reduce_begin sum dim 0
// CHECK: scf.for
// CHECK: tile.prefetch
// CHECK: tile.reduce mean {{.*}} dim 1
// CHECK: tile.reduce_update {{.*}} into %[[SUM]]
// CHECK: tile.reduce_finish %[[SUM]] {{.*}} {keep_state
// CHECK: tile.rmw add acq_rel
// CHECK: tile.reduce @merge
// CHECK: tile.resident_blocks = 2
func.func @inner_outer(%x: !matrix, %y: !columns) {
  tile.fusion (%i, %j) in (64, 64) {
    %element = tile.load %x[%i, %j] : !matrix
    %mean = tile.fold mean %element dim 1 : f32 -> f32
    %centred = arith.subf %element, %mean : f32
    %sum = tile.fold sum %centred dim 0 : f32 -> f32
    tile.store %sum, %y[%j] : !columns
  } {tile.schedule = #tile.schedule<inner_outer, tile = [2, 64], threads = 32, split = 0, most_blocks = 4, lookahead = 1, resident_blocks = 2>}
  return
}

// -----

// Each part is one range of the tiles, which the last block merges in order.

tile.reducer @later identity {
  %none = arith.constant 0 : i32
  tile.yield %none : i32
} combine {
^bb0(%earlier: i32, %later: i32):
  %none = arith.constant 0 : i32
  %is_none = arith.cmpi eq, %later, %none : i32
  %last = arith.select %is_none, %earlier, %later : i32
  tile.yield %last : i32
}

// CHECK: tile.reducer @merge identity
// CHECK-LABEL: func.func @split_in_order
// CHECK: tile.launch blocks(%[[BLOCK:[a-z_0-9]+]])
// CHECK: %[[PART:[a-z_0-9]+]] = arith.remui %[[BLOCK]]
// CHECK: %[[FIRST:[a-z_0-9]+]] = arith.muli %[[PART]], %c8
// CHECK: scf.for %[[STEP:[a-z_0-9]+]]
// CHECK: arith.addi %[[STEP]], %[[FIRST]]
// CHECK: tile.reduce @merge
func.func @split_in_order(%x: memref<2x4096xi32>, %y: memref<2xi32>) {
  tile.fusion (%i, %j) in (2, 4096) {
    %element = tile.load %x[%i, %j] : memref<2x4096xi32>
    %last = tile.fold @later %element dim 1 : i32 -> i32
    tile.store %last, %y[%i] : memref<2xi32>
  } {tile.schedule = #tile.schedule<split, tile = [1, 128], threads = 32, split = 1, most_blocks = 8>}
  return
}

// -----

// Only the last tile of a split row is masked.

// CHECK-LABEL: func.func @split_ragged
// CHECK: scf.for
// CHECK-NOT: tile.view
// CHECK: tile.reduce_update {{.*}} !tile.fragment<1x64xf32>
// CHECK: scf.if
// CHECK: tile.view
// CHECK: tile.reduce_update
func.func @split_ragged(%x: memref<2x500xf32>, %y: memref<2xf32>) {
  tile.fusion (%i, %j) in (2, 500) {
    %element = tile.load %x[%i, %j] : memref<2x500xf32>
    %largest = tile.fold max %element dim 1 : f32 -> f32
    tile.store %largest, %y[%i] : memref<2xf32>
  } {tile.schedule = #tile.schedule<split, tile = [1, 64], threads = 32, split = 1, most_blocks = 4>}
  return
}

// -----

// A block that holds its rows prefetches those of a later one.

// CHECK-LABEL: func.func @persistent_ahead
// CHECK: tile.launch blocks(%[[BLOCK:[a-z_0-9]+]])
// CHECK: arith.addi %[[BLOCK]], %c3
// CHECK: tile.prefetch
// CHECK: tile.copy
// CHECK: tile.starts_early
func.func @persistent_ahead(%x: memref<8x512xf32>, %y: memref<8xf32>) {
  tile.fusion (%i, %j) in (8, 512) {
    %element = tile.load %x[%i, %j] : memref<8x512xf32>
    %sum = tile.fold sum %element dim 1 : f32 -> f32
    tile.store %sum, %y[%i] : memref<8xf32>
  } {tile.schedule = #tile.schedule<persistent, tile = [1, 512], threads = 32, lookahead = 3>}
  return
}

// -----

!matrix = memref<2x4096xf32>

// CHECK-LABEL: func.func @monotonic_look_back
// CHECK: tile.workspace {{.*}} zeroed
// CHECK: tile.launch
// CHECK: tile.rmw add
// CHECK: tile.scan sum {{.*}} carry_out
// CHECK: scf.while
// CHECK-NOT: tile.scan
// CHECK: arith.addf
func.func @monotonic_look_back(%x: !matrix, %y: !matrix) {
  tile.fusion (%i, %j) in (2, 4096) {
    %element = tile.load %x[%i, %j] : !matrix
    %sums = tile.prefix sum %element dim 1 : f32 -> f32
    tile.store %sums, %y[%i, %j] : !matrix
  } {tile.schedule = #tile.schedule<look_back, tile = [1, 128], threads = 32, split = 1, windows = [4, 2]>}
  return
}

// -----

!matrix = memref<2x4096xf32>

// The terms are computed once, for the tile's total and for its scan.

// CHECK-LABEL: func.func @fused_look_back
// CHECK: tile.rmw add
// CHECK: math.exp
// CHECK: tile.reduce prod %[[TERMS:[a-z_0-9]+]] {{.*}}keep_state
// CHECK: scf.while
// CHECK-NOT: math.exp
// CHECK: tile.scan prod %[[TERMS]] {{.*}} carry_in
func.func @fused_look_back(%x: !matrix, %y: !matrix) {
  tile.fusion (%i, %j) in (2, 4096) {
    %element = tile.load %x[%i, %j] : !matrix
    %term = math.exp %element : f32
    %products = tile.prefix prod %term dim 1 : f32 -> f32
    tile.store %products, %y[%i, %j] : !matrix
  } {tile.schedule = #tile.schedule<look_back, tile = [1, 128], threads = 32, split = 1, windows = [4, 2]>}
  return
}

// -----

!matrix = memref<64x64xf32>
!columns = memref<64xf32>

// A block waits only once it has seen that all have started.
// CHECK-LABEL: func.func @shared_merge
// CHECK: tile.rmw add relaxed {{.*}}, %[[STARTED:[0-9]+]][
// CHECK: tile.atomic_load relaxed %[[STARTED]][
// CHECK: tile.reduce_finish {{.*}} {keep_state
// CHECK: tile.rmw add acq_rel
// CHECK: scf.while
// CHECK: tile.atomic_load acquire
// CHECK: tile.reduce @merge
func.func @shared_merge(%x: !matrix, %y: !columns) {
  tile.fusion (%i, %j) in (64, 64) {
    %element = tile.load %x[%i, %j] : !matrix
    %term = math.exp %element : f32
    %sum = tile.fold sum %term dim 0 : f32 -> f32
    tile.store %sum, %y[%j] : !columns
  } {tile.schedule = #tile.schedule<split, tile = [4, 64], threads = 32, split = 0, most_blocks = 8, piece = 8>}
  return
}
