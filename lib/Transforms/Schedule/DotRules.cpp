//===- DotRules.cpp - The schedule of a fusion with products --------------===//
//
// A step along the sum takes a multiprocessor the longer of two times: that of
// its tensor cores, and that of bringing the operands from L2. So large tiles
// win, unless they leave multiprocessors idle in the last wave.
//
//===----------------------------------------------------------------------===//

#include "Schedule/DotRules.h"

#include "Schedule/Device.h"
#include "Schedule/Dots.h"
#include "Schedule/Faults.h"
#include "tile/Layout/Mma.h"

#include <cmath>

using namespace mlir;
using namespace mlir::tile;

namespace {
struct Tiling {
  int64_t rows, columns, threads;
};
} // namespace

static constexpr Tiling kWarpgroupTilings[] = {
    {128, 256, 256}, {128, 192, 256}, {128, 128, 256}, {128, 64, 256},
    {64, 256, 256},  {64, 128, 128},  {64, 64, 128},   {64, 32, 128}};
static constexpr Tiling kWarpTilings[] = {{128, 128, 128}, {64, 256, 256},
                                          {64, 128, 128},  {64, 64, 128},
                                          {64, 32, 128},   {16, 32, 128}};

static constexpr int64_t kDepth = 64, kMostStages = 6, kMostParts = 16;
static constexpr size_t kMostDots = 2;
/// Of a thread, for the products and for the operands beside them.
static constexpr int64_t kMostHeldBytes = 200 * kWordBytes;
/// What an extent with no bound is taken to be.
static constexpr double kUnbounded = 1 << 20;

// In cycles of one multiprocessor.
static constexpr double kOperandBytesPerCycle = 56;
static constexpr double kCyclesPerResult = 0.04;
static constexpr double kTileCycles = 400, kMergeCycles = 3000;
static constexpr double kLaunchCycles = 5000;

static double real(int64_t number) { return static_cast<double>(number); }

static double estimate(const FusedProblem::Dim &dim) {
  return ShapedType::isDynamic(dim.bound)
             ? kUnbounded
             : real(std::max<int64_t>(dim.bound, 1));
}

/// The dimensions of a tile's rows and columns, or kNoDim. Each operand gives
/// the nearest of its own that can fill a tile.
static std::array<int, 2> findSides(const FusedProblem &problem) {
  std::array sides = {kNoDim, kNoDim};
  auto fill = [&](int dim) {
    return std::min(estimate(problem.dims[dim]), real(kWgmmaRows));
  };
  for (auto [side, own] :
       llvm::zip_equal(sides, getOwnDims(problem.dots.front().second)))
    for (int dim : listDims(own))
      if (side == kNoDim || fill(dim) >= fill(side))
        side = dim;
  llvm::sort(sides);
  return sides;
}

static bool fitsRegisters(const FusedProblem &problem, const Tiling &tiling) {
  int64_t bytes = kWordBytes * std::ssize(problem.dots);
  for (const auto &[op, operand] : problem.operands)
    if (isa<LoadOp>(op) && operand.dims == problem.all)
      bytes += getStorageBytes(operand.root.getType());
  return tiling.rows * tiling.columns / tiling.threads * bytes <=
         kMostHeldBytes;
}

static bool needsWholeRows(const FusedProblem &problem) {
  return problem.row && !canSplitRows(problem);
}

static SmallVector<int64_t> getTile(const FusedProblem &problem,
                                    const Tiling &tiling) {
  SmallVector<int64_t> tile(problem.getRank(), 1);
  for (auto [side, extent] : llvm::zip_equal(
           findSides(problem), std::array{tiling.rows, tiling.columns}))
    if (side != kNoDim)
      tile[side] = extent;
  return tile;
}

/// With `spansRow`, only those that do. Otherwise there is at least one.
static SmallVector<Tiling> listTilings(const FusedProblem &problem,
                                       bool spansRow) {
  ArrayRef<Tiling> all = Architecture::of(problem.op).hasWarpgroups()
                             ? ArrayRef(kWarpgroupTilings)
                             : ArrayRef(kWarpTilings);
  auto tilings = llvm::filter_to_vector(all, [&](const Tiling &tiling) {
    return fitsRegisters(problem, tiling) &&
           (!spansRow || spans(problem, getTile(problem, tiling), problem.row));
  });
  if (tilings.empty() && !spansRow)
    tilings.push_back(all.back());
  return tilings;
}

