//===- Layout.h - Which thread holds which element --------------*- C++ -*-===//
//
// A slot of a tile is named by three numbers: a register, a lane and a warp. A
// layout reads each number as mixed-radix digits, fastest first, and says what
// a step of each digit does: it moves `stride` along one dimension of the tile,
// or it moves nowhere and reaches a replica.
//
// Take a 4x96 tile on two warps:
//
//   registers [(4, d1, 1), (3, d1, 32)]
//   lanes     [(8, d1, 4), (4, d0, 1)]
//   warps     [(2, replica)]
//
// Register 5 has the digits (1, 1) and lane 10 has (2, 1), so that slot holds
// row 1 and column 1 + 32 + 2 * 4, in both warps.
//
// The digits of one dimension, in order of stride, count from 0 without a gap.
// They may count past the extent; those slots are padding. Lane radices
// multiply to 32 and the others are free, so 96 columns or 3 warps need no
// padding.
//
// What one thread holds is itself a small dense tile, here 1x12. Its registers
// number that local tile in row-major order, so two layouts that give threads
// the same elements are equal.
//
// In a cluster, a fourth number is the block's rank. A thread's number then
// counts on through the cluster, from one block into the next.
//
//===----------------------------------------------------------------------===//

#ifndef TILE_LAYOUT_LAYOUT_H
#define TILE_LAYOUT_LAYOUT_H

#include "mlir/Support/LLVM.h"
#include "tile/Layout/Fields.h"
#include "llvm/ADT/Hashing.h"
#include "llvm/Support/Error.h"

#include <array>
#include <optional>

namespace mlir::tile {

constexpr int64_t kWarpSize = 32;

enum class Level : uint8_t { Register, Lane, Warp, Block };
constexpr std::array<Level, 4> kLevels = {Level::Register, Level::Lane,
                                          Level::Warp, Level::Block};

/// Stands for a dimension where there is none.
constexpr int kNoDim = -1;

struct Digit {
  static Digit replica(int64_t radix) { return {radix, kNoDim, 0}; }
  bool isReplica() const { return dim == kNoDim; }
  bool operator==(const Digit &) const = default;

  int64_t radix;
  int dim;
  int64_t stride;
};

using Digits = SmallVector<Digit, 4>;

/// A digit, and where to find its value: `(number / unit) % radix`, of the
/// register's number or else of the thread's.
struct PlacedDigit : Digit {
  Level level;
  int64_t unit;
};

class Layout {
public:
  /// Drops digits of radix 1, orders the registers and merges neighbours that
  /// count as one digit.
  Layout(Digits registers, Digits lanes, Digits warps, Digits blocks = {});

  /// One element, held by every thread.
  static Layout getReplicated(int64_t warps, int64_t blocks = 1);

  /// Checks the rules above, for a tile of any shape.
  llvm::Error verify() const;
  /// Whether every element of `shape` has a slot.
  bool covers(ArrayRef<int64_t> shape) const;

  ArrayRef<Digit> getDigits(Level level) const {
    return digits[static_cast<int>(level)];
  }
  /// The number of registers, lanes, warps or blocks.
  int64_t getCount(Level level) const;
  /// Of one block.
  int64_t getThreadCount() const { return kWarpSize * getCount(Level::Warp); }
  /// Whether the blocks of a cluster hold different elements.
  bool spansBlocks() const;
  /// All digits, registers first.
  SmallVector<PlacedDigit> getPlacedDigits() const;

  /// How far the digits of `dim` count.
  int64_t getCoverage(int dim) const;
  /// The extent of a thread's local tile.
  int64_t getLocalExtent(int dim) const;
  /// How many registers apart neighbours along `dim` of the local tile lie.
  int64_t getLocalStride(int dim) const;
  /// How many consecutive elements along `dim` a thread holds.
  int64_t getRunLength(int dim) const;

  /// From a thread's number to its first coordinate along `dim`.
  Fields getThreadFields(int dim) const;
  /// The same, to the first of its warp; and how far from there the warp
  /// reaches.
  Fields getWarpFields(int dim) const;
  int64_t getWarpSpan(int dim) const;
  /// From a coordinate of the local tile to what it adds to that.
  Fields getLocalFields(int dim) const;
  /// From a thread's number to which replica it is.
  Fields getReplicaFields() const;

  /// The layout of a tile whose dimension `i` follows our dimension `dims[i]`,
  /// and has no digits if that is kNoDim. Threads that differ only along our
  /// other dimensions become replicas. A reduction's result has this layout,
  /// and so does an operand that a loop broadcasts.
  Layout project(ArrayRef<int> dims) const;

  /// As `project`, for a reduction that trades replicas for registers: the
  /// lanes that it reduces over each end with a share of the results.
  Layout projectScattered(ArrayRef<int> dims) const;

  /// This layout, with all of a further dimension in each thread's registers.
  Layout withLocalDim(int dim, int64_t extent) const;

  /// This layout, with other digits for the blocks.
  Layout withBlocks(Digits blocks) const;
  /// The layout in which one block's registers hold what all the blocks did.
  Layout inOneBlock() const;

  /// The same slots, with the elements of `from` in row-major order as those of
  /// `to`. Registers keep their numbers. Fails if there is padding, or if a
  /// digit would not split evenly.
  std::optional<Layout> reshape(ArrayRef<int64_t> from,
                                ArrayRef<int64_t> to) const;

  bool operator==(const Layout &) const = default;

private:
  std::array<Digits, kLevels.size()> digits;
};

StringRef getLevelName(Level level);
llvm::hash_code hash_value(const Layout &layout);
raw_ostream &operator<<(raw_ostream &os, const Layout &layout);

} // namespace mlir::tile

#endif // TILE_LAYOUT_LAYOUT_H
