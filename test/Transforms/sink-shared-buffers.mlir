// RUN: tile-opt %s --tile-sink-shared-buffers | FileCheck %s

!half = memref<28672xf32, #gpu.address_space<workgroup>>

// CHECK-LABEL: @short_of_memory
// CHECK: tile.alloc "part"
// CHECK: scf.for
// CHECK-NEXT: tile.alloc "whole"
func.func @short_of_memory(%x: memref<28672xf32>, %trips: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  tile.launch blocks(%b) in (%c1) threads(256) {
    %whole = tile.alloc "whole" : !half
    %part = tile.alloc "part" : !half
    scf.for %trip = %c0 to %trips step %c1 {
      tile.parallel (%i) in (28672) {
        %v = tile.load %x[%i] : memref<28672xf32>
        tile.store %v, %whole[%i] : !half
      }
      tile.parallel (%i) in (28671) {
        %v = tile.load %whole[%i] : !half
        tile.store %v, %part[%i] : !half
      }
    }
  }
  return
}

// CHECK-LABEL: @roomy
// CHECK: tile.alloc "whole"
// CHECK: scf.for
func.func @roomy(%x: memref<28672xf32>, %trips: index) {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  tile.launch blocks(%b) in (%c1) threads(256) {
    %whole = tile.alloc "whole" : !half
    scf.for %trip = %c0 to %trips step %c1 {
      tile.parallel (%i) in (28672) {
        %v = tile.load %x[%i] : memref<28672xf32>
        tile.store %v, %whole[%i] : !half
      }
    }
  }
  return
}
