//===- Rules.cpp - From a problem's shape to its schedule -----------------===//

#include "Schedule/Rules.h"

#include "Schedule/Device.h"
#include "Schedule/LookBack.h"
#include "tile/Dialect/Annotations.h"
#include "tile/Dialect/Architecture.h"
#include "tile/Dialect/IndexAnalysis.h"
#include "tile/Dialect/Limits.h"

using namespace mlir;
using namespace mlir::tile;

/// The size that every GPU with clusters allows.
static constexpr int64_t kClusterSize = 8;
static constexpr int64_t kMostClusterBytes = 512 << 10;
static constexpr int64_t kLeastMemberBytes = 32 << 10;

static constexpr int64_t kBundleParts = 16;

/// A look-back's blocks mostly wait, so their tiles fill the shared memory.
static constexpr int64_t kLookBackTileBytes = 32 << 10;
static constexpr int64_t kMostLookBackTileBytes = 64 << 10;
/// A tile is at least so many times what it posts, and more where padding would
/// take the workspace past its share of the input.
static constexpr int64_t kTileBytesPerPosted = 64;
static constexpr double kMostWorkspaceShare = 0.02;

/// A merge could not tell an unsigned state from a signed one, to add the old
/// result.
static bool canMerge(const Problem &problem) {
  const Reduction &reduction = problem.reduction;
  return reduction.outputs.front().clear ||
         llvm::none_of(
             llvm::zip(reduction.getTraits().stateTypes, problem.dests),
             [](auto pair) {
               auto [state, dest] = pair;
               return isUnsigned(state) && state != getElementType(dest.root);
             });
}

namespace {

class Chooser {
public:
  explicit Chooser(const Problem &problem)
      : problem(problem), reduction(problem.reduction),
        bytes(problem.getElementBytes()), kept(problem.getDims(false)),
        reduced(problem.getDims(true)) {
    // A scan holds its results beside its sources.
    if (reduction.isScan())
      bytes = std::max(bytes,
                       getStorageBytes(problem.dests.front().root.getType()));
  }

  Schedule choose() {
    schedule.threads = chooseThreads();
    fillTile(chooseRunBytes());
    double most = problem.isPairwise() && reduction.isScan()
                      ? kPairwiseScanTile
                      : 2 * getCapacity(schedule.threads);
    schedule.strategy =
        multiply(reduced) * static_cast<double>(getOutputs()) <= most
            ? Strategy::Persistent
            : Strategy::Looped;
    if (reduction.isScan())
      tryLookBack();
    else if (!tryCluster())
      trySplit();
    if (schedule.strategy == Strategy::Looped && waitsForStaging()) {
      schedule.threads = kFewThreads;
      schedule.residentBlocks = kStreamingThreads / schedule.threads;
    }
    if (schedule.strategy != Strategy::LookBack && barelyFitsTwice()) {
      schedule.threads = kUsualThreads;
      schedule.residentBlocks = 2;
    }
    return schedule;
  }

private:
  int64_t estimate(int dim) const {
    int64_t bound = problem.dims[dim].bound;
    return ShapedType::isDynamic(bound) ? kLongExtent
                                        : std::max<int64_t>(bound, 1);
  }

  double multiply(ArrayRef<int> dims) const {
    double product = 1;
    for (int dim : dims)
      product *= static_cast<double>(estimate(dim));
    return product;
  }

  bool isDownColumns() const { return !problem.dims.back().isReduced; }

  /// Whether a combine is more than an instruction for each part of the state.
  bool isHeavy() const { return reduction.getTraits().operators.empty(); }

  bool hasAlignedRows() const {
    const Problem::Operand &source = problem.sources.front();
    int zeros = llvm::countr_zero<uint64_t>(
        kMaxAccessBytes / getStorageBytes(source.root.getType()));
    IndexAnalysis analysis;
    return llvm::all_of(llvm::drop_end(source.strides), [&](OpFoldResult it) {
      return analysis.getTrailingZeros(it) >= zeros;
    });
  }

  int64_t getStateBytes() const {
    int64_t total = 0;
    for (Type type : reduction.getTraits().stateTypes)
      total += getStorageBytes(type);
    return total;
  }

  /// Whether a block loads and folds by turns, and needs few registers.
  bool waitsForStaging() const {
    return !reduction.isScan() && !isDownColumns() && !hasAlignedRows() &&
           isHeavy() && getStateBytes() <= kLightStateBytes &&
           isa<StringAttr>(reduction.op->getAttr("reducer"));
  }

