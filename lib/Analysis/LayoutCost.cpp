//===- LayoutCost.cpp - What a layout costs -------------------------------===//

#include "LayoutCost.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "tile/Dialect/Architecture.h"
#include "tile/Dialect/Limits.h"

using namespace mlir;
using namespace mlir::tile;

static constexpr int64_t kBanks = 32;
static constexpr int64_t kWordBytes = 4;

static constexpr double kGlobalAccessCost = 4;
/// Of a 64-bit address that is no constant distance from another.
static constexpr double kAddressCost = 6;
static constexpr double kSectorCost = 0.5;
static constexpr double kLineCost = 2;
static constexpr double kSharedAccessCost = 1;
static constexpr double kShuffleCost = 3;
/// A combine that is no plain operator is far dearer than its share of a fold.
static constexpr double kHeavyMergeFactor = 3;
static constexpr double kBarrierCost = 30;
static constexpr double kClusterExchangeCost = 150;
static constexpr double kRegisterCost = 0.25;
/// Words of one fragment past this many are likely to spill.
static constexpr double kRoomyRegisters = 128;
static constexpr double kSpillCost = 20;
static constexpr double kUnknownTripCount = 8;

/// The byte addresses that the lanes of a warp start at.
static SmallVector<uint64_t, kWarpSize>
getLaneAddresses(const AccessPattern &pattern, const Layout &layout,
                 ArrayRef<int64_t> bounds) {
  int64_t bytes = getStorageBytes(pattern.access.getBuffer().getType());
  SmallVector<uint64_t, kWarpSize> addresses = {0};
  for (const Digit &digit : layout.getDigits(Level::Lane)) {
    if (digit.isReplica())
      continue;
    // An unknown stride is taken to be large, and different for each dimension.
    uint64_t stride = pattern.steps[digit.dim].stride.value_or(
        int64_t{1} << (16 + 5 * digit.dim));
    size_t known = addresses.size();
    for (int64_t value = 1;
         value < digit.radix && value * digit.stride < bounds[digit.dim];
         ++value)
      for (size_t lane = 0; lane < known; ++lane)
        addresses.push_back(addresses[lane] +
                            value * digit.stride * stride * bytes);
  }
  return addresses;
}

static SmallVector<uint64_t, kWarpSize>
getDistinctUnits(ArrayRef<uint64_t> addresses, int64_t unitBytes) {
  auto units = llvm::map_to_vector<kWarpSize>(
      addresses, [&](uint64_t address) { return address / unitBytes; });
  llvm::sort(units);
  units.erase(llvm::unique(units), units.end());
  return units;
}

static double getGlobalCost(ArrayRef<uint64_t> addresses) {
  return kGlobalAccessCost +
         kSectorCost * getDistinctUnits(addresses, kSectorBytes).size() +
         kLineCost * getDistinctUnits(addresses, kLineBytes).size();
}

/// Wide accesses go a few lanes at a time, and each bank serves one word a
/// pass.
static double getSharedCost(ArrayRef<uint64_t> addresses, int64_t accessBytes) {
  int64_t unitBytes = std::max(accessBytes, kWordBytes);
  size_t units = kBanks * kWordBytes / unitBytes;
  double cost = kSharedAccessCost;
  for (; !addresses.empty();
       addresses = addresses.drop_front(std::min(units, addresses.size()))) {
    std::array<int, kBanks> passes = {};
    for (uint64_t unit :
         getDistinctUnits(addresses.take_front(units), unitBytes))
      ++passes[unit % units];
    cost += *llvm::max_element(passes);
  }
  return cost;
}

/// How many of the first thread's coordinates along `dim` are below `bound`.
/// The code for the others folds away.
static int64_t countLive(const Layout &layout, int dim, int64_t bound) {
  Fields fields = layout.getLocalFields(dim);
  return *llvm::partition_point(
      llvm::seq_inclusive<int64_t>(0, layout.getLocalExtent(dim)),
      [&](int64_t local) {
        return local < layout.getLocalExtent(dim) &&
               fields.evaluate(local) < bound;
      });
}

