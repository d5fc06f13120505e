//===- Schedule.h - How blocks share a fusion -------------------*- C++ -*-===//

#ifndef TILE_LIB_TRANSFORMS_SCHEDULE_SCHEDULE_H
#define TILE_LIB_TRANSFORMS_SCHEDULE_SCHEDULE_H

#include "CodeBuilder.h"

namespace mlir::tile {

/// A `#tile.schedule` that can be changed. The attribute describes the fields.
struct Schedule {
  static Schedule read(ScheduleAttr attribute);
  ScheduleAttr getAttribute(MLIRContext *context) const;

  /// Opens the launch for `op`, and builds in it from now on. Gives the block's
  /// number.
  Value enterLaunch(CodeBuilder &b, Operation *op, Value grid) const;
  /// Into how many parts each of `groups` is split, if it has so many `tiles`.
  Value countParts(CodeBuilder &b, Value groups, Value tiles) const;
  /// Of dimension `dim`, whose extent has this bound.
  int64_t countMostParts(int64_t bound, int dim) const;
  /// How many of the tiles each part takes, if it is to be one range of them.
  /// To keep a pairwise order, that is a power of two.
  Value countSteps(CodeBuilder &b, Value groups, Value tiles,
                   bool isPairwise) const;

  Strategy strategy = Strategy::Looped;
  SmallVector<int64_t> tile;
  int64_t threads = 0;
  int64_t cluster = 1;
  int splitDim = kNoDim;
  int64_t steps = 1, leastBlocks = 0, mostBlocks = 0;
  int64_t bundle = 1, piece = 0;
  SmallVector<int64_t> windows;
  int64_t lookahead = 0;
  int64_t residentBlocks = 0;
  int64_t depth = 0, stages = 1;
  int64_t blocks = 0, band = 1;
};

} // namespace mlir::tile

#endif // TILE_LIB_TRANSFORMS_SCHEDULE_SCHEDULE_H
