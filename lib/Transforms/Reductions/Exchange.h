//===- Exchange.h - Merges partial results across threads -------*- C++ -*-===//

#ifndef TILE_LIB_TRANSFORMS_REDUCTIONS_EXCHANGE_H
#define TILE_LIB_TRANSFORMS_REDUCTIONS_EXCHANGE_H

#include "Reductions/Partials.h"

namespace mlir::tile {

/// Runs the stages of the exchange, in place, for reductions that do not
/// depend on each other. All publish before any reads, so one barrier serves
/// them, and those with equal plans share their rounds of shuffles too.
void exchangeAcrossThreads(CodeBuilder &b, ArrayRef<const Partials *> group);

/// Runs those that come before, for one tile of a pairwise reduction.
void mergeWithinWarps(CodeBuilder &b, const Partials &partials);

/// Whether a lane stage of a reduction takes this part of its states by
/// `redux.sync`, and not by shuffles.
bool usesRedux(const Reducer::Traits &traits, size_t part,
               const ReductionStage &stage);

void emitScan(const Partials &partials);

/// Lowers a loop reduction: in its nest a thread updates its own partials, and
/// they cross threads once afterwards.
void emitAccumulation(const Partials &partials,
                      const Accumulation &accumulation);

/// Replaces the op.
void lowerWarpReduce(WarpReduceOp op);
void lowerShuffle(ShuffleOp op);

} // namespace mlir::tile

#endif // TILE_LIB_TRANSFORMS_REDUCTIONS_EXCHANGE_H
