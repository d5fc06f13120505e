//===- Layout.cpp - Which thread holds which element ----------------------===//

#include "tile/Layout/Layout.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::tile;

static Digits merge(ArrayRef<Digit> digits) {
  Digits merged;
  for (Digit digit : digits) {
    if (digit.radix == 1)
      continue;
    if (!merged.empty() && merged.back().dim == digit.dim &&
        merged.back().stride * merged.back().radix == digit.stride)
      merged.back().radix *= digit.radix;
    else
      merged.push_back(digit);
  }
  return merged;
}

static bool isFasterInRowMajor(const Digit &a, const Digit &b) {
  return a.dim != b.dim ? a.dim > b.dim : a.stride < b.stride;
}

template <typename Predicate>
static int64_t multiplyRadices(ArrayRef<Digit> digits, Predicate counts) {
  int64_t product = 1;
  for (const Digit &digit : digits)
    if (counts(digit))
      product *= digit.radix;
  return product;
}

Layout::Layout(Digits registers, Digits lanes, Digits warps, Digits blocks) {
  llvm::sort(registers, isFasterInRowMajor);
  digits = {merge(registers), merge(lanes), merge(warps), merge(blocks)};
}

Layout Layout::getReplicated(int64_t warps, int64_t blocks) {
  return {{},
          {Digit::replica(kWarpSize)},
          {Digit::replica(warps)},
          {Digit::replica(blocks)}};
}

llvm::Error Layout::verify() const {
  if (getCount(Level::Lane) != kWarpSize)
    return llvm::createStringError(
        llvm::formatv("the lanes' radices must multiply to {0}, but give {1}",
                      kWarpSize, getCount(Level::Lane)));
  if (llvm::any_of(getDigits(Level::Register), std::mem_fn(&Digit::isReplica)))
    return llvm::createStringError("registers cannot be replicas");

  SmallVector<PlacedDigit> sorted = getPlacedDigits();
  llvm::erase_if(sorted, std::mem_fn(&Digit::isReplica));
  llvm::sort(sorted, isFasterInRowMajor);
  Digit last = Digit::replica(1);
  for (const Digit &digit : sorted) {
    int64_t expected = digit.dim == last.dim ? last.stride * last.radix : 1;
    if (digit.stride != expected)
      return llvm::createStringError(llvm::formatv(
          "the digits of d{0} must count without a gap or an overlap: expected "
          "stride {1}, but found {2}",
          digit.dim, expected, digit.stride));
    last = digit;
  }
  return llvm::Error::success();
}

bool Layout::covers(ArrayRef<int64_t> shape) const {
  for (ArrayRef<Digit> level : digits)
    for (const Digit &digit : level)
      if (digit.dim >= static_cast<int>(shape.size()))
        return false;
  for (auto [dim, extent] : llvm::enumerate(shape))
    if (getCoverage(dim) < extent)
      return false;
  return true;
}

int64_t Layout::getCount(Level level) const {
  return multiplyRadices(getDigits(level), [](Digit) { return true; });
}

bool Layout::spansBlocks() const {
  return !llvm::all_of(getDigits(Level::Block), std::mem_fn(&Digit::isReplica));
}

SmallVector<PlacedDigit> Layout::getPlacedDigits() const {
  SmallVector<PlacedDigit> placed;
  int64_t unit = 1;
  for (Level level : kLevels) {
    if (level == Level::Lane)
      unit = 1;
    for (const Digit &digit : getDigits(level)) {
      placed.push_back({digit, level, unit});
      unit *= digit.radix;
    }
  }
  return placed;
}

int64_t Layout::getCoverage(int dim) const {
  int64_t coverage = 1;
  for (ArrayRef<Digit> level : digits)
    coverage *= multiplyRadices(level, [&](Digit d) { return d.dim == dim; });
  return coverage;
}

int64_t Layout::getLocalExtent(int dim) const {
  return multiplyRadices(getDigits(Level::Register),
                         [&](Digit digit) { return digit.dim == dim; });
}

int64_t Layout::getLocalStride(int dim) const {
  return multiplyRadices(getDigits(Level::Register),
                         [&](Digit digit) { return digit.dim > dim; });
}

int64_t Layout::getRunLength(int dim) const {
  return multiplyRadices(getDigits(Level::Register), [&](Digit digit) {
    return digit.dim == dim && digit.stride == 1;
  });
}

Fields Layout::getThreadFields(int dim) const {
  Fields fields;
  for (const PlacedDigit &digit : getPlacedDigits())
    if (digit.level != Level::Register && digit.dim == dim)
      fields.add({digit.unit, digit.radix, digit.stride});
  return fields;
}

Fields Layout::getWarpFields(int dim) const {
  Fields fields;
  for (const PlacedDigit &digit : getPlacedDigits())
    if (digit.dim == dim && digit.level >= Level::Warp)
      fields.add({digit.unit, digit.radix, digit.stride});
  return fields;
}

int64_t Layout::getWarpSpan(int dim) const {
  int64_t span = 1;
  for (const PlacedDigit &digit : getPlacedDigits())
    if (digit.dim == dim && digit.level < Level::Warp)
      span += (digit.radix - 1) * digit.stride;
  return span;
}

Fields Layout::getLocalFields(int dim) const {
  Fields fields;
  for (const Digit &digit : getDigits(Level::Register))
    if (digit.dim == dim)
      fields.add({fields.getCount(), digit.radix, digit.stride});
  return fields;
}

