//===- CostModel.cpp - How long a schedule will take ----------------------===//

#include "Schedule/CostModel.h"

#include "Schedule/Faults.h"
#include "tile/Dialect/Annotations.h"
#include "tile/Dialect/Limits.h"
#include "tile/Layout/Pairwise.h"

#include <cmath>

using namespace mlir;
using namespace mlir::tile;

namespace {
enum Group : uint8_t { Memory, Issue, Latency, Tail };

enum Term : uint8_t {
#define WEIGHT(group, name, value) name,
#include "Schedule/Weights.def"
#undef WEIGHT
};

struct Weight {
  Group group;
  double value;
};
} // namespace

static constexpr std::array kWeights = {
#define WEIGHT(group, name, value) Weight{group, value},
#include "Schedule/Weights.def"
#undef WEIGHT
};

using Counts = std::array<double, kWeights.size()>;

/// Where the calls lie in the size class of a length, and of any other extent.
static constexpr std::array kLengthShares = {0.72, 0.85, 0.97};
static constexpr std::array kCountShares = {0.17, 0.36, 0.77};
/// An extent with no bound is past the last class, and makes an array this big.
static constexpr double kLeastUnboundedLength = 600e3, kLeastUnbounded = 40e3;
static constexpr std::array kArrayBytes = {24e6, 72e6, 216e6};

static constexpr double kLaunchMicroseconds = 2;
/// Of a multiprocessor, in each cycle.
static constexpr double kLanesIssued = 128, kPortBytes = 32;
/// A misaligned row goes through shared memory from this length on.
static constexpr int64_t kLeastStagedRowBytes = 256;

static double real(int64_t number) { return static_cast<double>(number); }

static int64_t countElements(const Demands &demands, const Schedule &schedule) {
  int64_t vector = std::max<int64_t>(kMaxAccessBytes / demands.itemBytes, 1);
  int64_t each =
      llvm::divideCeilSigned(getTileSize(schedule.tile, demands.problem.all),
                             schedule.threads * schedule.cluster);
  // Layouts deal out whole chunks, each to half a warp.
  if (int64_t chunk = 2 * kPairwiseChunk / kWarpSize;
      demands.hasChunks && each > chunk)
    vector = chunk;
  return each < vector ? each : llvm::alignTo(each, vector);
}

/// The neighbours in memory that a tile takes at a time, in bytes.
static int64_t getRunBytes(const Demands &demands, const Schedule &schedule) {
  int64_t bytes = demands.itemBytes;
  for (int dim = demands.problem.getRank() - 1; dim >= 0; --dim) {
    bytes *= schedule.tile[dim];
    if (!spans(demands.problem, schedule.tile, getDimSet(dim)))
      break;
  }
  return bytes;
}

static bool isStaged(const Demands &demands, const Schedule &schedule) {
  const FusedProblem &problem = demands.problem;
  bool isOneRange =
      getRunBytes(demands, schedule) ==
          getTileSize(schedule.tile, problem.all) * demands.itemBytes &&
      getConstantIntValue(problem.dims.back().extent);
  int64_t least = demands.beside ? kLeastStagedRunBytes : kLeastStagedRowBytes;
  return !demands.isAligned &&
         (isOneRange || schedule.tile.back() * demands.itemBytes >= least);
}

/// The results that a thread has a partial state of.
static int64_t countOutputs(const Demands &demands, const Schedule &schedule) {
  const FusedProblem &problem = demands.problem;
  int64_t outputs = getTileSize(schedule.tile, problem.all & ~problem.row);
  int64_t columns = getTileSize(schedule.tile, demands.beside);
  return std::max({outputs / (schedule.threads * schedule.cluster),
                   std::min(columns, demands.alignment / demands.itemBytes),
                   demands.isAligned
                       ? 1
                       : llvm::divideCeilSigned(columns, schedule.threads)});
}

