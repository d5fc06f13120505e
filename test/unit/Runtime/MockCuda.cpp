//===- MockCuda.cpp - A stand-in for libcuda ------------------------------===//

#include "MockCuda.h"

#include <algorithm>
#include <cstring>
#include <deque>
#include <mutex>

using namespace mock;

namespace {
enum Result : int {
  Success = 0,
  InvalidValue = 1,
  OutOfMemory = 2,
  InvalidDevice = 101,
  InvalidContext = 201,
  InvalidPtx = 218,
  InvalidHandle = 400,
  LaunchFailed = 719,
  StreamCaptureUnsupported = 900,
};

struct Context {
  int device;
  int sm;
  unsigned largestCluster;
};

struct Module {
  int context;
  std::string image;
};

struct Function {
  const Module *module;
  std::string name;
  unsigned maxSharedBytes = 48 * 1024;
  unsigned maxClusterSize = 8;
};

struct LaunchAttribute {
  int id;
  int padding;
  std::array<unsigned, 16> value;
};

struct LaunchConfig {
  unsigned gridX, gridY, gridZ, blockX, blockY, blockZ, sharedBytes;
  void *stream;
  LaunchAttribute *attributes;
  unsigned numAttributes;
};

using UserObject = std::pair<void (*)(void *), void *>;
} // namespace

static std::mutex mutex;
static std::array<Context, 4> contexts{
    {{0, 90, 16}, {1, 80, 1}, {0, 90, 8}, {kUnlistedDevice, 88, 1}}};
static std::deque<Module> modules;
static std::deque<Function> functions;

State &mock::getState() {
  static State state;
  return state;
}

std::vector<int> &mock::getContextStack() {
  thread_local std::vector<int> stack;
  return stack;
}

int &mock::getCaptureMode() {
  thread_local int mode = 0;
  return mode;
}

static int getCurrentContext() {
  return getContextStack().empty() ? -1 : getContextStack().back();
}

static bool isForbiddenByCapture() {
  constexpr int kRelaxed = 2;
  return getState().isCapturing && getCaptureMode() != kRelaxed;
}

Graph::~Graph() {
  for (auto [destroy, data] : userObjects)
    destroy(data);
}

