// RUN: tile-opt %s --tile-verify-threads --split-input-file --verify-diagnostics

gpu.module @kernels {
  // expected-error @below {{expected a 'known_block_size' of one dimension, made of 1 to 32 whole warps}}
  gpu.func @no_block_size() kernel attributes {tile.shared_bytes = 0} {
    gpu.return
  }
}

// -----

gpu.module @kernels {
  // expected-error @below {{expected a 'known_block_size' of one dimension, made of 1 to 32 whole warps}}
  gpu.func @part_of_a_warp() kernel attributes {known_block_size = array<i32: 48, 1, 1>, tile.shared_bytes = 0} {
    gpu.return
  }
}

// -----

gpu.module @kernels {
  // expected-error @below {{expected a 'known_block_size' of one dimension, made of 1 to 32 whole warps}}
  gpu.func @two_dimensions() kernel attributes {known_block_size = array<i32: 32, 2, 1>, tile.shared_bytes = 0} {
    gpu.return
  }
}

// -----

gpu.module @kernels {
  gpu.func @matrix(%x: memref<4x4xf32>, %i: index)
      kernel attributes {known_block_size = array<i32: 32, 1, 1>, tile.shared_bytes = 0} {
    // expected-error @below {{'memref.load' op uses 'memref<4x4xf32>', which the thread IR does not have}}
    %first = memref.load %x[%i, %i] : memref<4x4xf32>
    gpu.return
  }
}

// -----

gpu.module @kernels {
  gpu.func @booleans_in_memory(%x: memref<?xi1>, %i: index)
      kernel attributes {known_block_size = array<i32: 32, 1, 1>, tile.shared_bytes = 0} {
    // expected-error @below {{uses 'memref<?xi1>', which the thread IR does not have}}
    %first = memref.load %x[%i] : memref<?xi1>
    gpu.return
  }
}

// -----

gpu.module @kernels {
  gpu.func @vector_of_32_bytes() kernel attributes {known_block_size = array<i32: 32, 1, 1>, tile.shared_bytes = 0} {
    // expected-error @below {{uses 'vector<8xf32>', which the thread IR does not have}}
    %zeros = arith.constant dense<0.0> : vector<8xf32>
    gpu.return
  }
}

// -----

gpu.module @kernels {
  gpu.func @unlisted_op(%x: f32)
      kernel attributes {known_block_size = array<i32: 32, 1, 1>, tile.shared_bytes = 0} {
    // expected-error @below {{'math.cbrt' op is not part of the thread IR in this form}}
    %root = math.cbrt %x : f32
    gpu.return
  }
}

// -----

gpu.module @kernels {
  gpu.func @arithmetic_on_halves(%x: f16)
      kernel attributes {known_block_size = array<i32: 32, 1, 1>, tile.shared_bytes = 0} {
    // expected-error @below {{'arith.addf' op is not part of the thread IR in this form}}
    %sum = arith.addf %x, %x : f16
    gpu.return
  }
}

// -----

gpu.module @kernels {
  gpu.func @conversion_that_skips_f32(%x: f16)
      kernel attributes {known_block_size = array<i32: 32, 1, 1>, tile.shared_bytes = 0} {
    // expected-error @below {{'arith.extf' op is not part of the thread IR in this form}}
    %wide = arith.extf %x : f16 to f64
    gpu.return
  }
}

// -----

gpu.module @kernels {
  gpu.func @second_thread_dimension() kernel attributes {known_block_size = array<i32: 32, 1, 1>, tile.shared_bytes = 0} {
    // expected-error @below {{'gpu.thread_id' op is not part of the thread IR in this form}}
    %thread = gpu.thread_id y
    gpu.return
  }
}

// -----

gpu.module @kernels {
  gpu.func @shuffle_of_half_a_warp(%x: i32)
      kernel attributes {known_block_size = array<i32: 32, 1, 1>, tile.shared_bytes = 0} {
    %width = arith.constant 16 : i32
    // expected-error @below {{'gpu.shuffle' op is not part of the thread IR in this form}}
    %other, %valid = gpu.shuffle xor %x, %x, %width : i32
    gpu.return
  }
}

// -----

gpu.module @kernels {
  gpu.func @redux_of_floats(%x: f32)
      kernel attributes {known_block_size = array<i32: 32, 1, 1>, tile.shared_bytes = 0} {
    // expected-error @below {{'gpu.subgroup_reduce' op is not part of the thread IR in this form}}
    %sum = gpu.subgroup_reduce add %x : (f32) -> f32
    gpu.return
  }
}

// -----

gpu.module @kernels {
  gpu.func @shared_buffer_without_an_offset() kernel attributes {known_block_size = array<i32: 32, 1, 1>, tile.shared_bytes = 0} {
    // expected-error @below {{'tile.alloc' op is not part of the thread IR in this form}}
    %staging = tile.alloc : memref<4xf32, #gpu.address_space<workgroup>>
    gpu.return
  }
}

// -----

module attributes {tile.arch = "sm_89"} {
  gpu.module @kernels {
    gpu.func @cluster_before_sm_90() kernel attributes {known_block_size = array<i32: 32, 1, 1>, tile.shared_bytes = 0} {
      // expected-error @below {{'tile.cluster_wait' op needs sm_90 or later, but the target is sm_89}}
      tile.cluster_wait
      gpu.return
    }
  }
}
