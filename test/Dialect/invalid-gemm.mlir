// RUN: tile-opt %s --split-input-file --verify-diagnostics

func.func @private_operand(%n: index) {
  tile.launch blocks(%block) in (%n) threads(32) {
    // expected-note @below {{is allocated here}}
    %a = tile.alloc : memref<16x32xf16, #gpu.address_space<private>>
    %b = tile.alloc : !tile.fragment<32x8xf16>
    %c = tile.alloc : !tile.fragment<16x8xf32>
    // expected-error @below {{'a' is a thread's own, but the whole block runs a gemm}}
    tile.gemm %a, %b into %c
        : memref<16x32xf16, #gpu.address_space<private>>, !tile.fragment<32x8xf16>, !tile.fragment<16x8xf32>
  }
  return
}

// -----

func.func @not_a_matrix(%n: index) {
  tile.launch blocks(%block) in (%n) threads(32) {
    %a = tile.alloc : !tile.fragment<16x32xf16>
    // expected-note @below {{is allocated here}}
    %b = tile.alloc : !tile.fragment<1x32x8xf16>
    %c = tile.alloc : !tile.fragment<16x8xf32>
    // expected-error @below {{'b' is 1x32x8, but a gemm takes two static, positive extents}}
    tile.gemm %a, %b into %c
        : !tile.fragment<16x32xf16>, !tile.fragment<1x32x8xf16>, !tile.fragment<16x8xf32>
  }
  return
}

// -----

// expected-note @below {{'a' is declared here}}
func.func @dynamic_extent(%n: index, %a: memref<?x32xf16> {tile.name = "a"},
                          %b: memref<32x8xf16>, %c: memref<16x8xf32>) {
  tile.launch blocks(%block) in (%n) threads(32) {
    // expected-error @below {{'a' is ?x32, but a gemm takes two static, positive extents}}
    tile.gemm %a, %b into %c : memref<?x32xf16>, memref<32x8xf16>, memref<16x8xf32>
  }
  return
}

// -----

func.func @wide_operands(%n: index) {
  tile.launch blocks(%block) in (%n) threads(32) {
    // expected-note @below {{is allocated here}}
    %a = tile.alloc : !tile.fragment<16x32xf64>
    %b = tile.alloc : !tile.fragment<32x8xf16>
    %c = tile.alloc : !tile.fragment<16x8xf32>
    // expected-error @below {{'a' is of 'f64', but a gemm multiplies 'i8', or floats of up to 32 bits}}
    tile.gemm %a, %b into %c
        : !tile.fragment<16x32xf64>, !tile.fragment<32x8xf16>, !tile.fragment<16x8xf32>
  }
  return
}

// -----

func.func @mixed_operands(%n: index) {
  tile.launch blocks(%block) in (%n) threads(32) {
    %a = tile.alloc : !tile.fragment<16x32xf16>
    // expected-note @below {{is allocated here}}
    %b = tile.alloc : !tile.fragment<32x8xbf16>
    %c = tile.alloc : !tile.fragment<16x8xf32>
    // expected-error @below {{'b' is of 'bf16', but the other operand is of 'f16'}}
    tile.gemm %a, %b into %c
        : !tile.fragment<16x32xf16>, !tile.fragment<32x8xbf16>, !tile.fragment<16x8xf32>
  }
  return
}

// -----

func.func @integer_accumulator(%n: index) {
  tile.launch blocks(%block) in (%n) threads(32) {
    %a = tile.alloc : !tile.fragment<16x32xf16>
    %b = tile.alloc : !tile.fragment<32x8xf16>
    // expected-note @below {{is allocated here}}
    %c = tile.alloc : !tile.fragment<16x8xi32>
    // expected-error @below {{'c' is of 'i32', but this gemm accumulates in 'f32'}}
    tile.gemm %a, %b into %c
        : !tile.fragment<16x32xf16>, !tile.fragment<32x8xf16>, !tile.fragment<16x8xi32>
  }
  return
}

// -----

func.func @depths_differ(%n: index) {
  tile.launch blocks(%block) in (%n) threads(32) {
    %a = tile.alloc : !tile.fragment<16x32xf16>
    %b = tile.alloc : !tile.fragment<32x8xf16>
    %c = tile.alloc : !tile.fragment<16x8xf32>
    // expected-error @below {{cannot multiply 16x32 by 8x32, as the operands are once transposed}}
    tile.gemm %a, %b into %c transpose_b
        : !tile.fragment<16x32xf16>, !tile.fragment<32x8xf16>, !tile.fragment<16x8xf32>
  }
  return
}

// -----

func.func @wrong_product(%n: index) {
  tile.launch blocks(%block) in (%n) threads(32) {
    %a = tile.alloc : !tile.fragment<16x32xf16>
    %b = tile.alloc : !tile.fragment<32x8xf16>
    // expected-note @below {{is allocated here}}
    %c = tile.alloc : !tile.fragment<8x16xf32>
    // expected-error @below {{'c' is 8x16, but the product is 16x8}}
    tile.gemm %a, %b into %c
        : !tile.fragment<16x32xf16>, !tile.fragment<32x8xf16>, !tile.fragment<8x16xf32>
  }
  return
}

// -----

func.func @unknown_policy(%n: index) {
  tile.launch blocks(%block) in (%n) threads(32) {
    %a = tile.alloc : !tile.fragment<16x32xf16>
    %b = tile.alloc : !tile.fragment<32x8xf16>
    %c = tile.alloc : !tile.fragment<16x8xf32>
    // expected-error @below {{unknown policy 'rows'; expected one of square, full_row, full_col}}
    tile.gemm %a, %b into %c policy rows
        : !tile.fragment<16x32xf16>, !tile.fragment<32x8xf16>, !tile.fragment<16x8xf32>
  }
  return
}

// -----

func.func @in_a_loop(%n: index, %a: memref<8x8xf16>, %c: memref<8x8xf32>) {
  tile.launch blocks(%block) in (%n) threads(32) {
    // expected-note @below {{it is inside this}}
    tile.parallel (%i) in (4) {
      // expected-error @below {{is run by the whole block, so it cannot be inside a parallel loop}}
      tile.gemm %a, %a into %c : memref<8x8xf16>, memref<8x8xf16>, memref<8x8xf32>
    }
  }
  return
}

// -----

func.func @swizzled_fragment(%n: index) {
  tile.launch blocks(%block) in (%n) threads(32) {
    // expected-error @below {{only a shared buffer of two or more dimensions can be swizzled}}
    %a = tile.alloc swizzle 64 : !tile.fragment<8x32xf16>
  }
  return
}

// -----

func.func @swizzled_vector(%n: index) {
  tile.launch blocks(%block) in (%n) threads(32) {
    // expected-error @below {{only a shared buffer of two or more dimensions can be swizzled}}
    %a = tile.alloc swizzle 64 : memref<32xf16, #gpu.address_space<workgroup>>
  }
  return
}

// -----

func.func @odd_span(%n: index) {
  tile.launch blocks(%block) in (%n) threads(32) {
    // expected-error @below {{a swizzle spans 32, 64 or 128 bytes, but found 48}}
    %a = tile.alloc swizzle 48 : memref<8x24xf16, #gpu.address_space<workgroup>>
  }
  return
}

// -----

func.func @short_rows(%n: index) {
  tile.launch blocks(%block) in (%n) threads(32) {
    // expected-error @below {{a swizzle of 128 bytes does not divide a row of 64}}
    %a = tile.alloc swizzle 128 : memref<8x32xf16, #gpu.address_space<workgroup>>
  }
  return
}
