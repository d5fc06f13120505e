//===- Driver.cpp - The CUDA driver, loaded at first use ------------------===//

#include "Driver.h"

#include "SharedLibrary.h"
#include "tile/Dialect/Limits.h"
#include "tile/Target/LaunchPlan.h"
#include "llvm/ADT/ScopeExit.h"

#include <map>

using namespace llvm;
using namespace mlir::tile;

// Values of cuda.h's enumerators.
static constexpr int kStreamCaptureModeRelaxed = 2;
static constexpr int kStreamCaptureStatusActive = 1;
static constexpr unsigned kStreamNonBlocking = 1;
static constexpr unsigned kUserObjectNoDestructorSync = 1;
static constexpr unsigned kGraphUserObjectMove = 1;
static constexpr int kLaunchAttributeClusterDimension = 4;
static constexpr int kJitErrorLogBuffer = 5;
static constexpr int kJitErrorLogBufferSizeBytes = 6;
static constexpr int kFuncMaxDynamicSharedSizeBytes = 8;
static constexpr int kFuncNonPortableClusterSizeAllowed = 14;
static constexpr int kComputeCapabilityMajor = 75;
static constexpr int kComputeCapabilityMinor = 76;

/// The part of cuda.h that we use. A result of 0 is success.
struct mlir::tile::Driver {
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

  static Expected<const Driver &> get();

  Error load();
  Error check(const Twine &action, Result result) const;
  Expected<int> getSM(Device device) const;

  /// A capture under way, on any thread, forbids calls whose effect a replay
  /// would lack. This allows them, for as long as the result lives.
  auto ignoreCaptures() const {
    int mode = kStreamCaptureModeRelaxed;
    threadExchangeStreamCaptureMode(&mode);
    return scope_exit(
        [this, mode]() mutable { threadExchangeStreamCaptureMode(&mode); });
  }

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
};

