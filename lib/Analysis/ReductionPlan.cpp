//===- ReductionPlan.cpp - The stages of a reduction or a scan ------------===//

#include "tile/Analysis/ReductionPlan.h"

#include "tile/Dialect/Annotations.h"

using namespace mlir;
using namespace mlir::tile;

/// Up to this many warps, it is cheaper for each lane to read every state than
/// to share the reading and shuffle; fewer if a combine is more than one op.
static constexpr int64_t kMostWarpsReadAlone = 8;
static constexpr int64_t kMostWarpsReadAloneIfHeavy = 4;

namespace {

class Planner {
public:
  Planner(const Reduction &reduction, const Layout &source)
      : reduction(reduction) {
    for (PlacedDigit digit : source.getPlacedDigits()) {
      // Lanes are taken bit by bit, since a stage may treat their bits apart.
      int64_t radix = digit.level == Level::Lane ? 2 : digit.radix;
      for (int64_t done = 1; done < digit.radix; done *= radix)
        digits.push_back({{radix, digit.dim, digit.stride * done},
                          digit.level,
                          digit.unit * done});
    }
  }

  ReductionPlan plan(int64_t scatteredResults) {
    SmallVector<PlacedDigit> pending = getReducedDigits();
    ArrayRef<PlacedDigit> rest = pending;
    // A thread may run its iterations of a loop in any order.
    bool foldsChunks = !(reduction.isAccumulation() && reduction.isOrdered());
    addFirstStage(foldsChunks ? takeGroup(rest, Level::Register)
                              : ArrayRef<PlacedDigit>(),
                  rest);
    addStages(rest, scatteredResults);
    placePartials();
    return std::move(result);
  }

  ReductionPlan planPairwise(const PairwiseOrder &order) {
    SmallVector<PlacedDigit> pending = getReducedDigits();
    splitRegisters(pending);
    auto isInWarp = [](const PlacedDigit &it) {
      return it.level < Level::Warp;
    };
    int64_t end = order.isScan ? order.run : order.chunk;
    ArrayRef<PlacedDigit> rest = pending;
    ArrayRef<PlacedDigit> chunk = rest.take_while([&](const PlacedDigit &it) {
      return end > 0 ? it.stride < end : isInWarp(it);
    });
    rest = rest.drop_front(chunk.size());
    addChunkStages(chunk, rest, order.run);
    if (order.isCarried) {
      addStages(rest.take_while(isInWarp));
      result.tileStages = result.stages.size() - result.chunkStages;
      SmallVector<PlacedDigit> tiles = takeTileLanes(order.dim);
      addStages(rest.drop_while(isInWarp));
      addStages(tiles);
    } else {
      addStages(rest);
    }
    placePartials();
    return std::move(result);
  }

private:
  void addStages(ArrayRef<PlacedDigit> rest, int64_t scatteredResults = 0) {
    while (!rest.empty()) {
      Level level = rest.front().level;
      // What comes before a slot grows by one subtree at a time.
      ArrayRef<PlacedDigit> group =
          level == Level::Register && reduction.pairwise && reduction.isScan()
              ? ArrayRef(rest.consume_front())
              : takeGroup(rest, level);
      if (level == Level::Lane)
        group = scatter(group, scatteredResults);
      if (!group.empty())
        addStage(level, group);
    }
  }

  /// Takes register digits bit by bit, as far as they are even.
  static void splitRegisters(SmallVector<PlacedDigit> &digits) {
    for (size_t at = 0; at < digits.size(); ++at) {
      PlacedDigit upper = digits[at];
      if (upper.level != Level::Register || upper.radix == 2 ||
          upper.radix % 2 != 0)
        continue;
      digits[at].radix = 2;
      upper.radix /= 2;
      upper.stride *= 2;
      upper.unit *= 2;
      digits.insert(digits.begin() + at + 1, upper);
    }
  }

