//===- Pairwise.h - Keeps a pairwise order across threads -------*- C++ -*-===//

#ifndef TILE_LIB_TRANSFORMS_REDUCTIONS_PAIRWISE_H
#define TILE_LIB_TRANSFORMS_REDUCTIONS_PAIRWISE_H

#include "Reductions/Partials.h"

namespace mlir::tile {

/// Takes the `count` states of a thread's runs through the register and lane
/// stages of their chunk. It overwrites them.
State mergeRuns(CodeBuilder &b, const StateBuffer &states, int64_t count,
                ArrayRef<ReductionStage> stages, Chunk::Merge merge,
                bool isSymmetric);

/// Carries a pairwise reduction from tile to tile.
///
/// The tree joins a tile's warps before it joins tiles, but that needs no
/// barrier in each: lane t of each warp keeps the warp's state of tile t, and
/// the exchange goes across warps and then across lanes. After 32 tiles the
/// result goes on a stack, where lane k keeps a subtree of 2^k such results.
class PairwiseCarry {
public:
  /// Emits the set-up.
  explicit PairwiseCarry(const Partials &partials);

  /// After a tile's chunks have been folded.
  void takeTile(CodeBuilder &b) const;
  /// After the last exchange, puts what is on the stack before its results.
  void mergeStack(CodeBuilder &b) const;

private:
  Value loadCount(CodeBuilder &b) const;
  Value countPushes(CodeBuilder &b) const;
  State prependLevel(CodeBuilder &b, Value slot, Value level,
                     const State &state) const;
  void push(CodeBuilder &b) const;

  const Partials &partials;
  const ReductionPlan &plan;
  StateBuffer stack;
  /// One private word: the tiles so far.
  Value counter;
};

} // namespace mlir::tile

#endif // TILE_LIB_TRANSFORMS_REDUCTIONS_PAIRWISE_H
