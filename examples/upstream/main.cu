//===- main.cu - Calls unit_vector.mlir, and checks its result ------------===//

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cuda_runtime.h>

/// MLIR's descriptor of a `memref<?xf32>`.
struct Vector {
  float *allocated;
  float *aligned;
  int64_t offset;
  int64_t length;
  int64_t stride;
};

/// A function's results follow its arguments.
extern "C" void _mlir_ciface_unit_vector(Vector *x, Vector *result);

static Vector allocate(int64_t length) {
  float *elements;
  if (cudaMallocManaged(&elements, length * sizeof(float)) != cudaSuccess)
    std::abort();
  return {elements, elements, 0, length, 1};
}

int main() {
  for (int64_t length : {1, 1000, 10'000'019}) {
    Vector x = allocate(length), result = allocate(length);
    double squares = 0;
    for (int64_t i = 0; i < length; ++i) {
      x.aligned[i] = static_cast<float>(1 + i % 7);
      squares += x.aligned[i] * x.aligned[i];
    }
    _mlir_ciface_unit_vector(&x, &result);
    double worst = 0;
    for (int64_t i = 0; i < length; ++i) {
      double error =
          std::abs(result.aligned[i] * std::sqrt(squares) / x.aligned[i] - 1);
      if (!(error < 1e-5))
        return EXIT_FAILURE;
      worst = std::max(worst, error);
    }
    std::printf("%ld elements are right, within %.1e\n",
                static_cast<long>(length), worst);
    cudaFree(x.allocated);
    cudaFree(result.allocated);
  }
}
