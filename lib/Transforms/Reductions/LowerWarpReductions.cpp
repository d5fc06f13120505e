//===- LowerWarpReductions.cpp - tile-lower-warp-reductions ---------------===//

#include "Launches.h"
#include "PassOrder.h"
#include "Reductions/Exchange.h"
#include "Reductions/Operands.h"
#include "Reductions/Pairwise.h"
#include "mlir/IR/Dominance.h"

#include <deque>

namespace mlir::tile {
#define GEN_PASS_DEF_LOWERWARPREDUCTIONSPASS
#include "tile/Transforms/Passes.h.inc"
} // namespace mlir::tile

using namespace mlir;
using namespace mlir::tile;

/// How many ops a reduction may move up to join another.
static constexpr int kGroupingReach = 64;

namespace {
/// A reduce, or the finish of a carried one: where states cross threads.
struct Site {
  const Partials *partials;
  const Reduction::Output *output;
  /// Of a carried reduction that is pairwise.
  const PairwiseCarry *carry;
};
} // namespace

static void foldIntoFirstStage(CodeBuilder &b, const Partials &partials,
                               const Reduction::Input &input) {
  foldChunks(b, partials, input, false, [&](Value slot, const State &state) {
    partials.getStates().store(b, slot, state);
  });
}

static void writeResults(CodeBuilder &b, const Partials &partials,
                         const StateBuffer &totals,
                         const Reduction::Output &output) {
  const Reducer &reducer = partials.getReducer();
  b.step([&] {
    b.unroll(partials.getPlan().stages.back().slots, "slot", [&](Value slot) {
      State total = totals.load(b, slot);
      // Every replica holds the old output, so it joins after the exchange.
      if (!output.clear)
        total = reducer.combine(b, loadState(b, reducer, output.dests, slot),
                                total);
      storeValues(b, reducer.finish(b, total), output.dests, slot);
    });
  });
}

static void lowerGroup(ArrayRef<Site> sites) {
  CodeBuilder b(sites.front().output->op);
  SmallVector<const Partials *> group;
  for (auto [partials, output, carry] : sites) {
    b.setLoc(output->op->getLoc());
    group.push_back(partials);
    const ReductionPlan &plan = partials->getPlan();
    if (!partials->getReduction().isCarried()) {
      foldIntoFirstStage(b, *partials, partials->getReduction().inputs.front());
      continue;
    }
    b.step([&, &partials = partials] {
      b.unroll(plan.results, "slot", [&](Value slot) {
        partials->getStates().store(b, slot,
                                    partials->getCarried().load(b, slot));
      });
    });
  }
  exchangeAcrossThreads(b, group);
  for (auto [partials, output, carry] : sites) {
    b.setLoc(output->op->getLoc());
    if (carry)
      carry->mergeStack(b);
    writeResults(b, *partials, partials->getStates(), *output);
  }
}

static void lowerBegin(const Partials &partials) {
  CodeBuilder b(partials.getReduction().op);
  b.step([&] {
    b.unroll(partials.getPlan().results, "slot", [&](Value slot) {
      partials.getCarried().store(b, slot, partials.getReducer().identity(b));
    });
  });
}

static void lowerUpdate(const Partials &partials, const Reduction::Input &input,
                        const PairwiseCarry *carry) {
  CodeBuilder b(input.op);
  if (carry) {
    foldIntoFirstStage(b, partials, input);
    return carry->takeTile(b);
  }
  StateBuffer carried = partials.getCarried();
  auto accumulate = [&](Value slot, const State &state) {
    carried.store(
        b, slot,
        partials.getReducer().combine(b, carried.load(b, slot), state));
  };
  if (!partials.getReduction().isOrdered())
    return foldChunks(b, partials, input, false, accumulate);

  // Threads interleave within a tile, so its total must be whole before the
  // next tile's can follow it.
  const ReductionPlan &plan = partials.getPlan();
  foldIntoFirstStage(b, partials, input);
  exchangeAcrossThreads(b, &partials);
  b.step([&] {
    b.unroll(plan.results, "slot", [&](Value slot) {
      accumulate(slot, partials.getStates().load(b, slot));
    });
  });
}

/// Whether running `op` before `other` could change what either computes.
static bool dependsOn(Operation *op, Operation *other) {
  auto getEffects = [](Operation *of) {
    return getEffectsRecursively(of).value_or(
        SmallVector<MemoryEffects::EffectInstance>());
  };
  SmallVector<MemoryEffects::EffectInstance> theirs = getEffects(other);
  for (const MemoryEffects::EffectInstance &mine : getEffects(op))
    for (const MemoryEffects::EffectInstance &effect : theirs)
      if (effect.getValue() &&
          getRoot(mine.getValue()) == getRoot(effect.getValue()) &&
          (isa<MemoryEffects::Write>(mine.getEffect()) ||
           isa<MemoryEffects::Write>(effect.getEffect())))
        return true;
  return false;
}