  /// A scan holds all its sources. Left alone, ptxas takes a few registers more
  /// than leave a second block to load while one computes.
  bool barelyFitsTwice() const {
    return reduction.isScan() && schedule.threads == kManyThreads &&
           problem.sources.size() > 1 && getStateBytes() <= bytes;
  }

  /// In elements.
  double getCapacity(int64_t threads) const {
    return static_cast<double>(
        threads *
        std::clamp<int64_t>(kThreadBytes / bytes, 1, kMostThreadElements));
  }

  /// The outputs of one block.
  int64_t getOutputs() const {
    int64_t outputs = 1;
    for (int dim : kept)
      outputs *= schedule.tile[dim];
    return outputs;
  }

  /// How many blocks the kept dimensions from `first` on make, at the least.
  double getGroups(int first = 0) const {
    double groups = 1;
    for (int dim : kept) {
      int64_t slack = getConstantIntValue(problem.dims[dim].extent) ? 1
                      : dim == problem.getRank() - 1 ? kLengthSlack
                                                     : kCountSlack;
      if (dim >= first)
        groups *= static_cast<double>(
            llvm::divideCeilSigned(estimate(dim), schedule.tile[dim] * slack));
    }
    return groups;
  }

  int64_t chooseThreads() const {
    if (isDownColumns())
      return reduction.isScan() ? kUsualThreads : kFewThreads;
    double tiles = multiply(reduced) / getCapacity(kFewThreads);
    // Each thread must fold enough to repay its share of the exchange.
    if (tiles <= (isHeavy() && !reduction.isScan() ? 3 : 1))
      return kFewThreads;
    // A scan that streams waits at a barrier in each tile. Misaligned rows take
    // more barriers, which small blocks hide better.
    if (problem.isPairwise() && reduction.isScan() && tiles > 2)
      return std::min(multiply(reduced), 1.0 * kPairwiseScanTile) >
                     getCapacity(kUsualThreads)
                 ? kManyThreads
                 : kUsualThreads;
    if (reduction.isScan() && tiles > 4)
      return hasAlignedRows() ? kManyThreads : kFewThreads;
    return kUsualThreads;
  }

  int64_t chooseRunBytes() const {
    int64_t rowBytes = estimate(problem.getRank() - 1) * bytes;
    // Whole rows leave no gaps.
    bool takesRows = !reduction.isScan() && rowBytes <= 2 * kRunBytes;
    return takesRows ? std::max(rowBytes, kRunBytes) : kRunBytes;
  }

  /// Fills a block from the nearest dimension outwards.
  void fillTile(int64_t runBytes) {
    schedule.tile.assign(problem.getRank(), 1);
    // Beside a long reduction a block still reads whole runs.
    int64_t run = isDownColumns() ? runBytes / bytes : 1;
    double fits = getCapacity(schedule.threads) / multiply(reduced);
    // A small problem is spread over the GPU first.
    double spread = std::max(multiply(kept) / (2 * kMultiprocessors), fits / 8);
    int64_t room = std::max<int64_t>(
        {static_cast<int64_t>(std::min(fits, spread)), run, 1});
    for (int dim : llvm::reverse(kept)) {
      if (estimate(dim) > room) {
        schedule.tile[dim] = floorToPower(room);
        break;
      }
      schedule.tile[dim] = estimate(dim);
      room /= ceilToPower(estimate(dim));
      // What lies beyond a reduced dimension would not lengthen the runs.
      if (dim > 0 && problem.dims[dim - 1].isReduced)
        room = std::min(room, static_cast<int64_t>(fits) / getOutputs());
      room = std::max<int64_t>(room, 1);
    }
  }

  /// Rows of modest length meet on chip, which is quicker than through a
  /// workspace.
  bool tryCluster() {
    if (!Architecture::of(reduction.op).hasClusters() || isDownColumns() ||
        reduced.size() != 1 || reduction.isOrdered() ||
        getGroups() > (isHeavy() ? kMostDearlySharedGroups : kMostSharedGroups))
      return false;
    int64_t rowBytes = estimate(reduced.front()) * bytes;
    bool hasRowsToSpare = getGroups() * kClusterSize > kMultiprocessors;
    int64_t memberBytes =
        isHeavy() && hasRowsToSpare ? kHeavyPartBytes : kLeastMemberBytes;
    int64_t blocks =
        std::min(floorToPower(rowBytes / memberBytes), kClusterSize);
    if (blocks == 1 || rowBytes > kMostClusterBytes)
      return false;
    schedule.strategy = Strategy::Cluster;
    schedule.cluster = blocks;
    bool mayShareMultiprocessors =
        multiply(kept) * static_cast<double>(blocks) > kMultiprocessors;
    schedule.threads = mayShareMultiprocessors ? kUsualThreads : kManyThreads;
    return true;
  }

