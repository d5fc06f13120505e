// RUN: tile-opt %s --split-input-file --verify-diagnostics

func.func @negative_extent() {
  // expected-error @below {{an extent cannot be negative, but found -4}}
  tile.fusion (%i) in (-4) {
  }
  return
}

// -----

func.func @too_few_indices() {
  // expected-error @below {{expected an index for each of 2 extents, but found 1}}
  tile.fusion (%i) in (4, 8) {
  }
  return
}

// -----

func.func @misspelt_attribute() {
  // expected-error @below {{tile.shedule}}
  tile.fusion (%i) in (4) {
  } {tile.shedule}
  return
}

// -----

func.func @yields(%value: f32) {
  // expected-error @below {{has no results to yield}}
  tile.fusion (%i, %j) in (4, 8) {
    tile.yield %value : f32
  }
  return
}

// -----

func.func @load_in_control_flow(%holds: i1, %x: memref<4xf32>) {
  tile.fusion (%i, %j) in (4, 8) {
    scf.if %holds {
      // expected-error @below {{is not among the ops that a fusion may hold}}
      %element = memref.load %x[%i] : memref<4xf32>
    }
  }
  return
}

// -----

func.func @scatter(%value: f32, %at: index, %y: memref<4x8xf32>) {
  tile.fusion (%i, %j) in (4, 8) {
    // expected-error @below {{takes distinct indices of its fusion, or 0, as indices}}
    tile.store %value, %y[%i, %at] : memref<4x8xf32>
  }
  return
}

// -----

func.func @diagonal(%value: f32, %y: memref<4x8xf32>) {
  tile.fusion (%i, %j) in (4, 8) {
    // expected-error @below {{takes distinct indices of its fusion, or 0, as indices}}
    tile.store %value, %y[%i, %i] : memref<4x8xf32>
  }
  return
}

// -----

func.func @store_lacks_an_index(%x: memref<4x8xf32>, %y: memref<4xf32>) {
  tile.fusion (%i, %j) in (4, 8) {
    %element = tile.load %x[%i, %j] : memref<4x8xf32>
    // expected-error @below {{lacks an index that its value depends on}}
    tile.store %element, %y[%i] : memref<4xf32>
  }
  return
}

// -----

func.func @store_lacks_a_kept_index(%value: f32, %y: memref<4xf32>) {
  tile.fusion (%i, %j) in (4, 8) {
    // expected-error @below {{lacks indices other than those of the row or the column}}
    tile.store %value, %y[%i] : memref<4xf32>
  }
  return
}

// -----

func.func @overlapping_rows(%value: f32) {
  tile.fusion (%i, %j) in (4, 8) {
    %row = tile.fold sum %value dim 1 : f32 -> f32
    // expected-error @below {{runs along other dimensions than the fusion's row}}
    %all = tile.fold sum %value dim [0, 1] : f32 -> f32
  }
  return
}

// -----

func.func @scans_along_two_dimensions(%value: f32) {
  tile.fusion (%i, %j) in (4, 8) {
    %along = tile.prefix sum %value dim 1 : f32 -> f32
    // expected-error @below {{runs along other dimensions than the fusion's row}}
    %down = tile.prefix sum %value dim 0 : f32 -> f32
  }
  return
}

// -----

func.func @row_after_column(%value: f32) {
  tile.fusion (%i, %j) in (4, 8) {
    %row = tile.fold sum %value dim 1 : f32 -> f32
    %column = tile.fold sum %row dim 0 : f32 -> f32
    // expected-error @below {{uses a reduction along other dimensions}}
    %again = tile.fold sum %column dim 1 : f32 -> f32
  }
  return
}

// -----

func.func @stores_row_with_column(%value: f32, %y: memref<4x8xf32>) {
  tile.fusion (%i, %j) in (4, 8) {
    %row = tile.fold sum %value dim 1 : f32 -> f32
    %column = tile.fold sum %value dim 0 : f32 -> f32
    %both = arith.addf %row, %column : f32
    // expected-error @below {{needs reductions along rows and along columns to be complete}}
    tile.store %both, %y[%i, %j] : memref<4x8xf32>
  }
  return
}