bool tile::canSpanRowWithDots(const FusedProblem &problem) {
  return !listTilings(problem, /*spansRow=*/true).empty();
}

StringRef tile::findReasonToSpillDot(const FusedProblem &problem) {
  const FusionStructure &structure = problem.structure;
  std::array<DimSet, 2> sides = getOwnDims(problem.dots.front().second);
  for (const auto &[op, dot] : problem.dots)
    if (problem.getDims(op->getResult(0)) != problem.all ||
        !std::ranges::is_permutation(getOwnDims(dot), sides) ||
        problem.dots.size() > kMostDots)
      return "what follows cannot take the product tile by tile";
  if (problem.slots || problem.column || problem.selects() ||
      !structure.prefixes.empty() || !structure.locates.empty() ||
      (!llvm::has_single_bit(problem.row) &&
       llvm::any_of(structure.folds, std::mem_fn(&FoldLike::needsOrder))))
    return "only folds along one set of dimensions share a launch with a "
           "product";
  if (needsWholeRows(problem) && !canSpanRowWithDots(problem))
    return "the product's rows are too long to stay on chip until they are "
           "reduced";
  return "";
}

namespace {

/// A schedule, and the cycles that it takes.
struct Priced {
  Schedule schedule;
  double cycles;
  int64_t parts = 1;
};

class Chooser {
public:
  explicit Chooser(const FusedProblem &problem)
      : problem(problem), device(Device::of(problem.op)),
        multiprocessors(real(device.multiprocessors)) {
    for (const auto &[op, dot] : problem.dots)
      depth += estimate(dot.depth) /
               static_cast<double>(cast<DotOp>(op).getParts().value_or(1));
  }

  Priced choose(bool mayCutSums) {
    SmallVector<Tiling> tilings = listTilings(problem, needsWholeRows(problem));
    if (tilings.empty())
      tilings = listTilings(problem, /*spansRow=*/false);
    for (const Tiling &tiling : tilings) {
      addWhole(tiling);
      for (int64_t parts = 2; mayCutSums && parts <= kMostParts; ++parts)
        addCut(tiling, parts);
    }
    return std::ranges::min(found, {}, &Priced::cycles);
  }

private:
  double countTiles(const Schedule &schedule, DimSet dims) const {
    double tiles = 1;
    for (int dim : listDims(dims))
      tiles *=
          std::ceil(estimate(problem.dims[dim]) / real(schedule.tile[dim]));
    return tiles;
  }

  double countWaves(double items) const {
    return std::ceil(items / multiprocessors);
  }

  double getMemoryBytesPerCycle() const {
    return device.bytesPerMicrosecond / device.cyclesPerMicrosecond;
  }

  /// Of one tile. `uncached` of its lines come from memory, and not from L2.
  double price(const Tiling &tiling, double steps, double uncached = 0) const {
    double area = real(tiling.rows * tiling.columns);
    double multiplying = area / (device.hasWarpgroups() ? 2048 : 1024);
    double loading =
        std::max(2 * real(tiling.rows + tiling.columns) / kOperandBytesPerCycle,
                 2 * uncached * multiprocessors / getMemoryBytesPerCycle());
    return steps * (std::max(multiplying, loading) + 0.1 * loading) +
           kCyclesPerResult * area + kTileCycles;
  }

  Schedule start(const Tiling &tiling) const {
    Schedule schedule;
    schedule.tile = getTile(problem, tiling);
    schedule.threads = tiling.threads;
    schedule.depth = kDepth;
    int64_t stageBytes =
        2 * kDepth * (tiling.rows + tiling.columns) * std::ssize(problem.dots);
    // Without a producer, a second block hides the first one's waits.
    int64_t room = device.maxSharedBytes / (device.hasWarpgroups() ? 1 : 2);
    schedule.stages = std::clamp<int64_t>(room / stageBytes, 2, kMostStages);
    schedule.blocks = device.hasWarpgroups() ? device.multiprocessors : 0;
    // Unless L2 keeps all of the second operand, the blocks that run together
    // cover about a square.
    int across = findSides(problem).back();
    if (across != kNoDim && 2 * estimate(problem.dims[across]) * depth >
                                real(device.cacheBytes) / 4)
      schedule.band = ceilToPower(std::llround(std::sqrt(
          multiprocessors * real(tiling.columns) / real(tiling.rows))));
    return schedule;
  }

