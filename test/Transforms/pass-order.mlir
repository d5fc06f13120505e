// A pass that runs too early names the one that is missing.

// DEFINE: %{fail} = not tile-opt %examples/row_sum.mlir

// RUN: %{fail} --tile-order-threads 2>&1 \
// RUN:   | FileCheck %s -DOP=tile.copy -DPASS=tile-normalize-accesses
// RUN: %{fail} --tile-assign-layouts 2>&1 \
// RUN:   | FileCheck %s -DOP=tile.copy -DPASS=tile-normalize-accesses
// RUN: %{fail} --tile-hoist-broadcasts 2>&1 \
// RUN:   | FileCheck %s -DOP=tile.alloc -DPASS=tile-infer-layout
// RUN: not tile-opt %S/stage-gemms.mlir --tile-assign-layouts 2>&1 \
// RUN:   | FileCheck %s -DOP=tile.gemm -DPASS=tile-stage-gemms
// RUN: not tile-opt %S/stage-reductions.mlir --tile-assign-layouts 2>&1 \
// RUN:   | FileCheck %s -DOP=tile.reduce -DPASS=tile-stage-reductions
// RUN: not tile-opt %S/stage-accumulations.mlir --tile-assign-layouts 2>&1 \
// RUN:   | FileCheck %s -DOP=tile.accumulate -DPASS=tile-stage-accumulations
// RUN: not tile-opt %S/fold-views.mlir --tile-assign-layouts 2>&1 \
// RUN:   | FileCheck %s -DOP=tile.store -DPASS=tile-fold-views
// RUN: %{fail} --tile-assign-partials 2>&1 \
// RUN:   | FileCheck %s -DOP=tile.reduce -DPASS=tile-infer-layout
// RUN: %{fail} --tile-lower-warp-reductions 2>&1 \
// RUN:   | FileCheck %s -DOP=tile.reduce -DPASS=tile-infer-layout
// RUN: %{fail} --tile-infer-layout --tile-lower-warp-reductions 2>&1 \
// RUN:   | FileCheck %s -DOP=tile.reduce -DPASS=tile-assign-partials
// RUN: %{fail} --tile-distribute 2>&1 \
// RUN:   | FileCheck %s -DOP=tile.alloc -DPASS=tile-infer-layout
// RUN: %{fail} --tile-infer-layout --tile-distribute 2>&1 \
// RUN:   | FileCheck %s -DOP=tile.reduce -DPASS=tile-lower-warp-reductions
// RUN: %{fail} --tile-allocate-shared 2>&1 \
// RUN:   | FileCheck %s -DOP=tile.alloc -DPASS=tile-distribute
// RUN: %{fail} --tile-insert-barriers 2>&1 \
// RUN:   | FileCheck %s -DOP=tile.alloc -DPASS=tile-distribute
// RUN: %{fail} --tile-check-budget 2>&1 \
// RUN:   | FileCheck %s -DOP=tile.alloc -DPASS=tile-distribute
// RUN: %{fail} --tile-outline-kernels 2>&1 \
// RUN:   | FileCheck %s -DOP=tile.alloc -DPASS=tile-distribute
// RUN: %{fail} --tile-verify-threads 2>&1 \
// RUN:   | FileCheck %s -DOP=tile.launch -DPASS=tile-outline-kernels

// The shared buffer below has no offset, and its launch no size.
// RUN: not tile-opt %s --tile-insert-barriers 2>&1 \
// RUN:   | FileCheck %s -DOP=tile.alloc -DPASS=tile-allocate-shared
// RUN: sed 's/tile.alloc :/tile.alloc offset 0 :/' %s | not tile-opt --tile-outline-kernels 2>&1 \
// RUN:   | FileCheck %s -DOP=tile.launch -DPASS=tile-allocate-shared

// CHECK: error: '[[OP]]' op is not ready for this pass; run '[[PASS]]' first

func.func @unallocated(%n: index) {
  tile.launch blocks(%block) in (%n) threads(32) {
    %staging = tile.alloc : memref<64xf32, #gpu.address_space<workgroup>>
  }
  return
}
