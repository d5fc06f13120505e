// Every stage prints and parses back: going through text, in the custom or the generic form,
// gives the kernels that the pipeline does.

// DEFINE: %{input} = %s
// DEFINE: %{form} =
// DEFINE: %{opt} = tile-opt %{form}
// DEFINE: %{compare} = tile-opt %{input} --tile-to-threads > %t && \
// DEFINE:   %{opt} --tile-set-target %{input} | %{opt} --tile-normalize \
// DEFINE:   | %{opt} --tile-schedule \
// DEFINE:   | %{opt} --tile-merge-blocks | %{opt} --tile-infer-layout \
// DEFINE:   | %{opt} --tile-assign-partials | %{opt} --tile-lower-warp-reductions \
// DEFINE:   | %{opt} --tile-distribute | %{opt} --tile-pipeline-loops \
// DEFINE:   | %{opt} --tile-allocate-shared \
// DEFINE:   | %{opt} --tile-insert-barriers | %{opt} --tile-check-budget \
// DEFINE:   | %{opt} --tile-outline-kernels | tile-opt --tile-verify-threads | diff %t -

// RUN: %{compare}
// REDEFINE: %{form} = --mlir-print-op-generic --mlir-print-debuginfo
// RUN: %{compare}
// REDEFINE: %{form} =
// REDEFINE: %{input} = %examples/softmax.mlir
// RUN: %{compare}
// REDEFINE: %{input} = %examples/cumsum.mlir
// RUN: %{compare}
// A workspace's name is in its location.
// REDEFINE: %{form} = --mlir-print-debuginfo
// REDEFINE: %{input} = %S/Inputs/whole-tensors.mlir
// RUN: %{compare}

// The last element that is a number: the operands cannot be swapped.
tile.reducer @latest identity {
  %nan = arith.constant 0x7FC00000 : f32
  tile.yield %nan : f32
} combine {
^bb0(%earlier: f32, %later: f32):
  %is_unset = arith.cmpf uno, %later, %later : f32
  %latest = arith.select %is_unset, %earlier, %later : f32
  tile.yield %latest : f32
}

func.func @streams(%n: index, %x: memref<?x?xbf16>, %y: memref<?xf32>, %z: memref<?xf32>,
                   %where: memref<?xi64>) {
  tile.launch blocks(%block) in (%n) threads(96) {
    tile.reduce welford %x into %y, %z : memref<?x?xbf16>, memref<?xf32>, memref<?xf32>
    tile.reduce argmax %x into %where : memref<?x?xbf16>, memref<?xi64>
    tile.reduce @latest %x into %y dim 0 : memref<?x?xbf16>, memref<?xf32>
    tile.scan logsumexp %x dim 1 exclusive reverse : memref<?x?xbf16>
  }
  return
}

func.func @thread_level_code(%n: index, %x: memref<?xui8> {tile.align = 1}, %pad: i8) {
  %c1 = arith.constant 1 : index
  tile.launch blocks(%block) in (%n) threads(48) {
    %tile = tile.alloc : !tile.fragment<100xui8>
    %mine = tile.alloc : memref<2xui8, #gpu.address_space<private>>
    tile.copy %x[%block] to %tile pad %pad : memref<?xui8>, !tile.fragment<100xui8>
    %thread = tile.thread_id
    %tail = tile.view %tile[%n] [50] : !tile.fragment<100xui8> to !tile.fragment<50xui8>
    tile.copy %tail[%thread] to %mine
        : !tile.fragment<50xui8>, memref<2xui8, #gpu.address_space<private>>
    tile.barrier
    %second = tile.load %mine[%c1] : memref<2xui8, #gpu.address_space<private>>
    tile.store %second, %x[%thread] : memref<?xui8>
  }
  return
}