/// Moves what `op` uses above `point`, if that is only allocations and
/// arithmetic.
static bool hoistOperands(Operation *op, Operation *point) {
  return llvm::all_of(op->getOperands(), [&](Value operand) {
    Operation *definition = operand.getDefiningOp();
    if (!definition || definition->getBlock() != point->getBlock() ||
        definition->isBeforeInBlock(point))
      return true;
    if (!(isa<AllocOp>(definition) || isPure(definition)) ||
        definition->getNumRegions() != 0 || !hoistOperands(definition, point))
      return false;
    definition->moveBefore(point);
    return true;
  });
}

/// Takes from `sites` the one at `first`, and those after it that can run
/// there.
static SmallVector<Site> takeGroup(Operation *first,
                                   DenseMap<Operation *, Site> &sites) {
  SmallVector<Site> group = {sites.at(first)};
  SmallVector<Operation *> passed = {first};
  sites.erase(first);
  for (Operation *op = first->getNextNode();
       op && passed.size() < kGroupingReach; op = op->getNextNode()) {
    auto site = sites.find(op);
    auto sharesPartials = [&](const Site &member) {
      return member.partials == site->second.partials;
    };
    if (site != sites.end() && llvm::none_of(group, sharesPartials) &&
        llvm::none_of(passed,
                      [&](Operation *it) { return dependsOn(op, it); }) &&
        hoistOperands(op, first)) {
      group.push_back(site->second);
      sites.erase(site);
    }
    if (!isMemoryEffectFree(op) && !isa<AllocOp>(op))
      passed.push_back(op);
  }
  return group;
}

static LogicalResult lowerReductions(LaunchOp launch) {
  ReductionBufferAnalysis analysis(launch);
  if (failed(checkPlanned(analysis, /*acceptBounds=*/true)))
    return failure();
  for (const PartialsPlan &info : analysis.getPlans())
    if (failed(checkMaterialized(info)))
      return failure();

  std::deque<Partials> all;
  for (const PartialsPlan &info : analysis.getPlans()) {
    if (info.accumulation)
      emitAccumulation(Partials(info), *info.accumulation);
    else
      all.emplace_back(info);
  }
  DenseMap<Operation *, Site> sites;
  DenseMap<const Partials *, std::unique_ptr<PairwiseCarry>> carries;
  for (const Partials &partials : all) {
    const Reduction &reduction = partials.getReduction();
    std::unique_ptr<PairwiseCarry> &carry = carries[&partials];
    if (reduction.isCarried() && reduction.pairwise)
      carry = std::make_unique<PairwiseCarry>(partials);
    if (!reduction.isScan() &&
        !(reduction.isCarried() && reduction.mergesEachTile()))
      for (const Reduction::Output &output : reduction.outputs)
        sites[output.op] = {&partials, &output, carry.get()};
  }
  SmallVector<Operation *> ops =
      collectOps<AccumulateOp, ReduceOp, ReduceBeginOp, ReduceUpdateOp,
                 ReduceFinishOp, ScanOp>(launch);
  SmallVector<SmallVector<Site>> groups;
  for (Operation *op : ops)
    if (sites.contains(op))
      groups.push_back(takeGroup(op, sites));

  llvm::for_each(groups, lowerGroup);
  for (const Partials &partials : all) {
    const Reduction &reduction = partials.getReduction();
    if (reduction.isScan())
      emitScan(partials);
    if (!reduction.isCarried())
      continue;
    lowerBegin(partials);
    for (const Reduction::Input &input : reduction.inputs)
      lowerUpdate(partials, input, carries[&partials].get());
    if (reduction.mergesEachTile()) {
      for (const Reduction::Output &output : reduction.outputs) {
        CodeBuilder b(output.op);
        writeResults(b, partials, partials.getCarried(), output);
      }
    }
  }
  for (Operation *op : llvm::reverse(ops))
    op->erase();
  for (Operation *op : collectOps<WarpReduceOp>(launch))
    lowerWarpReduce(cast<WarpReduceOp>(op));
  for (Operation *op : collectOps<ShuffleOp>(launch))
    lowerShuffle(cast<ShuffleOp>(op));
  return success();
}

namespace {
struct LowerWarpReductions
    : tile::impl::LowerWarpReductionsPassBase<LowerWarpReductions> {
  void runOnOperation() override {
    if (failed(forEachLaunch(getOperation(), lowerReductions)))
      signalPassFailure();
  }
};
} // namespace
