// RUN: tile-opt %s --split-input-file --tile-to-threads --verify-diagnostics -o /dev/null

!half = !tile.fragment<640x128xf64>

func.func @both_at_once(%n: index, %x: memref<640x128xf64>, %y: memref<640x128xf64>) {
  // expected-error @below {{each thread would hold 10240 bytes at once, but has 8192 in its registers and spills; use smaller fragments or more threads}}
  tile.launch blocks(%block) in (%n) threads(128) {
    // expected-note @below {{'first' takes 5120 bytes}}
    %first = tile.alloc : !half
    // expected-note @below {{'second' takes 5120 bytes}}
    %second = tile.alloc : !half
    tile.copy %x to %first : memref<640x128xf64>, !half
    tile.copy %y to %second : memref<640x128xf64>, !half
    tile.copy %first to %y : !half, memref<640x128xf64>
    tile.copy %second to %x : !half, memref<640x128xf64>
  }
  return
}

// -----

!half = !tile.fragment<640x128xf64>

func.func @one_after_the_other(%n: index, %x: memref<640x128xf64>, %y: memref<640x128xf64>) {
  tile.launch blocks(%block) in (%n) threads(128) {
    %first = tile.alloc : !half
    %second = tile.alloc : !half
    tile.copy %x to %first : memref<640x128xf64>, !half
    tile.copy %first to %y : !half, memref<640x128xf64>
    tile.copy %y to %second : memref<640x128xf64>, !half
    tile.copy %second to %x : !half, memref<640x128xf64>
  }
  return
}

// -----

func.func @shared(%n: index, %x: memref<256x256xf32>) {
  // expected-error @below {{a block needs 262144 bytes of shared memory, but sm_90 has}}
  tile.launch blocks(%block) in (%n) threads(128) {
    // expected-note @below {{'staging' takes 262144 bytes}}
    %staging = tile.alloc : memref<256x256xf32, #gpu.address_space<workgroup>>
    tile.copy %x to %staging : memref<256x256xf32>, memref<256x256xf32, #gpu.address_space<workgroup>>
  }
  return
}
