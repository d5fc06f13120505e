// RUN: tile-opt %examples/softmax.mlir --tile-to-threads=arch=sm_80 \
// RUN:   | FileCheck %s --check-prefix=THREADS
// THREADS: tile.arch = "sm_80"
// THREADS: gpu.func @softmax_kernel(
// THREADS: vector.load {{.*}} vector<8xbf16>
// THREADS-COUNT-2: gpu.barrier
// THREADS-NOT: gpu.barrier
// THREADS: vector.store {{.*}} memref<?xbf16>, vector<8xbf16>
// THREADS: gpu.launch_func @kernels::@softmax_kernel

// RUN: tile-opt %examples/softmax.mlir --tile-to-nvvm | tile-opt \
// RUN:   | FileCheck %s --check-prefix=NVVM
// NVVM-NOT: tile.
// NVVM: llvm.func @softmax_kernel(
// NVVM: nvvm.shfl.sync
// NVVM: nvvm.barrier
// NVVM: gpu.launch_func @kernels::@softmax_kernel

// RUN: tile-opt %s --tile-set-target=arch=sm_86 | tile-opt --tile-to-threads \
// RUN:   | FileCheck %s --check-prefix=OWN
// OWN: tile.arch = "sm_86"

// RUN: not tile-opt %s --tile-to-threads=arch=sm_75 2>&1 | FileCheck %s --check-prefix=OLD
// RUN: not tile-opt %s --tile-to-nvvm=arch=sm_75 2>&1 | FileCheck %s --check-prefix=OLD
// RUN: not tile-opt %s --tile-set-target=arch=sm_75 2>&1 | FileCheck %s --check-prefix=OLD
// OLD: error: unsupported architecture 'sm_75'; expected one of sm_80,

// Once the loops are unrolled, 32 sums over 32 lanes take 31 shuffles.
// RUN: tile-compile %s --emit=ptx --arch=sm_90 | FileCheck %s --check-prefix=PTX
// PTX-COUNT-31: shfl.sync.bfly
// PTX-NOT: shfl.sync

#columns = #tile.layout<registers [(32, d0, 1)], lanes [(32, d1, 1)], warps []>
!square = !tile.fragment<32x32xf32, #columns>

func.func @row_sums(%n: index, %x: memref<32x32xf32>, %y: memref<32xf32>) {
  tile.launch blocks(%block) in (%n) threads(32) {
    %tile = tile.alloc : !square
    tile.copy %x to %tile : memref<32x32xf32>, !square
    tile.reduce sum %tile into %y : !square, memref<32xf32>
  }
  return
}
