//===- IndexDataFlow.h - Index facts for a whole op at once -----*- C++ -*-===//

#ifndef TILE_ANALYSIS_INDEXDATAFLOW_H
#define TILE_ANALYSIS_INDEXDATAFLOW_H

#include "mlir/Analysis/DataFlowFramework.h"
#include "tile/Dialect/IndexFacts.h"

namespace mlir::tile {

/// Solves for the facts of every value, on MLIR's dataflow framework. Unlike
/// `IndexAnalysis` it follows values out of branches and around loops, but the
/// IR must not change while it is in use.
class IndexDataFlow {
public:
  LogicalResult run(Operation *root);

  /// Nothing is known in code that never runs.
  IndexFacts get(Value value) const;

private:
  DataFlowSolver solver;
};

} // namespace mlir::tile

#endif // TILE_ANALYSIS_INDEXDATAFLOW_H
