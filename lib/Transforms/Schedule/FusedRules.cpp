//===- FusedRules.cpp - From a fusion's shape to its schedule -------------===//

#include "Schedule/FusedRules.h"

#include "Schedule/Device.h"
#include "Schedule/Handoff.h"
#include "Schedule/LookBack.h"
#include "Schedule/SelectRules.h"
#include "tile/Dialect/Annotations.h"
#include "tile/Dialect/Architecture.h"
#include "tile/Dialect/CallAnnotations.h"
#include "tile/Dialect/Limits.h"
#include "tile/Layout/Pairwise.h"

#include <cmath>

using namespace mlir;
using namespace mlir::tile;

/// Of the registers of a block of 1,024 threads, what its tile may take.
static constexpr int64_t kBlockTileBytes = 192 << 10;
static constexpr int64_t kWordBytes = 4;
/// The least that a tile may take of neighbouring columns to keep them on chip:
/// where runs start on a sector, on a vector, and anywhere.
static constexpr std::array<int64_t, 3> kLeastRunBytes = {32, 128, 256};
/// The side of a tile that is read along one dimension and written along
/// another.
static constexpr int64_t kTransposedSide = 64;
/// Where only a number for each row is reduced down the columns, blocks are
/// cheap to merge, and many of them balance best.
static constexpr int64_t kMostRowBlocks = 16 << 10;
/// With so many columns, the blocks share the merge of their states.
static constexpr int64_t kLeastSharedColumns = 32;
/// With fewer rows than these, a scan is worth two more passes to share it.
static constexpr int64_t kMostSharedScans = 32;

bool tile::spans(const FusedProblem &problem, ArrayRef<int64_t> tile,
                 DimSet dims) {
  return llvm::all_of(listDims(dims), [&](int dim) {
    int64_t bound = problem.dims[dim].bound;
    return !ShapedType::isDynamic(bound) && bound <= tile[dim];
  });
}

static int64_t getLargestCluster(Operation *op) {
  int64_t largest = Architecture::of(op).getLargestCluster();
  auto limit = op->getParentOfType<ModuleOp>()->getAttrOfType<IntegerAttr>(
      kLargestClusterAttr);
  return limit ? std::min(largest, floorToPower(limit.getInt())) : largest;
}

static int64_t getStateBytes(FoldLike fold) {
  std::unique_ptr<Reducer> reducer = fold.getReducer();
  int64_t bytes = 0;
  for (Type type : reducer->getTraits().stateTypes)
    bytes += std::max(getStorageBytes(type), kWordBytes);
  return bytes;
}

bool tile::scansBothWays(const FusedProblem &problem) {
  return !llvm::all_equal(llvm::map_range(problem.structure.prefixes,
                                          std::mem_fn(&FoldLike::isReverse)));
}

/// Whether blocks can share a row: nothing in the launch needs all of it.
static bool canSplitRows(const FusedProblem &problem) {
  return problem.row && !problem.column && problem.structure.prefixes.empty() &&
         problem.countLevels() == 1 && !problem.storesAfterFolds();
}

/// Whether blocks can share its scans: each result is a tile's own.
static bool canLookBack(const FusedProblem &problem) {
  const FusionStructure &structure = problem.structure;
  auto isWhole = [&](Operation *op) {
    return problem.getDomain(op) == problem.all;
  };
  return !structure.prefixes.empty() && structure.folds.empty() &&
         !scansBothWays(problem) && llvm::all_of(structure.stores, isWhole) &&
         llvm::all_of(structure.prefixes,
                      [&](FoldLike prefix) { return isWhole(prefix.op); });
}

namespace {

class FusedChooser {
public:
  explicit FusedChooser(const FusedProblem &problem) : problem(problem) {
    schedule.tile.assign(problem.getRank(), 1);
    for (int dim = problem.getRank() - 1;
         problem.row && !contains(problem.row, dim); --dim)
      beside |= getDimSet(dim);
    for (FoldLike fold : problem.getPairwiseFolds()) {
      isPairwise = true;
      scansPairwise |= fold.isPrefix();
      hasChunks |=
          !fold.isPrefix() && fold.getReducer()->getTraits().passesTwice;
    }
    measureElement();
  }

