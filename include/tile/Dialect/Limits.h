//===- Limits.h - The largest programs that we take -------------*- C++ -*-===//

#ifndef TILE_DIALECT_LIMITS_H
#define TILE_DIALECT_LIMITS_H

#include <array>
#include <cstdint>

namespace mlir::tile {

constexpr int64_t kMaxThreads = 1024;
/// The blocks of a grid along x, y and z.
constexpr std::array<int64_t, 3> kMaxGrid = {INT32_MAX, 65535, 65535};
/// The blocks of a cluster.
constexpr int64_t kMaxClusterSize = 16;
/// Not every GPU has larger clusters than this, and a kernel must opt in to
/// one.
constexpr int64_t kPortableClusterSize = 8;
constexpr int64_t kMaxRank = 8;
/// The elements of one fragment or private buffer that a thread may hold.
constexpr int64_t kMaxThreadElements = 1024;
/// The bytes of all such buffers that a thread may hold at once. A thread has
/// 255 registers at best, and what does not fit them spills to local memory,
/// which the driver reserves for every thread that the GPU can hold.
constexpr int64_t kMaxThreadBytes = 8 << 10;
/// The slots of a layout, and the elements of a buffer.
constexpr int64_t kMaxSlots = int64_t{1} << 40;
/// An extent or a stride of an argument. Each call checks it.
constexpr int64_t kMaxExtent = (int64_t{1} << 48) - 1;
/// The ops of a kernel, once its loops over registers are unrolled.
constexpr int64_t kMaxUnrolledOps = int64_t{1} << 20;
/// Ops of which each uses a result of the last. Analyses recurse along these.
constexpr int64_t kMaxChainedOps = 8192;
/// The brackets, aliases and affine operators around a place in a text.
constexpr int kMaxNesting = 256;

} // namespace mlir::tile

#endif // TILE_DIALECT_LIMITS_H
