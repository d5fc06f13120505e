//===- Annotations.h - Our attributes on upstream ops -----------*- C++ -*-===//

#ifndef TILE_DIALECT_ANNOTATIONS_H
#define TILE_DIALECT_ANNOTATIONS_H

#include "mlir/Interfaces/FunctionInterfaces.h"

namespace mlir::tile {

/// On a module: the target, such as "sm_90".
constexpr StringLiteral kArchAttr = "tile.arch";
/// On a kernel: the bytes of shared memory that a block takes.
constexpr StringLiteral kSharedBytesAttr = "tile.shared_bytes";
/// On a launch or a kernel: leave registers for this many blocks on each SM.
constexpr StringLiteral kResidentBlocksAttr = "tile.resident_blocks";
/// On a fusion or a whole-tensor op, and then on its launch: a ScheduleAttr.
constexpr StringLiteral kScheduleAttr = "tile.schedule";
/// On the same: in words, why it is not one launch with what follows.
constexpr StringLiteral kReasonAttr = "tile.reason";
/// On a reduction or a scan along one dimension, in a launch: it keeps a
/// PairwiseOrder with this run.
constexpr StringLiteral kPairwiseAttr = "tile.pairwise";
/// On such a `tile.reduce_begin`: it has at most so many updates.
constexpr StringLiteral kMostTilesAttr = "tile.most_tiles";
/// On a loop over registers: it must be unrolled whole. With an integer value,
/// the loop is unrolled that many times.
constexpr StringLiteral kUnrollAttr = "tile.unroll";
/// On a loop: how many copies to keep of each shared tile that it fills from
/// global memory, so that it fetches ahead.
constexpr StringLiteral kStagesAttr = "tile.stages";
constexpr int64_t kMaxStages = 16;
/// On a loop, from `tile-distribute` to `tile-insert-barriers`: no two trips
/// conflict in global memory.
constexpr StringLiteral kTripsApartAttr = "tile.trips_apart";

// On arguments; ArgumentInfo says what each one means.
constexpr StringLiteral kNameAttr = "tile.name";
constexpr StringLiteral kDimsAttr = "tile.dims";
constexpr StringLiteral kAlignAttr = "tile.align";
constexpr StringLiteral kExtentMultiplesAttr = "tile.extent_multiples";
constexpr StringLiteral kExtentBoundsAttr = "tile.extent_bounds";
constexpr StringLiteral kExtentMinimaAttr = "tile.extent_minima";
constexpr StringLiteral kStrideMultiplesAttr = "tile.stride_multiples";
constexpr StringLiteral kMayAliasAttr = "tile.may_alias";
constexpr StringLiteral kReadOnlyAttr = "tile.readonly";

/// The widest access to memory. Every buffer that the compiler allocates is
/// aligned to it, and so is an argument unless it says otherwise.
constexpr int64_t kMaxAccessBytes = 16;

/// What a function or a kernel declares about an argument, defaults filled in.
/// The compiler relies on all of it, and a launch checks all of it.
struct ArgumentInfo {
  static ArgumentInfo get(FunctionOpInterface function, unsigned index);
  /// Of an argument of a function's entry block.
  static ArgumentInfo get(BlockArgument argument);

  /// The user's name for the argument: any text. "arg<index>" if it has none.
  std::string name;
  /// A name for each dimension; empty for a static or unnamed one. Extents of
  /// one name are equal across the function's arguments.
  SmallVector<StringRef> dims;
  /// The address of the first element is a multiple of this many bytes.
  int64_t alignment = kMaxAccessBytes;
  /// For each dimension, a number that divides its extent.
  SmallVector<int64_t> extentMultiples;
  /// For each dimension, a number that its extent does not pass, or 0. Only ops
  /// outside a launch rely on it, and they guard it.
  SmallVector<int64_t> extentBounds;
  /// The same, but a number that its extent reaches.
  SmallVector<int64_t> extentMinima;
  /// For each dimension, a number that divides its stride in elements.
  SmallVector<int64_t> strideMultiples;
  /// It may overlap other arguments that say so. Otherwise two arguments
  /// overlap only if both are read-only.
  bool mayAlias = false;
  /// No launch writes it. The compiler works this out.
  bool readOnly = false;
};

} // namespace mlir::tile

#endif // TILE_DIALECT_ANNOTATIONS_H
