//===- Mma.h - The layouts that tensor cores work on ------------*- C++ -*-===//
//
// One instruction multiplies 16x16 by 16x8 into 16x8, in the registers of a
// warp. The 16x8 result lies as
//
//   registers [(2, d1, 1), (2, d0, 8)]
//   lanes     [(4, d1, 2), (8, d0, 1)]
//
// and an accumulator is any layout that repeats this over further registers and
// warps. Operand A lies as two such results side by side, so where each
// warp has whole rows, one product's accumulator is the next one's A.
//
//===----------------------------------------------------------------------===//

#ifndef TILE_LAYOUT_MMA_H
#define TILE_LAYOUT_MMA_H

#include "tile/Layout/Layout.h"

namespace mlir::tile {

/// The extents of one instruction.
constexpr int64_t kMmaRows = 16;
constexpr int64_t kMmaColumns = 8;
constexpr int64_t kMmaK = 16;

/// How the warps of a block share an accumulator.
enum class WarpPolicy : uint8_t { Square, FullRow, FullCol };

/// From "square", "full_row" or "full_col".
std::optional<WarpPolicy> parseWarpPolicy(StringRef name);

/// Gives each warp one rectangle. Warps that a small tile has no work for are
/// replicas.
Layout getAccumulatorLayout(int64_t rows, int64_t columns, int64_t warps,
                            WarpPolicy policy);

bool isAccumulatorLayout(const Layout &layout);

/// A warpgroup's instruction has these rows, and up to these columns.
constexpr int64_t kWarpgroupWarps = 4;
constexpr int64_t kWarpgroupThreads = kWarpgroupWarps * kWarpSize;
constexpr int64_t kWgmmaRows = kWarpgroupWarps * kMmaRows;
constexpr int64_t kMostWgmmaColumns = 256;

/// The most threads that a multiprocessor can hold of a kernel with so wide an
/// instruction. ptxas wants room for it at a thread's start, before any trade.
int64_t countMostWgmmaThreads(int64_t columns);

/// The accumulator layout in which a grid of warpgroups, `down` by `across`,
/// have a rectangle each. Nothing unless those are whole instructions.
std::optional<Layout> getWarpgroupLayout(int64_t rows, int64_t columns,
                                         int64_t down, int64_t across);

/// Of an operand A with `k` columns, of which each warp holds the rows
/// that it has of `accumulator`.
Layout getOperandALayout(const Layout &accumulator, int64_t k);

} // namespace mlir::tile

#endif // TILE_LAYOUT_MMA_H
