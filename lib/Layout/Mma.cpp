//===- Mma.cpp - The layouts that tensor cores work on --------------------===//

#include "tile/Layout/Mma.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/Support/MathExtras.h"

using namespace mlir;
using namespace mlir::tile;

static constexpr Digit kColumnPair = {2, 1, 1};
static constexpr Digit kRowPair = {2, 0, 8};
static constexpr std::array<Digit, 2> kLanes = {{{4, 1, 2}, {8, 0, 1}}};

std::optional<WarpPolicy> tile::parseWarpPolicy(StringRef name) {
  return llvm::StringSwitch<std::optional<WarpPolicy>>(name)
      .Case("square", WarpPolicy::Square)
      .Case("full_row", WarpPolicy::FullRow)
      .Case("full_col", WarpPolicy::FullCol)
      .Default(std::nullopt);
}

namespace {
/// A grid of warps, and the rectangle of each.
struct Split {
  /// Lower is better. Among equals, replicas beat padding, and then fewer warps
  /// along a row leave its reduction less to exchange.
  std::array<int64_t, 4> rank(WarpPolicy policy) const {
    if (policy == WarpPolicy::FullRow)
      return {rows, columns, down * across, across};
    if (policy == WarpPolicy::FullCol)
      return {columns, rows, down * across, across};
    return {rows * columns, rows + columns, down * across, across};
  }

  int64_t down, across;
  int64_t rows, columns;
};
} // namespace

Layout tile::getAccumulatorLayout(int64_t rows, int64_t columns, int64_t warps,
                                  WarpPolicy policy) {
  auto share = [](int64_t extent, int64_t among, int64_t unit) {
    return llvm::divideCeilSigned(extent, among * unit) * unit;
  };
  SmallVector<Split> splits;
  for (int64_t down = 1; down <= warps; ++down)
    for (int64_t across = 1; down * across <= warps; ++across)
      if (warps % (down * across) == 0)
        splits.push_back({down, across, share(rows, down, kMmaRows),
                          share(columns, across, kMmaColumns)});
  Split best = std::ranges::min(
      splits, {}, [&](const Split &split) { return split.rank(policy); });
  return {{kColumnPair,
           {best.columns / kMmaColumns, 1, kMmaColumns},
           kRowPair,
           {best.rows / kMmaRows, 0, kMmaRows}},
          Digits(kLanes.begin(), kLanes.end()),
          {{best.across, 1, best.columns},
           {best.down, 0, best.rows},
           Digit::replica(warps / (best.down * best.across))}};
}

bool tile::isAccumulatorLayout(const Layout &layout) {
  ArrayRef<Digit> registers = layout.getDigits(Level::Register);
  return llvm::equal(layout.getDigits(Level::Lane), kLanes) &&
         llvm::is_contained(registers, kColumnPair) &&
         llvm::any_of(registers, [](const Digit &digit) {
           return digit.dim == kRowPair.dim &&
                  digit.stride == kRowPair.stride && digit.radix % 2 == 0;
         });
}

Layout tile::getOperandALayout(const Layout &accumulator, int64_t k) {
  Layout rows = accumulator.project({0});
  Digits registers(rows.getDigits(Level::Register));
  registers.push_back(kColumnPair);
  registers.push_back({2 * llvm::divideCeilSigned(k, kMmaK), 1, 8});
  return {registers, Digits(kLanes.begin(), kLanes.end()),
          Digits(rows.getDigits(Level::Warp))};
}

int64_t tile::countMostWgmmaThreads(int64_t columns) {
  constexpr int64_t kRegisterFile = 64 << 10, kRegisterUnit = 8;
  // ptxas 13.0 asks for 26 besides the sums.
  constexpr int64_t kOtherRegisters = 32;
  int64_t sums = kWgmmaRows * columns / kWarpgroupThreads;
  return kRegisterFile /
         llvm::divideCeilSigned(sums + kOtherRegisters, kRegisterUnit) /
         kRegisterUnit;
}

std::optional<Layout> tile::getWarpgroupLayout(int64_t rows, int64_t columns,
                                               int64_t down, int64_t across) {
  if (rows % (down * kWgmmaRows) != 0 || columns % (across * kMmaColumns) != 0)
    return std::nullopt;
  rows /= down;
  columns /= across;
  if (columns > kMostWgmmaColumns ||
      down * across * kWarpgroupThreads > countMostWgmmaThreads(columns))
    return std::nullopt;
  return Layout(
      {kColumnPair,
       {columns / kMmaColumns, 1, kMmaColumns},
       kRowPair,
       {rows / kWgmmaRows, 0, kWgmmaRows}},
      Digits(kLanes.begin(), kLanes.end()),
      {{kWarpgroupWarps, 0, kMmaRows}, {across, 1, columns}, {down, 0, rows}});
}
