//===- Device.h - What the choice of a schedule knows of a GPU --*- C++ -*-===//
//
// The numbers are tuned on an H100. Of the GPU in use a choice asks only how
// large a cluster it takes, so a result's bits depend on nothing else about it.
//
//===----------------------------------------------------------------------===//

#ifndef TILE_LIB_TRANSFORMS_SCHEDULE_DEVICE_H
#define TILE_LIB_TRANSFORMS_SCHEDULE_DEVICE_H

#include "llvm/Support/MathExtras.h"

#include <algorithm>

namespace mlir::tile {

constexpr int64_t kMultiprocessors = 132;
/// What an extent with no bound is taken to be.
constexpr int64_t kLongExtent = int64_t{1} << 24;
/// A bound that a call has specialised on is at most this far above a number of
/// rows, or above the length of one.
constexpr int64_t kCountSlack = 8;
constexpr int64_t kLengthSlack = 2;

constexpr int64_t kFewThreads = 128;
constexpr int64_t kUsualThreads = 256;
constexpr int64_t kManyThreads = 512;
/// What a thread holds of one tile.
constexpr int64_t kThreadBytes = 64;
constexpr int64_t kMostThreadElements = 32;
/// What a tile takes of neighbouring columns.
constexpr int64_t kRunBytes = 256;

/// A streamed reduction whose state is this small fits so many threads on a
/// multiprocessor, at 64 registers each.
constexpr int64_t kLightStateBytes = 8;
constexpr int64_t kStreamingThreads = 1024;

/// With more groups than these, each is left to one block. A workspace, or a
/// heavy combine, makes sharing dearer.
constexpr int64_t kMostSharedGroups = 600;
constexpr int64_t kMostDearlySharedGroups = 256;

/// A split fills the GPU. Beyond that, many small parts even out the
/// multiprocessors' speeds, as long as each repays its merge.
constexpr int64_t kLeastSplitThreads = 1024 * kMultiprocessors;
constexpr int64_t kMostSplitBlocks = 32 * kMultiprocessors;
constexpr int64_t kPartBytes = 64 << 10;
/// What a block of a heavy reducer reads, unless the GPU would then idle.
constexpr int64_t kHeavyPartBytes = 128 << 10;
/// States that are larger in all are merged in two levels.
constexpr int64_t kMostMergedBytes = 64 << 10;

/// This leaves a thread of a look-back 80 registers.
constexpr int64_t kResidentLookBackThreads = 768;
/// How far ahead of its own tile a block of a look-back prefetches.
constexpr int64_t kPrefetchedBytes = 1 << 20;

/// Pairwise parts are rounded up to a power of two, which may halve their
/// number.
inline int64_t countLeastBlocks(int64_t threads, bool isPairwise) {
  return kLeastSplitThreads * (isPairwise ? 2 : 1) / threads;
}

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
