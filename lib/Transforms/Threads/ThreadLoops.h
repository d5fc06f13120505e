//===- ThreadLoops.h - Loops that are written by thread ---------*- C++ -*-===//

#ifndef TILE_LIB_TRANSFORMS_THREADS_THREADLOOPS_H
#define TILE_LIB_TRANSFORMS_THREADS_THREADLOOPS_H

#include "Threads/Addressing.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "tile/Dialect/Uniformity.h"

namespace mlir::tile {

/// If it counts from 0 by 1, up to a constant.
std::optional<int64_t> getTripsFromZero(scf::ForOp loop);

/// The induction variable, and the results in a slice that depend on it.
DenseSet<Value> findMoving(ArrayRef<Operation *> slice, scf::ForOp loop);

/// Whether a lowered loop has nothing that deals with other threads, or that
/// orders the accesses around it.
bool onlyMovesAndComputes(scf::ForOp loop);

/// Whether a loop that all threads run needs no barrier inside, since none of
/// them meets another there.
bool keepsThreadsApart(scf::ForOp loop, const Uniformity &uniformity);

/// Moves the neighbouring elements that a short unrolled loop goes over in
/// vectors, before the loop or after it. The loop is in a step.
void vectorizeThreadLoop(scf::ForOp loop, const Addressing &addressing);

} // namespace mlir::tile

#endif // TILE_LIB_TRANSFORMS_THREADS_THREADLOOPS_H