// NOLINTBEGIN(readability-identifier-naming, misc-use-internal-linkage)
extern "C" {

Result cuGetErrorName(Result result, const char **name) {
  *name = result == LaunchFailed    ? "CUDA_ERROR_LAUNCH_FAILED"
          : result == InvalidDevice ? "CUDA_ERROR_INVALID_DEVICE"
                                    : nullptr;
  return *name ? Success : InvalidValue;
}

Result cuGetErrorString(Result, const char **meaning) {
  *meaning = "the mock says no";
  return Success;
}

Result cuInit(unsigned) {
  ++getState().inits;
  return Success;
}

// NVRTC looks for the driver's cache with this, and crashes if it is absent.
Result cuGetExportTable(const void **, const void *) { return InvalidValue; }

Result cuDeviceGet(int *device, int ordinal) {
  *device = ordinal;
  return ordinal == 0 || ordinal == 1 || ordinal == kUnlistedDevice
             ? Success
             : InvalidDevice;
}

Result cuDeviceGetAttribute(int *value, int attribute, int device) {
  constexpr int kMultiprocessorCount = 16;
  if (attribute == kMultiprocessorCount) {
    *value = contexts.at(device).sm == 90 ? 132 : 108;
    return Success;
  }
  *value = attribute == 75 ? contexts.at(device).sm / 10
                           : contexts.at(device).sm % 10;
  return attribute == 75 || attribute == 76 ? Success : InvalidValue;
}

Result cuDevicePrimaryCtxRetain(Context **context, int device) {
  *context = &contexts.at(device);
  return Success;
}

Result cuCtxGetCurrent(Context **context) {
  int current = getCurrentContext();
  *context = current < 0 ? nullptr : &contexts.at(current);
  return Success;
}

Result cuCtxGetDevice(int *device) {
  if (getCurrentContext() < 0)
    return InvalidContext;
  *device = contexts.at(getCurrentContext()).device;
  return Success;
}

Result cuCtxGetId(Context *context, uint64_t *id) {
  *id = context - contexts.data();
  return Success;
}

Result cuCtxPushCurrent_v2(Context *context) {
  getContextStack().push_back(context - contexts.data());
  return Success;
}

Result cuCtxPopCurrent_v2(Context **context) {
  cuCtxGetCurrent(context);
  if (!*context)
    return InvalidContext;
  getContextStack().pop_back();
  return Success;
}

Result cuThreadExchangeStreamCaptureMode(int *mode) {
  std::swap(*mode, getCaptureMode());
  return Success;
}

Result cuModuleLoadDataEx(Module **module, const char *image,
                          unsigned numOptions, const int *options,
                          void **values) {
  std::scoped_lock lock(mutex);
  if (getCurrentContext() < 0)
    return InvalidContext;
  if (isForbiddenByCapture())
    return StreamCaptureUnsupported;
  if (getState().failLoads) {
    constexpr char kLog[] = "ptxas fatal: no";
    for (unsigned index = 0; index < numOptions; ++index)
      if (options[index] == 5)
        std::memcpy(values[index], kLog, sizeof(kLog));
    return InvalidPtx;
  }
  ++getState().loads;
  *module = &modules.emplace_back(Module{getCurrentContext(), image});
  return Success;
}

Result cuModuleUnload(Module *module) {
  // Its functions can no longer be launched.
  module->context = -1;
  ++getState().unloads;
  return Success;
}

Result cuModuleGetFunction(Function **function, Module *module,
                           const char *name) {
  std::scoped_lock lock(mutex);
  *function = &functions.emplace_back(Function{module, name});
  return Success;
}

Result cuFuncSetAttribute(Function *function, int attribute, int value) {
  if (attribute == 8)
    function->maxSharedBytes = value;
  else if (attribute == 14 && value)
    function->maxClusterSize = 16;
  else
    return InvalidValue;
  return Success;
}

Result cuLaunchKernel(Function *function, unsigned gridX, unsigned gridY,
                      unsigned gridZ, unsigned blockX, unsigned blockY,
                      unsigned blockZ, unsigned sharedBytes, void *stream,
                      void **arguments, void **extra) {
  std::scoped_lock lock(mutex);
  if (getCurrentContext() != function->module->context)
    return InvalidHandle;
  if (extra || !gridX || !gridY || !gridZ ||
      sharedBytes > function->maxSharedBytes)
    return InvalidValue;
  if (getState().failLaunches)
    return LaunchFailed;

  std::vector<uint64_t> values;
  for (size_t bytes : getState().parameterBytes)
    std::memcpy(&values.emplace_back(), *arguments++, bytes);
  getState().launches.push_back({getCurrentContext(),
                                 function->module->image,
                                 function->name,
                                 {gridX, gridY, gridZ},
                                 {blockX, blockY, blockZ},
                                 sharedBytes,
                                 stream,
                                 values});
  return Success;
}

Result cuOccupancyMaxPotentialClusterSize(int *size, Function *function,
                                          const LaunchConfig *) {
  *size = std::min(function->maxClusterSize,
                   contexts.at(getCurrentContext()).largestCluster);
  return Success;
}

Result cuLaunchKernelEx(const LaunchConfig *config, Function *function,
                        void **arguments, void **extra) {
  const LaunchAttribute &cluster = *config->attributes;
  if (config->numAttributes != 1 || cluster.id != 4 ||
      cluster.value[0] > function->maxClusterSize ||
      cluster.value[0] > contexts.at(getCurrentContext()).largestCluster ||
      config->gridX % cluster.value[0] ||
      cluster.value[1] * cluster.value[2] != 1)
    return InvalidValue;
  Result result =
      cuLaunchKernel(function, config->gridX, config->gridY, config->gridZ,
                     config->blockX, config->blockY, config->blockZ,
                     config->sharedBytes, config->stream, arguments, extra);
  if (result == Success)
    getState().launches.back().clusterSize = cluster.value[0];
  return result;
}

Result cuStreamCreate(Stream **stream, unsigned flags) {
  if (flags != 1)
    return InvalidValue;
  *stream = new Stream{0};
  return Success;
}

Result cuStreamDestroy_v2(Stream *stream) {
  delete stream;
  return Success;
}

Result cuStreamSynchronize(Stream *stream) {
  return stream->graph || isForbiddenByCapture() ? StreamCaptureUnsupported
                                                 : Success;
}

Result cuStreamGetCtx(Stream *stream, Context **context) {
  if (!stream || stream->context < 0)
    return cuCtxGetCurrent(context);
  *context = &contexts.at(stream->context);
  return Success;
}

Result cuStreamIsCapturing(Stream *stream, int *status) {
  *status = stream && stream->graph;
  return Success;
}

Result cuStreamGetId(Stream *stream, uint64_t *id) {
  *id = stream ? stream->id : 0;
  return stream && stream->graph ? StreamCaptureUnsupported : Success;
}

Result cuStreamGetCaptureInfo_v2(Stream *stream, int *status, uint64_t *id,
                                 Graph **graph, const void ***, size_t *) {
  *status = stream && stream->graph;
  if (*status) {
    *id = stream->graph->captureId;
    *graph = stream->graph;
  }
  return Success;
}

Result cuUserObjectCreate(UserObject **object, void *data,
                          void (*destroy)(void *), unsigned references,
                          unsigned flags) {
  if (references != 1 || flags != 1)
    return InvalidValue;
  *object = new UserObject{destroy, data};
  return Success;
}

Result cuUserObjectRelease(UserObject *, unsigned) { return InvalidValue; }

Result cuGraphRetainUserObject(Graph *graph, UserObject *object, unsigned,
                               unsigned flags) {
  graph->userObjects.push_back(*object);
  delete object;
  return flags == 1 ? Success : InvalidValue;
}

Result cuMemAlloc_v2(void **address, size_t bytes) {
  if (getCurrentContext() < 0 || !bytes)
    return InvalidValue;
  if (isForbiddenByCapture())
    return StreamCaptureUnsupported;
  if (getState().failAllocations)
    return OutOfMemory;
  *address = std::memset(operator new(bytes), 0xa5, bytes);
  ++getState().allocations;
  ++getState().liveAllocations;
  return Success;
}

Result cuMemFree_v2(void *address) {
  operator delete(address);
  --getState().liveAllocations;
  return Success;
}

// On a stream that is being captured, these three would add nodes to its graph.

Result cuMemAllocAsync(void **address, size_t bytes, Stream *stream) {
  return stream && stream->graph ? InvalidValue : cuMemAlloc_v2(address, bytes);
}

Result cuMemFreeAsync(void *address, Stream *stream) {
  return stream && stream->graph ? InvalidValue : cuMemFree_v2(address);
}

Result cuMemsetD8Async(void *address, unsigned char byte, size_t bytes,
                       Stream *stream) {
  std::memset(address, byte, bytes);
  return stream && stream->graph ? InvalidValue : Success;
}

Result cuMemsetD16Async(uint16_t *address, uint16_t value, size_t count,
                        Stream *) {
  std::fill_n(address, count, value);
  return Success;
}

Result cuMemsetD32Async(uint32_t *address, uint32_t value, size_t count,
                        Stream *) {
  std::fill_n(address, count, value);
  return Success;
}

Result cuMemsetD2D32Async(uint32_t *address, size_t pitch, uint32_t value,
                          size_t width, size_t height, Stream *) {
  for (size_t row = 0; row < height; ++row)
    std::fill_n(address + row * pitch / 4, width, value);
  return Success;
}

Result cuMemcpyDtoDAsync_v2(void *to, const void *from, size_t bytes,
                            Stream *) {
  std::memcpy(to, from, bytes);
  return Success;
}

Result cuMemcpyHtoD_v2(void *to, const void *from, size_t bytes) {
  std::memcpy(to, from, bytes);
  return getCurrentContext() < 0 ? InvalidContext : Success;
}

Result cuMemcpyDtoH_v2(void *to, const void *from, size_t bytes) {
  return cuMemcpyHtoD_v2(to, from, bytes);
}

} // extern "C"
// NOLINTEND(readability-identifier-naming, misc-use-internal-linkage)
