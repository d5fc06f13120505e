// RUN: tile-opt %s --split-input-file --verify-diagnostics

func.func @no_threads(%n: index) {
  // expected-error @below {{a block has 1 to 1024 threads, but found 0}}
  tile.launch blocks(%block) in (%n) threads(0) {
  }
  return
}

// -----

func.func @too_many_threads(%n: index) {
  // expected-error @below {{a block has 1 to 1024 threads, but found 1025}}
  tile.launch blocks(%block) in (%n) threads(1025) {
  }
  return
}

// -----

func.func @no_grid(%n: index) {
  // expected-error @below {{a grid has 1 to 3 dimensions, but found 0}}
  tile.launch blocks() in () threads(32) {
  }
  return
}

// -----

func.func @grid_of_rank_four(%n: index) {
  // expected-error @below {{a grid has 1 to 3 dimensions, but found 4}}
  tile.launch blocks(%a, %b, %c, %d) in (%n, %n, %n, %n) threads(32) {
  }
  return
}

// -----

func.func @too_few_block_indices(%n: index) {
  // expected-error @below {{'tile.launch' op expected an index for each of 2 extents, but found 1}}
  tile.launch blocks(%block) in (%n, %n) threads(32) {
  }
  return
}

// -----

func.func @launch_yields(%n: index) {
  // expected-error @below {{'tile.launch' op has no results to yield}}
  tile.launch blocks(%block) in (%n) threads(32) {
    tile.yield %n : index
  }
  return
}

// -----

func.func @unknown_launch_option(%n: index) {
  // expected-error @below {{'tile.launch' op has no option 'warps'}}
  tile.launch blocks(%block) in (%n) threads(32) {
  } {warps = 4}
  return
}

// -----

func.func @threads_left_out(%n: index) {
  // expected-error @below {{expected 'threads'}}
  tile.launch blocks(%block) in (%n) {
  }
  return
}

// -----

func.func @in_left_out(%n: index) {
  // expected-error @below {{expected 'in'}}
  tile.launch blocks(%block) (%n) threads(32) {
  }
  return
}

// -----

func.func @nested_launch(%n: index) {
  tile.launch blocks(%block) in (%n) threads(32) {
    // expected-error @below {{'tile.launch' op expects parent op 'func.func'}}
    tile.launch blocks(%inner) in (%n) threads(32) {
    }
  }
  return
}

// -----

func.func @outside_a_launch() {
  // expected-error @below {{'tile.thread_id' op must be inside a 'tile.launch'}}
  %thread = tile.thread_id
  return
}

// -----

func.func @unknown_option(%n: index) {
  tile.launch blocks(%block) in (%n) threads(32) {
    // expected-error @below {{'tile.barrier' op has no option 'scope'}}
    tile.barrier {scope = "warp"}
  }
  return
}

// -----

func.func @unsupported_op(%n: index, %x: f32) {
  tile.launch blocks(%block) in (%n) threads(32) {
    // expected-error @below {{'math.cbrt' op cannot be used in a launch in this form}}
    %root = math.cbrt %x : f32
  }
  return
}

// -----

func.func @vector_arithmetic(%n: index) {
  tile.launch blocks(%block) in (%n) threads(32) {
    // expected-error @below {{'arith.constant' op cannot be used in a launch in this form}}
    %zeros = arith.constant dense<0.0> : vector<4xf32>
  }
  return
}

// -----

func.func @rounding_mode(%n: index, %x: f32) {
  tile.launch blocks(%block) in (%n) threads(32) {
    // expected-error @below {{'arith.truncf' op cannot be used in a launch in this form}}
    %half = arith.truncf %x upward : f32 to f16
  }
  return
}

// -----

func.func @loop_carries_a_buffer(%n: index, %x: memref<4xf32>) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  tile.launch blocks(%block) in (%n) threads(32) {
    // expected-error @below {{'scf.for' op cannot be used in a launch in this form}}
    %last = scf.for %i = %c0 to %n step %c1 iter_args(%current = %x) -> memref<4xf32> {
      scf.yield %current : memref<4xf32>
    }
  }
  return
}

// -----

func.func @run_time_dimension(%n: index, %x: memref<?x?xf32>) {
  tile.launch blocks(%block) in (%n) threads(32) {
    // expected-error @below {{'memref.dim' op cannot be used in a launch in this form}}
    %extent = memref.dim %x, %block : memref<?x?xf32>
  }
  return
}

// -----