/// These factors are fitted too, but steer which candidates there are, and so
/// stay as they are when the weights change.
int64_t tile::estimateRegisters(const Demands &demands,
                                const Schedule &schedule) {
  bool keepsElements =
      demands.scans.stateBytes > 0 ||
      (demands.reusesRows() &&
       spans(demands.problem, schedule.tile, demands.problem.row));
  bool isNarrow =
      demands.alignment < kWordBytes && !isStaged(demands, schedule);
  double each =
      keepsElements
          ? 1.35 * real(demands.heldBytes)
          : 1.15 * real(std::max(demands.readBytes, isNarrow * kWordBytes));
  double bytes =
      each * real(countElements(demands, schedule)) +
      15 * real(demands.weightBytes) +
      1.8 * real(countOutputs(demands, schedule) * demands.rows.stateBytes);
  return std::llround((demands.isAligned ? 8 : 20) + bytes / kWordBytes +
                      0.8 * real(std::min<int64_t>(demands.instructions, 40)));
}

/// Without a bound it is a guess, and so need not be whole.
static double estimateResident(const Demands &demands,
                               const Schedule &schedule) {
  double blocks = real(schedule.residentBlocks);
  if (blocks == 0) {
    // Left alone, ptxas takes more than it needs.
    double taken = 1.2 * real(estimateRegisters(demands, schedule)) + 8;
    blocks = std::min(kRegisters / (real(schedule.threads) * taken) - 0.5,
                      real(demands.device.residentThreads / schedule.threads));
  }
  if (isStaged(demands, schedule))
    blocks =
        std::min(blocks, real(demands.device.maxSharedBytes * schedule.cluster /
                              (getTileSize(schedule.tile, demands.problem.all) *
                               demands.getMovedBytes())));
  return std::max(blocks, 1.0);
}

int64_t tile::countResident(const Demands &demands, const Schedule &schedule) {
  return std::llround(estimateResident(demands, schedule));
}

namespace {

/// Counts what one call of one schedule does. Memory, issue and tail are in
/// microseconds at the device's full rates.
class Counter {
public:
  Counter(const Demands &demands, const Schedule &schedule,
          ArrayRef<double> extents)
      : demands(demands), problem(demands.problem), device(demands.device),
        schedule(schedule), extents(extents),
        holdsRows(spans(problem, schedule.tile, problem.row)),
        staged(isStaged(demands, schedule)),
        narrow(!demands.isAligned && !staged) {
    planGrid();
  }

  Counts count() {
    countMemory();
    countIssue();
    countLatency();
    countTail();
    countLosses();
    return counts;
  }

private:
  double countTiles(DimSet dims) const {
    double tiles = 1;
    for (int dim : listDims(dims))
      tiles *= std::ceil(extents[dim] / real(schedule.tile[dim]));
    return tiles;
  }

  double countPoints(DimSet dims) const {
    double points = 1;
    for (int dim : listDims(dims))
      points *= extents[dim];
    return points;
  }

  bool is(Strategy strategy) const { return schedule.strategy == strategy; }

  bool merges() const { return shared && !is(Strategy::LookBack); }

  /// As the launch will, on the host.
  void planGrid() {
    shared = is(Strategy::Split) || is(Strategy::LookBack) ? problem.row
                                                           : problem.column;
    groups = countTiles(problem.all & ~problem.row & ~problem.column);
    double tiles = countTiles(shared);
    if (is(Strategy::LookBack)) {
      parts = tiles;
    } else if (shared) {
      auto share = [&](int64_t count) {
        return std::max(std::floor(real(count) / groups), 1.0);
      };
      parts =
          std::min(tiles, std::clamp(std::ceil(tiles / real(schedule.steps)),
                                     share(schedule.leastBlocks),
                                     share(schedule.mostBlocks)));
      if (is(Strategy::Split) && demands.isPairwise)
        parts = std::ceil(
            tiles / std::exp2(std::ceil(std::log2(std::ceil(tiles / parts)))));
    }
    passes = holdsRows ? 1 : real(demands.passes);
    turns = std::ceil(tiles / parts);
    steps = turns * countTiles(problem.row & ~shared) * passes;
    blocks = groups * parts * real(schedule.cluster);
    resident = estimateResident(demands, schedule);
    waves = blocks / (resident * multiprocessors);
    // A second wave takes nearly its time even if it is mostly empty.
    rounds = std::max(waves, 1.0) + std::clamp(4 * (waves - 1), 0.0, 1.0);
    busiest = std::ceil(blocks / multiprocessors);
    elements = real(countElements(demands, schedule));
    points = countPoints(problem.all);

    int64_t allowed =
        std::min(kRegisters / (std::max<int64_t>(schedule.residentBlocks, 1) *
                               schedule.threads),
                 kMostThreadRegisters);
    pressure = real(estimateRegisters(demands, schedule)) / real(allowed);
    // The estimate is uncertain, so spills set in gradually.
    spilled = 4 * std::log1p(std::exp((pressure - 1) * real(allowed) / 4));
  }

