//===- StreamedPairs.cpp - Arrays that must not overlap in part -----------===//

#include "StreamedPairs.h"

#include "tile/Analysis/Overlap.h"

using namespace mlir;
using namespace mlir::tile;

/// Arrays that are still not told apart after so many tries count as meeting.
static constexpr int kMostTries = 1 << 16;

SmallVector<StreamedPair, 1> StreamedPair::collect(func::FuncOp function) {
  SmallVector<StreamedPair, 1> pairs;
  function.walk([&](Operation *op) {
    for (const Overlap &overlap : Overlap::collect(op)) {
      auto source = dyn_cast<BlockArgument>(getRoot(overlap.from.base));
      auto dest = dyn_cast<BlockArgument>(getRoot(overlap.to.base));
      if (source && dest && source != dest && !overlap.isSmall())
        pairs.push_back({source.getArgNumber(), dest.getArgNumber(),
                         overlap.isHarmlessInOneBase()});
    }
  });
  return pairs;
}

namespace {
/// Any multiple of `bytes`, from 0 to `most` times.
struct Step {
  int64_t bytes, most;
};
} // namespace

/// Whether the steps, largest first, can add up to `distance`.
static bool canReach(int64_t distance, ArrayRef<Step> steps, int &tries) {
  if (steps.empty())
    return distance == 0;
  int64_t rest = 0;
  for (Step step : steps.drop_front())
    rest += step.bytes * step.most;
  auto [bytes, most] = steps.front();
  for (int64_t taken = std::min(distance / bytes, most);
       taken >= 0 && distance - taken * bytes <= rest; --taken) {
    ++tries;
    if (tries > kMostTries ||
        canReach(distance - taken * bytes, steps.drop_front(), tries))
      return true;
  }
  return false;
}

bool tile::isInPlace(const Call &call, ArrayRef<PlanArgument> parameters,
                     unsigned first, unsigned second) {
  const BoundArgument &a = call.arguments[first], &b = call.arguments[second];
  return a.bits == b.bits && a.strides == b.strides &&
         parameters[first].type.bytes == parameters[second].type.bytes;
}

bool tile::shareBytes(const Call &call, ArrayRef<PlanArgument> parameters,
                      unsigned first, unsigned second) {
  const BoundArgument &a = call.arguments[first], &b = call.arguments[second];
  // They meet if steps up from the first byte of one, and down from the last of
  // the other, close the gap.
  SmallVector<Step> steps;
  auto add = [&](int64_t bytes, int64_t count) {
    Step *same = std::ranges::find(steps, bytes, &Step::bytes);
    if (same != steps.end())
      same->most += count - 1;
    else if (bytes > 0 && count > 1)
      steps.push_back({bytes, count - 1});
  };
  for (unsigned index : {first, second}) {
    const BoundArgument &array = call.arguments[index];
    int64_t width = parameters[index].type.bytes;
    add(1, width);
    for (auto [stride, extent] : llvm::zip_equal(array.strides, array.shape))
      add(extent > 1 ? stride * width : 0, extent);
  }
  std::ranges::sort(steps, std::greater(), &Step::bytes);
  int tries = 0;
  return canReach(static_cast<int64_t>(b.bits + b.bytes - 1 - a.bits), steps,
                  tries);
}

llvm::Error StreamedPair::check(const Call &call,
                                ArrayRef<PlanArgument> parameters) const {
  if ((canBeInPlace && isInPlace(call, parameters, source, dest)) ||
      !shareBytes(call, parameters, source, dest))
    return llvm::Error::success();
  return refuse(parameters[dest],
                "it overlaps '{0}', and is written before all of that is read; "
                "pass a copy of '{0}'",
                parameters[source].name);
}
