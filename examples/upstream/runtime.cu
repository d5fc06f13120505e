//===- runtime.cu - What upstream's host code calls -----------------------===//
//
// MLIR has these in libmlir_cuda_runtime.so, which most of its packages omit.
//
//===----------------------------------------------------------------------===//

#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cuda.h>

static void check(CUresult result) {
  if (result == CUDA_SUCCESS)
    return;
  const char *name = "an unknown error";
  cuGetErrorName(result, &name);
  std::fprintf(stderr, "CUDA failed with %s\n", name);
  std::_Exit(EXIT_FAILURE);
}

static CUdeviceptr getAddress(void *pointer) {
  return reinterpret_cast<CUdeviceptr>(pointer);
}

extern "C" {

/// Runs before `main`, so it also starts CUDA.
CUmodule mgpuModuleLoadJIT(const void *ptx, int32_t /*optimization*/) {
  CUcontext context;
  check(cuInit(0));
  check(cuDevicePrimaryCtxRetain(&context, 0));
  check(cuCtxSetCurrent(context));
  CUmodule module;
  check(cuModuleLoadData(&module, ptx));
  return module;
}

/// Runs after `main`, when the driver may be gone.
void mgpuModuleUnload(CUmodule module) { cuModuleUnload(module); }

CUfunction mgpuModuleGetFunction(CUmodule module, const char *name) {
  CUfunction function;
  check(cuModuleGetFunction(&function, module, name));
  return function;
}

CUstream mgpuStreamCreate() {
  CUstream stream;
  check(cuStreamCreate(&stream, CU_STREAM_DEFAULT));
  return stream;
}

void mgpuStreamSynchronize(CUstream stream) {
  check(cuStreamSynchronize(stream));
}

void mgpuStreamDestroy(CUstream stream) { check(cuStreamDestroy(stream)); }

void *mgpuMemAlloc(uint64_t bytes, CUstream, bool /*isShared*/) {
  CUdeviceptr address = 0;
  if (bytes > 0)
    check(cuMemAlloc(&address, bytes));
  return reinterpret_cast<void *>(address);
}

void mgpuMemFree(void *pointer, CUstream) {
  check(cuMemFree(getAddress(pointer)));
}

void mgpuMemset32(void *pointer, uint32_t word, size_t count, CUstream stream) {
  check(cuMemsetD32Async(getAddress(pointer), word, count, stream));
}

void mgpuLaunchKernel(CUfunction function, intptr_t gridX, intptr_t gridY,
                      intptr_t gridZ, intptr_t blockX, intptr_t blockY,
                      intptr_t blockZ, int32_t sharedBytes, CUstream stream,
                      void **arguments, void **extra, size_t /*count*/) {
  check(cuFuncSetAttribute(
      function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, sharedBytes));
  check(cuLaunchKernel(function, gridX, gridY, gridZ, blockX, blockY, blockZ,
                       sharedBytes, stream, arguments, extra));
}

} // extern "C"
