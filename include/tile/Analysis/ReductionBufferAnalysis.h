//===- ReductionBufferAnalysis.h - Sizes of partial results -----*- C++ -*-===//

#ifndef TILE_ANALYSIS_REDUCTIONBUFFERANALYSIS_H
#define TILE_ANALYSIS_REDUCTIONBUFFERANALYSIS_H

#include "tile/Analysis/PartialsPlan.h"

namespace mlir::tile {

/// About one accumulator of a reduce, a scan or an accumulate. A reducer has an
/// accumulator for each part of its state. A missing cost is unknown, not 0.
struct ReductionBufferInfo {
  Operation *op = nullptr;
  unsigned part = 0;
  /// What the user calls the result.
  std::string accumulator;
  /// Such as "count". It is empty unless the state has several parts with
  /// names.
  std::string partName;

  FootprintStatus status = FootprintStatus::Exact;
  /// Explains any status but Exact.
  std::string diagnostic;
  std::optional<DenseLayout> layout;
  /// The index that a `tile.accumulate` was written with.
  SmallVector<Value, 2> accumulatorIndex;
  /// For any other op, the source's dimensions that index the result.
  SmallVector<int, 2> keptDims;
  bool multiOutput = false;

  Type primitive;
  int64_t elementBytes = 0;
  /// For each thread.
  std::optional<int64_t> privateBytes;
  /// For each block.
  std::optional<int64_t> sharedBytes;
  std::optional<ReductionPlan> plan;

  /// The outer reduction whose shared buffer this one uses, free of charge.
  Operation *sharedOwner = nullptr;
  /// For an owner, the flattened thread coordinate over (x, y, z).
  AffineMap linearThreadIndex;
  /// Null before placement, and where none is needed.
  Value privateBuffer, sharedBuffer;
  /// The partials exist, and are what this analysis asks for.
  bool materialized = false;
};

/// Plans every reduction under an op, and changes nothing. Costs are known once
/// `tile-infer-layout` has run; before that, ask what they would be.
class ReductionBufferAnalysis {
public:
  using Infos = SmallVector<ReductionBufferInfo, 0>;

  explicit ReductionBufferAnalysis(Operation *op);

  /// In the order of the program.
  ArrayRef<ReductionBufferInfo> getInfos() const { return infos; }
  /// Those of one op.
  ArrayRef<ReductionBufferInfo> getInfos(Operation *op) const;
  /// The shared partials of all of them. One unknown makes it unknown.
  std::optional<int64_t> getSharedBytes() const;

  /// What `op` would need, on its own, if its source or its parallel loop had
  /// `layout`. Fails unless that covers them.
  static FailureOr<Infos> whatIf(Operation *op, const Layout &layout);
  /// The same under the cheapest layout for a block of `threads`. Fails unless
  /// the source or the loop has bounds.
  static FailureOr<Infos> whatIf(Operation *op, int64_t threads);

  /// One for each op whose costs are known.
  ArrayRef<PartialsPlan> getPlans() const { return plans; }

private:
  Infos infos;
  std::vector<PartialsPlan> plans;
};

StringRef getStatusName(FootprintStatus status);

} // namespace mlir::tile

#endif // TILE_ANALYSIS_REDUCTIONBUFFERANALYSIS_H
