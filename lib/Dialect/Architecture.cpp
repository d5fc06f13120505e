//===- Architecture.cpp - The GPUs we compile for -------------------------===//

#include "tile/Dialect/Architecture.h"

#include "mlir/IR/Operation.h"
#include "tile/Dialect/Annotations.h"
#include "tile/Dialect/Limits.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace mlir::tile;

static constexpr int64_t kKiB = 1024;
static constexpr Architecture kArchitectures[] = {
    {"sm_80", 80, 163 * kKiB},   {"sm_86", 86, 99 * kKiB},
    {"sm_87", 87, 163 * kKiB},   {"sm_89", 89, 99 * kKiB},
    {"sm_90", 90, 227 * kKiB},   {"sm_100", 100, 227 * kKiB},
    {"sm_103", 103, 227 * kKiB}, {"sm_110", 110, 227 * kKiB},
    {"sm_120", 120, 99 * kKiB},  {"sm_121", 121, 99 * kKiB},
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
  for (; op; op = op->getParentOp())
    if (auto name = op->getAttrOfType<StringAttr>(kArchAttr))
      return llvm::cantFail(parse(name), "the verifier checks the name");
  return llvm::cantFail(parse(kDefaultArch));
}

/// Only the largest GPUs of a generation take more than the portable 8.
int64_t Architecture::getLargestCluster() const {
  if (!hasClusters())
    return 1;
  return llvm::is_contained({90, 100, 103}, sm) ? kMaxClusterSize
                                                : kPortableClusterSize;
}
