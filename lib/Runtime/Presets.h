//===- Presets.h - Which outputs a call sets first --------------*- C++ -*-===//

#ifndef TILE_LIB_RUNTIME_PRESETS_H
#define TILE_LIB_RUNTIME_PRESETS_H

#include "Signature.h"
#include "Source.h"

namespace mlir::tile {

/// The result of `planOutputs`, as plain data.
class Presets {
public:
  static llvm::Expected<Presets> plan(Source &source,
                                      ArrayRef<unsigned> outputs);

  /// Fills in `call.presets`.
  llvm::Error select(Call &call) const;

  /// Records the first values on `lowered`, where they are hard to find again.
  void annotate(func::FuncOp lowered) const;

private:
  struct Output {
    Preset preset;
    // Positions in `conditions.guards`.
    std::optional<unsigned> isOverwritten;
    SmallVector<unsigned, 0> guards;
  };

  std::vector<Output> outputs;
  LaunchPlan conditions;
};

} // namespace mlir::tile

#endif // TILE_LIB_RUNTIME_PRESETS_H
