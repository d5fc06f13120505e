// A failed run leaves the output as it was, even if that is the input.
// RUN: cp %s %t.mlir
// RUN: not tile-opt %t.mlir --tile-set-target=arch=sm_70 -o %t.mlir
// RUN: cmp %s %t.mlir
// RUN: rm -f %t.absent && not tile-opt %s --tile-set-target=arch=sm_70 -o %t.absent
// RUN: not test -e %t.absent

// One that succeeds replaces it, and keeps its permissions.
// RUN: chmod 600 %t.mlir
// RUN: tile-opt %t.mlir --tile-to-nvvm -o %t.mlir
// RUN: FileCheck %s --check-prefix=LOWERED --implicit-check-not=linalg. < %t.mlir
// RUN: stat -c %%a %t.mlir | grep 600
// LOWERED: llvm.func @wrap_kernel

// RUN: tile-opt %s --canonicalize | FileCheck %s --check-prefix=CASTS
// CASTS: arith.index_cast {{.*}} : i8 to index
// CASTS: arith.index_castui {{.*}} : i8 to index

func.func @wrap(%table: memref<256x256xf32>, %y: memref<300xf32>) {
  linalg.generic {indexing_maps = [affine_map<(i) -> (i)>], iterator_types = ["parallel"]}
      outs(%y : memref<300xf32>) {
  ^body(%old: f32):
    %i = linalg.index 0 : index
    %signed = arith.index_cast %i : index to i8
    %row = arith.index_cast %signed : i8 to index
    %unsigned = arith.index_castui %i : index to i8
    %column = arith.index_castui %unsigned : i8 to index
    %entry = memref.load %table[%row, %column] : memref<256x256xf32>
    linalg.yield %entry : f32
  }
  return
}