  /// Of one part.
  double getStateBytes() const {
    if (!merges())
      return 0;
    if (!problem.column)
      return real(demands.rows.stateBytes *
                  getTileSize(schedule.tile, problem.all & ~shared));
    return real(
        demands.columns.stateBytes *
        getTileSize(schedule.tile, demands.hasWideColumns ? problem.row : 0));
  }

  void countMemory() {
    double rate = device.bytesPerMicrosecond;
    counts[Read] = points * real(demands.readBytes) / rate;
    counts[Written] = points * real(demands.writtenBytes) / rate;
    streaming = counts[Read] + counts[Written];

    double inFlight = std::min(1 / waves, 1.0) * counts[Read] * rate;
    double kept = std::min(real(device.cacheBytes) / 2 / (inFlight + 1), 1.0);
    counts[ReadAgain] = (passes - 1) * counts[Read] * (1 - kept * kept);
    counts[ReadFromCache] = (passes - 1) * counts[Read] * kept * kept;

    double run = real(getRunBytes(demands, schedule));
    counts[demands.alignment == kMaxAccessBytes ? ShortRuns : StraddlingRuns] =
        passes * streaming * real(kSectorBytes) / run;
    if (countTiles(problem.row & ~shared) > 1 ||
        (is(Strategy::Split) && demands.isPairwise))
      counts[FarStreams] = streaming;
    // What is prefetched must stay in the cache until it is read.
    counts[Evictions] =
        (schedule.lookahead > 0) * streaming *
        std::min(inFlight / steps * passes / real(device.cacheBytes), 1.0);
    counts[States] = groups * parts * getStateBytes() / rate;
    counts[Spills] =
        blocks * real(schedule.threads) * steps * spilled * kWordBytes / rate;
  }

  /// The shuffles and combines with which a thread merges states with others.
  double countExchange(const Demands::Folds &folds) const {
    double outputs = real(countOutputs(demands, schedule));
    double sharers =
        real(schedule.threads * schedule.cluster) * outputs /
        real(getTileSize(schedule.tile, problem.all & ~problem.row));
    return outputs * std::log2(std::max(sharers, 1.0)) *
           real(folds.instructions + folds.stateBytes / kWordBytes);
  }

  /// How often a block merges the states of its threads.
  double countExchanges() const {
    return problem.keepsOrder(problem.row) ? steps : problem.column ? turns : 1;
  }

  /// Of the tiles along these dimensions, those that meet an edge.
  double getMaskedShare(DimSet dims) const {
    bool isEven = llvm::all_of(listDims(dims), [&](int dim) {
      auto extent = getConstantIntValue(problem.dims[dim].extent);
      return extent && *extent % schedule.tile[dim] == 0;
    });
    // What every extent reaches needs no masks.
    int dim = llvm::countr_zero(dims);
    if (!isEven && llvm::has_single_bit(dims) &&
        spans(problem, schedule.tile, dims) &&
        !getConstantIntValue(problem.dims[dim].extent))
      return 1 - real(problem.dims[dim].least) / real(schedule.tile[dim]);
    return isEven ? 0 : 1 / countTiles(dims);
  }

  void countIssue() {
    // The time of one instruction of each thread, on the busiest
    // multiprocessor.
    double once = busiest * real(schedule.threads) /
                  (kLanesIssued * device.cyclesPerMicrosecond);
    double visits = once * steps * elements;
    double moved =
        real(demands.readBytes + demands.writtenBytes + demands.weightBytes);
    counts[Arithmetic] =
        visits * real(demands.instructions) / std::sqrt(passes);
    counts[Accesses] =
        visits * moved /
        real(demands.isAligned ? demands.alignment : kMaxAccessBytes);
    counts[Masks] = visits * getMaskedShare(getDimSet(problem.getRank() - 1)) *
                    (holdsRows ? real(demands.passes) : 1);
    counts[RowMasks] =
        demands.beside ? visits * getMaskedShare(problem.row) : 0;
    counts[Staging] = staged * visits * moved / real(demands.itemBytes);
    counts[NarrowAccesses] = narrow * visits * moved / real(demands.alignment);
    counts[Steps] = once * steps;
    counts[Threads] = once;
    counts[Exchanges] = once * countExchange(demands.rows) *
                        (demands.isPairwise ? steps : countExchanges());
    counts[ScanExchanges] = once * steps * countExchange(demands.scans);
    counts[PostedStates] =
        merges() * once *
        real(countOutputs(demands, schedule) * demands.rows.stateBytes);
    counts[Reloads] = once * steps * spilled;
  }