  /// The answer changes bits. So it is the same for all of a size class, and
  /// for a lone vector, beside which a weight is as large as the row.
  bool keepsRowsOnChip() const {
    int64_t threads = problem.storesAfterFolds() || problem.hasWideColumns()
                          ? getMostThreads()
                          : kManyThreads;
    int64_t most = threads * countMostElements(heldBytes + weightBytes);
    int64_t step = floorToPower(most / 2);
    return fits(threads) &&
           (!isPairwise || multiply(problem.row) <= most / step * step);
  }

  StringRef findReasonToSplit() {
    choose();
    if (!problem.row || problem.slots ||
        spans(problem, schedule.tile, problem.row) ||
        schedule.strategy == Strategy::Split ||
        schedule.strategy == Strategy::LookBack)
      return "";
    if (problem.hasWideColumns())
      return "its rows are too long for a block to keep a partial result for "
             "each column";
    if (scansBothWays(problem))
      return "its rows are too long to scan in both directions on chip";
    if (isWorthSharing())
      return "its rows are few and long, so all blocks share each, and the "
             "result is complete only when they end";
    return "";
  }

  Schedule choose() {
    if (!problem.row)
      tileElements();
    else if (problem.slots)
      streamSegments();
    else if (prefersRegisters())
      holdRows();
    else if (!tryLookBack())
      streamRows();
    if (problem.column)
      walkColumns();
    return schedule;
  }

private:
  /// Sets what one point of the iteration space takes of memory and registers.
  void measureElement() {
    int64_t read = 0, alongRow = 0, written = 0, working = kWordBytes;
    for (Operation &op : FusionOp(problem.op).getBody()->getOperations()) {
      if (auto store = dyn_cast<StoreOp>(op);
          store && problem.getDomain(store) == problem.all)
        written =
            std::max(written, getStorageBytes(store.getValue().getType()));
      if (isa<LoadOp>(op) && (problem.getDims(op.getResult(0)) & problem.row))
        alongRow += getStorageBytes(op.getResult(0).getType());
      if (op.getNumResults() == 0 ||
          problem.getDims(op.getResult(0)) != problem.all)
        continue;
      Type type = op.getResult(0).getType();
      if (isa<LoadOp>(op)) {
        read += getStorageBytes(type);
        itemBytes = itemBytes ? itemBytes : getStorageBytes(type);
      }
      if (type.isF64())
        working = 2 * kWordBytes;
    }
    itemBytes = itemBytes ? itemBytes : std::max(written, kWordBytes);
    movedBytes = std::max({read, written, itemBytes});
    // A scan goes over its sources twice, so all of them stay.
    for (FoldLike prefix : problem.structure.prefixes) {
      int64_t bytes = 0;
      for (Type type : prefix.getSourceTypes())
        bytes += getStorageBytes(type);
      working = std::max(working, bytes / kWordBytes * kWordBytes);
      // Or its prefixes do, each part in a register.
      if (prefix.getReducer()->getTraits().isMonotonic)
        working = std::max(working, getStateBytes(prefix));
    }
    int64_t staged = 0;
    for (Operation *op : problem.structure.compactions)
      if (isa<SegmentOp>(op))
        staged += getStateBytes({op});
    heldBytes = std::max({read, working, staged});
    weightBytes = std::max<int64_t>(alongRow - heldBytes, 0);
    for (FoldLike fold : problem.getFolds(problem.column))
      if (problem.getDomain(fold.op) & problem.row)
        heldBytes += getStateBytes(fold);
    int64_t least = movedBytes > kMaxAccessBytes ? 4 : 8;
    elements = std::clamp(floorToPower(kThreadBytes / movedBytes), least,
                          kMostThreadElements);
    mostElements = countMostElements(heldBytes);
    elements = std::min(elements, floorToPower(2 * mostElements));
    if (hasChunks)
      elements = std::max(elements, kPairwiseChunk / kWarpSize);
  }

  int64_t countMostElements(int64_t bytes) const {
    int64_t most = std::clamp<int64_t>(kBlockTileBytes / kMaxThreads / bytes, 1,
                                       kMostThreadElements);
    return problem.hasWideColumns() ? most : floorToPower(most);
  }

  int64_t estimate(int dim) const {
    int64_t bound = problem.dims[dim].bound;
    return ShapedType::isDynamic(bound) ? kLongExtent
                                        : std::max<int64_t>(bound, 1);
  }

  /// Saturates far above any tile.
  int64_t multiply(DimSet dims) const {
    int64_t product = 1;
    for (int dim : listDims(dims))
      product = static_cast<int64_t>(std::min<uint64_t>(
          llvm::SaturatingMultiply<uint64_t>(product, estimate(dim)),
          kMaxSlots));
    return product;
  }

