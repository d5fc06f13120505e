// RUN: tile-opt %s --split-input-file --verify-diagnostics --tile-apply-schedule

!matrix = memref<8x64xf32>

func.func @no_schedule(%x: !matrix, %y: !matrix) {
  // expected-error @below {{run 'tile-choose-schedule' first}}
  tile.fusion (%i, %j) in (8, 64) {
    %element = tile.load %x[%i, %j] : !matrix
    %square = arith.mulf %element, %element : f32
    tile.store %square, %y[%i, %j] : !matrix
  }
  return
}

// -----

!matrix = memref<64x64xf32>

func.func @overwrites_its_operand(%x: !matrix) {
  // expected-error @below {{run 'tile-split-fusions' first}}
  tile.fusion (%i, %j) in (64, 64) {
    %element = tile.load %x[%i, %j] : !matrix
    tile.store %element, %x[%j, %i] : !matrix
  } {tile.schedule = #tile.schedule<elementwise, tile = [8, 8], threads = 32>}
  return
}

// -----

!matrix = memref<8x64xf32>

func.func @tile_of_another_rank(%x: !matrix, %y: !matrix) {
  // expected-error @below {{expected a tile of 1 dimensions, which remain once neighbours are merged, but found 2}}
  tile.fusion (%i, %j) in (8, 64) {
    %element = tile.load %x[%i, %j] : !matrix
    %square = arith.mulf %element, %element : f32
    tile.store %square, %y[%i, %j] : !matrix
  } {tile.schedule = #tile.schedule<elementwise, tile = [2, 64], threads = 32>}
  return
}

// -----

!matrix = memref<8x64xf32>

func.func @fused_look_back(%x: !matrix, %y: !matrix) {
  // expected-error @below {{a look-back is for scans in one direction, with no fold}}
  tile.fusion (%i, %j) in (8, 64) {
    %element = tile.load %x[%i, %j] : !matrix
    %term = tile.prefix max %element dim 1 reverse : f32 -> f32
    %sums = tile.prefix sum %term dim 1 : f32 -> f32
    tile.store %sums, %y[%i, %j] : !matrix
  } {tile.schedule = #tile.schedule<look_back, tile = [1, 32], threads = 32, split = 1, windows = [2]>}
  return
}

// -----

!matrix = memref<8x64xf32>

func.func @elementwise_fold(%x: !matrix, %y: !matrix) {
  // expected-error @below {{'elementwise' is the strategy exactly where nothing is reduced}}
  tile.fusion (%i, %j) in (8, 64) {
    %element = tile.load %x[%i, %j] : !matrix
    %mean = tile.fold mean %element dim 1 : f32 -> f32
    %centred = arith.subf %element, %mean : f32
    tile.store %centred, %y[%i, %j] : !matrix
  } {tile.schedule = #tile.schedule<elementwise, tile = [1, 64], threads = 32>}
  return
}

// -----

!matrix = memref<8x64xf32>

func.func @no_columns(%x: !matrix, %y: !matrix) {
  // expected-error @below {{'inner_outer' is the strategy exactly where rows and columns are both reduced}}
  tile.fusion (%i, %j) in (8, 64) {
    %element = tile.load %x[%i, %j] : !matrix
    %mean = tile.fold mean %element dim 1 : f32 -> f32
    %centred = arith.subf %element, %mean : f32
    tile.store %centred, %y[%i, %j] : !matrix
  } {tile.schedule = #tile.schedule<inner_outer, tile = [1, 64], threads = 32, split = 0, most_blocks = 4>}
  return
}

// -----

!matrix = memref<8x64xf32>

func.func @split_row_is_needed(%x: !matrix, %y: !matrix) {
  // expected-error @below {{blocks cannot share a row whose result the same launch needs}}
  tile.fusion (%i, %j) in (8, 64) {
    %element = tile.load %x[%i, %j] : !matrix
    %mean = tile.fold mean %element dim 1 : f32 -> f32
    %centred = arith.subf %element, %mean : f32
    tile.store %centred, %y[%i, %j] : !matrix
  } {tile.schedule = #tile.schedule<split, tile = [1, 32], threads = 32, split = 1, most_blocks = 4>}
  return
}

// -----

!matrix = memref<8x64xf32>

func.func @short_tile(%x: !matrix, %y: !matrix) {
  // expected-error @below {{the tile must span the row, whose length must have a bound}}
  tile.fusion (%i, %j) in (8, 64) {
    %element = tile.load %x[%i, %j] : !matrix
    %mean = tile.fold mean %element dim 1 : f32 -> f32
    %centred = arith.subf %element, %mean : f32
    tile.store %centred, %y[%i, %j] : !matrix
  } {tile.schedule = #tile.schedule<persistent, tile = [1, 32], threads = 32>}
  return
}

// -----

!matrix = memref<8x64xf32>
!columns = memref<64xf32>

func.func @short_tile_for_columns(%x: !matrix, %y: !columns) {
  // expected-error @below {{the tile must span the row, whose length must have a bound}}
  tile.fusion (%i, %j) in (8, 64) {
    %element = tile.load %x[%i, %j] : !matrix
    %mean = tile.fold mean %element dim 1 : f32 -> f32
    %centred = arith.subf %element, %mean : f32
    %sum = tile.fold sum %centred dim 0 : f32 -> f32
    tile.store %sum, %y[%j] : !columns
  } {tile.schedule = #tile.schedule<inner_outer, tile = [1, 32], threads = 32, split = 0, most_blocks = 4>}
  return
}

// -----

!matrix = memref<8x64xf32>

func.func @streams_both_ways(%x: !matrix, %y: !matrix) {
  // expected-error @below {{the tile must span the row, whose length must have a bound}}
  tile.fusion (%i, %j) in (8, 64) {
    %element = tile.load %x[%i, %j] : !matrix
    %sums = tile.prefix sum %element dim 1 : f32 -> f32
    %later = tile.prefix max %sums dim 1 reverse : f32 -> f32
    tile.store %later, %y[%i, %j] : !matrix
  } {tile.schedule = #tile.schedule<looped, tile = [1, 32], threads = 32>}
  return
}

// -----

!matrix = memref<8x64xf32>
!rows = memref<8xf32>

func.func @no_most_blocks(%x: !matrix, %y: !rows) {
  // expected-error @below {{blocks that merge need 'most_blocks', and form no cluster}}
  tile.fusion (%i, %j) in (8, 64) {
    %element = tile.load %x[%i, %j] : !matrix
    %term = math.exp %element : f32
    %sum = tile.fold sum %term dim 1 : f32 -> f32
    tile.store %sum, %y[%i] : !rows
  } {tile.schedule = #tile.schedule<split, tile = [1, 32], threads = 32, split = 1>}
  return
}

// -----

func.func @scattered_positions(%x: memref<8x64xf32, strided<[128, 1]>>, %y: memref<i64>) {
  // expected-error @below {{this reducer needs a tile that is one range of its positions}}
  tile.fusion (%i, %j) in (8, 64) {
    %element = tile.load %x[%i, %j] : memref<8x64xf32, strided<[128, 1]>>
    %where = tile.fold argmax %element dim [0, 1] : f32 -> i64
    tile.store %where, %y[] : memref<i64>
  } {tile.schedule = #tile.schedule<looped, tile = [2, 32], threads = 32>}
  return
}

// -----

func.func @too_many_dimensions(%x: memref<2x2x2x2x2xf32>, %y: memref<2x2x2x2xf32>, %z: memref<f32>) {
  // expected-error @below {{this has 9 dimensions that cannot be merged, but a kernel takes at most 8}}
  tile.fusion (%a, %b, %c, %d, %e, %f, %g, %h, %i) in (2, 2, 2, 2, 2, 2, 2, 2, 2) {
    %first = tile.load %x[%a, %c, %e, %g, %i] : memref<2x2x2x2x2xf32>
    %second = tile.load %y[%b, %d, %f, %h] : memref<2x2x2x2xf32>
    %where = tile.fold argmax %first dim [0, 1, 2, 3, 4, 5, 6, 7, 8] : f32 -> i32
    %weight = arith.sitofp %where : i32 to f32
    %term = arith.mulf %weight, %second : f32
    %sum = tile.fold sum %term dim [0, 1, 2, 3, 4, 5, 6, 7, 8] : f32 -> f32
    tile.store %sum, %z[] : memref<f32>
  } {tile.schedule = #tile.schedule<looped, tile = [1], threads = 32>}
  return
}

// -----

func.func @whole_tensor_op(%x: memref<8x64xf32>, %y: memref<8xf32>) {
  // expected-error @below {{run 'tile-form-fusions' first}}
  tile.reduce sum %x into %y dim 1 : memref<8x64xf32>, memref<8xf32>
  return
}

// -----

func.func @splits_kept_dimension(%x: memref<8x64xf32>, %y: memref<8xf32>) {
  // expected-error @below {{'split' names a dimension that blocks do not share}}
  tile.fusion (%i, %j) in (8, 64) {
    %element = tile.load %x[%i, %j] : memref<8x64xf32>
    %sum = tile.fold sum %element dim 1 : f32 -> f32
    tile.store %sum, %y[%i] : memref<8xf32>
  } {tile.schedule = #tile.schedule<split, tile = [1, 32], threads = 32, split = 0, most_blocks = 4>}
  return
}

// -----

!matrix = memref<8x64xf32>

func.func @no_windows(%x: !matrix, %y: !matrix) {
  // expected-error @below {{a look-back needs 'windows'}}
  tile.fusion (%i, %j) in (8, 64) {
    %element = tile.load %x[%i, %j] : !matrix
    %sums = tile.prefix sum %element dim 1 : f32 -> f32
    tile.store %sums, %y[%i, %j] : !matrix
  } {tile.schedule = #tile.schedule<look_back, tile = [1, 32], threads = 32, split = 1>}
  return
}
