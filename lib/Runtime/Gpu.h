//===- Gpu.h - A GPU, through one of its contexts ---------------*- C++ -*-===//

#ifndef TILE_LIB_RUNTIME_GPU_H
#define TILE_LIB_RUNTIME_GPU_H

#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/STLFunctionalExtras.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/Support/Error.h"

#include <array>
#include <atomic>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>

namespace mlir::tile {

struct Driver;
struct PlanLaunch;
struct PlanTensorMap;

/// A device and one of its contexts. Each method leaves the calling thread's
/// current context as it was, and fails with a CudaError.
class Gpu {
public:
  using Function = void *;

  /// A capture under way, and the CUgraph that it builds.
  struct Capture {
    uint64_t id;
    void *graph;
  };

  struct alignas(64) TensorMap {
    std::array<uint64_t, 16> bits;
  };

  /// A loaded image. It may be unloaded once nothing refers to it.
  struct Module {
    void *handle = nullptr;
    /// A CUDA graph may outlive whoever launched into it, so this one stays.
    std::atomic<bool> mayBeInGraph = false;
  };

  /// With its primary context, the one that the CUDA runtime and the array
  /// libraries use by default. The result lives as long as the process.
  static llvm::Expected<Gpu &> get(int ordinal);
  /// With the context that `stream` belongs to, which for a default stream is
  /// the thread's current one. If that is none of this device's, the primary.
  static llvm::Expected<Gpu &> get(int ordinal, void *stream);

  /// Ten times the compute capability of the current context's device. With no
  /// such context, that of device 0 if it `mayStartDriver`. Creates no context.
  static std::optional<int> getSMInUse(bool mayStartDriver);

  int getSM() const { return sm; }
  int getMultiprocessors() const { return multiprocessors; }

  /// `image` is PTX or a cubin. Those who load the same one share it.
  llvm::Expected<std::shared_ptr<Module>> load(const std::string &image);
  llvm::Expected<Function> getFunction(const Module &module,
                                       const PlanLaunch &launch) const;
  /// The launch's own, unless this context has no room for so large a cluster.
  int64_t getAllowedCluster(Function function, const PlanLaunch &launch) const;

  /// Of the array at `address`. `values` are those of the plan's expressions.
  llvm::Error encode(const PlanTensorMap &description, uint64_t address,
                     llvm::ArrayRef<int64_t> values, TensorMap &map) const;

  /// Comes before the launches of a module's functions.
  void noteUse(Module &module, void *stream) const;
  llvm::Error launch(Function function, const PlanLaunch &launch,
                     std::array<int64_t, 3> grid, void *stream,
                     const void **arguments) const;

  /// Sets `count` elements to the low bytes of `bits`, in the stream's order.
  llvm::Error fill(void *address, size_t count, unsigned elementBytes,
                   uint64_t bits, void *stream) const;

  /// Within the GPU, in the stream's order.
  llvm::Error copy(void *to, const void *from, size_t bytes,
                   void *stream) const;

  llvm::Expected<std::optional<Capture>> getCapture(void *stream) const;
  /// Of a stream that is not being captured. No other stream ever has it.
  llvm::Expected<uint64_t> getStreamId(void *stream) const;
  /// Calls `callback`, which must not call the driver, once `graph`, all that
  /// is made from it and their launches are gone; or soon, if this fails.
  llvm::Error whenDestroyed(void *graph, std::function<void()> callback) const;

  // These two take effect in the order of a stream that is not being captured.
  llvm::Expected<void *> allocateOn(void *stream, size_t bytes,
                                    bool isZeroed) const;
  llvm::Error freeOn(void *stream, void *address) const;
  /// Takes effect at once, and leaves no trace in a capture under way.
  llvm::Expected<void *> allocateZeros(size_t bytes) const;

  llvm::Expected<void *> allocate(size_t bytes) const;
  llvm::Error free(void *address) const;
  llvm::Error upload(void *to, const void *from, size_t bytes) const;
  /// Waits for the work on the default stream.
  llvm::Error download(void *to, const void *from, size_t bytes) const;

private:
  Gpu(const Driver &driver, int device, void *context, int sm,
      int multiprocessors)
      : driver(driver), device(device), context(context), sm(sm),
        multiprocessors(multiprocessors) {}

  static llvm::Expected<Gpu &> open(int ordinal);
  /// The same device in another context; or this, if that has another device.
  Gpu &getSibling(void *other);

  /// Makes a driver call in our context. `action` names it in the error.
  llvm::Error call(const char *action, llvm::function_ref<int()> body) const;
  void unloadUnused();

  const Driver &driver;
  int device;
  void *context;
  int sm, multiprocessors;

  std::mutex modulesMutex;
  /// By a digest of the image.
  llvm::StringMap<std::shared_ptr<Module>> modules;
  unsigned loads = 0;

  std::mutex siblingsMutex;
  /// By handle and number, since a destroyed context's handle may come back.
  std::map<std::pair<void *, uint64_t>, Gpu *> siblings;
};

} // namespace mlir::tile

#endif // TILE_LIB_RUNTIME_GPU_H
