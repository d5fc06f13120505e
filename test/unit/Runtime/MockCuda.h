//===- MockCuda.h - A stand-in for libcuda ----------------------*- C++ -*-===//
//
// It has two devices, sm_90 and sm_80, whose primary contexts have their
// numbers. It runs nothing: it enforces the driver's rules on contexts,
// clusters and shared memory, and records what it is asked.
//
//===----------------------------------------------------------------------===//

#ifndef TILE_TEST_UNIT_RUNTIME_MOCKCUDA_H
#define TILE_TEST_UNIT_RUNTIME_MOCKCUDA_H

#include <array>
#include <cstdint>
#include <string>
#include <vector>

namespace mock {

/// A part of device 0, which takes clusters of up to 8 blocks.
constexpr int kGreenContext = 2;
/// The primary context of a third device, an sm_88.
constexpr int kUnlistedContext = 3, kUnlistedDevice = 3;

struct Launch {
  int context;
  std::string image;
  std::string kernel;
  std::array<unsigned, 3> grid;
  std::array<unsigned, 3> block;
  unsigned sharedBytes;
  void *stream;
  std::vector<uint64_t> arguments;
  unsigned clusterSize = 1;
};

struct Graph {
  /// Destroys the user objects that it holds.
  ~Graph();

  uint64_t captureId;
  std::vector<std::pair<void (*)(void *), void *>> userObjects = {};
};

/// What a stream's handle points to, if the call has a workspace.
struct Stream {
  uint64_t id;
  /// While it is being captured.
  Graph *graph = nullptr;
  /// By default, the current one.
  int context = -1;
};

struct State {
  /// The size of each kernel parameter, which a driver reads from the image.
  std::vector<size_t> parameterBytes;
  bool failLaunches = false;
  bool failLoads = false;
  bool failAllocations = false;
  /// A stream is being captured, so only a relaxed thread may load a module or
  /// allocate.
  bool isCapturing = false;

  int inits = 0;
  int loads = 0;
  int unloads = 0;
  int allocations = 0;
  int liveAllocations = 0;
  std::vector<Launch> launches;
};

State &getState();

/// The contexts on this thread's stack.
std::vector<int> &getContextStack();

/// This thread's CUstreamCaptureMode.
int &getCaptureMode();

} // namespace mock

#endif // TILE_TEST_UNIT_RUNTIME_MOCKCUDA_H
