//===- Report.h - What a program's reductions take --------------*- C++ -*-===//

#ifndef TILE_TRANSFORMS_REPORT_H
#define TILE_TRANSFORMS_REPORT_H

#include "mlir/IR/BuiltinOps.h"

#include <array>

namespace mlir::tile {

/// What one call of a function takes.
struct CallSizes {
  struct Launch {
    std::string kernel;
    /// In blocks.
    std::array<int64_t, 3> grid;
    /// Of the workspaces that it is passed.
    int64_t workspaceBytes;
  };

  /// Those that run, in order.
  SmallVector<Launch> launches;
  int64_t workspaceBytes = 0;
};

/// The JSON of docs/reference/report.md, whatever the status of each reduction.
/// It works on a copy of `module`, and with `place` first assigns the partials
/// there. With a `call` of `module`, it lists that call's launches.
FailureOr<std::string> reportPartials(ModuleOp module, bool place,
                                      const CallSizes *call = nullptr);

/// For people: each launch, and what its reductions do in registers, lanes,
/// warps and blocks. It too works on a copy, whatever the status of each.
FailureOr<std::string> explainReductions(ModuleOp module,
                                         const CallSizes *call = nullptr);

} // namespace mlir::tile

#endif // TILE_TRANSFORMS_REPORT_H
