//===- Device.cpp - What the choice of a schedule knows of a GPU ----------===//

#include "Schedule/Device.h"

#include "tile/Dialect/CallAnnotations.h"
#include "tile/Dialect/Host.h"

using namespace mlir;
using namespace mlir::tile;

/// No GPU has more, and blocks that merge are counted in 15 bits.
static constexpr int64_t kMostMultiprocessors = 512;

Device Device::of(Operation *op) {
  Architecture arch = Architecture::of(op);
  Device device{arch, arch.getLargestCluster()};
  if (auto limit = findModuleNumber(op, kLargestClusterAttr))
    device.largestCluster =
        std::min(device.largestCluster, floorToPower(limit.getInt()));
  if (auto count = findModuleNumber(op, kMultiprocessorsAttr)) {
    device.multiprocessors = std::min(count.getInt(), kMostMultiprocessors);
    // The GPUs of one architecture keep their memory in proportion.
    device.bytesPerMicrosecond *= static_cast<double>(device.multiprocessors) /
                                  static_cast<double>(arch.multiprocessors);
  }
  return device;
}
