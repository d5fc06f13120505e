//===- Gpu.cpp - A GPU, through one of its contexts -----------------------===//

#include "Gpu.h"

#include "Driver.h"
#include "tile/Dialect/Limits.h"
#include "tile/Runtime/Errors.h"
#include "tile/Target/LaunchPlan.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/BLAKE3.h"

using namespace llvm;
using namespace mlir::tile;

// Values of cuda.h's enumerators.
static constexpr int kStreamCaptureStatusActive = 1;
static constexpr unsigned kStreamNonBlocking = 1;
static constexpr unsigned kUserObjectNoDestructorSync = 1;
static constexpr unsigned kGraphUserObjectMove = 1;
static constexpr int kDeviceMultiprocessorCount = 16;
static constexpr int kLaunchAttributeCooperative = 2;
static constexpr int kLaunchAttributeClusterDimension = 4;
static constexpr int kLaunchAttributeProgrammaticSerialization = 6;
static constexpr int kJitErrorLogBuffer = 5;
static constexpr int kJitErrorLogBufferSizeBytes = 6;
static constexpr int kFuncMaxDynamicSharedSizeBytes = 8;
static constexpr int kFuncNonPortableClusterSizeAllowed = 14;
static constexpr int kTensorMapL2Promotion256 = 3;
/// By the binary logarithm of the bytes.
static constexpr std::array kTensorMapUnsignedTypes = {0, 1, 2, 4};

/// CUDA 12.3
static constexpr int kFirstToCaptureEarlyStarts = 12030;

/// Unloading waits for the GPU, so it is done once for so many loads.
static constexpr unsigned kLoadsPerSweep = 64;

Expected<Gpu &> Gpu::open(int ordinal) {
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
  int multiprocessors = 0;
  if (Error error = driver->check(
          action, driver->deviceGetAttribute(
                      &multiprocessors, kDeviceMultiprocessorCount, device)))
    return error;
  Driver::Handle context = nullptr;
  if (Error error = driver->check(
          action, driver->devicePrimaryCtxRetain(&context, device)))
    return error;
  gpu = new Gpu(*driver, device, context, *sm, multiprocessors);
  return *gpu;
}

Expected<Gpu &> Gpu::get(int ordinal) {
  // Spares each call the lock.
  thread_local std::pair<int, Gpu *> last;
  if (!last.second || last.first != ordinal) {
    Expected<Gpu &> gpu = open(ordinal);
    if (!gpu)
      return gpu;
    last = {ordinal, &*gpu};
  }
  return *last.second;
}

Expected<Gpu &> Gpu::get(int ordinal, void *stream) {
  Expected<Gpu &> primary = get(ordinal);
  if (!primary)
    return primary;
  const Driver &driver = primary->driver;
  Driver::Handle context = nullptr;
  if (!stream || driver.streamGetCtx(stream, &context))
    driver.ctxGetCurrent(&context);
  if (!context || context == primary->context)
    return primary;
  return primary->getSibling(context);
}

Gpu &Gpu::getSibling(void *other) {
  uint64_t id = 0;
  driver.ctxGetId(other, &id);
  std::scoped_lock lock(siblingsMutex);
  Gpu *&sibling = siblings[{other, id}];
  if (!sibling) {
    Driver::Device owner = -1;
    if (Driver::Handle popped = nullptr; !driver.ctxPushCurrent(other)) {
      driver.ctxGetDevice(&owner);
      driver.ctxPopCurrent(&popped);
    }
    sibling = owner == device
                  ? new Gpu(driver, device, other, sm, multiprocessors)
                  : this;
  }
  return *sibling;
}

