//===- Outputs.h - What an output that a call allocates holds ---*- C++ -*-===//
//
// No result may show what the allocator left in memory. So an output is preset,
// unless the program is proved to write all of it before it reads any. An
// output that the program updates starts as the identity of the update.
//
//===----------------------------------------------------------------------===//

#ifndef TILE_TRANSFORMS_OUTPUTS_H
#define TILE_TRANSFORMS_OUTPUTS_H

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/OwningOpRef.h"

namespace mlir::tile {

/// An output that some call has to preset.
struct OutputPreset {
  unsigned argument = 0;
  /// What the program counts on, in the elements' value type. If it is null,
  /// the output starts as zeros, which the program should not read.
  TypedAttr initial;
  /// Positions among the assertions of `OutputPresets::conditions`. If this one
  /// holds, the call needs no preset.
  std::optional<unsigned> isOverwritten;
  /// If one of these fails, no one value would be right, and the call is
  /// refused with its message.
  SmallVector<unsigned, 0> guards;
};

struct OutputPresets {
  SmallVector<OutputPreset> outputs;
  /// Host code on the function's own arguments, with a `cf.assert` for each
  /// condition.
  OwningOpRef<func::FuncOp> conditions;
};

/// `outputs` are array arguments of `function`, a tile program or thread IR in
/// a module that this may change. Reports an output that has no right start.
FailureOr<OutputPresets> planOutputs(func::FuncOp function,
                                     ArrayRef<unsigned> outputs);

} // namespace mlir::tile

#endif // TILE_TRANSFORMS_OUTPUTS_H