  /// Where a lane has an even number of runs, its partner takes half of them.
  /// The last register bit thus moves to the lanes, and saves shuffles.
  void addChunkStages(ArrayRef<PlacedDigit> chunk, ArrayRef<PlacedDigit> rest,
                      int64_t run) {
    addFirstStage(llvm::filter_to_vector(chunk,
                                         [](const PlacedDigit &digit) {
                                           return digit.level ==
                                                  Level::Register;
                                         }),
                  rest);
    ReductionStage &first = result.stages.front();
    int64_t length = std::min(first.radix, run);
    first.slots *= first.radix / length;
    first.radix = length;

    SmallVector<PlacedDigit> left(chunk.drop_while(
        [&](const PlacedDigit &digit) { return digit.stride < run; }));
    auto findLastRegister = [&] {
      return std::ranges::find(left.rbegin(), left.rend(), Level::Register,
                               &PlacedDigit::level);
    };
    while (findLastRegister() != left.rend()) {
      ArrayRef<PlacedDigit> pending = left;
      if (left.front().level == Level::Register) {
        addStage(Level::Register, takeGroup(pending, Level::Register));
      } else if (PlacedDigit &last = *findLastRegister(); last.radix == 2) {
        last.level = Level::Lane;
        last.unit = left.front().unit;
        addScatter(pending.consume_front());
      } else {
        addStage(Level::Lane, takeGroup(pending, Level::Lane));
      }
      left.erase(left.begin(), left.end() - pending.size());
    }
    addStages(left);
    result.chunkStages = result.stages.size();
  }

  /// By now each warp's lanes are replicas. They come to count the tiles.
  SmallVector<PlacedDigit> takeTileLanes(int dim) {
    auto most = reduction.op->getAttrOfType<IntegerAttr>(kMostTilesAttr);
    int64_t tiles = most ? most.getInt() : INT64_MAX;
    result.hasStack = tiles > kWarpSize;
    SmallVector<PlacedDigit> lanes;
    for (PlacedDigit &digit : digits) {
      if (digit.level == Level::Lane && digit.unit < tiles) {
        digit.dim = dim;
        lanes.push_back(digit);
        result.tileLanes *= 2;
      }
    }
    return lanes;
  }

  SmallVector<PlacedDigit> getReducedDigits() const {
    auto reduced = llvm::filter_to_vector(digits, [&](const Digit &digit) {
      return reduction.isReduced(digit.dim);
    });
    if (reduction.isOrdered())
      llvm::sort(reduced, [](const Digit &a, const Digit &b) {
        return a.dim != b.dim ? a.dim > b.dim : a.stride < b.stride;
      });
    return reduced;
  }

  static ArrayRef<PlacedDigit> takeGroup(ArrayRef<PlacedDigit> &rest,
                                         Level level) {
    ArrayRef<PlacedDigit> group = rest.take_while(
        [&](const PlacedDigit &digit) { return digit.level == level; });
    rest = rest.drop_front(group.size());
    return group;
  }

  void addFirstStage(ArrayRef<PlacedDigit> chunk,
                     const ArrayRef<PlacedDigit> &rest) {
    ReductionStage &stage = result.stages.emplace_back();
    result.chunkDigits.assign(chunk);
    for (const Digit &digit : chunk)
      stage.radix *= digit.radix;
    for (const PlacedDigit &digit : digits) {
      if (digit.level == Level::Register && !reduction.isReduced(digit.dim)) {
        result.slotDigits.push_back(digit);
        result.results *= digit.radix;
      }
    }
    for (const PlacedDigit &digit : rest)
      if (digit.level == Level::Register)
        result.slotDigits.push_back(digit);
    for (const Digit &digit : result.slotDigits)
      stage.slots *= digit.radix;
  }

  /// Halves the slots with the highest of `lanes`, and gives the lanes left.
  ArrayRef<PlacedDigit> scatter(ArrayRef<PlacedDigit> lanes, int64_t results) {
    for (; results > 0 && getSlots() > results; lanes = lanes.drop_back())
      addScatter(lanes.back());
    return lanes;
  }

  void addScatter(const PlacedDigit &lane) {
    ReductionStage stage = startStage(Level::Lane, lane);
    stage.slots /= 2;
    stage.scatters = true;
    result.stages.push_back(stage);
  }

  ReductionStage startStage(Level level, ArrayRef<PlacedDigit> group) const {
    ReductionStage stage;
    stage.level = level;
    stage.isPairwise = reduction.pairwise.has_value();
    stage.slots = getSlots();
    for (const PlacedDigit &digit : group) {
      stage.radix *= digit.radix;
      if (level == Level::Register)
        stage.slots /= digit.radix;
      else
        stage.place.addDense(digit.unit, digit.radix);
    }
    return stage;
  }

