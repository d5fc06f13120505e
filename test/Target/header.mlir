// REQUIRES: nvcc

// The header is C,
// RUN: tile-compile %s --emit=header -o %t.h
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
