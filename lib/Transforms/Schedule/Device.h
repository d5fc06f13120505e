//===- Device.h - What the choice of a schedule knows of a GPU --*- C++ -*-===//

#ifndef TILE_LIB_TRANSFORMS_SCHEDULE_DEVICE_H
#define TILE_LIB_TRANSFORMS_SCHEDULE_DEVICE_H

#include "tile/Dialect/Architecture.h"
#include "llvm/Support/MathExtras.h"

#include <algorithm>

namespace mlir::tile {

/// Of a multiprocessor, on every target.
constexpr int64_t kRegisters = 64 << 10;
constexpr int64_t kMostResidentBlocks = 16;
constexpr int64_t kMostThreadRegisters = 255;
constexpr int64_t kWordBytes = 4;

constexpr int64_t kFewThreads = 128;
constexpr int64_t kUsualThreads = 256;
constexpr int64_t kManyThreads = 512;

/// The target's best-known GPU, but for what the module says of its own.
struct Device : Architecture {
  static Device of(Operation *op);

  int64_t largestCluster;
};

/// At least 1.
inline int64_t floorToPower(int64_t number) {
  return static_cast<int64_t>(
      llvm::bit_floor<uint64_t>(std::max<int64_t>(number, 1)));
}

inline int64_t ceilToPower(int64_t number) {
  return static_cast<int64_t>(llvm::PowerOf2Ceil(number));
}

} // namespace mlir::tile

#endif // TILE_LIB_TRANSFORMS_SCHEDULE_DEVICE_H
