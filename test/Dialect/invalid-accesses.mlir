// RUN: tile-opt %s --split-input-file --verify-diagnostics

// expected-note @below {{'x' is declared here}}
func.func @load_with_too_few_indices(%n: index, %x: memref<8x8xf32> {tile.name = "x"}) {
  tile.launch blocks(%block) in (%n) threads(32) {
    // expected-error @below {{expected 2 indices for 'x', but found 1}}
    %first = tile.load %x[%block] : memref<8x8xf32>
  }
  return
}

// -----

func.func @store_with_too_many_indices(%n: index, %value: f32) {
  tile.launch blocks(%block) in (%n) threads(32) {
    // expected-note @below {{'tile' is allocated here}}
    %tile = tile.alloc : !tile.fragment<8xf32>
    // expected-error @below {{expected 1 indices for 'tile', but found 2}}
    tile.store %value, %tile[%block, %block] : !tile.fragment<8xf32>
  }
  return
}

// -----

// expected-note @below {{'arg1' is declared here}}
func.func @origin_with_too_few_indices(%n: index, %y: memref<8x8xf32>) {
  tile.launch blocks(%block) in (%n) threads(32) {
    %tile = tile.alloc : !tile.fragment<8xf32>
    // expected-error @below {{expected 2 indices for 'arg1', but found 1}}
    tile.copy %tile to %y[%block] : !tile.fragment<8xf32>, memref<8x8xf32>
  }
  return
}

// -----

func.func @two_origins_and_no_shape(%n: index, %x: memref<8x8xf32>, %y: memref<8x8xf32>) {
  tile.launch blocks(%block) in (%n) threads(32) {
    // expected-error @below {{a copy takes a 'shape' if and only if both of its operands have indices}}
    tile.copy %x[%block, %block] to %y[%block, %block] : memref<8x8xf32>, memref<8x8xf32>
  }
  return
}

// -----

func.func @needless_shape(%n: index, %x: memref<8x8xf32>, %y: memref<8x8xf32>) {
  tile.launch blocks(%block) in (%n) threads(32) {
    // expected-error @below {{a copy takes a 'shape' if and only if both of its operands have indices}}
    tile.copy %x to %y shape [8, 8] : memref<8x8xf32>, memref<8x8xf32>
  }
  return
}

// -----

func.func @negative_shape(%n: index, %x: memref<8x8xf32>, %y: memref<8x8xf32>) {
  %c0 = arith.constant 0 : index
  tile.launch blocks(%block) in (%n) threads(32) {
    // expected-error @below {{a copy's 'shape' cannot have a negative extent}}
    tile.copy %x[%c0, %c0] to %y[%c0, %c0] shape [2, -2] : memref<8x8xf32>, memref<8x8xf32>
  }
  return
}

// -----

func.func @tile_of_higher_rank(%n: index, %x: memref<64xf32>) {
  tile.launch blocks(%block) in (%n) threads(32) {
    %tile = tile.alloc : !tile.fragment<2x4xf32>
    // expected-error @below {{a tile of shape 2x4 has more dimensions than the operand with indices}}
    tile.copy %x[%block] to %tile : memref<64xf32>, !tile.fragment<2x4xf32>
  }
  return
}

// -----

func.func @shapes_differ(%n: index, %x: memref<8x8xf32>) {
  tile.launch blocks(%block) in (%n) threads(32) {
    // expected-note @below {{'tile' is allocated here}}
    %tile = tile.alloc : !tile.fragment<4x8xf32>
    // expected-error @below {{cannot copy 8x8 to 4x8; to copy a part, give indices for its origin}}
    tile.copy %x to %tile : memref<8x8xf32>, !tile.fragment<4x8xf32>
  }
  return
}

// -----

func.func @fill_with_another_type(%n: index, %y: memref<8xf32>, %value: f64) {
  tile.launch blocks(%block) in (%n) threads(32) {
    // expected-error @below {{failed to verify that the value has the buffer's element type}}
    "tile.fill"(%y, %value) : (memref<8xf32>, f64) -> ()
  }
  return
}

// -----

func.func @store_of_another_type(%n: index, %y: memref<8xui8>, %value: ui8) {
  tile.launch blocks(%block) in (%n) threads(32) {
    // expected-error @below {{failed to verify that the value has the buffer's element type}}
    "tile.store"(%value, %y, %block) : (ui8, memref<8xui8>, index) -> ()
  }
  return
}

// -----

func.func @load_of_another_type(%n: index, %x: memref<8xf16>) {
  tile.launch blocks(%block) in (%n) threads(32) {
    // expected-error @below {{failed to verify that the result has the buffer's element type}}
    %first = "tile.load"(%x, %block) <{operandSegmentSizes = array<i32: 1, 1, 0>}>
        : (memref<8xf16>, index) -> f32
  }
  return
}

// -----

func.func @pad_of_another_type(%n: index, %x: memref<8xf16>, %y: memref<8xf32>, %pad: f32) {
  tile.launch blocks(%block) in (%n) threads(32) {
    // expected-error @below {{failed to verify that the pad has the buffer's element type}}
    "tile.copy"(%x, %y, %pad) <{operandSegmentSizes = array<i32: 1, 0, 1, 0, 1>}>
        : (memref<8xf16>, memref<8xf32>, f32) -> ()
  }
  return
}

// -----

func.func @private_atomic(%n: index, %value: i32) {
  tile.launch blocks(%block) in (%n) threads(32) {
    %mine = tile.alloc : memref<8xi32, #gpu.address_space<private>>
    // expected-error @below {{an atomic needs a shared or a global buffer}}
    %old = tile.atomic add %value, %mine[%block] : memref<8xi32, #gpu.address_space<private>>
  }
  return
}

// -----

func.func @unknown_atomic(%n: index, %y: memref<8xi32>, %value: i32) {
  tile.launch blocks(%block) in (%n) threads(32) {
    // expected-error @below {{unknown kind 'sum'; expected one of add, max, min, and, or, xor, exchange}}
    %old = tile.atomic sum %value, %y[%block] : memref<8xi32>
  }
  return
}

// -----

func.func @bitwise_atomic_on_floats(%n: index, %y: memref<8xf32>, %value: f32) {
  tile.launch blocks(%block) in (%n) threads(32) {
    // expected-error @below {{there is no atomic 'xor' on 'f32'}}
    %old = tile.atomic xor %value, %y[%block] : memref<8xf32>
  }
  return
}

// -----

func.func @atomic_on_short_integers(%n: index, %y: memref<8xi16>, %value: i16) {
  tile.launch blocks(%block) in (%n) threads(32) {
    // expected-error @below {{there is no atomic 'add' on 'i16'}}
    %old = tile.atomic add %value, %y[%block] : memref<8xi16>
  }
  return
}

// -----

func.func @exchange_of_halves(%n: index, %y: memref<8xf16>, %value: f16) {
  tile.launch blocks(%block) in (%n) threads(32) {
    // expected-error @below {{there is no atomic 'exchange' on 'f16'}}
    %old = tile.atomic exchange %value, %y[%block] : memref<8xf16>
  }
  return
}
