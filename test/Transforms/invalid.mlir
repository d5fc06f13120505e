// RUN: tile-opt %s --tile-to-threads=arch=sm_86 --split-input-file --verify-diagnostics

func.func @upstream_load_of_unsigned(%n: index, %x: memref<4xui8>) {
  tile.launch blocks(%block) in (%n) threads(32) {
    // expected-error @below {{'memref.load' op cannot take elements of 'ui8'; use 'tile.load' and 'tile.store'}}
    %first = memref.load %x[%block] : memref<4xui8>
  }
  return
}

// -----

func.func @too_much_shared_memory(%n: index, %value: i8) {
  // expected-error @below {{a block needs 101377 bytes of shared memory, but sm_86 has 101376}}
  tile.launch blocks(%block) in (%n) threads(32) {
    // expected-note @below {{'large' takes 101376 bytes}}
    %large = tile.alloc : memref<101376xi8, #gpu.address_space<workgroup>>
    // expected-note @below {{'flag' takes 1 bytes}}
    %flag = tile.alloc : memref<1xi8, #gpu.address_space<workgroup>>
    tile.fill %flag with %value : memref<1xi8, #gpu.address_space<workgroup>>
    tile.fill %large with %value : memref<101376xi8, #gpu.address_space<workgroup>>
    tile.copy %flag to %large[%n]
        : memref<1xi8, #gpu.address_space<workgroup>>, memref<101376xi8, #gpu.address_space<workgroup>>
  }
  return
}

// -----

func.func @host_reads_memory(%n: index, %x: memref<4xf32>) {
  // expected-error @below {{outside a launch, only arithmetic on the arguments and their extents can be used inside it}}
  %first = memref.load %x[%n] : memref<4xf32>
  tile.launch blocks(%block) in (%n) threads(32) {
    tile.store %first, %x[%block] : memref<4xf32>
  }
  return
}

// -----

// expected-error @below {{'arg1' is declared read-only, but a launch writes it}}
func.func @writes_a_readonly_argument(%n: index, %x: memref<4xf32> {tile.readonly}, %value: f32) {
  tile.launch blocks(%block) in (%n) threads(32) {
    tile.fill %x with %value : memref<4xf32>
  }
  return
}

// -----

func.func @unrolls_too_far(%n: index, %y: memref<4xf32>, %value: f32) {
  // expected-error @below {{a kernel has at most 1048576 ops once unrolled, but this one has}}
  tile.launch blocks(%block) in (%n) threads(32) {
    scf.for %i = %block to %n step %n {
      tile.store %value, %y[%i] : memref<4xf32>
    } {tile.unroll = 1048576}
  }
  return
}

// -----

func.func @wrong_partials(%n: index, %x: memref<8xf32>, %y: memref<1xf32>) {
  tile.launch blocks(%block) in (%n) threads(32) {
    %partial = tile.alloc : memref<7xf32, #gpu.address_space<private>>
    // expected-error @below {{the partials do not match the analysis: expected buffers of ('memref<1xf32, #gpu.address_space<private>>') that nothing else uses, but found ('memref<7xf32,}}
    tile.reduce sum %x into %y partials(%partial : memref<7xf32, #gpu.address_space<private>>)
        : memref<8xf32>, memref<1xf32>
  }
  return
}

// -----

func.func @too_many_registers(%n: index, %value: f64) {
  // expected-error @below {{each thread would hold 8200 bytes at once, but has 8192 in its registers and spills}}
  tile.launch blocks(%block) in (%n) threads(32) {
    // expected-note @below {{'mine' takes 8192 bytes}}
    %mine = tile.alloc : memref<1024xf64, #gpu.address_space<private>>
    // expected-note @below {{'more' takes 8 bytes}}
    %more = tile.alloc : memref<1xf64, #gpu.address_space<private>>
    tile.fill %more with %value : memref<1xf64, #gpu.address_space<private>>
    tile.fill %mine with %value : memref<1024xf64, #gpu.address_space<private>>
    tile.fill %more with %value : memref<1xf64, #gpu.address_space<private>>
  }
  return
}
