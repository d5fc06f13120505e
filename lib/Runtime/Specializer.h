//===- Specializer.h - What a call adds to the declarations -----*- C++ -*-===//

#ifndef TILE_LIB_RUNTIME_SPECIALIZER_H
#define TILE_LIB_RUNTIME_SPECIALIZER_H

#include "Signature.h"
#include "StreamedPairs.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "tile/Dialect/Annotations.h"
#include "tile/Dialect/Limits.h"

namespace mlir::tile {

/// The extents that one variant serves.
struct SizeClass {
  bool operator==(const SizeClass &) const = default;

  /// 0 where they have no such limit.
  uint32_t least = 0, most = 0;
};

/// How an array differs from what its function was compiled for. It is coarse,
/// since each distinct value costs a compilation.
struct Traits {
  bool operator==(const Traits &) const = default;

  uint8_t alignment = kMaxAccessBytes;
  bool overlaps = false;
  /// The extent of the dimension with stride 1 is a multiple of this.
  uint8_t extentMultiple = 1;
  /// A bit for each stride that is a multiple of the widest access.
  uint32_t wholeStrides = 0;
  std::array<SizeClass, kMaxRank> sizeClasses = {};
};

/// The traits of each argument: what picks a variant of a kernel.
using Specialization = SmallVector<Traits, 8>;

/// Settles alignment, multiples and overlap. What the program declares is
/// checked; what it leaves open is observed, for a variant to be compiled on.
class Specializer {
public:
  /// In a function that `isLowered` already, nothing is left open.
  Specializer(func::FuncOp source, ArrayRef<PlanArgument> parameters,
              bool isLowered);

  llvm::Error observe(const Call &call, Specialization &specialization) const;

  /// Declares the traits on `copy`, a copy of the source function.
  void apply(ArrayRef<Traits> specialization, func::FuncOp copy) const;

private:
  /// What an argument does not declare, and code could gain from knowing.
  struct Open {
    bool alignment = false;
    bool isFused = false;
    /// The dimension of Traits::extentMultiple.
    std::optional<unsigned> extent;
    /// A bit for each stride.
    uint32_t strides = 0;
    /// For each dimension, how many bits apart its size classes lie, or 0.
    std::array<uint8_t, kMaxRank> classSteps = {};
  };

  void findLengths();
  void mergeShortLengths(const Call &call,
                         Specialization &specialization) const;
  int64_t getMultiple(ArrayRef<Traits> specialization, unsigned index,
                      unsigned dim) const;
  llvm::Error observeArray(unsigned index, const BoundArgument &array,
                           Traits &traits) const;
  llvm::Error observeOverlap(const Call &call,
                             Specialization &specialization) const;

  ArrayRef<PlanArgument> parameters;
  SmallVector<Open> open;
  /// The arguments and dimensions whose extent is the length of some row.
  SmallVector<std::pair<unsigned, unsigned>> lengths;
  SmallVector<StreamedPair, 1> streamed;
  bool isLowered;
  /// Whether it has matrix products.
  bool multiplies;
};

} // namespace mlir::tile

#endif // TILE_LIB_RUNTIME_SPECIALIZER_H
