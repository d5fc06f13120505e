// RUN: tile-opt %s --split-input-file --verify-diagnostics

// Text that is wrong in ways that a parser or a verifier could trip over.

func.func @extents_overflow(%n: index, %x: memref<4611686018427387904x4xf32>) {
  tile.launch blocks(%block) in (%n) threads(32) {
    %zero = arith.constant 0.0 : f32
    // expected-error @below {{a buffer has at most 2^40 elements}}
    tile.fill %x with %zero : memref<4611686018427387904x4xf32>
  }
  return
}

// -----

!spread = memref<4xf32, strided<[4611686018427387904]>>

func.func @strides_overflow(%n: index, %x: !spread) {
  tile.launch blocks(%block) in (%n) threads(32) {
    // expected-error @below {{a buffer spans at most 2^40 elements}}
    %value = tile.load %x[%block] : !spread
  }
  return
}

// -----

// expected-error @below {{expected 'tile.name' to be a string}}
"func.func"() <{arg_attrs = [{tile.name = 1}], function_type = (i32) -> (), sym_name = "no_block_argument"}> ({
  "func.return"() : () -> ()
}) : () -> ()

// -----

func.func @used_before_its_step(%n: index) {
  tile.launch blocks(%block) in (%n) threads(32) {
    %early = arith.addi %late, %late : index
    // expected-error @below {{a value of this region is used before the region}}
    tile.step {
      %late = arith.constant 1 : index
    }
  }
  return
}

// -----

%early = arith.negf %zero : f32
// expected-error @below {{a value of this region is used before the region}}
tile.reducer @used_before_its_reducer identity {
  %zero = arith.constant 0.0 : f32
  tile.yield %zero : f32
}