  /// With few outputs, blocks share each reduction.
  void trySplit() {
    double work = multiply(reduced) * static_cast<double>(getOutputs());
    int64_t threads = isHeavy() ? kUsualThreads : kManyThreads;
    double step = getCapacity(threads);
    if (!canMerge(problem) || getGroups() > kMostDearlySharedGroups ||
        work < 2 * getCapacity(kManyThreads))
      return;

    const Reducer::Traits &traits = reduction.getTraits();
    int dim =
        reduction.isOrdered() || traits.usesPosition
            ? reduced.front()
            : std::ranges::max(reduced, {}, [&](int d) { return estimate(d); });
    schedule.strategy = Strategy::Split;
    schedule.threads = threads;
    schedule.splitDim = dim;
    schedule.tile[dim] = floorToPower(
        static_cast<int64_t>(step * static_cast<double>(estimate(dim)) / work));
    schedule.steps = floorToPower((isHeavy() ? kHeavyPartBytes : kPartBytes) /
                                  (static_cast<int64_t>(step) * bytes));
    schedule.leastBlocks = countLeastBlocks(threads, problem.isPairwise());
    schedule.mostBlocks =
        getOutputs() == 1 ? kMostSplitBlocks : schedule.leastBlocks;
    schedule.mayStayWhole =
        2 * multiply(kept) / static_cast<double>(getOutputs()) >
        static_cast<double>(schedule.mostBlocks);

    int64_t stateBytes = getStateBytes() * getOutputs();
    if (static_cast<double>(schedule.mostBlocks * stateBytes) / getGroups() >
        kMostMergedBytes)
      schedule.bundle = kBundleParts;
  }

  int64_t getPostedBytes() const {
    return TileStatus::getBytesEach(reduction.getTraits().stateTypes);
  }

  /// Narrows the tile until one of a useful length fits shared memory, and
  /// gives that length.
  std::optional<int64_t> fitLookBackTile(int64_t wantedBytes,
                                         int64_t perPosted) {
    int64_t held = problem.getElementBytes();
    int64_t shortest = ceilToPower(perPosted * getPostedBytes() / held);
    // A monotonic scan waits with its prefixes. Another's total may take a
    // scan, whose results need room too.
    if (reduction.getTraits().isMonotonic)
      held = getStateBytes();
    else if (!reduction.getTraits().commutes)
      for (const Problem::Operand &dest : problem.dests)
        held += getStorageBytes(dest.root.getType());
    for (int64_t run = kRunBytes / 2;
         shortest * getOutputs() * held > kMostLookBackTileBytes; run /= 2) {
      if (run == 0)
        return std::nullopt;
      fillTile(run);
    }
    return std::max(shortest, floorToPower(wantedBytes / held / getOutputs()));
  }

  /// Its length is given, so there is only one try.
  std::optional<int64_t> fitPairwiseTile(int64_t perPosted) const {
    int64_t held = reduction.getTraits().isMonotonic
                       ? getStateBytes()
                       : problem.getElementBytes();
    if (perPosted > kTileBytesPerPosted ||
        held * kPairwiseScanTile > 2 * kMostLookBackTileBytes)
      return std::nullopt;
    return kPairwiseScanTile;
  }

  /// With few rows, each tile of a long one is a block of its own.
  void tryLookBack() {
    if (getGroups() > kMostSharedGroups || !problem.carryIn.empty() ||
        !problem.carryOut.empty())
      return;
    Schedule streamed = schedule;
    for (int64_t perPosted = kTileBytesPerPosted; planLookBack(perPosted);
         perPosted *= 2)
      if (getWorkspaceShare() <= kMostWorkspaceShare)
        return;
    schedule = streamed;
  }

