//===- Block.h - Schedules the warps of one block ---------------*- C++ -*-===//

#ifndef TILE_LIB_SIMULATOR_BLOCK_H
#define TILE_LIB_SIMULATOR_BLOCK_H

#include "Warp.h"

#include <random>

namespace mlir::tile::sim {

/// The standard fixes this engine's output, so a seed means the same anywhere.
using Random = std::mt19937_64;

/// A place for a block to run in. One block after another uses it.
class ResidentBlock {
public:
  ResidentBlock(Launch &launch, ClusterState &cluster);
  ResidentBlock(const ResidentBlock &) = delete;

  void start(uint32_t number);
  /// Gives one warp a turn, or lets all past a barrier. Needs canRun().
  llvm::Error step(Random &random);

  bool isDone() const { return all(Warp::Status::Done); }
  /// False for a block that is done, or that waits for memory to change.
  bool canRun() const;
  bool isInEndlessLoop() const;
  /// For a block that is not done and cannot run.
  llvm::Error reportDeadlock() const;

private:
  bool all(Warp::Status status) const;
  /// The warps that the barrier is for at which this one waits.
  size_t countMeeting(const Warp &waiting) const;
  bool isPartialBarrierFull() const;
  llvm::Error releaseBarrier();
  llvm::Error end();
  Knowledge getKnowledge() const;
  llvm::Error preferRace(llvm::Error fault, const Warp &faulty);

  Launch &launch;
  BlockState state;
  std::vector<Warp> warps;
};

} // namespace mlir::tile::sim

#endif // TILE_LIB_SIMULATOR_BLOCK_H
