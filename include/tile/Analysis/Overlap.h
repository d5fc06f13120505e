//===- Overlap.h - An op that may write what it has yet to read -*- C++ -*-===//

#ifndef TILE_ANALYSIS_OVERLAP_H
#define TILE_ANALYSIS_OVERLAP_H

#include "tile/Dialect/Ops.h"

namespace mlir::tile {

/// The box that an operand takes up in a buffer.
struct Window {
  /// Looks through slices and casts.
  static Window get(Value operand);
  /// The part of the operand that its op uses.
  static Window getUsed(OpOperand &operand);

  /// Supposing one base: whether they are proved to share no element.
  bool isApartFrom(const Window &other) const;

  /// Along one dimension of the base.
  struct Range {
    /// It starts at the sum of these.
    SmallVector<OpFoldResult, 2> offsets;
    /// Null if it may reach the end of the base.
    OpFoldResult extent;
  };

  /// A root, or a view that is no slice.
  Value base;
  SmallVector<Range> ranges;
  /// For each dimension of the operand, that of the base.
  SmallVector<unsigned> dims;
};

/// A source and a destination of a copy, a reduction or a scan. The op goes
/// through them tile by tile, and reads each tile before it writes it.
struct Overlap {
  /// Each pair of which one tile could spoil another, if they shared memory.
  static SmallVector<Overlap, 1> collect(Operation *op);

  bool hasOneBase() const;
  /// Supposing one base: whether each axis runs along one dimension of it.
  bool hasParallelAxes() const;
  /// Supposing one base: whether no tile writes what another reads.
  bool isHarmlessInOneBase() const;
  /// Whether that is not proved, by what the program declares.
  bool isHazard() const;
  /// Whether a launch can hold the destination in registers, and so be right
  /// wherever two arguments lie.
  bool isSmall() const;

  OpOperand *source, *dest;
  Window from, to;
  /// The dimensions of the two bases that tiles follow one another along.
  SmallVector<std::pair<unsigned, unsigned>> axes;
  /// Of the elements written. Saturates, and is INT64_MAX if it is dynamic.
  int64_t count;
};

} // namespace mlir::tile

#endif // TILE_ANALYSIS_OVERLAP_H