  void addStage(Level level, ArrayRef<PlacedDigit> group) {
    ReductionStage stage = startStage(level, group);
    SmallVector<PlacedDigit> readers;
    if (stage.usesScratch()) {
      layOutScratch(stage, group);
      readers = chooseReaders(stage.radix);
      for (const PlacedDigit &digit : readers)
        stage.scratch.turn.addDense(digit.unit, digit.radix);
    }
    result.stages.push_back(stage);
    if (!readers.empty())
      result.stages.push_back(startStage(Level::Lane, readers));

    if (level != Level::Register)
      for (PlacedDigit &digit : digits)
        if (isThreadDigitOf(digit, group))
          digit.dim = kNoDim;
  }

  static bool isThreadDigitOf(const PlacedDigit &digit,
                              ArrayRef<PlacedDigit> group) {
    return digit.level != Level::Register &&
           std::ranges::count(group, digit.unit, &PlacedDigit::unit) != 0;
  }

  void layOutScratch(ReductionStage &stage, ArrayRef<PlacedDigit> group) {
    ScratchLayout &scratch = stage.scratch;
    int64_t stride = 1;
    auto addDigits = [&](Level level) {
      for (const PlacedDigit &digit : digits) {
        if (digit.level != level || isThreadDigitOf(digit, group))
          continue;
        if (digit.isReplica()) {
          scratch.copy.addDense(digit.unit, digit.radix);
        } else {
          scratch.group.add({digit.unit, digit.radix, stride});
          stride *= digit.radix;
        }
      }
    };
    addDigits(Level::Lane);
    scratch.warpStride = stride;
    stride *= stage.radix;
    addDigits(Level::Warp);
    scratch.slotStride = stride;
    scratch.offset = result.sharedStates;
    result.sharedStates += stride * stage.slots;
  }

  SmallVector<PlacedDigit> chooseReaders(int64_t warps) const {
    SmallVector<PlacedDigit> readers;
    bool isHeavy = reduction.getTraits().operators.empty();
    bool mayShare = reduction.pairwise
                        ? !reduction.isScan() && llvm::isPowerOf2_64(warps)
                        : !reduction.isOrdered();
    if (!mayShare ||
        warps <= (isHeavy ? kMostWarpsReadAloneIfHeavy : kMostWarpsReadAlone))
      return readers;
    for (const PlacedDigit &digit : digits) {
      if (digit.level == Level::Lane && digit.isReplica() && warps % 2 == 0) {
        readers.push_back(digit);
        warps /= 2;
      }
    }
    return readers;
  }

  /// The stages work in place.
  void placePartials() {
    result.privateStates = result.carriedOffset = result.getChunkEnd().slots;
    if (reduction.isCarried())
      result.privateStates += result.results * (result.hasStack ? 2 : 1);
    else if (reduction.isScan() && !reduction.getTraits().isMonotonic)
      result.privateStates *= 2;
  }

  int64_t getSlots() const { return result.stages.back().slots; }

  const Reduction &reduction;
  /// Thread digits become replicas as they are reduced.
  SmallVector<PlacedDigit> digits;
  ReductionPlan result;
};

} // namespace

ReductionPlan ReductionPlan::get(const Reduction &reduction,
                                 const Layout &source, bool scatters) {
  if (reduction.pairwise)
    return Planner(reduction, source).planPairwise(*reduction.pairwise);
  int64_t scatteredResults = 0;
  if (scatters)
    scatteredResults =
        source.projectScattered(reduction.getKeptDims(reduction.getFirstDest()))
            .getCount(Level::Register);
  return Planner(reduction, source).plan(scatteredResults);
}

int64_t ReductionPlan::getReducingWarps() const {
  int64_t warps = 1;
  for (const ReductionStage &stage : stages)
    if (stage.level == Level::Warp)
      warps *= stage.radix;
  return warps;
}

bool ReductionPlan::crossesBlocks() const {
  return std::ranges::count(stages, Level::Block, &ReductionStage::level) != 0;
}

int64_t ReductionPlan::getShuffles() const {
  int64_t shuffles = 0;
  for (const ReductionStage &stage : stages)
    if (stage.level == Level::Lane)
      shuffles += stage.slots * llvm::Log2_64(stage.radix);
  return shuffles;
}

int64_t ReductionPlan::getBarriers() const {
  return std::ranges::count(stages, Level::Warp, &ReductionStage::level);
}