  int64_t getTileSize(DimSet dims) const {
    int64_t size = 1;
    for (int dim : listDims(dims))
      size *= schedule.tile[dim];
    return size;
  }

  /// How many tiles the dimensions make, at the least.
  double countTiles(DimSet dims) const {
    double tiles = 1;
    for (int dim : listDims(dims)) {
      int64_t slack = getConstantIntValue(problem.dims[dim].extent) ? 1
                      : dim == problem.getRank() - 1 ? kLengthSlack
                                                     : kCountSlack;
      tiles *= static_cast<double>(
          llvm::divideCeilSigned(estimate(dim), schedule.tile[dim] * slack));
    }
    return tiles;
  }

  /// Widens the tile from the nearest dimension outwards. Gives the room left.
  int64_t fill(DimSet dims, int64_t room) {
    SmallVector<int> order = listDims(dims);
    for (int dim : llvm::reverse(order)) {
      if (estimate(dim) > room) {
        schedule.tile[dim] = floorToPower(room);
        return 1;
      }
      schedule.tile[dim] = estimate(dim);
      room = std::max<int64_t>(room / ceilToPower(estimate(dim)), 1);
    }
    return room;
  }

  void tileElements() {
    schedule.strategy = Strategy::Elementwise;
    schedule.threads = kFewThreads;
    // A small problem is spread over the GPU first.
    int64_t room = std::clamp(
        floorToPower(multiply(problem.all) / (2 * kMultiprocessors)),
        kFewThreads * std::min<int64_t>(elements, 8), kFewThreads * elements);
    int last = problem.getRank() - 1;
    for (const auto &[op, operand] : problem.operands) {
      const auto *unit = llvm::find_if(operand.strides, isOneInteger);
      if (operand.dims != problem.all || unit >= &operand.strides[last] ||
          estimate(last) <= kTransposedSide)
        continue;
      schedule.threads = kUsualThreads;
      schedule.tile[last] = kTransposedSide;
      fill(getDimSet(unit - operand.strides.begin()),
           kUsualThreads * elements / kTransposedSide);
      return;
    }
    fill(problem.all, room);
  }

  /// The rows that make a run of so many bytes, where rows lie side by side.
  int64_t countRows(int64_t runBytes) const {
    return std::min(ceilToPower(multiply(beside)),
                    std::max<int64_t>(runBytes / itemBytes, 1));
  }

  /// An index of kLeastRunBytes.
  int getMisalignment() const {
    int64_t pitch = beside ? multiply(beside) * itemBytes : 0;
    return (pitch % kSectorBytes != 0) + (pitch % kMaxAccessBytes != 0);
  }

  int64_t countLeastRows() const {
    return countRows(kLeastRunBytes[getMisalignment()]);
  }

  /// Misaligned runs, and a merge of columns, need one block's shared memory.
  /// So do the marks of segments, which take a word for each position.
  int64_t getMostThreads() const {
    if (!problem.structure.locates.empty())
      return kManyThreads;
    bool mayCluster = !problem.column && getMisalignment() < 2;
    // Short runs are not worth a block that has its multiprocessor to itself.
    int64_t threads = beside && mayCluster ? kUsualThreads : kMaxThreads;
    return std::max(kMaxThreads,
                    threads * (mayCluster ? getLargestCluster(problem.op) : 1));
  }

  int64_t countFitting(int64_t threads) const {
    return threads * mostElements / multiply(problem.row);
  }

  bool fits(int64_t threads) const {
    return countFitting(threads) >=
           std::min(countLeastRows(), multiply(beside));
  }

  bool prefersRegisters() const {
    if (problem.countLevels() > 1 || problem.storesAfterFolds() ||
        problem.hasWideColumns() || scansBothWays(problem))
      return fits(getMostThreads());
    return multiply(problem.row) * countRows(kRunBytes) <=
           kUsualThreads * elements;
  }

  static int64_t countThreads(int64_t size, int64_t each, int64_t most) {
    return std::clamp(kWarpSize *
                          llvm::divideCeilSigned(size, each * kWarpSize),
                      kFewThreads, most);
  }