  bool planLookBack(int64_t perPosted) {
    int dim = reduced.front();
    // Few columns post much for what they read, so they take larger tiles.
    bool isNarrow = isDownColumns() && getGroups(dim + 1) == 1;
    std::optional<int64_t> length =
        problem.isPairwise() ? fitPairwiseTile(perPosted)
                             : fitLookBackTile(isNarrow ? kMostLookBackTileBytes
                                                        : kLookBackTileBytes,
                                               perPosted);
    if (!length || estimate(dim) <= 2 * *length)
      return false;

    schedule.strategy = Strategy::LookBack;
    schedule.threads = isNarrow          ? kManyThreads
                       : isDownColumns() ? kUsualThreads
                                         : kFewThreads;
    schedule.residentBlocks =
        llvm::divideCeilSigned(kResidentLookBackThreads, schedule.threads);
    if (problem.isPairwise()) {
      bool isWide = problem.getElementBytes() > 4;
      schedule.threads = isWide ? kUsualThreads : kFewThreads;
      schedule.residentBlocks = isWide ? 2 : 5;
    }
    schedule.splitDim = dim;
    schedule.tile[dim] = *length;
    int64_t tileBytes = *length * getOutputs() * problem.getElementBytes();
    // Short runs that straddle lines would prefetch too much.
    if (!isDownColumns() || isNarrow || hasAlignedRows())
      schedule.lookahead = kPrefetchedBytes / tileBytes;
    double turnBytes = getGroups(dim + 1) * static_cast<double>(tileBytes);
    schedule.windows =
        chooseWindows(llvm::divideCeilSigned(estimate(dim), *length), turnBytes,
                      getOutputs() * getPostedBytes(), problem.isPairwise());
    return true;
  }

  /// What a look-back's tile status takes for each byte of input. The padding
  /// of a dynamic extent is left out unless many rows each pay it.
  double getWorkspaceShare() const {
    double slots = 0;
    int64_t span = 1;
    for (int64_t members : schedule.windows) {
      slots += 1 / static_cast<double>(span);
      span *= members;
    }
    double share = slots * static_cast<double>(getPostedBytes()) /
                   static_cast<double>(schedule.tile[schedule.splitDim] *
                                       problem.getElementBytes());
    for (int dim : llvm::seq(problem.getRank())) {
      int64_t unit = schedule.tile[dim] * (dim == schedule.splitDim ? span : 1);
      int64_t extent = estimate(dim);
      if (!getConstantIntValue(problem.dims[dim].extent)) {
        if (dim != schedule.splitDim || dim == 0)
          continue;
        // The shortest of its size class is the worst.
        extent = extent / kCountSlack + 1;
      }
      share *= static_cast<double>(llvm::alignTo(extent, unit)) /
               static_cast<double>(extent);
    }
    return share;
  }

  const Problem &problem;
  const Reduction &reduction;
  int64_t bytes;
  SmallVector<int> kept, reduced;
  Schedule schedule;
};

} // namespace

Schedule tile::chooseSchedule(const Problem &problem) {
  return Chooser(problem).choose();
}

StringRef tile::findFault(const Problem &problem, const Schedule &schedule) {
  const Reduction &reduction = problem.reduction;
  Strategy strategy = schedule.strategy;
  bool isShared = strategy == Strategy::Split || strategy == Strategy::LookBack;
  SmallVector<int> reduced = problem.getDims(/*reduced=*/true);
  if (strategy == Strategy::Elementwise || strategy == Strategy::InnerOuter ||
      strategy == Strategy::RadixSelect || strategy == Strategy::MergeSort ||
      strategy == (reduction.isScan() ? Strategy::Split : Strategy::LookBack))
    return "this strategy is for another kind of op";
  if (isShared ? !llvm::is_contained(reduced, schedule.splitDim)
               : schedule.splitDim != kNoDim)
    return "'split' names a reduced dimension, for 'split' and 'look_back' "
           "only";
  if (isShared && schedule.cluster > 1)
    return "blocks that share a workspace form no cluster";
  if (strategy == Strategy::Split && !canMerge(problem))
    return "blocks cannot merge unsigned states into an old result";
  if (isShared && schedule.splitDim != reduced.front() &&
      (reduction.isOrdered() || reduction.getTraits().usesPosition))
    return "this reducer can be split only along its first dimension";
  if (strategy == Strategy::LookBack &&
      (schedule.windows.empty() || !problem.carryIn.empty() ||
       !problem.carryOut.empty()))
    return "a look-back needs 'windows', and takes no carry";
  return "";
}
