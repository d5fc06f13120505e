//===- ThreadLoops.h - Loops that are written by thread ---------*- C++ -*-===//

#ifndef TILE_LIB_TRANSFORMS_THREADS_THREADLOOPS_H
#define TILE_LIB_TRANSFORMS_THREADS_THREADLOOPS_H

#include "Threads/Addressing.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "tile/Dialect/Uniformity.h"

namespace mlir::tile {

/// Whether a loop that all threads run needs no barrier inside, since none of
/// them meets another there.
bool keepsThreadsApart(scf::ForOp loop, const Uniformity &uniformity);

/// Moves the neighbouring elements that a short unrolled loop goes over in
/// vectors, before the loop or after it. The loop is in a step.
void vectorizeThreadLoop(scf::ForOp loop, const Addressing &addressing);

} // namespace mlir::tile

#endif // TILE_LIB_TRANSFORMS_THREADS_THREADLOOPS_H
