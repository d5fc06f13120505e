// RUN: tile-opt %s --tile-print-index-facts --split-input-file --verify-diagnostics -o /dev/null

func.func @tile_of_a_row(%x: memref<?xf32> {tile.extent_multiples = array<i64: 8>}) {
  %c0 = arith.constant 0 : index
  %c2 = arith.constant 2 : index
  %c64 = arith.constant 64 : index
  // expected-remark @below {{[0, 281474976710655], multiple of 8}}
  %n = memref.dim %x, %c0 : memref<?xf32>
  // expected-remark @below {{argument 0: [0, 63]}}
  tile.launch blocks(%block) in (%c64) threads(40) {
    // The threads that fill up the warp count.
    // expected-remark @below {{[0, 63]}}
    %thread = tile.thread_id
    // expected-remark @below {{[0, 4032], multiple of 64}}
    %origin = arith.muli %c64, %block : index
    // expected-remark @below {{argument 0: [0, 3]; d0: slope 1 from 0; d1: slope 0}}
    // expected-remark @below {{argument 1: [0, 15]; d0: slope 0; d1: slope 1 from 0}}
    tile.parallel (%i, %j) in (4, 16) {
      // expected-remark @below {{[0, 4047]; d0: slope 0; d1: slope 1 from a multiple of 64}}
      %at = arith.addi %j, %origin : index
      // expected-remark @below {{[0, 12], multiple of 4; d0: slope 4 from 0; d1: slope 0}}
      %row = arith.shli %i, %c2 : index
      // expected-remark @below {{[0, 45]; d0: no slope from 0; d1: no slope from 0}}
      %both = arith.muli %i, %j : index
    }
  }
  return
}

// -----

// A narrow integer keeps its slope when it is widened only if it cannot have wrapped.
func.func @wrapping(%n: index, %any: i8) {
  %c100 = arith.constant 100 : i8
  // expected-remark @below {{argument 0: [0, 2147483646]}}
  tile.launch blocks(%block) in (%n) threads(32) {
    // expected-remark @below {{argument 0: [0, 63]; d0: slope 1 from 0}}
    tile.parallel (%i) in (64) {
      // expected-remark @below {{[0, 63]; d0: slope 1 from 0}}
      %narrow = arith.index_cast %i : index to i8
      // expected-remark @below {{[min, max]; d0: slope 1 from a multiple of 4}}
      %sum = arith.addi %narrow, %c100 : i8
      // expected-remark @below {{[-128, 127]; d0: no slope}}
      %signed = arith.index_cast %sum : i8 to index
      // expected-remark @below {{[100, 163]; d0: slope 1}}
      %unsigned = arith.index_castui %sum : i8 to index
      // expected-remark @below {{[min, max]; d0: slope 1}}
      %flagged = arith.addi %narrow, %c100 overflow<nsw> : i8
    }
  }
  return
}

// -----

func.func @control_flow(%n: index, %flag: i1) {
  %c0 = arith.constant 0 : index
  %c4 = arith.constant 4 : index
  %c16 = arith.constant 16 : index
  %c50 = arith.constant 50 : index
  // expected-remark @below {{[4, 16], multiple of 4}}
  %either = scf.if %flag -> index {
    scf.yield %c4 : index
  } else {
    scf.yield %c16 : index
  }
  // expected-remark @below {{argument 0: [0, 48], multiple of 16}}
  // expected-remark @below {{argument 1: [min, max], multiple of 4}}
  // expected-remark-re @below {{{{^.min, max., multiple of 4$}}}}
  %total = scf.for %k = %c0 to %c50 step %c16 iter_args(%sum = %c0) -> index {
    // expected-remark @below {{[min, max], multiple of 4}}
    %next = arith.addi %sum, %either : index
    scf.yield %next : index
  }
  // expected-remark @below {{argument 0: [min, max], multiple of 4}}
  scf.for unsigned %k = %c0 to %n step %c4 {
  }
  return
}

// -----

// Each branch has a slope of 1, but the choice between them depends on the index.
func.func @branch_in_a_loop(%n: index) {
  %c8 = arith.constant 8 : index
  // expected-remark @below {{argument 0}}
  tile.launch blocks(%block) in (%n) threads(32) {
    // expected-remark @below {{argument 0}}
    tile.parallel (%i) in (64) {
      %early = arith.cmpi ult, %i, %c8 : index
      // expected-remark @below {{[8, 71]; d0: slope 1}}
      %later = arith.addi %i, %c8 : index
      // expected-remark @below {{[0, 71]; d0: no slope from a multiple of 8}}
      %at = scf.if %early -> index {
        scf.yield %i : index
      } else {
        scf.yield %later : index
      }
    }
  }
  return
}