static double getAccessCost(const AccessPattern &pattern, const Layout &layout,
                            ArrayRef<int64_t> bounds) {
  int64_t width = 1;
  double accesses = 1, bases = 1;
  for (auto [dim, step] : llvm::enumerate(pattern.steps)) {
    width =
        std::max(width, std::gcd(step.nominalWidth, layout.getRunLength(dim)));
    // Unrolled loads of one address are merged.
    if (step.stride != 0)
      accesses *= countLive(layout, dim, bounds[dim]);
    if (!step.stride)
      bases *= countLive(layout, dim, bounds[dim]);
  }
  Value buffer = pattern.access.getBuffer();
  SmallVector<uint64_t, kWarpSize> addresses =
      getLaneAddresses(pattern, layout, bounds);
  if (getScope(buffer) == Scope::Global)
    return accesses / width * getGlobalCost(addresses) +
           (bases - 1) * kAddressCost;
  return accesses / width *
         getSharedCost(addresses, width * getStorageBytes(buffer.getType()));
}

double tile::getLoopCost(const Layout &layout, ArrayRef<int64_t> bounds,
                         int64_t bodyOps, ArrayRef<AccessPattern> accesses) {
  double cost = static_cast<double>(layout.getCount(Level::Register)) * bodyOps;
  for (const AccessPattern &pattern : accesses)
    cost += getAccessCost(pattern, layout, bounds);
  return cost;
}

static double getStagesCost(ArrayRef<ReductionStage> stages, double words,
                            double combine) {
  double cost = 0;
  for (const ReductionStage &stage : stages) {
    double merged = static_cast<double>(stage.slots) * stage.radix /
                    stage.scratch.turn.getCount();
    if (stage.level == Level::Register)
      cost += merged * combine;
    else if (stage.level == Level::Lane)
      cost += static_cast<double>(stage.slots * llvm::Log2_64(stage.radix)) *
              (kShuffleCost * words + combine);
    else
      cost +=
          (merged + stage.slots) * (kSharedAccessCost * words + combine) +
          (stage.level == Level::Warp ? kBarrierCost : kClusterExchangeCost);
  }
  return cost;
}

double tile::getReductionCost(const PartialsPlan &info) {
  const Reduction &reduction = info.reduction;
  if (info.getSharedBytes() > Architecture::of(reduction.op).maxSharedBytes)
    return kRefusalCost;

  const ReductionPlan &plan = info.plan;
  double words = llvm::divideCeil(info.getStateBytes(), kWordBytes);
  double combine = (reduction.getTraits().operators.empty() ? 4 : 1) * words *
                   (reduction.isScan() ? 2 : 1);
  double fold = combine * plan.stages.front().radix * plan.stages.front().slots;
  double merge =
      combine *
      (reduction.getTraits().operators.empty() ? kHeavyMergeFactor : 1);
  // Each tile's states also join those that are carried.
  if (reduction.isCarried() && !reduction.pairwise)
    fold += merge * plan.stages.front().slots;
  // A chunk's stages only add.
  fold += getStagesCost(plan.getChunkStages().drop_front(), words, words) +
          getStagesCost(plan.getTileStages(), words, merge);
  double exchange = getStagesCost(plan.getExchange(), words, combine) +
                    (info.isScratch() ? 0 : kBarrierCost);

  bool isEachTile = reduction.mergesEachTile();
  double cost = 0;
  for (const Reduction::Input &input : reduction.inputs)
    cost += getFrequency(input.op) * (fold + (isEachTile ? exchange : 0));
  for (const Reduction::Output &output : reduction.outputs)
    cost += getFrequency(output.op) * (isEachTile ? 0 : exchange);
  return cost;
}

double tile::getRegisterCost(const Layout &layout, Type elementType) {
  int64_t elements = layout.getCount(Level::Register);
  if (elements > kMaxThreadElements)
    return kRefusalCost;
  double words =
      llvm::divideCeil(elements * getStorageBytes(elementType), kWordBytes);
  return words * kRegisterCost +
         std::max(words - kRoomyRegisters, 0.0) * kSpillCost;
}

double tile::getConversionCost(Value fragment, int64_t warps) {
  if (getAllocatedBytes(fragment) >
      Architecture::of(fragment.getDefiningOp()).maxSharedBytes)
    return kRefusalCost;
  double elements = ShapedType::getNumElements(getShape(fragment));
  return 4 * kBarrierCost +
         16 * kSharedAccessCost * elements / (warps * kWarpSize);
}

double tile::getFrequency(Operation *op) {
  double frequency = 1;
  while ((op = op->getParentOfType<LoopLikeOpInterface>())) {
    std::optional<APInt> trips =
        cast<LoopLikeOpInterface>(op).getStaticTripCount();
    frequency *=
        trips ? std::max(trips->roundToDouble(), 1.0) : kUnknownTripCount;
  }
  // Keep real costs well below that of a refusal.
  return std::min(frequency, 1e6);
}