  void countLatency() {
    double cycle = rounds / device.cyclesPerMicrosecond;
    bool isPrefetched = schedule.lookahead > 0;
    counts[isPrefetched ? PrefetchedLoads : Loads] = rounds * steps;
    counts[StagedLoads] = staged * rounds * steps;
    counts[SpilledLoads] = rounds * steps * spilled;
    counts[Starts] = rounds;
    counts[Chains] = cycle * steps * elements * real(demands.instructions);
    counts[Shuffles] = cycle * (countExchange(demands.rows) * countExchanges() +
                                countExchange(demands.scans) * steps);
    double levels = demands.levels;
    double barriers = levels * countExchanges() +
                      (staged + (demands.scans.stateBytes > 0)) * steps;
    counts[Barriers] =
        rounds * barriers * std::log2(real(schedule.threads) / kWarpSize);
    counts[ClusterBarriers] =
        rounds * levels * std::log2(real(schedule.cluster));
    if (is(Strategy::LookBack)) {
      counts[LookBacks] = rounds * real(std::ssize(schedule.windows));
      for (int64_t members : schedule.windows)
        counts[Windows] +=
            rounds * real(members) *
            std::sqrt(real(getTileSize(schedule.tile, demands.beside)));
    } else if (shared) {
      counts[Arrivals] = rounds;
    }
    counts[BusiestPort] =
        busiest / blocks * points *
        (passes * real(demands.readBytes) + real(demands.writtenBytes)) /
        (kPortBytes * device.cyclesPerMicrosecond);
  }

  void countTail() {
    counts[Launch] = 1;
    if (is(Strategy::LookBack)) {
      counts[Hops] = parts / real(ShapedType::getNumElements(schedule.windows));
    } else if (shared) {
      double merged = schedule.piece > 0    ? 1
                      : schedule.bundle > 1 ? real(schedule.bundle) +
                                                  parts / real(schedule.bundle)
                                            : parts;
      counts[SharedMerge] = schedule.piece > 0;
      counts[SharedMergeWaves] = counts[SharedMerge] * blocks / multiprocessors;
      counts[Merges] = schedule.piece > 0 ? 0 : schedule.bundle > 1 ? 2 : 1;
      counts[MergedBytes] = merged * getStateBytes() / real(schedule.threads);
    }
    counts[Clusters] = schedule.cluster > 1;
    counts[Dispatch] = busiest;
    counts[Ramp] = elements * real(demands.instructions * schedule.threads) *
                   std::min(resident, busiest) /
                   (kLanesIssued * device.cyclesPerMicrosecond);
  }

  /// What keeps memory from its full rate, as shares of `streaming`.
  void countLosses() {
    auto lose = [&](Term term, double share) {
      counts[term] = streaming * share;
    };
    auto square = [](double it) { return it * it; };
    double threads = real(schedule.threads);
    bool scans = demands.scans.stateBytes > 0;
    lose(LastBlocks, 1 / rounds);
    if (waves > 1)
      lose(PartialWave, 1 / square(rounds));
    else if (blocks > multiprocessors)
      lose(Imbalance, busiest * multiprocessors / blocks - 1);
    if (holdsRows || scans || staged)
      lose(schedule.lookahead > 0 ? PrefetchedLockstep : Lockstep,
           1 / square(std::min(resident, busiest)));
    lose(BigBlocks, square(threads / kMaxThreads));
    lose(BigScans, scans * threads / kManyThreads);
    lose(SmallScans, (scans && demands.beside) * kFewThreads / threads);
    lose(LongChains, square(elements / 256) * real(demands.instructions));
    lose(SplitRows, is(Strategy::Split) && !demands.beside);
    lose(LargeClusters,
         real(schedule.cluster - 1) / (resident * kMaxClusterSize));
    lose(ClusterLevels, is(Strategy::Cluster) ? demands.levels : 0);
    if (demands.beside)
      lose(PaddedColumns,
           countTiles(problem.all) *
                   real(getTileSize(schedule.tile, problem.all)) / points -
               1);
    lose(Unbounded, schedule.residentBlocks == 0);
    lose(Tight, square(square(std::min(pressure, 1.5))));
    lose(Loose, (schedule.residentBlocks > 0) * std::max(1 - pressure, 0.0));
    double active = std::min(resident, busiest);
    lose(FewThreads, square(std::min(kUsualThreads / (active * threads), 1.0)));
    lose(ClusterSpread, std::log2(real(schedule.cluster)));
    if (steps > 1 && schedule.lookahead == 0) {
      lose(ColdNarrowLoads, narrow);
      counts[ColdArithmetic] = counts[Arithmetic] / active;
    }
  }