std::optional<int> Gpu::getSMInUse(bool mayStartDriver) {
  if (!mayStartDriver && !Driver::isInUse())
    return std::nullopt;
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

void Gpu::unloadUnused() {
  for (auto &entry : make_early_inc_range(modules)) {
    const std::shared_ptr<Module> &module = entry.second;
    if (module.use_count() > 1 || module->mayBeInGraph)
      continue;
    // A module that will not go is only wasted memory.
    consumeError(call("unloading a kernel",
                      [&] { return driver.moduleUnload(module->handle); }));
    modules.erase(entry.first());
  }
}

Expected<std::shared_ptr<Gpu::Module>> Gpu::load(const std::string &image) {
  std::string digest = toHex(BLAKE3::hash(arrayRefFromStringRef(image)));
  std::scoped_lock lock(modulesMutex);
  if (std::shared_ptr<Module> module = modules.lookup(digest))
    return module;
  // A module that a graph uses stays loaded, so no replay lacks it.
  auto relaxed = driver.ignoreCaptures();
  if (++loads % kLoadsPerSweep == 0)
    unloadUnused();

  std::array<char, 4096> log{};
  int options[] = {kJitErrorLogBuffer, kJitErrorLogBufferSizeBytes};
  // NOLINTNEXTLINE(performance-no-int-to-ptr): how the driver takes a number.
  void *values[] = {log.data(), reinterpret_cast<void *>(log.size() - 1)};
  auto module = std::make_shared<Module>();
  if (Error error = call("loading the kernel", [&] {
        return driver.moduleLoadDataEx(&module->handle, image.c_str(),
                                       std::size(options), options, values);
      })) {
    std::string message = toString(std::move(error)) + "\n" + log.data();
    return make_error<CudaError>(StringRef(message).rtrim());
  }
  return modules[digest] = module;
}

Expected<Gpu::Function> Gpu::getFunction(const Module &module,
                                         const PlanLaunch &launch) const {
  auto relaxed = driver.ignoreCaptures();
  Function function = nullptr;
  if (Error error = call("finding the kernel", [&] {
        return driver.moduleGetFunction(&function, module.handle,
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

int64_t Gpu::getAllowedCluster(Function function,
                               const PlanLaunch &launch) const {
  auto wanted = static_cast<int>(launch.clusterSize);
  if (wanted == 1)
    return 1;
  Driver::LaunchConfig config{
      {unsigned(wanted), 1, 1},     {unsigned(launch.threads), 1, 1},
      unsigned(launch.sharedBytes),
      /*stream=*/nullptr,
      /*attributes=*/nullptr,       0};
  auto relaxed = driver.ignoreCaptures();
  int allowed = 0;
  // If the driver cannot tell, the launch will.
  if (errorToBool(call("sizing a cluster", [&] {
        return driver.occupancyMaxPotentialClusterSize(&allowed, function,
                                                       &config);
      })))
    return wanted;
  return std::clamp(allowed, 1, wanted);
}

Error Gpu::encode(const PlanTensorMap &description, uint64_t address,
                  ArrayRef<int64_t> values, TensorMap &map) const {
  // The driver's lists start with the innermost dimension.
  std::array<uint64_t, 5> extents = {}, strides = {};
  std::array<unsigned, 5> box = {}, steps = {1, 1, 1, 1, 1};
  for (auto [to, id] : zip(extents, reverse(description.extents)))
    to = values[id];
  for (auto [to, id] : zip(strides, reverse(description.strides)))
    to = values[id] * description.elementBytes;
  llvm::copy(reverse(description.box), box.begin());
  // An empty array may lie anywhere, and is never reached.
  address += values[description.offset] * description.elementBytes;
  address = std::max<uint64_t>(alignDown(address, 16), 16);
  int swizzle = description.swizzle
                    ? static_cast<int>(Log2_64(description.swizzle / 16))
                    : 0;
  return call("describing an array to TMA", [&] {
    return driver.tensorMapEncodeTiled(
        &map, kTensorMapUnsignedTypes[Log2_64(description.elementBytes)],
        description.box.size(), llvm::bit_cast<void *>(address), extents.data(),
        strides.data(), box.data(), steps.data(), /*interleave=*/0, swizzle,
        kTensorMapL2Promotion256, /*fill=*/0);
  });
}

void Gpu::noteUse(Module &module, void *stream) const {
  // The legacy default stream cannot be captured.
  int status = 0;
  if (stream && !module.mayBeInGraph.load(std::memory_order_relaxed) &&
      (driver.streamIsCapturing(stream, &status) || status))
    module.mayBeInGraph = true;
}

Error Gpu::launch(Function function, const PlanLaunch &launch,
                  std::array<int64_t, 3> grid, void *stream,
                  const void **arguments) const {
  return call("launching the kernel", [&] {
    SmallVector<Driver::LaunchAttribute, 2> attributes;
    if (launch.clusterSize > 1)
      attributes.push_back({kLaunchAttributeClusterDimension,
                            {unsigned(launch.clusterSize), 1, 1}});
    if (launch.isCooperative)
      attributes.push_back({kLaunchAttributeCooperative, {1}});
    if (launch.startsEarly && driver.version >= kFirstToCaptureEarlyStarts)
      attributes.push_back({kLaunchAttributeProgrammaticSerialization, {1}});
    if (attributes.empty())
      return driver.launchKernel(function, grid[0], grid[1], grid[2],
                                 launch.threads, 1, 1, launch.sharedBytes,
                                 stream, arguments, nullptr);
    Driver::LaunchConfig config{
        {unsigned(grid[0]), unsigned(grid[1]), unsigned(grid[2])},
        {unsigned(launch.threads), 1, 1},
        unsigned(launch.sharedBytes),
        stream,
        attributes.data(),
        unsigned(attributes.size())};
    return driver.launchKernelEx(&config, function, arguments, nullptr);
  });
}

Error Gpu::fill(void *address, size_t count, unsigned elementBytes,
                uint64_t bits, void *stream) const {
  return call("presetting an output", [&] {
    if (bits == 0 || elementBytes == 1)
      return driver.memsetD8Async(address, bits, count * elementBytes, stream);
    if (elementBytes == 2)
      return driver.memsetD16Async(address, bits, count, stream);
    Driver::Result result = driver.memsetD32Async(
        address, Lo_32(bits), count * elementBytes / 4, stream);
    if (result || elementBytes == 4)
      return result;
    // The high halves are a column of a matrix with an element in each row.
    return driver.memsetD2D32Async(static_cast<char *>(address) + 4,
                                   elementBytes, Hi_32(bits), 1, count, stream);
  });
}

Error Gpu::copy(void *to, const void *from, size_t bytes, void *stream) const {
  return call("copying an input that an output overlaps",
              [&] { return driver.memcpyDtoDAsync(to, from, bytes, stream); });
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
