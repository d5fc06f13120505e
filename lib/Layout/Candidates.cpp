//===- Candidates.cpp - Layouts worth trying for a shape ------------------===//

#include "tile/Layout/Candidates.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/MathExtras.h"

using namespace mlir;
using namespace mlir::tile;

/// One 16-byte access of the narrowest element.
static constexpr int64_t kLongestRun = 16;

namespace {

/// Builds a layout digit by digit, from each dimension's lowest stride up.
class Dealer {
public:
  explicit Dealer(ArrayRef<int64_t> shape)
      : shape(shape), covered(shape.size(), 1) {}

  /// The radix that would finish covering `dim`.
  int64_t getNeed(int dim) const {
    return llvm::divideCeilSigned(shape[dim], covered[dim]);
  }

  void deal(Level level, int dim, int64_t radix) {
    place(level, {radix, dim, covered[dim]});
  }

  void place(Level level, Digit digit) {
    digits[static_cast<int>(level)].push_back(digit);
    if (!digit.isReplica())
      covered[digit.dim] *= digit.radix;
  }

  /// Gives each of `dims` in turn as few of `count` threads as cover it. Those
  /// left over are replicas.
  void dealThreads(Level level, ArrayRef<int> dims, int64_t count) {
    for (int dim : dims) {
      int64_t radix = std::min(getNeed(dim), count);
      while (count % radix != 0)
        ++radix;
      deal(level, dim, radix);
      count /= radix;
    }
    place(level, Digit::replica(count));
  }

  /// Registers cover the rest.
  Layout finish() {
    for (int dim = 0, rank = shape.size(); dim < rank; ++dim)
      deal(Level::Register, dim, getNeed(dim));
    return {digits[0], digits[1], digits[2], digits[3]};
  }

private:
  ArrayRef<int64_t> shape;
  SmallVector<int64_t> covered;
  std::array<Digits, kLevels.size()> digits;
};

} // namespace

static void addUnique(std::vector<Layout> &layouts, Layout layout) {
  if (!llvm::is_contained(layouts, layout))
    layouts.push_back(std::move(layout));
}

/// The dimensions with more than one element, last first.
static SmallVector<int> getRowMajorOrder(ArrayRef<int64_t> shape) {
  SmallVector<int> order;
  for (int dim = shape.size() - 1; dim >= 0; --dim)
    if (shape[dim] > 1)
      order.push_back(dim);
  return order;
}

/// Powers of two, from the first that reaches `need` or `most` down to 1.
static SmallVector<int64_t> getPowersOfTwo(int64_t need, int64_t most) {
  SmallVector<int64_t> powers;
  for (int64_t power = std::min<int64_t>(llvm::PowerOf2Ceil(need), most);
       power > 0; power /= 2)
    powers.push_back(power);
  return powers;
}

/// Adds each way to share `warps` between `fast` and the `others`.
static void addWarpChoices(std::vector<Layout> &layouts, const Dealer &dealt,
                           int fast, ArrayRef<int> others, int64_t warps) {
  int64_t need = dealt.getNeed(fast);
  for (int64_t along = warps; along > 0; --along) {
    if (warps % along != 0 || along >= 2 * need)
      continue;
    // Warps take turns along the dimension, or each takes one contiguous range
    // of it, which leaves a scan less to exchange.
    for (int64_t run : {int64_t{1}, llvm::divideCeilSigned(need, along)}) {
      Dealer dealer = dealt;
      dealer.deal(Level::Register, fast, run);
      dealer.deal(Level::Warp, fast, along);
      dealer.dealThreads(Level::Warp, others, warps / along);
      addUnique(layouts, dealer.finish());
    }
  }
}

/// Adds the layout in which each thread holds one contiguous range of `slow`,
/// the cheapest for a scan down columns.
static void addContiguous(std::vector<Layout> &layouts, Dealer dealer,
                          ArrayRef<int> others, int64_t lanes, int64_t warps) {
  int slow = others.back();
  dealer.deal(Level::Register, slow,
              llvm::divideCeilSigned(dealer.getNeed(slow), lanes * warps));
  dealer.dealThreads(Level::Lane, slow, lanes);
  dealer.dealThreads(Level::Warp, slow, warps);
  addUnique(layouts, dealer.finish());
}

std::vector<Layout> tile::getBlockedLayouts(ArrayRef<int64_t> shape,
                                            int64_t warps) {
  SmallVector<int> order = getRowMajorOrder(shape);
  if (order.empty())
    return {Layout::getReplicated(warps)};

  std::vector<Layout> layouts;
  for (int fast : order) {
    SmallVector<int> others = order;
    llvm::erase(others, fast);
    for (int64_t run : getPowersOfTwo(shape[fast], kLongestRun)) {
      Dealer runs(shape);
      runs.deal(Level::Register, fast, run);
      for (int64_t lanes : getPowersOfTwo(runs.getNeed(fast), kWarpSize)) {
        Dealer dealer = runs;
        dealer.deal(Level::Lane, fast, lanes);
        Dealer alongFast = dealer;
        dealer.dealThreads(Level::Lane, others, kWarpSize / lanes);
        addWarpChoices(layouts, dealer, fast, others, warps);
        if (!others.empty())
          addContiguous(layouts, alongFast, others, kWarpSize / lanes, warps);
      }
    }
  }
  return layouts;
}

