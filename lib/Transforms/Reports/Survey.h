//===- Survey.h - Lowers a copy of a program, to look at it -----*- C++ -*-===//

#ifndef TILE_LIB_TRANSFORMS_REPORTS_SURVEY_H
#define TILE_LIB_TRANSFORMS_REPORTS_SURVEY_H

#include "mlir/IR/BuiltinOps.h"
#include "tile/Dialect/Ops.h"

namespace mlir::tile {

struct KernelSummary {
  std::string name;
  int64_t threads = 0;
  int64_t cluster = 1;
  /// Unknown if the costs of one of its reductions are.
  std::optional<int64_t> sharedBytes = std::nullopt, barriers = std::nullopt;
};

/// Where in the pipeline a launch is seen: after `tile-schedule`,
/// `tile-merge-blocks`, `tile-infer-layout` and `tile-assign-partials`. One
/// whose costs are unknown does not reach the last.
enum class Phase : uint8_t { Scheduled, Merged, LaidOut, Placed };

/// `kernel` is the launch's place among the summaries.
using Observer = function_ref<void(Phase, size_t kernel, LaunchOp)>;

/// Lowers a copy of `module` as far as it takes to know each kernel's totals.
/// Neither an inexact reduction nor a kernel over its budget makes this fail.
FailureOr<SmallVector<KernelSummary>> survey(ModuleOp module, Observer observe);

/// A kind, or "@" and a symbol.
std::string getReducerName(Operation *op);

} // namespace mlir::tile

#endif // TILE_LIB_TRANSFORMS_REPORTS_SURVEY_H
