// REQUIRES: nvcc

// The header is C,
// RUN: tile-compile %s --function=twice --emit=header -o %t.h
// RUN: FileCheck %s --check-prefix=EXTENTS < %t.h
// RUN: nvcc -x c -Xcompiler -std=c99,-Wall,-Wextra,-Werror -include %t.h -c /dev/null -o %t.o
// EXTENTS: void twice_result_extents(long long x_0, long long *result_dim0);

// and declares what the CUDA C defines.
// RUN: tile-compile %examples/upstream/unit_vector.mlir --emit=header -o %t.h
// RUN: FileCheck %s < %t.h
// RUN: tile-compile %examples/upstream/unit_vector.mlir --emit=cuda -o %t.cu
// RUN: nvcc -arch=sm_90 -Xcompiler -Wall,-Wextra,-Werror -include %t.h -c %t.cu -o %t.o
// CHECK: long long unit_vector_workspace_bytes(long long x_0);
// CHECK-NEXT: cudaError_t unit_vector_launch(

// A guard compares extents as unsigned.
// RUN: tile-compile %s --function=tail --emit=cuda -o %t.tail.cu
// RUN: nvcc -arch=sm_90 -Xcompiler -Wall,-Wextra,-Werror -c %t.tail.cu -o %t.o

// RUN: tile-compile %S/../Conversion/host.mlir --function=repeated --emit=cuda -o %t.loop.cu
// RUN: FileCheck %s --check-prefix=LOOP < %t.loop.cu
// RUN: nvcc -arch=sm_90 -Xcompiler -Wall,-Wextra,-Werror -c %t.loop.cu -o %t.o
// LOOP-LABEL: repeated_launch(
// LOOP: for (i64 i = 0; i < count; i += 1) {
// LOOP-NEXT: <<<

func.func @twice(%x: tensor<?xf32>) -> tensor<?xf32> {
  %both = tensor.concat dim(0) %x, %x : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
  return %both : tensor<?xf32>
}

func.func @tail(%x: tensor<?xf32>, %first: index) -> tensor<4xf32> {
  %tail = tensor.extract_slice %x[%first] [4] [1] : tensor<?xf32> to tensor<4xf32>
  return %tail : tensor<4xf32>
}
