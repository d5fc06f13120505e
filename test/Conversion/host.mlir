// RUN: tile-opt %s --tile-to-nvvm | FileCheck %s --implicit-check-not=tile.

// Upstream takes the whole output, and a kernel gets the same arguments in both of its conventions.
// RUN: tile-opt %examples/upstream/unit_vector.mlir --tile-to-nvvm -o %t.mlir
// DEFINE: %{target} = cubin-chip=sm_90 cubin-features=+ptx80 cubin-format=isa
// RUN: mlir-opt %t.mlir --gpu-lower-to-nvvm-pipeline='%{target}' \
// RUN:   | mlir-translate --mlir-to-llvmir -o %t.ll
// RUN: mlir-opt %t.mlir --gpu-lower-to-nvvm-pipeline='%{target} kernel-bare-ptr-calling-convention=1' \
// RUN:   | mlir-translate --mlir-to-llvmir | diff - %t.ll
// RUN: FileCheck %s --check-prefix=LLVM < %t.ll
// LLVM-LABEL: define void @unit_vector(
// LLVM: call ptr @mgpuMemAlloc(
// LLVM: call void @mgpuLaunchKernel(
// LLVM: call void @mgpuMemFree(
// LLVM: define void @_mlir_ciface_unit_vector(ptr %0, ptr %1)

// RUN: tile-opt %s --tile-to-nvvm \
// RUN:   | mlir-opt --gpu-lower-to-nvvm-pipeline='%{target}' | mlir-translate --mlir-to-llvmir | llc -o %t.s

// CHECK-LABEL: func.func @total(
// CHECK-SAME: memref<?xf32>{{.*}}memref<f32>
// CHECK: cf.assert
// CHECK: gpu.alloc
// CHECK: gpu.memset
// CHECK: gpu.launch_func
// CHECK: gpu.dealloc
func.func @total(%x: tensor<?xf32>) -> tensor<f32> {
  %zero = arith.constant dense<0.0> : tensor<f32>
  %total = linalg.reduce { arith.addf } ins(%x : tensor<?xf32>) outs(%zero : tensor<f32>) dimensions = [0]
  return %total : tensor<f32>
}

// CHECK-LABEL: func.func @repeated(
// CHECK: scf.for
// CHECK: gpu.launch_func
func.func @repeated(%x: tensor<4x999xf32>, %start: tensor<4xf32>, %count: index) -> tensor<4xf32> {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %last = scf.for %step = %c0 to %count step %c1 iter_args(%old = %start) -> tensor<4xf32> {
    %sums = linalg.reduce { arith.addf } ins(%x : tensor<4x999xf32>) outs(%old : tensor<4xf32>) dimensions = [1]
    scf.yield %sums : tensor<4xf32>
  }
  return %last : tensor<4xf32>
}

// CHECK-LABEL: func.func @weighted(
// CHECK: gpu.launch_func
func.func @weighted(%x: tensor<3xf32>) -> tensor<3xf32> {
  %weights = arith.constant dense<[1.0, 2.0, 4.0]> : tensor<3xf32>
  %weighted = linalg.mul ins(%x, %weights : tensor<3xf32>, tensor<3xf32>) outs(%x : tensor<3xf32>) -> tensor<3xf32>
  return %weighted : tensor<3xf32>
}
