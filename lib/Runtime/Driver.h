//===- Driver.h - The CUDA driver, loaded at first use ----------*- C++ -*-===//

#ifndef TILE_LIB_RUNTIME_DRIVER_H
#define TILE_LIB_RUNTIME_DRIVER_H

#include "llvm/ADT/ScopeExit.h"
#include "llvm/Support/Error.h"

#include <array>

namespace mlir::tile {

/// The part of cuda.h that we use. A result of 0 is success.
struct Driver {
  using Result = int;
  using Device = int;
  using Handle = void *;
  /// CUdeviceptr, a 64-bit integer, is passed as a pointer is.
  using Address = void *;

  struct LaunchAttribute {
    int id;
    alignas(8) std::array<unsigned, 16> value;
  };

  struct LaunchConfig {
    std::array<unsigned, 3> grid, block;
    unsigned sharedBytes;
    Handle stream;
    LaunchAttribute *attributes;
    unsigned numAttributes;
  };

  /// Starts the driver, which fixes the GPUs that the process sees and keeps
  /// its forked children from using any.
  static llvm::Expected<const Driver &> get();
  /// Whether the thread has a current context. This never starts the driver.
  static bool isInUse();

  llvm::Error load();
  llvm::Error check(const llvm::Twine &action, Result result) const;
  llvm::Expected<int> getSM(Device device) const;

  /// A capture under way, on any thread, forbids calls whose effect a replay
  /// would lack. This allows them, for as long as the result lives.
  auto ignoreCaptures() const {
    constexpr int kRelaxed = 2;
    int mode = kRelaxed;
    threadExchangeStreamCaptureMode(&mode);
    return llvm::scope_exit(
        [this, mode]() mutable { threadExchangeStreamCaptureMode(&mode); });
  }

  /// As `cuDriverGetVersion` gives it, or 0.
  int version = 0;

  Result (*getErrorName)(Result, const char **);
  Result (*getErrorString)(Result, const char **);
  Result (*init)(unsigned flags);
  Result (*deviceGet)(Device *, int ordinal);
  Result (*deviceGetAttribute)(int *, int attribute, Device);
  Result (*devicePrimaryCtxRetain)(Handle *, Device);
  Result (*ctxGetCurrent)(Handle *);
  Result (*ctxGetDevice)(Device *);
  Result (*ctxPushCurrent)(Handle);
  Result (*ctxPopCurrent)(Handle *);
  Result (*threadExchangeStreamCaptureMode)(int *mode);
  Result (*moduleLoadDataEx)(Handle *, const void *image, unsigned numOptions,
                             int *options, void **values);
  Result (*moduleGetFunction)(Handle *, Handle module, const char *name);
  Result (*funcSetAttribute)(Handle, int attribute, int value);
  Result (*launchKernel)(Handle, unsigned gridX, unsigned gridY, unsigned gridZ,
                         unsigned blockX, unsigned blockY, unsigned blockZ,
                         unsigned sharedBytes, Handle stream,
                         const void **arguments, void **extra);
  Result (*launchKernelEx)(const LaunchConfig *, Handle, const void **arguments,
                           void **extra);
  Result (*streamCreate)(Handle *, unsigned flags);
  Result (*streamDestroy)(Handle);
  Result (*streamSynchronize)(Handle);
  Result (*streamGetId)(Handle, uint64_t *);
  Result (*streamGetCaptureInfo)(Handle, int *status, uint64_t *id,
                                 Handle *graph, const Handle **dependencies,
                                 size_t *numDependencies);
  Result (*userObjectCreate)(Handle *, void *data, void (*destroy)(void *),
                             unsigned references, unsigned flags);
  Result (*userObjectRelease)(Handle, unsigned references);
  Result (*graphRetainUserObject)(Handle graph, Handle, unsigned references,
                                  unsigned flags);
  Result (*memAllocAsync)(Address *, size_t, Handle stream);
  Result (*memFreeAsync)(Address, Handle stream);
  Result (*memsetD8Async)(Address, unsigned char, size_t, Handle stream);
  Result (*memAlloc)(Address *, size_t);
  Result (*memFree)(Address);
  Result (*memcpyHtoD)(Address, const void *, size_t);
  Result (*memcpyDtoH)(void *, const void *, size_t);

  // A plain launch can do without these.
  Result (*driverGetVersion)(int *);
  Result (*ctxGetId)(Handle, uint64_t *);
  Result (*streamGetCtx)(Handle, Handle *);
  Result (*streamIsCapturing)(Handle, int *status);
  Result (*moduleUnload)(Handle);
  Result (*occupancyMaxPotentialClusterSize)(int *, Handle,
                                             const LaunchConfig *);
  Result (*tensorMapEncodeTiled)(void *map, int type, unsigned rank, Address,
                                 const uint64_t *extents,
                                 const uint64_t *strides, const unsigned *box,
                                 const unsigned *steps, int interleave,
                                 int swizzle, int promotion, int fill);
  Result (*memcpyDtoDAsync)(Address, const void *, size_t, Handle stream);
  Result (*memsetD16Async)(Address, uint16_t, size_t, Handle stream);
  Result (*memsetD32Async)(Address, uint32_t, size_t, Handle stream);
  Result (*memsetD2D32Async)(Address, size_t pitch, uint32_t, size_t width,
                             size_t height, Handle stream);
};

} // namespace mlir::tile

#endif // TILE_LIB_RUNTIME_DRIVER_H
