//===- Candidates.cpp - The schedules that a fusion could take ------------===//
//
// This lists what fits and is not plainly foolish. The cost model judges.
//
//===----------------------------------------------------------------------===//

#include "Schedule/Candidates.h"

#include "Schedule/CostModel.h"
#include "Schedule/Faults.h"
#include "Schedule/LookBack.h"
#include "tile/Dialect/Annotations.h"
#include "tile/Dialect/Limits.h"
#include "tile/Layout/Pairwise.h"

#include <cmath>

using namespace mlir;
using namespace mlir::tile;

static constexpr int64_t kLeastThreads = 64;
static constexpr std::array<int64_t, 5> kThreadCounts = {64, 128, 256, 512,
                                                         1024};
static constexpr std::array<int64_t, 4> kThreadElements = {8, 16, 32, 64};
/// What a thread may load of one tile, and keep of it.
static constexpr int64_t kLeastThreadBytes = 32, kMostThreadBytes = 256;
static constexpr int64_t kMostHeldBytes = 512;
/// What a tile takes of neighbouring columns.
static constexpr std::array<int64_t, 5> kRunBytes = {64, 128, 256, 512, 1024};
/// The threads that a multiprocessor may be asked to hold.
static constexpr std::array<int64_t, 6> kResidentThreads = {1536, 1280, 1024,
                                                            768,  512,  256};
/// The side of a tile that is read along one dimension and written along
/// another.
static constexpr int64_t kTransposedSide = 64;
/// Beyond a wave, many small parts even out the multiprocessors' speeds.
static constexpr int64_t kMostBlocksEach = 32;
static constexpr std::array<int64_t, 2> kPartBytes = {64 << 10, 256 << 10};
/// Where only a number for each row is reduced down the columns, blocks are
/// cheap to merge.
static constexpr int64_t kMostRowBlocks = 16 << 10;
/// States that are larger in all are not left to one block.
static constexpr int64_t kMostMergedBytes = 32 << 10;
/// With so many columns, the blocks can share the merge of their states.
static constexpr int64_t kLeastSharedColumns = 32;
/// More blocks on a multiprocessor hide each other's loads.
static constexpr int64_t kMostPrefetchingBlocks = 5;
/// How far ahead of its own tile a block of a look-back prefetches.
static constexpr int64_t kPrefetchedBytes = 1 << 20;
/// So many rows for each multiprocessor keep it busy without a look-back.
static constexpr int64_t kFillingRows = 4;
/// A look-back's tile is at least so many times what it posts.
static constexpr int64_t kTileBytesPerPosted = 64;

namespace {

class Lister {
public:
  explicit Lister(const Demands &demands)
      : demands(demands), problem(demands.problem), device(demands.device),
        kept(problem.all & ~problem.row), movedBytes(demands.getMovedBytes()) {}

  std::vector<Schedule> listAll() {
    if (!problem.row) {
      tileElements();
      return found;
    }
    holdRows();
    // Past its tile, a held scan has another tree than one that streams.
    bool mustHold = demands.hasWideColumns || problem.runsBothWays() ||
                    (demands.scansPairwise && demands.reusesRows());
    if (!found.empty() && mustHold)
      return found;
    forEachStreamedTile([&](const Schedule &schedule) {
      loop(schedule);
      if (canSplitRows(problem))
        split(schedule);
      if (canLookBack(problem))
        lookBack(schedule);
    });
    return found;
  }

  std::vector<Schedule> listSplits() {
    forEachStreamedTile([&](const Schedule &schedule) { split(schedule); });
    return found;
  }

private:
  Schedule start(Strategy strategy, int64_t threads) const {
    Schedule schedule;
    schedule.strategy = strategy;
    schedule.threads = threads;
    schedule.tile.assign(problem.getRank(), 1);
    return schedule;
  }

  int64_t getSize(const Schedule &schedule) const {
    return getTileSize(schedule.tile, problem.all);
  }

