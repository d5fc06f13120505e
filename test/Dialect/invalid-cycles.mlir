// RUN: tile-opt %s --split-input-file --verify-diagnostics

// Ops are verified before dominance is, so a verifier that follows definitions can meet a cycle.

func.func @view_of_itself(%n: index) {
  tile.launch blocks(%block) in (%n) threads(32) {
    // expected-error @below {{a buffer cannot be a view of itself}}
    %part = tile.view %part[0] [4] : !tile.fragment<4xf32> to !tile.fragment<4xf32>
  }
  return
}

// -----

func.func @casts_of_each_other(%n: index) {
  // expected-error @below {{a buffer cannot be a view of itself}}
  %some = memref.cast %four : memref<4xf32> to memref<?xf32>
  %four = memref.cast %some : memref<?xf32> to memref<4xf32>
  tile.launch blocks(%block) in (%n) threads(32) {
    %value = tile.load %some[%block] : memref<?xf32>
  }
  return
}

// -----

func.func @guard_on_a_cycle(%n: index, %y: memref<32xi32>) {
  tile.launch blocks(%block) in (%n) threads(32) {
    %thread = tile.thread_id
    // expected-error @below {{does not dominate this use}}
    %narrow = arith.index_cast %wide : index to i32
    // expected-note @below {{operand defined here}}
    %wide = arith.index_cast %narrow : i32 to index
    %is_chosen = arith.cmpi eq, %wide, %thread : index
    scf.if %is_chosen {
      tile.store %narrow, %y[%thread] : memref<32xi32>
    }
  }
  return
}

// -----

func.func @extent_from_the_body(%n: index) {
  tile.launch blocks(%block) in (%n) threads(32) {
    // expected-error @below {{use of undeclared SSA value name}}
    tile.parallel (%i) in (%twice) {
      %twice = arith.addi %i, %i : index
    }
  }
  return
}

// -----

func.func @grid_from_the_body() {
  // expected-error @below {{use of undeclared SSA value name}}
  tile.launch blocks(%block) in (%block) threads(32) {
  }
  return
}
