//===- StageTable.h - A reduction's stages, for people ----------*- C++ -*-===//

#ifndef TILE_LIB_TRANSFORMS_REPORTS_STAGETABLE_H
#define TILE_LIB_TRANSFORMS_REPORTS_STAGETABLE_H

#include "tile/Analysis/PartialsPlan.h"

namespace mlir::tile {

/// A row for each stage of a plan, and for each level that nothing crosses.
class StageTable {
public:
  explicit StageTable(const PartialsPlan &partials);
  explicit StageTable(WarpReduceOp op);

  /// Adds what blocks do with their results, through global memory.
  void addBlockMerge(StringRef action) { blockMerge = action; }

  void print(raw_ostream &os, unsigned indent) const;

  struct Row {
    Level level;
    /// How many states merge into one.
    int64_t radix = 1;
    /// A thread's own, those that it shuffles, or the block's in shared memory.
    int64_t bytes = 0;
    int64_t shuffles = 0;
    int64_t barriers = 0;
    std::string action;
  };

private:
  SmallVector<Row> rows;
  std::string blockMerge;
};

/// Such as "1 barrier" or "2 barriers".
std::string countOf(int64_t number, StringRef noun);

} // namespace mlir::tile

#endif // TILE_LIB_TRANSFORMS_REPORTS_STAGETABLE_H
