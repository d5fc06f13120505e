//===- Survey.h - Lowers a copy of a program, to look at it -----*- C++ -*-===//

#ifndef TILE_LIB_TRANSFORMS_REPORTS_SURVEY_H
#define TILE_LIB_TRANSFORMS_REPORTS_SURVEY_H

#include "mlir/IR/BuiltinOps.h"
#include "tile/Dialect/Ops.h"
#include "tile/Transforms/Report.h"

#include <map>
#include <set>

namespace mlir::tile {

struct KernelSummary {
  /// What an observer is told that it is.
  size_t index = 0;
  std::string name;
  int64_t threads = 0;
  int64_t cluster = 1;
  /// Unknown if the costs of one of its reductions are.
  std::optional<int64_t> sharedBytes = std::nullopt, barriers = std::nullopt;
  /// The lines that its ops come from, by file.
  std::map<std::string, std::set<unsigned>> lines;
  /// Unless the user has scheduled it.
  std::optional<Strategy> strategy;
  /// Why the scheduler could not join it to the next launch, if it says.
  std::string reason;
  /// Unknown where they depend on a call, and none is given. The grid counts
  /// blocks, not clusters.
  std::array<std::optional<int64_t>, 3> grid;
  std::optional<int64_t> workspaceBytes;
};

/// Where in the pipeline a launch is seen: after `tile-schedule`,
/// `tile-merge-blocks`, `tile-infer-layout` and `tile-assign-partials`. One
/// whose costs are unknown does not reach the last.
enum class Phase : uint8_t { Scheduled, Merged, LaidOut, Placed };

/// `kernel` is the `index` of the launch's summary.
using Observer = function_ref<void(Phase, size_t kernel, LaunchOp)>;

/// Lowers a copy of `module` as far as it takes to know each kernel's totals.
/// Neither an inexact reduction nor a kernel over its budget makes this fail.
/// With a `call`, there is a summary for each launch that it runs.
FailureOr<std::vector<KernelSummary>> survey(ModuleOp module, Observer observe,
                                             const CallSizes *call = nullptr);

/// As the manual spells it.
StringRef getStrategyName(Strategy strategy);

} // namespace mlir::tile

#endif // TILE_LIB_TRANSFORMS_REPORTS_SURVEY_H
