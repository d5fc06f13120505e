//===- Driver.cpp - The CUDA driver, loaded at first use ------------------===//

#include "Driver.h"

#include "SharedLibrary.h"

using namespace llvm;
using namespace mlir::tile;

static constexpr const char *kLibraryName = "libcuda.so.1";

// Values of cuda.h's enumerators.
static constexpr int kErrorNotSupported = 801;
static constexpr int kComputeCapabilityMajor = 75;
static constexpr int kComputeCapabilityMinor = 76;

/// If the driver lacks the function, only the calls of it fail.
template <typename... Parameters>
static void bindOptional(const SharedLibrary &library,
                         Driver::Result (*&function)(Parameters...),
                         const char *symbol) {
  function = library.find<Driver::Result(Parameters...)>(symbol);
  if (!function)
    function = [](Parameters...) { return kErrorNotSupported; };
}

Error Driver::load() {
  Expected<SharedLibrary> library =
      SharedLibrary::open("the CUDA driver", {kLibraryName});
  if (!library)
    return library.takeError();
  library->bind(getErrorName, "cuGetErrorName");
  library->bind(getErrorString, "cuGetErrorString");
  library->bind(init, "cuInit");
  library->bind(deviceGet, "cuDeviceGet");
  library->bind(deviceGetAttribute, "cuDeviceGetAttribute");
  library->bind(devicePrimaryCtxRetain, "cuDevicePrimaryCtxRetain");
  library->bind(ctxGetCurrent, "cuCtxGetCurrent");
  library->bind(ctxGetDevice, "cuCtxGetDevice");
  library->bind(ctxPushCurrent, "cuCtxPushCurrent_v2");
  library->bind(ctxPopCurrent, "cuCtxPopCurrent_v2");
  library->bind(threadExchangeStreamCaptureMode,
                "cuThreadExchangeStreamCaptureMode");
  library->bind(moduleLoadDataEx, "cuModuleLoadDataEx");
  library->bind(moduleGetFunction, "cuModuleGetFunction");
  library->bind(funcSetAttribute, "cuFuncSetAttribute");
  library->bind(launchKernel, "cuLaunchKernel");
  library->bind(launchKernelEx, "cuLaunchKernelEx");
  library->bind(streamCreate, "cuStreamCreate");
  library->bind(streamDestroy, "cuStreamDestroy_v2");
  library->bind(streamSynchronize, "cuStreamSynchronize");
  library->bind(streamGetId, "cuStreamGetId");
  library->bind(streamGetCaptureInfo, "cuStreamGetCaptureInfo_v2");
  library->bind(userObjectCreate, "cuUserObjectCreate");
  library->bind(userObjectRelease, "cuUserObjectRelease");
  library->bind(graphRetainUserObject, "cuGraphRetainUserObject");
  library->bind(memAllocAsync, "cuMemAllocAsync");
  library->bind(memFreeAsync, "cuMemFreeAsync");
  library->bind(memsetD8Async, "cuMemsetD8Async");
  library->bind(memAlloc, "cuMemAlloc_v2");
  library->bind(memFree, "cuMemFree_v2");
  library->bind(memcpyHtoD, "cuMemcpyHtoD_v2");
  library->bind(memcpyDtoH, "cuMemcpyDtoH_v2");
  bindOptional(*library, driverGetVersion, "cuDriverGetVersion");
  driverGetVersion(&version);
  bindOptional(*library, ctxGetId, "cuCtxGetId");
  bindOptional(*library, streamGetCtx, "cuStreamGetCtx");
  bindOptional(*library, streamIsCapturing, "cuStreamIsCapturing");
  bindOptional(*library, moduleUnload, "cuModuleUnload");
  bindOptional(*library, occupancyMaxPotentialClusterSize,
               "cuOccupancyMaxPotentialClusterSize");
  bindOptional(*library, tensorMapEncodeTiled, "cuTensorMapEncodeTiled");
  bindOptional(*library, memcpyDtoDAsync, "cuMemcpyDtoDAsync_v2");
  bindOptional(*library, memsetD16Async, "cuMemsetD16Async");
  bindOptional(*library, memsetD32Async, "cuMemsetD32Async");
  bindOptional(*library, memsetD2D32Async, "cuMemsetD2D32Async");
  if (Error error = library->checkBound())
    return error;
  return check("starting the CUDA driver", init(0));
}

Expected<const Driver &> Driver::get() {
  static Driver driver;
  static const std::string failure = toString(driver.load());
  if (!failure.empty())
    return make_error<CudaError>(failure);
  return driver;
}

bool Driver::isInUse() {
  std::optional<SharedLibrary> library =
      SharedLibrary::findLoaded(kLibraryName);
  auto *getCurrent =
      library ? library->find<Result(Handle *)>("cuCtxGetCurrent") : nullptr;
  Handle context = nullptr;
  return getCurrent && !getCurrent(&context) && context;
}

Error Driver::check(const Twine &action, Result result) const {
  if (!result)
    return Error::success();
  const char *name = nullptr, *meaning = nullptr;
  if (getErrorName(result, &name) || getErrorString(result, &meaning))
    return make_error<CudaError>(action + " failed with CUDA error " +
                                 Twine(result));
  return make_error<CudaError>(action + " failed with " + name + ": " +
                               meaning);
}

Expected<int> Driver::getSM(Device device) const {
  int major = 0, minor = 0;
  Result result = deviceGetAttribute(&major, kComputeCapabilityMajor, device);
  if (!result)
    result = deviceGetAttribute(&minor, kComputeCapabilityMinor, device);
  if (Error error = check("reading the compute capability", result))
    return error;
  return 10 * major + minor;
}
