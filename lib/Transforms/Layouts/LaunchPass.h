//===- LaunchPass.h - A pass that takes one launch at a time ----*- C++ -*-===//

#ifndef TILE_LIB_TRANSFORMS_LAYOUTS_LAUNCHPASS_H
#define TILE_LIB_TRANSFORMS_LAYOUTS_LAUNCHPASS_H

#include "Launches.h"

namespace mlir::tile {

template <typename Base>
class LaunchPass : public Base {
public:
  using Base::Base;

protected:
  /// Gives whether the IR may have changed.
  virtual FailureOr<bool> runOnLaunch(LaunchOp launch) = 0;

private:
  void runOnOperation() final {
    bool changed = false;
    auto run = [&](LaunchOp launch) {
      FailureOr<bool> result = runOnLaunch(launch);
      changed |= result.value_or(false);
      return LogicalResult(result);
    };
    if (failed(forEachLaunch(this->getOperation(), run)))
      return this->signalPassFailure();
    // Most of these passes find nothing to do, and this spares the verifier.
    if (!changed)
      this->markAllAnalysesPreserved();
  }
};

} // namespace mlir::tile

#endif // TILE_LIB_TRANSFORMS_LAYOUTS_LAUNCHPASS_H