// -----

func.func @fold_of_an_index() {
  tile.fusion (%i, %j) in (4, 8) {
    // expected-error @below {{expected scalars of floats or signless integers, but found 'index'}}
    %sum = tile.fold sum %j dim 1 : index -> index
  }
  return
}

// -----

func.func @dim_out_of_range(%value: f32) {
  tile.fusion (%i, %j) in (4, 8) {
    // expected-error @below {{expected 'dim' with distinct dimensions of 2}}
    %sum = tile.fold sum %value dim 2 : f32 -> f32
  }
  return
}

// -----

func.func @dim_twice(%value: f32) {
  tile.fusion (%i, %j) in (4, 8) {
    // expected-error @below {{expected 'dim' with distinct dimensions of 2}}
    %sum = tile.fold sum %value dim [1, -1] : f32 -> f32
  }
  return
}

// -----

func.func @prefix_along_two(%value: f32) {
  tile.fusion (%i, %j) in (4, 8) {
    // expected-error @below {{expected 'dim' with one dimension of 2}}
    %sums = tile.prefix sum %value dim [0, 1] : f32 -> f32
  }
  return
}

// -----

func.func @one_source_of_two(%value: f32) {
  tile.fusion (%i, %j) in (4, 8) {
    // expected-error @below {{'expsum_weighted'}}
    %sums:3 = tile.fold expsum_weighted %value dim 1 : f32 -> f32, f32, f32
  }
  return
}

// -----

func.func @scalar_outside_a_fusion(%value: f32) {
  // expected-error @below {{expected tensors of floats or signless integers, but found 'f32'}}
  %sum = tile.fold sum %value dim 0 : f32 -> f32
  return
}

// -----

func.func @wrong_shape(%x: tensor<4x8xf32>) {
  // expected-error @below {{expected the shape [4], but found 'tensor<8xf32>'}}
  %sum = tile.fold sum %x dim 1 : tensor<4x8xf32> -> tensor<8xf32>
  return
}

// -----

func.func @fold_in_a_branch(%x: tensor<8xf32>, %holds: i1) {
  scf.if %holds {
    // expected-error @below {{must stand directly in a function or a fusion}}
    %sum = tile.fold sum %x dim 0 : tensor<8xf32> -> tensor<f32>
  }
  return
}

// -----

func.func @too_few_parts(%x: tensor<8xf32>) {
  // expected-error @below {{expected a result for each part of the state}}
  %state = tile.fold logsumexp %x dim 0 {keep_state} : tensor<8xf32> -> tensor<f32>
  return
}

// -----

// expected-error @below {{expected 'tile' from 1 to 16777216, but found 0}}
#schedule = #tile.schedule<looped, tile = [0], threads = 32>

// -----

// expected-error @below {{the product of 'tile' is at most 16777216}}
#schedule = #tile.schedule<looped, tile = [65536, 65536], threads = 32>

// -----

// expected-error @below {{expected 'threads' from 1 to 1024, but found 2048}}
#schedule = #tile.schedule<looped, tile = [8], threads = 2048>

// -----

// expected-error @below {{expected 'cluster' from 1 to 16, but found 32}}
#schedule = #tile.schedule<cluster, tile = [8], threads = 32, cluster = 32>

// -----

// expected-error @below {{expected 'split' from -1 to 0, but found 1}}
#schedule = #tile.schedule<split, tile = [8], threads = 32, split = 1>

// -----

// expected-error @below {{expected 'least_blocks' from 0 to 4, but found 8}}
#schedule = #tile.schedule<split, tile = [8], threads = 32, least_blocks = 8, most_blocks = 4>

// -----

func.func @assertion_as_a_statement(%holds: i1) {
  tile.fusion (%i) in (4) {
    // expected-error @below {{cannot stand in a fusion; use 'tile.checked'}}
    tile.assert %holds, "message"
  }
  return
}

// -----

func.func @checked_in_a_launch(%n: index, %holds: i1) {
  tile.launch blocks(%block) in (%n) threads(32) {
    // expected-error @below {{expects parent op 'tile.fusion'}}
    %checked = tile.checked %block, %holds, "message" : index
  }
  return
}
