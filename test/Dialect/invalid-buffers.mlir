// RUN: tile-opt %s --split-input-file --verify-diagnostics

func.func @global_allocation(%n: index) {
  tile.launch blocks(%block) in (%n) threads(32) {
    // expected-error @below {{expected a fragment, or a memref in the workgroup or private address space; global buffers are arguments}}
    %buffer = tile.alloc : memref<4xf32>
  }
  return
}

// -----

func.func @dynamic_fragment(%n: index) {
  tile.launch blocks(%block) in (%n) threads(32) {
    // expected-error @below {{expected static, positive extents and no strides, but found '!tile.fragment<?xf32>'}}
    %buffer = tile.alloc : !tile.fragment<?xf32>
  }
  return
}

// -----

func.func @empty_fragment(%n: index) {
  tile.launch blocks(%block) in (%n) threads(32) {
    // expected-error @below {{expected static, positive extents and no strides, but found '!tile.fragment<4x0xf32>'}}
    %buffer = tile.alloc : !tile.fragment<4x0xf32>
  }
  return
}

// -----

func.func @strided_allocation(%n: index) {
  tile.launch blocks(%block) in (%n) threads(32) {
    // expected-error @below {{expected static, positive extents and no strides, but found 'memref<4xf32, strided<[2]>}}
    %buffer = tile.alloc : memref<4xf32, strided<[2]>, #gpu.address_space<workgroup>>
  }
  return
}

// -----

func.func @fragment_with_an_offset(%n: index) {
  tile.launch blocks(%block) in (%n) threads(32) {
    // expected-error @below {{only a shared buffer has an offset or is scratch}}
    %buffer = tile.alloc offset 0 : !tile.fragment<4xf32>
  }
  return
}

// -----

func.func @private_scratch(%n: index) {
  tile.launch blocks(%block) in (%n) threads(32) {
    // expected-error @below {{only a shared buffer has an offset or is scratch}}
    %buffer = tile.alloc scratch : memref<4xf32, #gpu.address_space<private>>
  }
  return
}

// -----

func.func @unknown_option(%n: index) {
  tile.launch blocks(%block) in (%n) threads(32) {
    // expected-error @below {{'tile.alloc' op has no option 'padding'}}
    %buffer = tile.alloc {padding = 64} : memref<4xf32, #gpu.address_space<workgroup>>
  }
  return
}

// -----

func.func @allocation_outside_a_launch() {
  // expected-error @below {{'tile.alloc' op must be inside a 'tile.launch'}}
  %tile = tile.alloc : !tile.fragment<4xf32>
  return
}

// -----

func.func @fragment_in_a_parallel_loop(%n: index) {
  tile.launch blocks(%block) in (%n) threads(32) {
    tile.parallel (%i) in (4) {
      // expected-error @below {{only a private buffer can be allocated in a parallel loop}}
      %tile = tile.alloc : !tile.fragment<4xf32>
    }
  }
  return
}

// -----

#layout = #tile.layout<registers [], lanes [(32, d0, 1)], warps []>
func.func @layout_for_another_block(%n: index) {
  tile.launch blocks(%block) in (%n) threads(128) {
    // expected-error @below {{a block of 128 threads has 4 warps, but the layout has 1}}
    %buffer = tile.alloc : !tile.fragment<32xf32, #layout>
  }
  return
}

// -----

func.func @too_many_elements(%n: index) {
  tile.launch blocks(%block) in (%n) threads(32) {
    // expected-error @below {{a buffer has at most 2^40 elements}}
    %buffer = tile.alloc : memref<1048576x1048577xi8, #gpu.address_space<workgroup>>
  }
  return
}

// -----

func.func @elements_overflow(%n: index) {
  tile.launch blocks(%block) in (%n) threads(32) {
    // expected-error @below {{a buffer has at most 2^40 elements}}
    %buffer = tile.alloc : !tile.fragment<1099511627776x1099511627776xi8>
  }
  return
}

// -----

func.func @large_fragment(%n: index) {
  tile.launch blocks(%block) in (%n) threads(32) {
    // expected-error @below {{a thread holds at most 1024 elements of a buffer, but would hold 1025 of 'buffer'}}
    %buffer = tile.alloc : !tile.fragment<32769xf32>
  }
  return
}

// -----

func.func @large_private_buffer(%n: index) {
  tile.launch blocks(%block) in (%n) threads(32) {
    // expected-error @below {{a thread holds at most 1024 elements of a buffer, but would hold 1025 of 'buffer'}}
    %buffer = tile.alloc : memref<1025xf32, #gpu.address_space<private>>
  }
  return
}

// -----

