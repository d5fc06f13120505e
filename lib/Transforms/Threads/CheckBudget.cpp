//===- CheckBudget.cpp - tile-check-budget --------------------------------===//

#include "Launches.h"
#include "PassOrder.h"
#include "tile/Analysis/Lifetimes.h"
#include "tile/Dialect/Annotations.h"
#include "tile/Dialect/Architecture.h"
#include "tile/Dialect/Limits.h"

namespace mlir::tile {
#define GEN_PASS_DEF_CHECKBUDGETPASS
#include "tile/Transforms/Passes.h.inc"
} // namespace mlir::tile

using namespace mlir;
using namespace mlir::tile;

static LogicalResult listBuffers(InFlightDiagnostic diagnostic,
                                 ArrayRef<Lifetime> buffers) {
  for (Lifetime buffer : buffers)
    diagnostic.attachNote(buffer.alloc.getLoc())
        << "'" << getBufferName(buffer.alloc) << "' takes "
        << getAllocatedBytes(buffer.alloc) << " bytes";
  return diagnostic;
}

static LogicalResult checkSharedMemory(LaunchOp launch) {
  auto total = launch->getAttrOfType<IntegerAttr>(kSharedBytesAttr);
  if (!total)
    return emitNeedsPass(launch, "tile-allocate-shared");
  Architecture target = Architecture::of(launch);
  if (total.getInt() <= target.maxSharedBytes)
    return success();
  return listBuffers(launch.emitError()
                         << "a block needs " << total.getInt()
                         << " bytes of shared memory, but " << target.name
                         << " has " << target.maxSharedBytes,
                     getLifetimes(launch, Scope::Shared));
}

static LogicalResult checkRegisters(LaunchOp launch) {
  SmallVector<Lifetime> buffers = getLifetimes(launch, Scope::Private);
  SmallVector<std::pair<int64_t, int64_t>> changes;
  for (Lifetime &buffer : buffers) {
    changes.emplace_back(buffer.first, getAllocatedBytes(buffer.alloc));
    changes.emplace_back(buffer.last + 1, -getAllocatedBytes(buffer.alloc));
  }
  llvm::sort(changes);
  int64_t held = 0, most = 0, peak = 0;
  for (auto [position, bytes] : changes) {
    held += bytes;
    if (held > most)
      std::tie(most, peak) = std::pair(held, position);
  }
  if (most <= kMaxThreadBytes)
    return success();

  llvm::erase_if(
      buffers, [&](const Lifetime &it) { return !it.meets({{}, peak, peak}); });
  return listBuffers(launch.emitError()
                         << "each thread would hold " << most
                         << " bytes at once, but has " << kMaxThreadBytes
                         << " in its registers and spills; use smaller "
                            "fragments or more threads",
                     buffers);
}

namespace {
struct CheckBudget : tile::impl::CheckBudgetPassBase<CheckBudget> {
  void runOnOperation() override {
    markAllAnalysesPreserved();
    auto check = [](LaunchOp launch) {
      return success(succeeded(checkDistributed(launch)) &&
                     succeeded(checkSharedMemory(launch)) &&
                     succeeded(checkRegisters(launch)));
    };
    if (failed(forEachLaunch(getOperation(), check)))
      signalPassFailure();
  }
};
} // namespace