  /// A bound on how many tiles the dimensions make.
  double countTiles(const Schedule &schedule, DimSet dims) const {
    double tiles = 1;
    for (int dim : listDims(dims))
      tiles *= static_cast<double>(
          llvm::divideCeilSigned(demands.getBound(dim), schedule.tile[dim]));
    return tiles;
  }

  /// With the registers left to ptxas, and with the four tightest bounds on
  /// them that could do.
  void forEachResidency(Schedule schedule,
                        function_ref<void(const Schedule &)> visit) const {
    int64_t needed = estimateRegisters(demands, schedule), last = 0, taken = 0;
    if (!demands.hasWideColumns)
      visit(schedule);
    for (int64_t threads : kResidentThreads) {
      int64_t blocks = std::clamp<int64_t>(
          std::min(threads, device.residentThreads) / schedule.threads, 1,
          kMostResidentBlocks);
      int64_t allowed = kRegisters / (blocks * schedule.threads);
      if (blocks == last || (5 * allowed < 4 * needed && blocks > 1 &&
                             threads != kResidentThreads.back()))
        continue;
      schedule.residentBlocks = last = blocks;
      visit(schedule);
      if (++taken == 4)
        return;
    }
  }

  /// A block that streams may prefetch its next tile. One that holds its rows,
  /// with few others beside it, may prefetch those of its successor.
  int64_t chooseLookahead(const Schedule &schedule) const {
    if (schedule.strategy == Strategy::Looped)
      return llvm::has_single_bit(problem.row) &&
             llvm::none_of(problem.structure.prefixes,
                           std::mem_fn(&FoldLike::isReverse));
    int64_t resident = countResident(demands, schedule);
    if (schedule.strategy == Strategy::LookBack ||
        resident > kMostPrefetchingBlocks)
      return 0;
    return std::max<int64_t>(
        device.multiprocessors * resident / (2 * schedule.cluster), 1);
  }

  void add(const Schedule &given) {
    forEachResidency(given, [&](const Schedule &schedule) {
      if (problem.column)
        return walkColumns(schedule);
      found.push_back(schedule);
      if (int64_t lookahead = chooseLookahead(schedule))
        found.emplace_back(schedule).lookahead = lookahead;
    });
  }

  void tileElements() {
    int last = problem.getRank() - 1;
    for (const auto &[op, operand] : problem.operands) {
      const auto *unit = llvm::find_if(operand.strides, isOneInteger);
      if (operand.dims != problem.all || unit >= &operand.strides[last] ||
          demands.getBound(last) <= kTransposedSide)
        continue;
      Schedule schedule = start(Strategy::Elementwise, kUsualThreads);
      schedule.tile[last] = kTransposedSide;
      demands.widen(schedule.tile, getDimSet(unit - operand.strides.begin()),
                    movedBytes > 4 ? kTransposedSide / 2 : kTransposedSide);
      return found.push_back(schedule);
    }
    for (int64_t threads : {kFewThreads, kUsualThreads}) {
      for (int64_t elements : {4, 8, 16, 32}) {
        if (elements > 4 && elements * movedBytes > kMostThreadBytes / 2)
          continue;
        Schedule schedule = start(Strategy::Elementwise, threads);
        demands.widen(schedule.tile, problem.all, threads * elements);
        if (elements * demands.itemBytes >= kMaxAccessBytes ||
            2 * elements * movedBytes > kMostThreadBytes / 2)
          found.push_back(schedule);
      }
    }
  }

  int64_t getLeastElements() const {
    return demands.hasChunks ? kPairwiseChunk / kWarpSize : 4;
  }

  bool canHold(int64_t size, int64_t threads) const {
    int64_t each = llvm::divideCeilSigned(size, threads);
    return each <= kThreadElements.back() &&
           each * demands.heldBytes <= kMostHeldBytes &&
           size * demands.heldBytes <= kBlockTileBytes &&
           (problem.structure.locates.empty() ||
            size <=
                kManyThreads * demands.countMostElements(demands.heldBytes));
  }

