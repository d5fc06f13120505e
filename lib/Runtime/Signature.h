//===- Signature.h - Checks a call against a function -----------*- C++ -*-===//

#ifndef TILE_LIB_RUNTIME_SIGNATURE_H
#define TILE_LIB_RUNTIME_SIGNATURE_H

#include "tile/Runtime/Kernel.h"
#include "llvm/Support/FormatVariadic.h"

namespace mlir::tile {

/// An argument that has passed its checks.
struct BoundArgument {
  /// An array's address, a float's bits, or an integer widened to 64 bits.
  uint64_t bits = 0;
  ArrayRef<int64_t> shape;
  /// A stride that no access uses is replaced by one that fits the type.
  SmallVector<int64_t, 6> strides;
  /// From the first element to the end of the last; 0 if there is none.
  uint64_t bytes = 0;
};

/// Compares whole ranges, so arrays that interleave count as overlapping.
inline bool mayOverlap(const BoundArgument &a, const BoundArgument &b) {
  return a.bytes && b.bytes && a.bits < b.bits + b.bytes &&
         b.bits < a.bits + a.bytes;
}

/// What a call sets each element of an output to, before its launches.
struct Preset {
  unsigned argument = 0;
  uint64_t bits = 0;
  /// The program has no use for the value, which only hides old memory.
  bool isUndefined = false;
};

struct Call {
  /// For LaunchPlan::evaluate.
  SmallVector<ArgumentValue, 8> getValues() const {
    SmallVector<ArgumentValue, 8> values;
    for (const BoundArgument &argument : arguments)
      values.push_back({static_cast<int64_t>(argument.bits), argument.shape,
                        argument.strides});
    return values;
  }

  SmallVector<BoundArgument, 8> arguments;
  SmallVector<Preset, 2> presets;
  /// Inputs of which the launches read a copy.
  SmallVector<unsigned, 2> snapshots;
  /// An array and a written one that overlap in part, with no such remedy.
  SmallVector<std::pair<unsigned, unsigned>, 1> conflicts;
  int device = kHostDevice;
  Backend backend = Backend::Sim;
};

/// What a function declares, in a form that a call can be checked against
/// quickly and from any thread. Alignment and overlap are Specializer's.
class Signature {
public:
  Signature() = default;
  Signature(StringRef name, ArrayRef<PlanArgument> arguments);
  explicit Signature(const LaunchPlan &plan);

  StringRef getName() const { return name; }
  ArrayRef<PlanArgument> getParameters() const { return parameters; }

  llvm::Error bind(ArrayRef<Argument> arguments, std::optional<Backend> backend,
                   Call &call) const;

  llvm::Expected<SmallVector<int64_t>>
  inferShape(unsigned index, ArrayRef<Argument> arguments) const;

private:
  /// The first extent that a call gives to a name of `tile.dims`.
  struct NamedExtent {
    int64_t extent = 0;
    const PlanArgument *source = nullptr;
  };
  using NamedExtents = SmallVector<NamedExtent, 8>;

  static constexpr int kUnnamed = -1;

  llvm::Error checkCount(size_t count) const;
  llvm::Error checkShape(unsigned index, const Argument &argument,
                         NamedExtents &named) const;
  llvm::Expected<int64_t> computeExtent(const PlanExtent &extent,
                                        ArrayRef<Argument> arguments) const;
  llvm::Error placeCall(ArrayRef<Argument> arguments,
                        std::optional<Backend> backend, Call &call) const;

  std::string name;
  SmallVector<PlanArgument, 0> parameters;
  /// For each dimension of each parameter, its place in NamedExtents.
  SmallVector<SmallVector<int>> dimNames;
  unsigned numDimNames = 0;
  /// Empty unless it computes the extents of results.
  LaunchPlan plan;
};

/// "argument 'x': <message>", with llvm::formatv's placeholders.
template <typename Class = ArgumentValueError, typename... Values>
llvm::Error refuse(const PlanArgument &parameter, const char *message,
                   Values... values) {
  return llvm::make_error<Class>("argument '" + parameter.name + "': " +
                                 llvm::formatv(message, values...).str());
}

} // namespace mlir::tile

#endif // TILE_LIB_RUNTIME_SIGNATURE_H
