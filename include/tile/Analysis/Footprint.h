//===- Footprint.h - The elements that a loop accumulates into --*- C++ -*-===//

#ifndef TILE_ANALYSIS_FOOTPRINT_H
#define TILE_ANALYSIS_FOOTPRINT_H

#include "tile/Analysis/LinearReader.h"
#include "tile/Dialect/Uniformity.h"

namespace mlir::tile {

enum class FootprintStatus : uint8_t {
  /// There is a layout, and there are byte costs.
  Exact,
  /// An output axis has only a bound on its count: byte costs, but no layout.
  ConservativeBound,
  Unsupported,
};

/// Packs addresses, which are row-major offsets into an accumulator, into slots
/// without gaps. With the axes (1, 2) and (32, 2), the offsets 0, 1, 32 and 33
/// from the base take the slots 0 to 3.
struct DenseLayout {
  struct Axis {
    bool operator==(const Axis &) const = default;
    /// kDynamic if it spans a dynamic extent.
    int64_t stride;
    int64_t count;
  };

  int64_t getSlotCount() const;
  /// These count offsets from the base, and need static strides.
  std::optional<int64_t> pack(int64_t offset) const;
  int64_t unpack(int64_t slot) const;

  /// The lowest address. Unknown if it spans a dynamic extent.
  std::optional<LinearForm> base = LinearForm();
  /// The smallest stride first.
  SmallVector<Axis, 2> axes;
};

/// Of one `tile.accumulate`, over one run of a nest around it.
struct Footprint {
  /// An induction variable that the index moves with.
  struct Axis {
    /// An index of the parallel loop, a serial induction variable, or the
    /// thread's number.
    Value iv;
    /// How many values it takes, or a bound on that.
    int64_t count;
  };

  /// `nest` is a loop around `op`, or its statement.
  static Footprint get(AccumulateOp op, Operation *nest,
                       const Uniformity &uniformity);

  bool isExact() const { return status == FootprintStatus::Exact; }
  /// Marks it as unsupported.
  void refuse(const Twine &reason);

  FootprintStatus status = FootprintStatus::Exact;
  /// Why it is not exact, and what to write instead.
  std::string diagnostic;
  /// The largest stride first.
  SmallVector<Axis, 2> axes;
  std::optional<DenseLayout> layout;
  /// Whether the index uses an induction variable of the nest, even one with
  /// one value.
  bool isMultiOutput = false;
};

} // namespace mlir::tile

#endif // TILE_ANALYSIS_FOOTPRINT_H