Fields Layout::getReplicaFields() const {
  Fields fields;
  for (const PlacedDigit &digit : getPlacedDigits())
    if (digit.isReplica())
      fields.addDense(digit.unit, digit.radix);
  return fields;
}

static Digit projectDigit(Digit digit, ArrayRef<int> dims) {
  const int *found = llvm::find(dims, digit.dim);
  if (digit.isReplica() || found == dims.end())
    return Digit::replica(digit.radix);
  return {digit.radix, static_cast<int>(found - dims.begin()), digit.stride};
}

Layout Layout::project(ArrayRef<int> dims) const {
  auto projectLevel = [&](Level level) {
    Digits projected;
    for (const Digit &digit : getDigits(level))
      projected.push_back(projectDigit(digit, dims));
    return projected;
  };
  Digits registers = projectLevel(Level::Register);
  llvm::erase_if(registers, std::mem_fn(&Digit::isReplica));
  return {registers, projectLevel(Level::Lane), projectLevel(Level::Warp),
          projectLevel(Level::Block)};
}

Layout Layout::projectScattered(ArrayRef<int> dims) const {
  Layout projected = project(dims);
  Digits registers(projected.getDigits(Level::Register));

  // From the highest lane bit down, each reduced bit takes over the highest bit
  // of the register's number.
  Digits lanes;
  for (const Digit &digit : llvm::reverse(getDigits(Level::Lane))) {
    Digit kept = projectDigit(digit, dims);
    bool isReduced = kept.isReplica() && !digit.isReplica();
    while (isReduced && kept.radix > 1 && !registers.empty() &&
           registers.back().radix % 2 == 0) {
      Digit &top = registers.back();
      top.radix /= 2;
      kept.radix /= 2;
      lanes.push_back({2, top.dim, top.stride * top.radix});
      if (top.radix == 1)
        registers.pop_back();
    }
    lanes.push_back(kept);
  }
  std::ranges::reverse(lanes);
  return {registers, lanes, Digits(projected.getDigits(Level::Warp)),
          Digits(projected.getDigits(Level::Block))};
}

Layout Layout::withLocalDim(int dim, int64_t extent) const {
  Digits registers(getDigits(Level::Register));
  registers.push_back({extent, dim, 1});
  return {registers, digits[1], digits[2], digits[3]};
}

Layout Layout::withBlocks(Digits blocks) const {
  return {digits[0], digits[1], digits[2], std::move(blocks)};
}

Layout Layout::inOneBlock() const {
  Digits registers(getDigits(Level::Register));
  llvm::append_range(registers, getDigits(Level::Block));
  llvm::erase_if(registers, std::mem_fn(&Digit::isReplica));
  return {registers, digits[1], digits[2]};
}

/// Adds the digits of `shape` that count `radix` steps of `stride` elements.
static bool splitAcross(ArrayRef<int64_t> shape, int64_t radix, int64_t stride,
                        Digits &digits) {
  int64_t unit = 1;
  for (int dim = shape.size() - 1; radix > 1; unit *= shape[dim--]) {
    int64_t end = unit * shape[dim];
    if (stride >= end)
      continue;
    int64_t piece = std::min(radix, end / stride);
    if (stride % unit != 0 || end % (stride * piece) != 0 || radix % piece != 0)
      return false;
    digits.push_back({piece, dim, stride / unit});
    radix /= piece;
    stride *= piece;
  }
  return true;
}

std::optional<Layout> Layout::reshape(ArrayRef<int64_t> from,
                                      ArrayRef<int64_t> to) const {
  if (from == to)
    return *this;
  SmallVector<int64_t> units(from.size());
  int64_t unit = 1;
  for (int dim = from.size() - 1; dim >= 0; unit *= from[dim--]) {
    if (getCoverage(dim) != from[dim])
      return std::nullopt;
    units[dim] = unit;
  }
  std::array<Digits, kLevels.size()> reshaped;
  for (auto [level, result] : llvm::zip_equal(digits, reshaped)) {
    for (const Digit &digit : level) {
      if (digit.isReplica())
        result.push_back(digit);
      else if (!splitAcross(to, digit.radix, digit.stride * units[digit.dim],
                            result))
        return std::nullopt;
    }
  }
  return Layout(reshaped[0], reshaped[1], reshaped[2], reshaped[3]);
}

StringRef tile::getLevelName(Level level) {
  constexpr std::array names = {"registers", "lanes", "warps", "blocks"};
  return names[static_cast<int>(level)];
}

llvm::hash_code tile::hash_value(const Layout &layout) {
  llvm::hash_code hash = 0;
  for (Level level : kLevels)
    for (const Digit &digit : layout.getDigits(level))
      hash =
          llvm::hash_combine(hash, level, digit.radix, digit.dim, digit.stride);
  return hash;
}

raw_ostream &tile::operator<<(raw_ostream &os, const Layout &layout) {
  ArrayRef<Level> levels =
      ArrayRef(kLevels).drop_back(layout.getDigits(Level::Block).empty());
  llvm::interleaveComma(levels, os, [&](Level level) {
    os << getLevelName(level) << " [";
    llvm::interleaveComma(layout.getDigits(level), os, [&](Digit digit) {
      if (digit.isReplica())
        os << llvm::formatv("({0}, replica)", digit.radix);
      else
        os << llvm::formatv("({0}, d{1}, {2})", digit.radix, digit.dim,
                            digit.stride);
    });
    os << "]";
  });
  return os;
}