  void holdRows() {
    if (demands.scansPairwise && !demands.reusesRows() &&
        demands.countPoints(problem.row) > kPairwiseScanTile)
      return;
    int64_t length = demands.countPoints(problem.row);
    int64_t rows = demands.countPoints(kept);
    // Rows that lie side by side are taken at least a sector at a time.
    int64_t least = std::min(ceilToPower(demands.countPoints(demands.beside)),
                             kSectorBytes / demands.itemBytes);
    for (int64_t room = least;
         room * length <= device.largestCluster * kBlockTileBytes; room *= 2) {
      Schedule schedule = start(Strategy::Persistent, 0);
      for (int dim : listDims(problem.row))
        schedule.tile[dim] = demands.getBound(dim);
      demands.widen(schedule.tile, kept, room);
      if (!spans(problem, schedule.tile, problem.row))
        return;
      bool isLeast = room == least, isAll = room >= rows;
      int64_t runBytes =
          getTileSize(schedule.tile, demands.beside) * demands.itemBytes;
      // More rows are only worth a large block if they lengthen the runs.
      bool mayBeLarge = isLeast || (demands.beside &&
                                    room * demands.itemBytes <= 2 * runBytes &&
                                    runBytes <= kRunBytes.back() / 2);
      holdInBlock(schedule, mayBeLarge ? kMaxThreads : kUsualThreads, isAll);
      if (mayBeLarge)
        holdInCluster(schedule);
      if (isAll)
        return;
    }
  }

  void holdInBlock(Schedule schedule, int64_t mostThreads, bool hasAllRows) {
    int64_t size = getSize(schedule);
    auto counts = llvm::to_vector(kThreadCounts);
    // Threads that divide a row evenly leave no padding.
    if (size == getTileSize(schedule.tile, problem.row))
      for (int64_t each : kThreadElements)
        counts.push_back(kWarpSize *
                         llvm::divideCeilSigned(size, each * kWarpSize));
    llvm::sort(counts);
    counts.erase(llvm::unique(counts), counts.end());
    for (int64_t threads : counts) {
      bool isBusy = size > threads * getLeastElements() * 3 / 4 ||
                    (hasAllRows && threads == kLeastThreads) ||
                    !canHold(size, threads / 2);
      if (threads < kLeastThreads || threads > mostThreads || !isBusy ||
          !canHold(size, threads))
        continue;
      schedule.threads = threads;
      add(schedule);
    }
  }

  void holdInCluster(Schedule schedule) {
    if (!demands.allowsClusters())
      return;
    int64_t size = getSize(schedule);
    // A scan crosses a cluster slowly.
    if (demands.scans.stateBytes > 0 &&
        (!demands.reusesRows() || canHold(size, kMaxThreads)))
      return;
    schedule.strategy = Strategy::Cluster;
    for (int64_t threads : llvm::drop_begin(kThreadCounts)) {
      for (int64_t each : kThreadElements) {
        // Under a pairwise order each block takes a power of two.
        int64_t blocks = llvm::divideCeilSigned(size, threads * each);
        schedule.cluster = demands.isPairwise ? blocks : ceilToPower(blocks);
        schedule.threads = threads;
        if (blocks > 1 && schedule.cluster <= device.largestCluster &&
            canHold(threads * each, threads) &&
            (each >= std::max<int64_t>(getLeastElements(), 16) ||
             !canHold(threads * 16, threads)))
          add(schedule);
      }
    }
  }

  /// What a tile may take of the rows that lie side by side.
  SmallVector<int64_t> listRuns() const {
    int64_t all = demands.countPoints(demands.beside);
    SmallVector<int64_t> runs;
    for (int64_t bytes : kRunBytes) {
      int64_t run = bytes / demands.itemBytes;
      // Whole rows of the array leave no gaps.
      runs.push_back(all < 2 * run ? all : run);
      if (runs.back() == all)
        return runs;
    }
    if (int64_t run = kLeastStagedRunBytes / demands.itemBytes;
        !demands.isAligned && all >= 2 * run)
      runs.push_back(run);
    return runs;
  }