#layout = #tile.layout<registers [(2048, d0, 1)], lanes [(32, replica)], warps []>
func.func @large_layout(%n: index) {
  tile.launch blocks(%block) in (%n) threads(32) {
    // expected-error @below {{a thread holds at most 1024 elements of a buffer, but would hold 2048 of 'buffer'}}
    %buffer = tile.alloc : !tile.fragment<2048xf32, #layout>
  }
  return
}

// -----

func.func @foreign_buffer(%n: index, %value: f32) {
  // expected-note @below {{the buffer comes from here}}
  %heap = memref.alloc() : memref<4xf32>
  tile.launch blocks(%block) in (%n) threads(32) {
    // expected-error @below {{expected a global argument, a 'tile.alloc', or a 'tile.view', 'memref.subview' or 'memref.cast' of one}}
    tile.fill %heap with %value : memref<4xf32>
  }
  return
}

// -----

// expected-note @below {{the buffer comes from here}}
func.func @shared_argument(%n: index, %staging: memref<4xf32, #gpu.address_space<workgroup>>) {
  tile.launch blocks(%block) in (%n) threads(32) {
    // expected-error @below {{expected a global argument, a 'tile.alloc', or a 'tile.view', 'memref.subview' or 'memref.cast' of one}}
    %first = memref.load %staging[%block] : memref<4xf32, #gpu.address_space<workgroup>>
  }
  return
}

// -----

func.func @buffer_of_rank_nine(%n: index, %y: memref<1x1x1x1x1x1x1x1x1xf32>, %value: f32) {
  tile.launch blocks(%block) in (%n) threads(32) {
    // expected-error @below {{a buffer has at most 8 dimensions, but found 'memref<1x1x1x1x1x1x1x1x1xf32>'}}
    tile.fill %y with %value : memref<1x1x1x1x1x1x1x1x1xf32>
  }
  return
}

// -----

func.func @unranked_root(%n: index, %y: memref<*xf32>, %value: f32) {
  %ranked = memref.cast %y : memref<*xf32> to memref<4xf32>
  tile.launch blocks(%block) in (%n) threads(32) {
    // expected-error @below {{a buffer has at most 8 dimensions, but found 'memref<*xf32>'}}
    tile.fill %ranked with %value : memref<4xf32>
  }
  return
}

// -----

func.func @buffer_of_indices(%n: index, %y: memref<4xindex>) {
  tile.launch blocks(%block) in (%n) threads(32) {
    // expected-error @below {{'index' is not an element type}}
    tile.fill %y with %n : memref<4xindex>
  }
  return
}

// -----

func.func @too_few_offsets(%n: index) {
  tile.launch blocks(%block) in (%n) threads(32) {
    %tile = tile.alloc : !tile.fragment<4x96xf32>
    // expected-error @below {{expected 2 offset values, got 1}}
    %part = tile.view %tile[0] [4, 96] : !tile.fragment<4x96xf32> to !tile.fragment<4x96xf32>
  }
  return
}

// -----

func.func @too_few_extents(%n: index) {
  tile.launch blocks(%block) in (%n) threads(32) {
    %tile = tile.alloc : !tile.fragment<4x96xf32>
    // expected-error @below {{expected 2 extent values, got 1}}
    %part = tile.view %tile[0, 0] [96] : !tile.fragment<4x96xf32> to !tile.fragment<96xf32>
  }
  return
}

// -----

func.func @view_past_the_end(%n: index) {
  tile.launch blocks(%block) in (%n) threads(32) {
    %tile = tile.alloc : !tile.fragment<4x96xf32>
    // expected-error @below {{the slice does not lie within dim 1 of 4x96}}
    %part = tile.view %tile[0, 64] [4, 33] : !tile.fragment<4x96xf32> to !tile.fragment<4x33xf32>
  }
  return
}

// -----

func.func @view_before_the_start(%n: index) {
  tile.launch blocks(%block) in (%n) threads(32) {
    %tile = tile.alloc : !tile.fragment<4x96xf32>
    // expected-error @below {{the slice does not lie within dim 0 of 4x96}}
    %part = tile.view %tile[-1, 0] [2, 96] : !tile.fragment<4x96xf32> to !tile.fragment<2x96xf32>
  }
  return
}

// -----

func.func @view_of_another_type(%n: index) {
  tile.launch blocks(%block) in (%n) threads(32) {
    %tile = tile.alloc : !tile.fragment<4x96xf32>
    // expected-error @below {{expected the view's type to be '!tile.fragment<4x?xf32>', but found '!tile.fragment<4x96xf32>'}}
    %part = tile.view %tile[0, 0] [4, %n] : !tile.fragment<4x96xf32> to !tile.fragment<4x96xf32>
  }
  return
}

// -----