  const Demands &demands;
  const FusedProblem &problem;
  const Device &device;
  const Schedule &schedule;
  ArrayRef<double> extents;
  bool holdsRows, staged, narrow;
  double multiprocessors = real(device.multiprocessors);

  DimSet shared = 0;
  double points = 0, groups = 1, parts = 1, blocks = 1;
  /// Of a block: its tiles along the shared dimensions, and all that it loads.
  double turns = 1, steps = 1, passes = 1;
  /// Of a multiprocessor: the blocks at a time, and the most in all.
  double resident = 1, busiest = 1, waves = 1, rounds = 1;
  /// Of a thread. `pressure` is the share of its registers that it needs.
  double elements = 0, pressure = 0, spilled = 0;
  /// What reading and writing everything once takes.
  double streaming = 0;
  Counts counts = {};
};

} // namespace

/// The three bounds overlap, but not fully, so their 4-norm stands for them.
static double weigh(const Counts &counts) {
  std::array<double, Tail + 1> sums = {};
  for (auto [count, weight] : llvm::zip_equal(counts, kWeights))
    sums[weight.group] += count * weight.value;
  double bound = 0;
  for (Group group : {Memory, Issue, Latency})
    bound += sums[group] * sums[group] * sums[group] * sums[group];
  return std::sqrt(std::sqrt(bound)) + sums[Tail];
}

static double multiply(ArrayRef<double> extents) {
  return llvm::product_of(extents, 1.0);
}

CostModel::CostModel(const Demands &demands) : demands(demands) {
  const FusedProblem &problem = demands.problem;
  int last = problem.getRank() - 1;
  for (auto [lengthShare, countShare, bytes] :
       llvm::zip_equal(kLengthShares, kCountShares, kArrayBytes)) {
    SmallVector<double, 4> &extents = calls.emplace_back();
    std::optional<int> unbounded;
    for (int dim : llvm::seq(problem.getRank())) {
      auto extent = static_cast<double>(demands.getBound(dim));
      if (ShapedType::isDynamic(problem.dims[dim].bound)) {
        extent =
            dim == last && dim > 0 ? kLeastUnboundedLength : kLeastUnbounded;
        unbounded = unbounded.value_or(dim);
      } else if (!getConstantIntValue(problem.dims[dim].extent)) {
        bool isLength = dim == last || problem.dims[dim].least > 0;
        extent = std::ceil(extent * (isLength ? lengthShare : countShare));
      }
      extents.push_back(extent);
    }
    double room =
        bytes / static_cast<double>(demands.itemBytes) / multiply(extents);
    if (unbounded && room > 1)
      extents[*unbounded] = std::ceil(extents[*unbounded] * room);
  }
}

double CostModel::estimate(const Demands &work,
                           const Schedule &schedule) const {
  double total = 0;
  for (ArrayRef<double> extents : calls) {
    double bytes =
        multiply(extents) *
        static_cast<double>(demands.readBytes + demands.writtenBytes);
    total += weigh(Counter(work, schedule, extents).count()) /
             (kLaunchMicroseconds + bytes / demands.device.bytesPerMicrosecond);
  }
  return total / static_cast<double>(calls.size());
}

llvm::json::Value CostModel::describe(const Schedule &schedule) const {
  llvm::json::Array described;
  for (ArrayRef<double> extents : calls)
    described.push_back(llvm::json::Object{
        {"points", multiply(extents)},
        {"counts",
         llvm::json::Array(Counter(demands, schedule, extents).count())}});
  return described;
}