  void holdRows() {
    int64_t length = multiply(problem.row);
    int64_t largest =
        getMostThreads() > kMaxThreads ? getLargestCluster(problem.op) : 1;
    int64_t roomy = std::max(kManyThreads, largest * kUsualThreads);
    int64_t least = problem.hasWideColumns() ? kUsualThreads : kFewThreads;
    for (int dim : listDims(problem.row))
      schedule.tile[dim] = estimate(dim);
    fill(problem.all & ~problem.row,
         std::max(
             {std::min(countRows(kRunBytes), floorToPower(countFitting(roomy))),
              countLeastRows(), least * elements / ceilToPower(length)}));

    int64_t size = getTileSize(problem.all);
    schedule.strategy = Strategy::Persistent;
    if (size <= kManyThreads * mostElements || problem.hasWideColumns()) {
      schedule.threads = countThreads(size, elements, kManyThreads);
    } else {
      schedule.cluster = std::min(ceilToPower(llvm::divideCeilSigned(
                                      size, mostElements * kUsualThreads)),
                                  largest);
      schedule.threads =
          countThreads(size, mostElements * schedule.cluster, kMaxThreads);
      if (isPairwise && schedule.cluster > 1) {
        // Each block takes a power of two.
        schedule.threads = ceilToPower(schedule.threads);
        schedule.cluster =
            llvm::divideCeilSigned(size, mostElements * schedule.threads);
      }
      if (schedule.cluster > 1)
        schedule.strategy = Strategy::Cluster;
    }
    // A few registers more would leave no second block to load while one
    // computes.
    if (schedule.threads > kUsualThreads && schedule.threads <= kManyThreads &&
        size * heldBytes <= kBlockTileBytes / 2)
      schedule.residentBlocks = 2;
    // Left alone, ptxas would spill to make room for one.
    if (schedule.threads > kManyThreads)
      schedule.residentBlocks = 1;
  }

  bool isWorthSharing() const {
    bool hasScan = !problem.structure.prefixes.empty();
    double groups = countTiles(problem.all & ~problem.row);
    if (hasScan && problem.getFolds(problem.row).empty())
      return groups < kMostSharedScans &&
             countTiles(problem.row) > kMostSharedScans;
    return groups <= kMostDearlySharedGroups && countTiles(problem.row) > 2;
  }

  /// Whether it only folds one operand along rows, into a small state.
  bool isLight() const {
    int64_t stateBytes = 0;
    for (FoldLike fold : problem.getFolds(problem.row))
      stateBytes += getStateBytes(fold);
    return !beside && heldBytes == kWordBytes && movedBytes == itemBytes &&
           stateBytes <= kLightStateBytes &&
           problem.structure.prefixes.empty() &&
           llvm::none_of(problem.structure.stores, [&](StoreOp store) {
             return problem.getDomain(store) & problem.row;
           });
  }

  void fillStreamedTile(int64_t runBytes, int64_t size) {
    // Whole rows of the array leave no gaps.
    bool takesAll = multiply(beside) * itemBytes <= 2 * runBytes;
    fill(beside, takesAll ? multiply(beside) : countRows(runBytes));
    fill(problem.row,
         std::max<int64_t>(size / ceilToPower(getTileSize(beside)), 1));
  }

  /// The tile's length is given, so the threads follow from it.
  void holdScanTile() {
    int64_t size = getTileSize(problem.all);
    if (size <= schedule.threads * mostElements)
      return;
    schedule.threads = kManyThreads;
    schedule.residentBlocks = size <= kManyThreads * mostElements ? 2 : 1;
  }

  /// With few rows, each tile of a long one is a block of its own. It holds
  /// all that it can, since it mostly waits.
  bool tryLookBack() {
    if (!canLookBack(problem))
      return false;
    fillStreamedTile(kRunBytes / 2, scansPairwise
                                        ? kPairwiseScanTile
                                        : kUsualThreads * mostElements);
    if (countTiles(problem.all & ~problem.row) > kMostDearlySharedGroups ||
        countTiles(problem.row) <= 2) {
      schedule.tile.assign(problem.getRank(), 1);
      return false;
    }
    schedule.strategy = Strategy::LookBack;
    schedule.threads = kUsualThreads;
    schedule.residentBlocks = kResidentLookBackThreads / schedule.threads;
    if (scansPairwise)
      holdScanTile();
    schedule.splitDim = llvm::countr_zero(problem.row);
    int64_t tileBytes = getTileSize(problem.all) * movedBytes, posted = 0;
    // Short runs that straddle lines would prefetch too much.
    if (getMisalignment() == 0)
      schedule.lookahead = kPrefetchedBytes / tileBytes;
    for (FoldLike prefix : problem.structure.prefixes)
      posted +=
          TileStatus::getBytesEach(prefix.getReducer()->getTraits().stateTypes);
    schedule.windows = chooseWindows(
        llvm::divideCeilSigned(multiply(problem.row), getTileSize(problem.row)),
        countTiles(beside) * static_cast<double>(tileBytes),
        getTileSize(beside) * posted, scansPairwise);
    return true;
  }