  void addWhole(const Tiling &tiling) {
    Schedule schedule = start(tiling);
    double groups = countTiles(schedule, problem.all & ~problem.row);
    if (!problem.row || spans(problem, schedule.tile, problem.row)) {
      schedule.strategy =
          problem.row ? Strategy::Persistent : Strategy::Elementwise;
      if (problem.row)
        schedule.band = 1;
      found.push_back({schedule, countWaves(groups) * price(tiling, depth)});
      return;
    }
    // A block that goes along the row reads its own operand again for each
    // tile.
    double tiles = countTiles(schedule, problem.row);
    auto priceTile = [&](double parts) {
      double held = std::max(multiprocessors / parts, real(schedule.band)) *
                    real(tiling.rows) * depth * 2;
      return price(tiling, depth,
                   held > 0.4 * real(device.cacheBytes) ? real(tiling.rows)
                                                        : 0);
    };
    Schedule looped = schedule;
    looped.band = 1;
    found.push_back({looped, countWaves(groups) * tiles * priceTile(1)});
    if (!canSplitRows(problem))
      return;
    schedule.strategy = Strategy::Split;
    schedule.splitDim = llvm::countr_zero(problem.row);
    schedule.mostBlocks = kMostItems;
    for (; real(schedule.steps) < tiles;
         schedule.steps += 1 + schedule.steps / 32) {
      double parts = std::ceil(tiles / real(schedule.steps));
      if (groups * parts <= kMostItems)
        found.push_back(
            {schedule,
             countWaves(groups * parts) *
                 (std::ceil(tiles / parts) * priceTile(parts) + kMergeCycles)});
    }
  }

  /// The parts go through memory, and a second launch adds them.
  void addCut(const Tiling &tiling, int64_t parts) {
    Schedule schedule = start(tiling);
    double tiles = real(parts) * countTiles(schedule, problem.all);
    double bytes = 2 * tiles *
                   real(tiling.rows * tiling.columns * kWordBytes *
                        std::ssize(problem.dots));
    if (tiles <= multiprocessors)
      found.push_back({schedule,
                       price(tiling, depth / real(parts)) + kLaunchCycles +
                           bytes / getMemoryBytesPerCycle(),
                       parts});
  }

  /// It bounds the workspace of the states.
  static constexpr int64_t kMostItems = 16384;

  const FusedProblem &problem;
  Device device;
  double multiprocessors;
  /// Of all the sums together.
  double depth = 0;
  SmallVector<Priced, 0> found;
};

} // namespace

int64_t tile::countDotParts(const FusedProblem &problem) {
  bool isCut = llvm::any_of(problem.structure.dots,
                            [](DotOp op) { return op.getPart() != nullptr; });
  return Chooser(problem).choose(/*mayCutSums=*/!isCut).parts;
}

Schedule tile::chooseDotSchedule(const FusedProblem &problem) {
  return Chooser(problem).choose(/*mayCutSums=*/false).schedule;
}

StringRef tile::findDotFault(const FusedProblem &problem,
                             const Schedule &schedule) {
  if (schedule.depth == 0 || schedule.cluster > 1 || schedule.piece > 0 ||
      schedule.lookahead > 0 || problem.slots || problem.selects() ||
      schedule.strategy == Strategy::LookBack)
    return "a product needs a 'depth', and takes no cluster, 'piece', "
           "'lookahead', look-back, segments or selection";
  DimSet wide = 0;
  for (auto [dim, extent] : llvm::enumerate(schedule.tile))
    wide |= extent > 1 ? getDimSet(dim) : 0;
  for (const auto &[op, dot] : problem.dots) {
    auto [rows, columns] = getOwnDims(dot);
    if (llvm::popcount(wide & rows) > 1 || llvm::popcount(wide & columns) > 1 ||
        (wide & problem.getDims(op->getResult(0)) & ~rows & ~columns))
      return "a product's tile is over 1 along at most one dimension of each "
             "operand's own";
  }
  return "";
}
