//===- Reduce.cpp - The launch for a whole-tensor reduction ---------------===//
//
// When blocks share a reduction, each leaves its state in a workspace and
// counts itself in. Whichever comes last merges the states in the order of
// their parts, so the result does not depend on who that is. Large states are
// merged in the same way twice, first in bundles of neighbouring parts.
//
//===----------------------------------------------------------------------===//

#include "Schedule/Blocks.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "tile/Dialect/Annotations.h"
#include "tile/Dialect/Architecture.h"
#include "tile/Dialect/IndexAnalysis.h"

using namespace mlir;
using namespace mlir::tile;

/// The length of a vector, if a cluster streams one run that may not start or
/// end on one. A lone block would take it through a staging buffer.
static std::optional<int64_t> getPeeledWidth(Blocks &blocks) {
  const Problem &problem = blocks.problem;
  const Problem::Operand &source = problem.sources.front();
  int last = problem.getRank() - 1;
  auto root = dyn_cast<BlockArgument>(source.root);
  if (!root || blocks.schedule.cluster == 1 || problem.isPairwise() ||
      problem.sources.size() != 1 || !isOneInteger(source.strides.back()) ||
      !llvm::all_of(llvm::seq(last), [&](int dim) {
        return isOneInteger(blocks.getExtent(dim));
      }))
    return std::nullopt;

  int64_t alignment = ArgumentInfo::get(root).alignment;
  int64_t width =
      std::min(alignment, kMaxAccessBytes) / getStorageBytes(root.getType());
  IndexAnalysis analysis;
  Value offset = blocks.getOffset(source);
  // A head or a tail of one element could not span a cluster.
  if (width <= 2 || getConstantIntValue(offset))
    return std::nullopt;
  int zeros = analysis.getTrailingZeros(offset);
  if (!getConstantIntValue(blocks.getExtent(last)))
    zeros = std::min(zeros, analysis.getTrailingZeros(blocks.getExtent(last)));
  if (zeros >= llvm::countr_zero<uint64_t>(width))
    return std::nullopt;
  return width;
}

/// Takes the run as a head, a body of whole vectors and a tail. The body starts
/// on a cache line, so that no two warps share a sector.
static void reducePeeled(Blocks &blocks, int64_t width, ValueRange dests) {
  CodeBuilder &b = blocks.b;
  const Problem::Operand &source = blocks.problem.sources.front();
  int rank = blocks.problem.getRank();
  int64_t line = kLineBytes / getStorageBytes(source.root.getType());
  Value start = blocks.getOffset(source);
  Value length = b.index(blocks.getExtent(rank - 1));
  Value aligned = b.roundDown(b.add(start, line - 1), line);
  Value head = b.min(b.min(b.sub(aligned, start), length), b.index(line - 1));
  Value body = b.roundDown(b.sub(length, head), width);
  if (int64_t bound = getUpperBound(length); !ShapedType::isDynamic(bound))
    body = b.min(body, b.index(bound & -width));
  Value done = b.add(head, body);
  Value tail = b.min(b.sub(length, done), b.index(width - 1));

  Value position = blocks.getPosition();
  Value state = blocks.beginReduction();
  auto update = [&](Value offset, Value count, Value skipped) {
    SmallVector<OpFoldResult> extents(rank, b.getIndexAttr(1));
    SmallVector<OpFoldResult> strides(rank, b.getIndexAttr(kMaxAccessBytes));
    extents.back() = count;
    strides.back() = b.getIndexAttr(1);
    Value part = StridedViewOp::create(
        b, source.root, getAsOpFoldResult(offset), extents, strides);
    ReduceUpdateOp::create(b, part, state,
                           position ? b.add(position, skipped) : nullptr);
  };
  update(start, head, b.index(0));
  update(aligned, body, head);
  update(b.add(start, done), tail, done);
  ReduceFinishOp::create(b, state, dests,
                         blocks.problem.reduction.outputs.front().clear,
                         blocks.problem.keepsState());
}

static void reduceWhole(Blocks &blocks) {
  SmallVector<Value> dests =
      blocks.view(blocks.problem.dests, /*isResult=*/true);
  if (std::optional<int64_t> width = getPeeledWidth(blocks))
    reducePeeled(blocks, *width, dests);
  else
    blocks.reduce(blocks.view(blocks.problem.sources), dests);
}

namespace {

class SplitReduction {
public:
  explicit SplitReduction(Blocks &blocks)
      : blocks(blocks), problem(blocks.problem), schedule(blocks.schedule),
        b(blocks.b), split(schedule.splitDim) {}