std::vector<Layout> tile::getSpanningLayouts(ArrayRef<int64_t> shape,
                                             int64_t warps, int64_t blocks) {
  std::vector<Layout> layouts;
  for (int dim : getRowMajorOrder(shape)) {
    // A shorter dimension would leave blocks idle for no reason.
    if (shape[dim] < std::min(blocks, *llvm::max_element(shape)))
      continue;
    SmallVector<int64_t> part(shape);
    part[dim] = llvm::divideCeilSigned(shape[dim], blocks);
    for (const Layout &layout : getBlockedLayouts(part, warps))
      layouts.push_back(
          layout.withBlocks({{blocks, dim, layout.getCoverage(dim)}}));
  }
  return layouts;
}

namespace {

/// Goes through the ways to deal a row to threads in ranges that are powers of
/// two.
class PairwiseSearch {
public:
  PairwiseSearch(ArrayRef<int64_t> shape, int64_t warps, int64_t blocks,
                 const PairwiseOrder &order)
      : order(order), dim(order.dim), others(getRowMajorOrder(shape)),
        warps(warps), blocks(blocks) {
    llvm::erase(others, dim);
    for (int64_t run :
         getPowersOfTwo(std::max(shape[dim], order.run), kLongestRun)) {
      Dealer dealer(shape);
      dealer.deal(Level::Register, dim, run);
      int64_t most = order.isCarried ? kWarpSize : dealer.getNeed(dim);
      for (int64_t lanes : getPowersOfTwo(most, kWarpSize))
        if (run >= order.run)
          addLanes(dealer, lanes);
    }
  }

  std::vector<Layout> layouts;

private:
  void addLanes(Dealer dealer, int64_t lanes) {
    dealer.deal(Level::Lane, dim, lanes);
    for (int64_t along = warps; along > 0; --along) {
      if (warps % along != 0 || (along > 1 && along >= 2 * dealer.getNeed(dim)))
        continue;
      addRanges(dealer, lanes, /*upperLanes=*/1, along);
      // A chunk over fewer lanes takes fewer shuffles.
      if (order.chunk > 0 && 2 * lanes == kWarpSize)
        addRanges(dealer, lanes, /*upperLanes=*/2, along);
      if (lanes == kWarpSize)
        addTurns(dealer, along);
    }
  }

  /// Each of the warps `along` the row takes one range of it.
  void addRanges(const Dealer &dealt, int64_t lanes, int64_t upperLanes,
                 int64_t along) {
    int64_t need =
        llvm::divideCeilSigned(dealt.getNeed(dim), upperLanes * along * blocks);
    for (int64_t range : {need, roundUp(need)}) {
      Dealer dealer = dealt;
      dealer.deal(Level::Register, dim, range);
      dealer.deal(Level::Lane, dim, upperLanes);
      dealer.deal(Level::Warp, dim, along);
      finish(dealer, kWarpSize / lanes / upperLanes, warps / along);
    }
  }

  void addTurns(Dealer dealer, int64_t along) {
    dealer.deal(Level::Warp, dim, along);
    int64_t need = llvm::divideCeilSigned(dealer.getNeed(dim), blocks);
    dealer.deal(Level::Register, dim,
                blocks > 1 || order.isScan ? roundUp(need) : need);
    finish(dealer, 1, warps / along);
  }

  /// A thread's rows lie apart, or side by side for a wide store of results.
  void finish(Dealer dealt, int64_t freeLanes, int64_t freeWarps) {
    dealt.deal(Level::Block, dim, blocks);
    for (bool isSideBySide : {false, true}) {
      Dealer dealer = dealt;
      if (isSideBySide && !others.empty())
        dealer.deal(Level::Register, others.front(),
                    llvm::divideCeilSigned(dealer.getNeed(others.front()),
                                           freeLanes * freeWarps));
      dealer.dealThreads(Level::Lane, others, freeLanes);
      dealer.dealThreads(Level::Warp, others, freeWarps);
      if (Layout layout = dealer.finish(); order.admits(layout))
        addUnique(layouts, layout);
    }
  }

  static int64_t roundUp(int64_t number) {
    return static_cast<int64_t>(llvm::PowerOf2Ceil(number));
  }

  const PairwiseOrder &order;
  int dim;
  SmallVector<int> others;
  int64_t warps, blocks;
};

} // namespace

std::vector<Layout> tile::getPairwiseLayouts(ArrayRef<int64_t> shape,
                                             int64_t warps, int64_t blocks,
                                             const PairwiseOrder &order) {
  SmallVector<int64_t> padded(shape);
  // No chunk may straddle blocks.
  if (blocks > 1)
    padded[order.dim] = std::max(shape[order.dim], order.chunk * blocks);
  return PairwiseSearch(padded, warps, blocks, order).layouts;
}

std::vector<Layout> tile::getExpandedLayouts(const Layout &part,
                                             ArrayRef<int> dims,
                                             ArrayRef<int64_t> shape) {
  SmallVector<int> others = getRowMajorOrder(shape);
  llvm::erase_if(others, [&](int d) { return llvm::is_contained(dims, d); });
  if (others.empty())
    return {};

  std::vector<Layout> layouts;
  for (int64_t run : getPowersOfTwo(shape[others.front()], kLongestRun)) {
    Dealer dealer(shape);
    dealer.deal(Level::Register, others.front(), run);
    for (const PlacedDigit &digit : part.getPlacedDigits()) {
      if (digit.isReplica())
        dealer.dealThreads(digit.level, others, digit.radix);
      else if (dims[digit.dim] != kNoDim)
        dealer.place(digit.level, {digit.radix, dims[digit.dim], digit.stride});
      else if (digit.level != Level::Register)
        return {};
    }
    addUnique(layouts, dealer.finish());
  }
  return layouts;
}
