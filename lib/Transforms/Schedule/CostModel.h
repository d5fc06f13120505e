//===- CostModel.h - How long a schedule will take --------------*- C++ -*-===//
//
// A launch is bound by memory, by the instructions that it issues, or by the
// latency of its blocks, and then has a tail that nothing hides. Each of the
// four is a weighted sum of counts. The weights are fitted to timings.
//
//===----------------------------------------------------------------------===//

#ifndef TILE_LIB_TRANSFORMS_SCHEDULE_COSTMODEL_H
#define TILE_LIB_TRANSFORMS_SCHEDULE_COSTMODEL_H

#include "Schedule/Demands.h"
#include "Schedule/Schedule.h"
#include "llvm/Support/JSON.h"

namespace mlir::tile {

/// A misaligned run of columns moves in wide accesses, through shared memory,
/// from this length on.
constexpr int64_t kLeastStagedRunBytes = 4 << 10;

/// What a thread would take if it had no bound.
int64_t estimateRegisters(const Demands &demands, const Schedule &schedule);
/// How many blocks a multiprocessor runs at once.
int64_t countResident(const Demands &demands, const Schedule &schedule);

/// A kernel serves a size class, so it is judged at a small, a middling and a
/// large call.
class CostModel {
public:
  explicit CostModel(const Demands &demands);

  /// The mean over those calls of its time, as a multiple of what this fusion's
  /// bytes take in a plain copy. `work` is this fusion or a part of it.
  double estimate(const Demands &work, const Schedule &schedule) const;
  /// For each call, its points and the counts that the weights apply to.
  llvm::json::Value describe(const Schedule &schedule) const;

private:
  const Demands &demands;
  /// The extents of each call.
  SmallVector<SmallVector<double, 4>, 3> calls;
};

} // namespace mlir::tile

#endif // TILE_LIB_TRANSFORMS_SCHEDULE_COSTMODEL_H