  void streamRows() {
    schedule.strategy = Strategy::Looped;
    schedule.threads = kUsualThreads;
    // Each tile takes a combine, and no thread holds on to its elements.
    if (!beside && problem.structure.prefixes.empty())
      elements = std::min(2 * elements, kMostThreadElements);
    if (isLight())
      schedule.threads = kFewThreads;
    schedule.residentBlocks =
        isLight() ? kStreamingThreads / schedule.threads : 2;
    fillStreamedTile(kRunBytes, scansPairwise ? kPairwiseScanTile
                                              : schedule.threads * elements);
    if (scansPairwise)
      holdScanTile();
    if (!canSplitRows(problem) || !isWorthSharing())
      return;
    schedule.strategy = Strategy::Split;
    schedule.steps =
        floorToPower(kHeavyPartBytes / (getTileSize(problem.all) * movedBytes));
    schedule.leastBlocks = countLeastBlocks(schedule.threads, isPairwise);
    schedule.mostBlocks = beside ? schedule.leastBlocks : kMostSplitBlocks;
    planMerge(problem.row);
  }

  /// Long rows are split into as many parts as the GPU runs at once.
  void streamSegments() {
    schedule.strategy = Strategy::Looped;
    schedule.threads = kUsualThreads;
    schedule.residentBlocks = 2;
    schedule.lookahead = 1;
    int64_t size = schedule.threads * mostElements;
    fillStreamedTile(kRunBytes, size);
    fill(problem.all & ~problem.row & ~beside,
         std::min(size / ceilToPower(getTileSize(problem.all)),
                  floorToPower(multiply(problem.all & ~problem.row & ~beside) /
                               kMultiprocessors)));
    if (countTiles(problem.all & ~problem.row) > kMostDearlySharedGroups ||
        multiply(problem.row) <= 2 * getTileSize(problem.row))
      return;
    schedule.strategy = Strategy::Split;
    schedule.splitDim = llvm::countr_zero(problem.row);
    schedule.mostBlocks = kMultiprocessors * schedule.residentBlocks;
  }

  void walkColumns() {
    schedule.strategy = Strategy::InnerOuter;
    schedule.leastBlocks = schedule.mostBlocks = kMostRowBlocks;
    if (problem.hasWideColumns()) {
      schedule.residentBlocks = std::clamp<int64_t>(
          100 * 1024 / (getTileSize(problem.all) * heldBytes), 1,
          kMaxThreads / schedule.threads);
      schedule.leastBlocks = schedule.mostBlocks =
          kMultiprocessors * schedule.residentBlocks;
      schedule.lookahead = 1;
    }
    planMerge(problem.column);
  }

  void planMerge(DimSet shared) {
    schedule.splitDim = llvm::countr_zero(shared);
    int64_t bytes = 0;
    DimSet spanned = 0;
    for (FoldLike fold : problem.getFolds(shared)) {
      DimSet dims = problem.getDomain(fold.op) & ~shared;
      bytes += getStateBytes(fold) * getTileSize(dims);
      spanned |= dims;
    }
    double parts =
        std::min(static_cast<double>(schedule.mostBlocks) /
                     countTiles(problem.all & ~problem.row & ~problem.column),
                 static_cast<double>(multiply(shared)) /
                     static_cast<double>(getTileSize(shared)));
    if (parts <= 2 || parts * static_cast<double>(bytes) <= kMostMergedBytes)
      return;
    int64_t columns = 1;
    for (int dim : listDims(spanned))
      columns = schedule.tile[dim] > 1 ? schedule.tile[dim] : columns;
    if (columns >= kLeastSharedColumns)
      schedule.piece = std::max(
          ceilToPower(std::llround(static_cast<double>(columns) / parts)),
          kSectorBytes / kWordBytes);
    else
      schedule.bundle = ceilToPower(std::llround(std::sqrt(parts)));
  }