func.func @reshape_of_a_dynamic_shape(%n: index, %x: memref<?x4xf32>) {
  tile.launch blocks(%block) in (%n) threads(32) {
    // expected-error @below {{a reshape takes a whole buffer, and both shapes must be static and contiguous}}
    %flat = tile.reshape %x : memref<?x4xf32> to memref<16xf32>
  }
  return
}

// -----

func.func @reshape_with_strides(%n: index, %x: memref<4x4xf32, strided<[8, 1]>>) {
  tile.launch blocks(%block) in (%n) threads(32) {
    // expected-error @below {{a reshape takes a whole buffer, and both shapes must be static and contiguous}}
    %flat = tile.reshape %x : memref<4x4xf32, strided<[8, 1]>> to memref<16xf32>
  }
  return
}

// -----

func.func @reshape_of_a_slice(%n: index) {
  tile.launch blocks(%block) in (%n) threads(32) {
    %tile = tile.alloc : !tile.fragment<4x96xf32>
    %part = tile.view %tile[0, 0] [2, 96] : !tile.fragment<4x96xf32> to !tile.fragment<2x96xf32>
    // expected-error @below {{a reshape takes a whole buffer, and both shapes must be static and contiguous}}
    %flat = tile.reshape %part : !tile.fragment<2x96xf32> to !tile.fragment<192xf32>
  }
  return
}

// -----

func.func @reshape_to_another_size(%n: index, %x: memref<4x4xf32>) {
  tile.launch blocks(%block) in (%n) threads(32) {
    // expected-error @below {{cannot reshape 4x4 to 15, which has another number of elements}}
    %flat = tile.reshape %x : memref<4x4xf32> to memref<15xf32>
  }
  return
}

// -----

func.func @reshape_to_another_type(%n: index, %x: memref<4x4xf32>) {
  tile.launch blocks(%block) in (%n) threads(32) {
    // expected-error @below {{expected the reshape's type to be 'memref<16xf32>', but found 'memref<16xi32>'}}
    %flat = tile.reshape %x : memref<4x4xf32> to memref<16xi32>
  }
  return
}

// -----

func.func @storage_before_inference(%n: index) {
  tile.launch blocks(%block) in (%n) threads(32) {
    %tile = tile.alloc : !tile.fragment<32xf32>
    // expected-error @below {{'tile.storage' op takes a whole memref, or a fragment with a layout}}
    %registers = tile.storage %tile
        : !tile.fragment<32xf32> to memref<1xf32, #gpu.address_space<private>>
  }
  return
}

// -----

func.func @storage_of_another_type(%x: memref<8xf32>) {
  // expected-error @below {{expected the storage's type to be 'memref<?xf32>', but found 'memref<3xf64>'}}
  %flat = tile.storage %x : memref<8xf32> to memref<3xf64>
  return
}

// -----

func.func @strided_view_with_two_offsets(%n: index, %x: memref<16xf32>) {
  tile.launch blocks(%block) in (%n) threads(32) {
    // expected-error @below {{expected 1 offset values, got 2}}
    %column = tile.strided_view %x offset [0, 0] extents [4] strides [4]
        : memref<16xf32> to memref<4xf32, strided<[4]>>
  }
  return
}

// -----

func.func @strided_view_with_too_many_extents(%n: index, %x: memref<16xf32>) {
  tile.launch blocks(%block) in (%n) threads(32) {
    // expected-error @below {{expected 1 extent values, got 2}}
    %column = tile.strided_view %x offset [0] extents [4, 1] strides [4]
        : memref<16xf32> to memref<4xf32, strided<[4]>>
  }
  return
}

// -----

func.func @strided_view_with_too_many_strides(%n: index, %x: memref<16xf32>) {
  tile.launch blocks(%block) in (%n) threads(32) {
    // expected-error @below {{expected 1 stride values, got 2}}
    %column = tile.strided_view %x offset [0] extents [4] strides [4, 1]
        : memref<16xf32> to memref<4xf32, strided<[4]>>
  }
  return
}

// -----

func.func @strided_view_of_private_memory(%n: index) {
  tile.launch blocks(%block) in (%n) threads(32) {
    %mine = tile.alloc : memref<16xf32, #gpu.address_space<private>>
    // expected-error @below {{'tile.strided_view' op takes a whole global or shared buffer}}
    %column = tile.strided_view %mine offset [0] extents [4] strides [4]
        : memref<16xf32, #gpu.address_space<private>> to memref<4xf32, strided<[4]>>
  }
  return
}

// -----

func.func @strided_view_of_another_type(%n: index, %x: memref<16xf32>) {
  tile.launch blocks(%block) in (%n) threads(32) {
    // expected-error @below {{the view's type 'memref<4xf32, strided<[4]>>' does not have its offset, extents, strides and elements}}
    %column = tile.strided_view %x offset [1] extents [4] strides [4]
        : memref<16xf32> to memref<4xf32, strided<[4]>>
  }
  return
}
