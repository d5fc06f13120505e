//===- ReductionPlan.h - The stages of a reduction or a scan ----*- C++ -*-===//
//
// A plan follows from a layout alone. The cost model, the sizes of the partials
// and the lowering all read the same one.
//
// Each thread keeps states in numbered slots. The slot's number counts the
// results that the thread has a part in first, then the register digits that
// are still to be reduced. Each stage merges one group of digits away.
//
//===----------------------------------------------------------------------===//

#ifndef TILE_ANALYSIS_REDUCTIONPLAN_H
#define TILE_ANALYSIS_REDUCTIONPLAN_H

#include "tile/Dialect/Reduction.h"

namespace mlir::tile {

/// Where the states of a warp stage lie in shared memory. Neighbouring lanes
/// get neighbouring words, so no access has a bank conflict. In a block stage,
/// blocks take the place of the warps, and each receives all of the states.
struct ScratchLayout {
  bool operator==(const ScratchLayout &) const = default;

  /// From a thread's number to where the states that it merges begin.
  Fields group;
  int64_t warpStride = 1;
  int64_t slotStride = 1;
  /// From a thread's number to 0 if it writes. The others hold copies.
  Fields copy;
  /// Lanes that hold copies share the reading, if there is much of it. This
  /// gives a lane its turn; a lane stage then merges what they read.
  Fields turn;
  int64_t offset = 0;
};

struct ReductionStage {
  bool operator==(const ReductionStage &) const = default;

  /// Whether its states meet in shared memory.
  bool usesScratch() const { return level >= Level::Warp; }

  Level level = Level::Register;
  /// How many states merge into one.
  int64_t radix = 1;
  /// How many states each thread has afterwards.
  int64_t slots = 1;
  /// From a thread's number to its place among those that merge.
  Fields place;
  /// A lane stage of radix 2 in which each lane keeps half of the slots.
  bool scatters = false;
  /// Its states merge in pairs, and not one after another.
  bool isPairwise = false;
  ScratchLayout scratch;
};

struct ReductionPlan {
  /// `scatters` asks for the result in `source.projectScattered`.
  static ReductionPlan get(const Reduction &reduction, const Layout &source,
                           bool scatters);

  /// The warps whose states merge into one result. With 1 there is no exchange
  /// through shared memory.
  int64_t getReducingWarps() const;
  /// Whether blocks of a cluster merge their states.
  bool crossesBlocks() const;
  /// The states that a thread shuffles.
  int64_t getShuffles() const;
  int64_t getBarriers() const;

  /// The last of those that fold a chunk.
  const ReductionStage &getChunkEnd() const { return stages[chunkStages - 1]; }
  /// Those that fold a chunk, those that then run for each tile of a carried
  /// pairwise reduction, and the rest.
  ArrayRef<ReductionStage> getChunkStages() const {
    return ArrayRef(stages).take_front(chunkStages);
  }
  ArrayRef<ReductionStage> getTileStages() const {
    return ArrayRef(stages).slice(chunkStages, tileStages);
  }
  ArrayRef<ReductionStage> getExchange() const {
    return ArrayRef(stages).drop_front(chunkStages + tileStages);
  }

  /// The register digits that lie in a chunk, and those that number the chunks;
  /// both fastest first.
  SmallVector<PlacedDigit> chunkDigits, slotDigits;
  /// The first is always a register stage, which maps the elements.
  SmallVector<ReductionStage, 3> stages;
  size_t chunkStages = 1, tileStages = 0;
  /// Carried pairwise, so many lanes each keep the state of one tile.
  int64_t tileLanes = 1;
  /// There may be more tiles than that. Whenever all those lanes are taken,
  /// their states are merged, and the result goes on a stack.
  bool hasStack = false;
  /// The results that a thread has a part in, before any are scattered.
  int64_t results = 1;
  /// Where a carried reduction keeps its states between tiles, and then its
  /// stack. A scan keeps there what comes before each chunk.
  int64_t carriedOffset = 0;
  /// In states, for each thread and for one run in a block.
  int64_t privateStates = 0;
  int64_t sharedStates = 0;
};

} // namespace mlir::tile

#endif // TILE_ANALYSIS_REDUCTIONPLAN_H