func.func @parallel_of_rank_nine(%n: index) {
  tile.launch blocks(%block) in (%n) threads(32) {
    // expected-error @below {{a parallel loop has at most 8 dimensions, but found 9}}
    tile.parallel (%a, %b, %c, %d, %e, %f, %g, %h, %i) in (1, 1, 1, 1, 1, 1, 1, 1, 1) {
    }
  }
  return
}

// -----

func.func @too_few_loop_indices(%n: index) {
  tile.launch blocks(%block) in (%n) threads(32) {
    // expected-error @below {{'tile.parallel' op expected an index for each of 2 extents, but found 1}}
    tile.parallel (%i) in (4, 4) {
    }
  }
  return
}

// -----

func.func @stray_extent(%n: index) {
  tile.launch blocks(%block) in (%n) threads(32) {
    // expected-error @below {{expected 0 dynamic extent values}}
    "tile.parallel"(%n) <{static_extents = array<i64: 4>}> ({
    ^bb0(%i: index):
      tile.yield
    }) : (index) -> ()
  }
  return
}

// -----

func.func @parallel_yields(%n: index) {
  tile.launch blocks(%block) in (%n) threads(32) {
    // expected-error @below {{'tile.parallel' op has no results to yield}}
    tile.parallel (%i) in (4) {
      tile.yield %i : index
    }
  }
  return
}

// -----

func.func @negative_extent(%n: index) {
  tile.launch blocks(%block) in (%n) threads(32) {
    // expected-error @below {{an extent cannot be negative, but found -4}}
    tile.parallel (%i) in (-4) {
    }
  }
  return
}

// -----

#layout = #tile.layout<registers [], lanes [(32, d0, 1)], warps []>
func.func @layout_too_small(%n: index) {
  tile.launch blocks(%block) in (%n) threads(32) {
    // expected-error @below {{the layout does not cover the extents 48}}
    tile.parallel (%i) in (48) layout #layout {
    }
  }
  return
}

// -----

#layout = #tile.layout<registers [], lanes [(32, d0, 1)], warps []>
func.func @layout_on_an_unbounded_loop(%n: index) {
  tile.launch blocks(%block) in (%n) threads(32) {
    // expected-error @below {{the layout does not cover the extents ?}}
    tile.parallel (%i) in (%n) layout #layout {
    }
  }
  return
}

// -----

#layout = #tile.layout<registers [], lanes [(32, d0, 1)], warps []>
func.func @layout_for_another_block(%n: index) {
  tile.launch blocks(%block) in (%n) threads(48) {
    // expected-error @below {{a block of 48 threads has 2 warps, but the layout has 1}}
    tile.parallel (%i) in (32) layout #layout {
    }
  }
  return
}

// -----

func.func @step_yields_another_type(%n: index) {
  tile.launch blocks(%block) in (%n) threads(32) {
    // expected-error @below {{'tile.step' op must yield values of its result types}}
    %result = tile.step -> f32 {
      tile.yield %n : index
    }
  }
  return
}

// -----

func.func @local_index_of_a_block(%n: index) {
  tile.launch blocks(%block) in (%n) threads(32) {
    // expected-error @below {{'tile.local_index' op takes an index of a parallel loop}}
    %local = tile.local_index %block
  }
  return
}

// -----

func.func @second_thread_dimension(%n: index) {
  tile.launch blocks(%block) in (%n) threads(32) {
    // expected-error @below {{'gpu.thread_id' op cannot be used in a launch in this form}}
    %thread = gpu.thread_id y
  }
  return
}

// -----

func.func @large_cluster(%n: index) {
  // expected-error @below {{a cluster has 1 to 16 blocks, but found 17}}
  tile.launch blocks(%block) in (%n) threads(32) cluster(17) {
  }
  return
}

// -----

func.func @layout_of_another_cluster(%n: index) {
  tile.launch blocks(%block) in (%n) threads(32) cluster(4) {
    // expected-error @below {{the launch has a cluster of 4, but the layout has 2 blocks}}
    tile.parallel (%i) in (64) layout #tile.layout<registers [], lanes [(32, d0, 1)], warps [], blocks [(2, d0, 32)]> {
    }
  }
  return
}

// -----

func.func @assertion_on_the_host(%holds: i1) {
  // expected-error @below {{must be inside a 'tile.launch'; the host has 'cf.assert'}}
  tile.assert %holds, "message"
  return
}

// -----

func.func @assertion_with_an_option(%n: index, %holds: i1) {
  tile.launch blocks(%block) in (%n) threads(32) {
    // expected-error @below {{has no option 'once'}}
    tile.assert %holds, "message" {once}
  }
  return
}
