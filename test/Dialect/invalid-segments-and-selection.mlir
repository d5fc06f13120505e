// RUN: tile-opt %s --split-input-file --verify-diagnostics

func.func @row_and_slots(%x: memref<96xf32>, %o: memref<9xi32>, %y: memref<8xf32>) {
  tile.fusion (%r, %j) in (8, 96) {
    %e = tile.load %x[%j] : memref<96xf32>
    %v, %p = tile.select %r of %e dim 1 : f32 -> f32, i64
    // expected-error @below {{depends on both the row and the slots}}
    %d = arith.subf %v, %e : f32
  }
  return
}

// -----

func.func @store_along_both(%x: memref<96xf32>, %y: memref<8x96xf32>) {
  tile.fusion (%r, %j) in (8, 96) {
    %e = tile.load %x[%j] : memref<96xf32>
    %v, %p = tile.select %r of %e dim 1 : f32 -> f32, i64
    // expected-error @below {{must lack the index of either the row or the slots}}
    tile.store %v, %y[%r, %j] : memref<8x96xf32>
  }
  return
}

// -----

func.func @two_selections(%x: memref<96xf32>, %o: memref<9xi32>, %y: memref<8xf32>) {
  tile.fusion (%r, %j) in (8, 96) {
    %e = tile.load %x[%j] : memref<96xf32>
    %v, %p = tile.select %r of %e dim 1 : f32 -> f32, i64
    // expected-error @below {{differs from the fusion's other segments or selection}}
    %w, %q = tile.select %r of %e dim 1 descending : f32 -> f32, i64
  }
  return
}

// -----

func.func @slots_are_the_row(%x: memref<96xf32>, %o: memref<9xi32>, %y: memref<8xf32>) {
  tile.fusion (%r, %j) in (8, 96) {
    %e = tile.load %x[%j] : memref<96xf32>
    // expected-error @below {{uses its own slots}}
    %v, %p = tile.select %j of %e dim 1 : f32 -> f32, i64
  }
  return
}

// -----

func.func @computed_slot(%x: memref<96xf32>, %o: memref<9xi32>, %y: memref<8xf32>) {
  tile.fusion (%r, %j) in (8, 96) {
    %e = tile.load %x[%j] : memref<96xf32>
    %next = arith.addi %r, %r : index
    // expected-error @below {{takes one of its fusion's own indices}}
    %v, %p = tile.select %next of %e dim 1 : f32 -> f32, i64
  }
  return
}

// -----

func.func @narrow_positions(%x: memref<96xf32>, %o: memref<9xi32>, %y: memref<8xf32>) {
  tile.fusion (%r, %j) in (8, 96) {
    %e = tile.load %x[%j] : memref<96xf32>
    // expected-error @below {{expected results of 'f32' and i64}}
    %v, %p = tile.select %r of %e dim 1 : f32 -> f32, i32
  }
  return
}

// -----

func.func @fold_beside_segments(%x: memref<96xf32>, %o: memref<9xi32>, %y: memref<8xf32>) {
  tile.fusion (%r, %j) in (8, 96) {
    %e = tile.load %x[%j] : memref<96xf32>
    // expected-error @below {{cannot share a fusion with segments}}
    %m = tile.fold max %e dim 1 : f32 -> f32
    %s = tile.segment sum %m dim 1 by %o[%r] : memref<9xi32>, f32 -> f32
  }
  return
}

// -----

func.func @offsets_of_floats(%x: memref<96xf32>, %o: memref<9xi32>, %y: memref<8xf32>) {
  tile.fusion (%r, %j) in (8, 96) {
    %e = tile.load %x[%j] : memref<96xf32>
    // expected-error @below {{expected the offsets to be a global buffer of one or more integers}}
    %s = tile.segment sum %e dim 1 by %y[%r] : memref<8xf32>, f32 -> f32
  }
  return
}

// -----

func.func @no_flags(%x: memref<96xf32>, %o: memref<9xi32>, %y: memref<8xf32>) {
  tile.fusion (%r, %j) in (8, 96) {
    %e = tile.load %x[%j] : memref<96xf32>
    // expected-error @below {{takes flags of i1 after its sources}}
    %s = tile.prefix sum %e dim 1 segmented : f32 -> f32
  }
  return
}

// -----

func.func @share_without_weights(%x: memref<96xf32>, %o: memref<9xi32>, %y: memref<8xf32>) {
  tile.fusion (%r, %j) in (8, 96) {
    %e = tile.load %x[%j] : memref<96xf32>
    // expected-error @below {{takes an i64 count, or i64 weights and a float share}}
    %v, %p = tile.cutoff %e at %e dim 1 : f32, f32 -> f32, i64
  }
  return
}

// -----

func.func @target_along_the_row(%x: memref<96xf32>, %o: memref<9xi32>, %y: memref<8xf32>) {
  tile.fusion (%r, %j) in (8, 96) {
    %e = tile.load %x[%j] : memref<96xf32>
    %k = arith.index_cast %j : index to i64
    // expected-error @below {{has a target that changes along the row}}
    %v, %p = tile.cutoff %e at %k dim 1 : f32, i64 -> f32, i64
  }
  return
}
