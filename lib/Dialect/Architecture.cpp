//===- Architecture.cpp - The GPUs we compile for -------------------------===//

#include "tile/Dialect/Architecture.h"

#include "mlir/IR/Operation.h"
#include "tile/Dialect/Annotations.h"
#include "tile/Dialect/CallAnnotations.h"
#include "tile/Dialect/Limits.h"
#include "tile/Dialect/Ops.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace mlir::tile;

static constexpr int64_t kKiB = 1024, kMiB = kKiB * kKiB;
/// Only the H100's rate is measured. The others are 93% of their data sheets'.
static constexpr Architecture kArchitectures[] = {
    {"sm_80", 80, 163 * kKiB, 2048, 108, 40 * kMiB, 1.90e6, 1410},   // A100
    {"sm_86", 86, 99 * kKiB, 1536, 82, 6 * kMiB, 0.87e6, 1695},      // RTX 3090
    {"sm_87", 87, 163 * kKiB, 1536, 16, 4 * kMiB, 0.19e6, 1300},     // AGX Orin
    {"sm_89", 89, 99 * kKiB, 1536, 128, 72 * kMiB, 0.94e6, 2520},    // RTX 4090
    {"sm_90", 90, 227 * kKiB, 2048, 132, 50 * kMiB, 3.13e6, 1980},   // H100
    {"sm_100", 100, 227 * kKiB, 2048, 148, 126 * kMiB, 7.1e6, 1965}, // B200
    {"sm_103", 103, 227 * kKiB, 2048, 148, 126 * kMiB, 7.1e6, 1965}, // B300
    {"sm_110", 110, 227 * kKiB, 1536, 20, 32 * kMiB, 0.25e6, 1570},  // Thor
    {"sm_120", 120, 99 * kKiB, 1536, 170, 96 * kMiB, 1.67e6, 2410},  // RTX 5090
    {"sm_121", 121, 99 * kKiB, 1536, 48, 24 * kMiB, 0.25e6, 2500},   // GB10
};

llvm::Expected<Architecture> Architecture::parse(StringRef name) {
  SmallVector<StringRef> known;
  for (const Architecture &architecture : kArchitectures) {
    if (architecture.name == name)
      return architecture;
    known.push_back(architecture.name);
  }
  return llvm::createStringError("unsupported architecture '" + name +
                                 "'; expected one of " +
                                 llvm::join(known, ", "));
}

Architecture Architecture::of(Operation *op) {
  StringRef name;
  bool isPortable = false;
  for (; op; op = op->getParentOp()) {
    if (auto own = op->getAttrOfType<StringAttr>(kArchAttr);
        own && name.empty())
      name = own;
    isPortable |= op->hasAttr(kPortableAttr);
  }
  Architecture arch =
      llvm::cantFail(parse(name.empty() ? StringRef(kDefaultArch) : name),
                     "the verifier checks the name");
  arch.isPortable = isPortable;
  return arch;
}

StringRef tile::getInstructionSet(Operation *module) {
  WalkResult walk = module->walk([](Operation *op) {
    return isa<WgmmaOp, WgmmaFenceOp, WgmmaWaitOp, SetRegistersOp>(op)
               ? WalkResult::interrupt()
               : WalkResult::advance();
  });
  return walk.wasInterrupted() ? "sm_90a" : Architecture::of(module).name;
}

/// Only the largest GPUs of a generation take more than the portable 8.
int64_t Architecture::getLargestCluster() const {
  if (!hasClusters())
    return 1;
  return llvm::is_contained({90, 100, 103}, sm) ? kMaxClusterSize
                                                : kPortableClusterSize;
}