  /// Tiles that do not span the row, unless nothing else would be found.
  void forEachStreamedTile(function_ref<void(const Schedule &)> visit) {
    bool isEmpty = found.empty();
    auto make = [&](int64_t threads, int64_t run, int64_t size) {
      Schedule schedule = start(Strategy::Looped, threads);
      demands.widen(schedule.tile, demands.beside, run);
      demands.widen(
          schedule.tile, problem.row,
          size / ceilToPower(getTileSize(schedule.tile, demands.beside)));
      return schedule;
    };
    SmallVector<int64_t> runs = listRuns();
    for (int64_t threads : kThreadCounts) {
      for (int64_t each : kThreadElements) {
        int64_t size = threads * each;
        if (each < getLeastElements() ||
            each * movedBytes < kLeastThreadBytes ||
            each * movedBytes > kMostThreadBytes || !canHold(size, threads) ||
            (demands.scansPairwise && size != kPairwiseScanTile) ||
            (demands.beside && threads == kLeastThreads))
          continue;
        for (int64_t run : runs) {
          Schedule schedule = make(threads, run, size);
          if (run < size && !spans(problem, schedule.tile, problem.row))
            visit(schedule);
        }
      }
    }
    // Its elements are so large that some will spill.
    if (isEmpty && found.empty())
      visit(demands.scansPairwise ? make(kManyThreads, 1, kPairwiseScanTile)
                                  : make(kUsualThreads, runs.front(),
                                         kUsualThreads * getLeastElements()));
  }

  /// A few rows meet in a cluster sooner than in a workspace.
  void loop(Schedule schedule) {
    add(schedule);
    if (!demands.allowsClusters() || demands.scans.stateBytes > 0 ||
        demands.reusesRows() || schedule.threads < kFewThreads ||
        llvm::popcount(problem.row) != 1)
      return;
    int dim = llvm::countr_zero(problem.row);
    for (schedule.cluster = 2;
         schedule.cluster <=
         std::min(device.largestCluster, kPortableClusterSize);
         schedule.cluster *= 2) {
      schedule.tile[dim] *= 2;
      if (!spans(problem, schedule.tile, problem.row))
        add(schedule);
    }
  }

  void split(Schedule given) {
    given.strategy = Strategy::Split;
    given.splitDim = llvm::countr_zero(problem.row);
    forEachResidency(given, [&](Schedule schedule) {
      int64_t wave = device.multiprocessors * countResident(demands, schedule);
      for (int64_t waves : {1, 3}) {
        schedule.leastBlocks = schedule.mostBlocks =
            std::min(waves * wave, kMostRowBlocks);
        addMerges(schedule, problem.row);
        if (waves > 1)
          continue;
        Schedule prefetching = schedule;
        prefetching.lookahead = 1;
        addMerges(prefetching, problem.row);
      }
      schedule.leastBlocks = wave;
      schedule.mostBlocks = kMostBlocksEach * device.multiprocessors;
      for (int64_t bytes : kPartBytes) {
        schedule.steps = floorToPower(bytes / (getSize(schedule) * movedBytes));
        addMerges(schedule, problem.row);
      }
    });
  }

  void walkColumns(Schedule schedule) {
    schedule.strategy = Strategy::InnerOuter;
    schedule.splitDim = llvm::countr_zero(problem.column);
    schedule.leastBlocks = schedule.mostBlocks = kMostRowBlocks;
    if (!demands.hasWideColumns)
      return addMerges(schedule, problem.column);
    schedule.leastBlocks = schedule.mostBlocks =
        device.multiprocessors * schedule.residentBlocks;
    for (int64_t lookahead : {0, 1}) {
      schedule.lookahead = lookahead;
      addMerges(schedule, problem.column);
    }
  }