Error Driver::load() {
  Expected<SharedLibrary> library =
      SharedLibrary::open("the CUDA driver", {"libcuda.so.1"});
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

Expected<Gpu &> Gpu::get(int ordinal) {
  Expected<const Driver &> driver = Driver::get();
  if (!driver)
    return driver.takeError();

  // Never destroyed: another thread may still be launching at exit.
  static auto &gpus = *new std::map<int, Gpu *>;
  static std::mutex mutex;
  std::scoped_lock lock(mutex);
  Gpu *&gpu = gpus[ordinal];
  if (gpu)
    return *gpu;

  std::string action = "opening GPU " + std::to_string(ordinal);
  Driver::Device device = 0;
  if (Error error = driver->check(action, driver->deviceGet(&device, ordinal)))
    return error;
  Expected<int> sm = driver->getSM(device);
  if (!sm)
    return sm.takeError();
  Driver::Handle context = nullptr;
  if (Error error = driver->check(
          action, driver->devicePrimaryCtxRetain(&context, device)))
    return error;
  gpu = new Gpu(*driver, context, *sm);
  return *gpu;
}

std::optional<int> Gpu::getSMInUse() {
  Expected<const Driver &> driver = Driver::get();
  if (!driver) {
    consumeError(driver.takeError());
    return std::nullopt;
  }
  Driver::Device device = 0;
  if (driver->ctxGetDevice(&device) && driver->deviceGet(&device, 0))
    return std::nullopt;
  return expectedToOptional(driver->getSM(device));
}

Error Gpu::call(const char *action, function_ref<int()> body) const {
  Driver::Handle current = nullptr;
  if (!driver.ctxGetCurrent(&current) && current == context)
    return driver.check(action, body());

  Driver::Result result = driver.ctxPushCurrent(context);
  if (!result) {
    result = body();
    driver.ctxPopCurrent(&current);
  }
  return driver.check(action, result);
}

Expected<void *> Gpu::loadModule(const std::string &image) {
  std::scoped_lock lock(mutex);
  if (Driver::Handle module = modules.lookup(image))
    return module;

  std::array<char, 4096> log{};
  int options[] = {kJitErrorLogBuffer, kJitErrorLogBufferSizeBytes};
  // NOLINTNEXTLINE(performance-no-int-to-ptr): how the driver takes a number.
  void *values[] = {log.data(), reinterpret_cast<void *>(log.size() - 1)};
  Driver::Handle module = nullptr;
  if (Error error = call("loading the kernel", [&] {
        return driver.moduleLoadDataEx(&module, image.c_str(),
                                       std::size(options), options, values);
      })) {
    std::string message = toString(std::move(error)) + "\n" + log.data();
    return make_error<CudaError>(StringRef(message).rtrim());
  }
  return modules[image] = module;
}

Expected<Gpu::Function> Gpu::load(const std::string &image,
                                  const PlanLaunch &launch) {
  // A module stays loaded, so no replay lacks it.
  auto relaxed = driver.ignoreCaptures();
  Expected<void *> module = loadModule(image);
  if (!module)
    return module.takeError();
  Function function = nullptr;
  if (Error error = call("finding the kernel", [&] {
        return driver.moduleGetFunction(&function, *module,
                                        launch.kernel.c_str());
      }))
    return error;

  auto optIn = [&](const char *action, int attribute, int64_t value) {
    return call(action, [&] {
      return driver.funcSetAttribute(function, attribute,
                                     static_cast<int>(value));
    });
  };
  if (launch.sharedBytes > PlanLaunch::kDefaultSharedBytes)
    if (Error error = optIn("reserving shared memory",
                            kFuncMaxDynamicSharedSizeBytes, launch.sharedBytes))
      return error;
  if (launch.clusterSize > kPortableClusterSize)
    if (Error error = optIn("allowing a large cluster",
                            kFuncNonPortableClusterSizeAllowed, 1))
      return error;
  return function;
}

Error Gpu::launch(Function function, const PlanLaunch &launch,
                  std::array<int64_t, 3> grid, void *stream,
                  const void **arguments) const {
  return call("launching the kernel", [&] {
    if (launch.clusterSize == 1)
      return driver.launchKernel(function, grid[0], grid[1], grid[2],
                                 launch.threads, 1, 1, launch.sharedBytes,
                                 stream, arguments, nullptr);
    Driver::LaunchAttribute cluster{kLaunchAttributeClusterDimension,
                                    {unsigned(launch.clusterSize), 1, 1}};
    Driver::LaunchConfig config{
        {unsigned(grid[0]), unsigned(grid[1]), unsigned(grid[2])},
        {unsigned(launch.threads), 1, 1},
        unsigned(launch.sharedBytes),
        stream,
        &cluster,
        1};
    return driver.launchKernelEx(&config, function, arguments, nullptr);
  });
}

Expected<std::optional<Gpu::Capture>> Gpu::getCapture(void *stream) const {
  int status = 0;
  Capture capture{};
  if (Error error = call("querying the stream", [&] {
        return driver.streamGetCaptureInfo(stream, &status, &capture.id,
                                           &capture.graph, nullptr, nullptr);
      }))
    return error;
  if (status != kStreamCaptureStatusActive)
    return std::nullopt;
  return capture;
}

Expected<uint64_t> Gpu::getStreamId(void *stream) const {
  uint64_t id = 0;
  if (Error error = call("querying the stream",
                         [&] { return driver.streamGetId(stream, &id); }))
    return error;
  return id;
}

Error Gpu::whenDestroyed(void *graph, std::function<void()> callback) const {
  using Callback = std::function<void()>;
  auto destroy = [](void *data) {
    (*std::unique_ptr<Callback>(static_cast<Callback *>(data)))();
  };
  auto relaxed = driver.ignoreCaptures();
  return call("tying memory to a graph", [&] {
    auto *data = new Callback(std::move(callback));
    Driver::Handle object = nullptr;
    Driver::Result result = driver.userObjectCreate(
        &object, data, destroy, 1, kUserObjectNoDestructorSync);
    if (result) {
      destroy(data);
      return result;
    }
    result =
        driver.graphRetainUserObject(graph, object, 1, kGraphUserObjectMove);
    if (result)
      driver.userObjectRelease(object, 1);
    return result;
  });
}

Expected<void *> Gpu::allocateOn(void *stream, size_t bytes,
                                 bool isZeroed) const {
  auto relaxed = driver.ignoreCaptures();
  Driver::Address address = nullptr;
  if (Error error = call("allocating a workspace", [&] {
        Driver::Result result = driver.memAllocAsync(&address, bytes, stream);
        return result || !isZeroed
                   ? result
                   : driver.memsetD8Async(address, 0, bytes, stream);
      }))
    return error;
  return address;
}

Error Gpu::freeOn(void *stream, void *address) const {
  auto relaxed = driver.ignoreCaptures();
  return call("freeing a workspace",
              [&] { return driver.memFreeAsync(address, stream); });
}

Expected<void *> Gpu::allocateZeros(size_t bytes) const {
  auto relaxed = driver.ignoreCaptures();
  Expected<void *> address = allocate(bytes);
  if (!address)
    return address;
  // The default stream would wait for the one that is being captured.
  Driver::Handle stream = nullptr;
  if (Error error = call("clearing a workspace", [&] {
        if (Driver::Result result =
                driver.streamCreate(&stream, kStreamNonBlocking))
          return result;
        scope_exit destroy([&] { driver.streamDestroy(stream); });
        Driver::Result result =
            driver.memsetD8Async(*address, 0, bytes, stream);
        return result ? result : driver.streamSynchronize(stream);
      }))
    return joinErrors(std::move(error), free(*address));
  return address;
}

Expected<void *> Gpu::allocate(size_t bytes) const {
  Driver::Address address = nullptr;
  if (Error error = call("allocating GPU memory",
                         [&] { return driver.memAlloc(&address, bytes); }))
    return error;
  return address;
}

Error Gpu::free(void *address) const {
  return call("freeing GPU memory", [&] { return driver.memFree(address); });
}

Error Gpu::upload(void *to, const void *from, size_t bytes) const {
  return call("copying to the GPU",
              [&] { return driver.memcpyHtoD(to, from, bytes); });
}

Error Gpu::download(void *to, const void *from, size_t bytes) const {
  return call("waiting for the GPU's results",
              [&] { return driver.memcpyDtoH(to, from, bytes); });
}