  const FusedProblem &problem;
  /// The dimensions that lie nearer in memory than any of the row's.
  DimSet beside = 0;
  /// Of one point: in the first full operand, in memory, and in registers.
  int64_t itemBytes = 0, movedBytes = 0, heldBytes = 0;
  /// What it would hold besides, if all rows had weights of their own.
  int64_t weightBytes = 0;
  /// How many points a thread takes by choice, and how many it can.
  int64_t elements = 0, mostElements = 0;
  /// Of the folds that keep a pairwise order.
  bool isPairwise = false, scansPairwise = false, hasChunks = false;
  Schedule schedule;
};

} // namespace

bool tile::keepsRowsOnChip(const FusedProblem &problem) {
  return FusedChooser(problem).keepsRowsOnChip();
}

StringRef tile::findReasonToSplit(const FusedProblem &problem) {
  return problem.selects() ? findReasonToSplitSelect(problem)
                           : FusedChooser(problem).findReasonToSplit();
}

Schedule tile::chooseSchedule(const FusedProblem &problem) {
  return problem.selects() ? chooseSelectSchedule(problem)
                           : FusedChooser(problem).choose();
}

/// Whether a tile is one range of the positions along `dims`.
static bool isOneRange(const FusedProblem &problem, ArrayRef<int64_t> tile,
                       DimSet dims) {
  for (int dim : listDims(dims)) {
    dims &= ~getDimSet(dim);
    if (tile[dim] > 1)
      break;
  }
  return spans(problem, tile, dims);
}

static StringRef findLookBackFault(const FusedProblem &problem,
                                   const Schedule &schedule) {
  if (!canLookBack(problem))
    return "a look-back is for scans in one direction, with no fold";
  if (schedule.windows.empty() || schedule.cluster > 1 ||
      schedule.splitDim != llvm::countr_zero(problem.row))
    return "a look-back needs 'windows' and the row's first dimension as "
           "'split', and forms no cluster";
  if (!isOneRange(problem, schedule.tile, problem.row))
    return "a scan needs a tile that is one range of its positions";
  return "";
}

StringRef tile::findFault(const FusedProblem &problem,
                          const Schedule &schedule) {
  Strategy strategy = schedule.strategy;
  bool holdsRows = spans(problem, schedule.tile, problem.row);
  bool isShared = strategy == Strategy::Split || problem.column;
  if (problem.slots && schedule.tile[llvm::countr_zero(problem.slots)] != 1)
    return "the tile has 1 for the slots";
  if (problem.selects())
    return findSelectFault(problem, schedule);
  if (strategy == Strategy::RadixSelect || strategy == Strategy::MergeSort)
    return "this strategy is for a selection";
  if (problem.slots) {
    bool fits = strategy == Strategy::Looped ||
                (strategy == Strategy::Split && schedule.mostBlocks > 0);
    return fits && schedule.cluster == 1
               ? ""
               : "segments need 'looped', or 'split' with 'most_blocks', and "
                 "form no cluster";
  }
  if (strategy == Strategy::LookBack)
    return findLookBackFault(problem, schedule);
  if ((strategy == Strategy::Elementwise) != (problem.row == 0))
    return "'elementwise' is the strategy exactly where nothing is reduced";
  if ((strategy == Strategy::InnerOuter) != (problem.column != 0))
    return "'inner_outer' is the strategy exactly where rows and columns are "
           "both reduced";
  if (strategy == Strategy::Split && !canSplitRows(problem))
    return "blocks cannot share a row whose result the same launch needs";
  if (!holdsRows &&
      (strategy == Strategy::Persistent || strategy == Strategy::Cluster ||
       problem.hasWideColumns() || scansBothWays(problem)))
    return "the tile must span the row, whose length must have a bound";
  if (isShared && (schedule.mostBlocks < 1 || schedule.cluster > 1))
    return "blocks that merge need 'most_blocks', and form no cluster";
  if (schedule.piece > 0 &&
      (schedule.bundle > 1 || schedule.mostBlocks > Crew::kMostBlocks))
    return "'piece' takes no 'bundle', and fewer than 32,768 blocks";
  DimSet shared = problem.column ? problem.column : problem.row;
  if (schedule.splitDim != kNoDim &&
      !(isShared && contains(shared, schedule.splitDim)))
    return "'split' names a dimension that blocks do not share";
  for (FoldLike fold : problem.structure.folds)
    if (fold.getReducer()->getTraits().usesPosition &&
        !isOneRange(problem, schedule.tile, problem.getDims(fold)))
      return "this reducer needs a tile that is one range of its positions";
  return "";
}
