//===- Report.h - What a program's reductions take --------------*- C++ -*-===//

#ifndef TILE_TRANSFORMS_REPORT_H
#define TILE_TRANSFORMS_REPORT_H

#include "mlir/IR/BuiltinOps.h"

namespace mlir::tile {

/// The JSON of docs/report.md, whatever the status of each reduction. It works
/// on a copy of `module`, and with `place` first assigns the partials there.
FailureOr<std::string> reportPartials(ModuleOp module, bool place);

/// For people: what each reduction does in registers, lanes, warps and blocks.
/// It too works on a copy, whatever the status of each.
FailureOr<std::string> explainReductions(ModuleOp module);

} // namespace mlir::tile

#endif // TILE_TRANSFORMS_REPORT_H