  /// By the last block, in two levels, or by all blocks together.
  void addMerges(Schedule schedule, DimSet shared) {
    int64_t bytes = 0, columns = 1;
    DimSet spanned = 0;
    for (FoldLike fold : problem.getFolds(shared)) {
      DimSet dims = problem.getDomain(fold.op) & ~shared;
      bytes += stateBytes[fold.op] * getTileSize(schedule.tile, dims);
      spanned |= dims;
    }
    for (int dim : listDims(spanned))
      columns = schedule.tile[dim] > 1 ? schedule.tile[dim] : columns;
    double parts = std::min(
        static_cast<double>(schedule.mostBlocks) /
            countTiles(schedule, kept & ~problem.column & demands.beside),
        countTiles(schedule, shared));
    double merged = parts <= 2 ? 0 : parts * static_cast<double>(bytes);
    if (merged <= 4 * kMostMergedBytes)
      found.push_back(schedule);
    if (merged <= kMostMergedBytes)
      return;
    // Blocks wait for each other, so they must all run at once.
    bool isOneWave = schedule.mostBlocks <=
                     device.multiprocessors * countResident(demands, schedule);
    if (columns >= kLeastSharedColumns && isOneWave)
      schedule.piece = std::max(
          ceilToPower(std::llround(static_cast<double>(columns) / parts)),
          kSectorBytes / kWordBytes);
    else
      schedule.bundle = ceilToPower(std::llround(std::sqrt(parts)));
    found.push_back(schedule);
  }

  /// Each tile of a row is a block of its own.
  void lookBack(Schedule schedule) {
    int64_t tileBytes = getSize(schedule) * movedBytes;
    int64_t posted = postedBytes * getTileSize(schedule.tile, demands.beside);
    if (tileBytes < kTileBytesPerPosted * posted ||
        countTiles(schedule, problem.row) <= 2)
      return;
    schedule.strategy = Strategy::LookBack;
    schedule.splitDim = llvm::countr_zero(problem.row);
    // Short runs that straddle lines would prefetch too much.
    if (demands.isAligned || spans(problem, schedule.tile, demands.beside))
      schedule.lookahead = kPrefetchedBytes / tileBytes;
    // A bound is up to eight times a number of rows.
    double together = demands.beside
                          ? countTiles(schedule, demands.beside)
                          : std::max(countTiles(schedule, kept) / 8, 1.0);
    if (!demands.beside &&
        together > static_cast<double>(kFillingRows * device.multiprocessors))
      return;
    schedule.windows = chooseWindows(
        llvm::divideCeilSigned(demands.countPoints(problem.row),
                               getTileSize(schedule.tile, problem.row)),
        together * static_cast<double>(tileBytes), posted,
        demands.scansPairwise);
    add(schedule);
  }

  DenseMap<Operation *, int64_t> measureStates() const {
    DenseMap<Operation *, int64_t> bytes;
    for (FoldLike fold : problem.structure.folds)
      bytes[fold.op] = getStateBytes(fold);
    return bytes;
  }

  int64_t measurePosted() const {
    int64_t bytes = 0;
    for (FoldLike prefix : problem.structure.prefixes)
      bytes +=
          TileStatus::getBytesEach(prefix.getReducer()->getTraits().stateTypes);
    return bytes;
  }

  const Demands &demands;
  const FusedProblem &problem;
  const Device &device;
  DimSet kept;
  int64_t movedBytes;
  DenseMap<Operation *, int64_t> stateBytes = measureStates();
  int64_t postedBytes = measurePosted();
  std::vector<Schedule> found;
};

} // namespace

std::vector<Schedule> tile::listCandidates(const Demands &demands) {
  return Lister(demands).listAll();
}

std::vector<Schedule> tile::listSplits(const Demands &demands) {
  return Lister(demands).listSplits();
}
