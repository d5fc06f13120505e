//===- Architecture.h - The GPUs we compile for -----------------*- C++ -*-===//

#ifndef TILE_DIALECT_ARCHITECTURE_H
#define TILE_DIALECT_ARCHITECTURE_H

#include "mlir/Support/LLVM.h"
#include "llvm/ADT/StringRef.h"
#include "llvm/Support/Error.h"

namespace mlir {
class Operation;
} // namespace mlir

namespace mlir::tile {

constexpr StringLiteral kDefaultArch = "sm_90";

/// The units in which every target caches global memory.
constexpr int64_t kSectorBytes = 32;
constexpr int64_t kLineBytes = 128;

struct Architecture {
  /// Looks up a name such as "sm_90". The error lists the known ones.
  static llvm::Expected<Architecture> parse(StringRef name);
  /// The target of the module that is or holds `op`.
  static Architecture of(Operation *op);

  bool hasClusters() const { return sm >= 90; }
  /// Whether wgmma and TMA are to be used.
  bool hasWarpgroups() const { return sm == 90 && !isPortable; }
  /// In blocks; 1 where there are no clusters.
  int64_t getLargestCluster() const;

  StringRef name;
  /// Ten times the compute capability.
  int sm;
  /// The most shared memory that one block can take.
  int64_t maxSharedBytes;
  /// The most that a multiprocessor runs at once.
  int64_t residentThreads;

  // These describe its best-known GPU.
  int64_t multiprocessors;
  int64_t cacheBytes;
  /// What its memory delivers to a kernel that only reads.
  double bytesPerMicrosecond;
  double cyclesPerMicrosecond;

  /// See `kPortableAttr`.
  bool isPortable = false;
};

/// What NVIDIA's tools are to compile a module's thread IR for: its target, or
/// "sm_90a" if it has instructions that only that has.
StringRef getInstructionSet(Operation *module);

} // namespace mlir::tile

#endif // TILE_DIALECT_ARCHITECTURE_H