  void emit() {
    Value steps = atLeastOne(b.divideCeil(b.index(blocks.getExtent(split)),
                                          b.index(schedule.tile[split])));
    Value stepsEach = b.name(
        schedule.countSteps(b, blocks.groups, steps, problem.isPairwise()),
        "steps");
    Value parts = b.name(b.divideCeil(steps, stepsEach), "parts");
    parts = b.min(parts, b.index(schedule.countMostParts(
                             problem.dims[split].bound, split)));
    Round last = allocateRound(parts, b.index(1)), first = last;
    if (schedule.bundle > 1) {
      Value bundles = b.divideCeil(parts, b.index(schedule.bundle));
      first.counters = allocateCounters(bundles);
      last.count = b.min(bundles, b.index(llvm::divideCeilSigned(
                                      schedule.mostBlocks, schedule.bundle)));
      last.states = allocateStates(last.count);
    }

    Value block = blocks.launch(parts);
    Value group = b.divide(block, parts);
    Value part = b.wrap(block, parts);
    blocks.selectGroup(group);
    auto share = [&] {
      Value length = b.mul(stepsEach, schedule.tile[split]);
      blocks.select(split, b.mul(part, length), getAsOpFoldResult(length));
      SmallVector<Value> own = view(first, block, b.index(1));
      blocks.reduce(blocks.view(problem.sources), own, /*keepsState=*/true);
      if (schedule.bundle == 1)
        finish(last, group);
      else
        finishInBundles(first, last, group, part);
    };
    if (!schedule.mayStayWhole)
      return share();
    b.when(
        b.compare(arith::CmpIPredicate::eq, parts, b.index(1)),
        [&] { reduceWhole(blocks); }, share);
  }

private:
  /// Each group has `count` states, one after another and shaped like its tile.
  struct Round {
    Value count;
    SmallVector<Value> states;
    Value counters;
  };

  void finishInBundles(const Round &first, const Round &last, Value group,
                       Value part) {
    Value parts = first.count;
    Value size = b.index(schedule.bundle);
    Value bundle = b.divide(part, size);
    Value start = b.mul(bundle, size);
    Value members = b.min(b.sub(parts, start), size);
    Value number = b.add(b.mul(group, last.count), bundle);
    inLastBlock(b, first.counters, number, members, [&] {
      SmallVector<Value> states =
          view(first, b.add(b.mul(group, parts), start), members);
      blocks.merge(blocks.defineMerger(/*finishes=*/false), states,
                   view(last, number, b.index(1)), split);
      finish(last, group);
    });
  }

  Value atLeastOne(Value count) {
    return b.createOrFold<arith::MaxSIOp>(count, b.index(1));
  }

  int64_t getOutputs() const {
    return ShapedType::getNumElements(blocks.getTileShape(1));
  }

  SmallVector<Value> allocateStates(Value each) {
    return llvm::map_to_vector(
        problem.reduction.getTraits().stateTypes, [&](Type type) {
          return b.allocateWorkspace(
              b.mul(b.mul(blocks.groups, each), getOutputs()), type,
              /*zeroed=*/false, "states");
        });
  }

  Value allocateCounters(Value each) {
    return b.allocateWorkspace(b.mul(blocks.groups, each), b.getI32Type(),
                               /*zeroed=*/true, "arrivals");
  }

  Round allocateRound(Value states, Value counters) {
    return {states, allocateStates(states), allocateCounters(counters)};
  }

  SmallVector<Value> view(const Round &round, Value first, Value count) {
    SmallVector<OpFoldResult> strides = getAsIndexOpFoldResult(
        b.getContext(), computeSuffixProduct(blocks.getTileShape(1)));
    strides[split] = b.getIndexAttr(getOutputs());
    SmallVector<OpFoldResult> extents;
    for (int dim : llvm::seq(problem.getRank()))
      extents.push_back(problem.dims[dim].isReduced ? b.getIndexAttr(1)
                                                    : blocks.getExtent(dim));
    extents[split] = getAsOpFoldResult(count);
    return llvm::map_to_vector(round.states, [&](Value states) -> Value {
      return StridedViewOp::create(
          b, states, getAsOpFoldResult(b.mul(first, getOutputs())), extents,
          strides);
    });
  }

  void finish(const Round &round, Value group) {
    bool clear = problem.reduction.outputs.front().clear;
    inLastBlock(b, round.counters, group, round.count, [&] {
      SmallVector<Value> states =
          view(round, b.mul(group, round.count), round.count);
      ReduceOp merge =
          blocks.merge(blocks.defineMerger(/*finishes=*/clear), states,
                       blocks.view(problem.dests, /*isResult=*/true), split);
      if (!clear)
        merge.setClear(false);
    });
  }

  Blocks &blocks;
  const Problem &problem;
  const Schedule &schedule;
  CodeBuilder &b;
  int split;
};

} // namespace

void tile::emitScheduledReduce(Blocks &blocks) {
  if (blocks.schedule.splitDim != kNoDim)
    return SplitReduction(blocks).emit();
  blocks.selectGroup(blocks.launch(blocks.b.index(1)));
  reduceWhole(blocks);
}
