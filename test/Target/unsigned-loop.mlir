// RUN: tile-compile %s --emit=cuda | FileCheck %s

// The counter passes the largest int, so it is not known to be positive.
// CHECK: y[0] = (i64)(unsigned)i;
module attributes {gpu.container_module, tile.arch = "sm_90"} {
  gpu.module @kernels {
    gpu.func @count_kernel(%y: memref<?xi64> {tile.name = "y"})
        kernel attributes {known_block_size = array<i32: 32, 1, 1>, tile.shared_bytes = 0} {
      %c0 = arith.constant 0 : index
      %start = arith.constant 0 : i32
      %stop = arith.constant 0xA0000000 : i32
      %step = arith.constant 0x10000000 : i32
      scf.for unsigned %i = %start to %stop step %step : i32 {
        %wide = arith.extui %i : i32 to i64
        memref.store %wide, %y[%c0] : memref<?xi64>
      }
      gpu.return
    }
  }
  func.func @count(%y: memref<1xi64>) {
    %c1 = arith.constant 1 : index
    %c32 = arith.constant 32 : index
    %ys = tile.storage %y : memref<1xi64> to memref<?xi64>
    gpu.launch_func @kernels::@count_kernel blocks in (%c1, %c1, %c1) threads in (%c32, %c1, %c1)
        args(%ys : memref<?xi64>)
    return
  }
}
