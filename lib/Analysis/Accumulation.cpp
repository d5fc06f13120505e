//===- Accumulation.cpp - A reduction that is written as a loop -----------===//

#include "tile/Analysis/Accumulation.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "tile/Dialect/InductionVar.h"

using namespace mlir;
using namespace mlir::tile;

/// A nest takes in outer loops until their outputs cost this many partials.
static constexpr int64_t kMostSerialOutputs = 16;

bool Accumulation::commute(AccumulateOp a, AccumulateOp b) {
  auto getRoots = [](AccumulateOp op) {
    return llvm::map_to_vector(op.getAccumulators(), getRoot);
  };
  if (a.getReducer() != b.getReducer() ||
      a.getNanPropagate() != b.getNanPropagate() || getRoots(a) != getRoots(b))
    return false;
  std::unique_ptr<Reducer> first = getReducer(a), second = getReducer(b);
  return first->getTraits().commutes &&
         first->getTraits().stateTypes == second->getTraits().stateTypes;
}

static bool touches(Operation *op, Value buffer) {
  auto interface = dyn_cast<MemoryEffectOpInterface>(op);
  SmallVector<MemoryEffects::EffectInstance> effects;
  if (interface)
    interface.getEffects(effects);
  return llvm::any_of(
      effects, [&](const MemoryEffects::EffectInstance &effect) {
        return effect.getValue() && mayAlias(effect.getValue(), buffer);
      });
}

/// Whether a value, or an op's being run, may differ along one axis of the
/// grid.
static bool mayDependOn(AccumulateOp op, BlockArgument block) {
  SetVector<Value> slice;
  slice.insert_range(op.getAccumulators());
  slice.insert_range(op.getIndices());
  for (Operation *outer = op->getParentOp(); !isa<LaunchOp>(outer);
       outer = outer->getParentOp()) {
    if (isa<scf::WhileOp>(outer))
      return true;
    slice.insert_range(outer->getOperands());
  }
  for (size_t next = 0; next < slice.size(); ++next) {
    Operation *definition = slice[next].getDefiningOp();
    if (slice[next] == block ||
        (definition && (definition->getNumRegions() != 0 ||
                        isa<AllocOp, AtomicOp>(definition))))
      return true;
    if (definition)
      slice.insert_range(definition->getOperands());
  }
  return false;
}

static void checkAliasing(AccumulateOp op, Operation *nest,
                          Footprint &footprint) {
  auto launch = op->getParentOfType<LaunchOp>();
  for (auto [part, buffer] : llvm::enumerate(op.getAccumulators())) {
    std::string name = "'" + getBufferName(buffer) + "'";
    if (nest->isAncestor(buffer.getParentRegion()->getParentOp()))
      footprint.refuse("the view of " + name +
                       " is made inside the loop, so what it aliases "
                       "changes; index the buffer itself");
    WalkResult walk = nest->walk([&, buffer = buffer](Operation *other) {
      auto sibling = dyn_cast<AccumulateOp>(other);
      bool isHarmless = other == op || !touches(other, buffer) ||
                        (sibling && Accumulation::commute(op, sibling));
      return isHarmless ? WalkResult::advance() : WalkResult::interrupt();
    });
    if (walk.wasInterrupted() ||
        llvm::any_of(op.getAccumulators().take_front(part),
                     [&, buffer = buffer](Value other) {
                       return mayAlias(other, buffer);
                     }))
      footprint.refuse(
          name +
          " aliases something else that the loop uses; give the reduction a "
          "buffer of its own, and use it after the loop");
    if (getScope(buffer) != Scope::Global)
      continue;
    for (auto [blocks, index] :
         llvm::zip_equal(launch.getGrid(), launch.getBody()->getArguments()))
      if (!isOneInteger(blocks) && !mayDependOn(op, index))
        footprint.refuse(
            "the blocks of the grid all alias the same elements of " + name +
            "; accumulate into a fragment, and add that with 'tile.atomic'");
  }
}

static int64_t countSerialOutputs(const Footprint &footprint) {
  int64_t outputs = 1;
  for (const Footprint::Axis &axis : footprint.axes)
    if (getLoopOfInductionVar(axis.iv))
      outputs *= axis.count;
  return outputs;
}

static std::pair<Operation *, Footprint>
findNest(AccumulateOp op, bool commutes, const Uniformity &uniformity) {
  if (!op.getTotals().empty()) {
    Operation *nest =
        op.getTotals().front().getParentBlock()->findAncestorOpInBlock(*op);
    return {nest, Footprint::get(op, nest, uniformity)};
  }
  auto analyze = [&](Operation *nest) {
    Footprint footprint = Footprint::get(op, nest, uniformity);
    // A conversion since then may have hidden the cause.
    if (std::optional<StringRef> reason = op.getUnsupported())
      footprint.refuse(*reason);
    checkAliasing(op, nest, footprint);
    return std::pair(nest, footprint);
  };
  // Threads interleave within a statement, so an order can be kept only by
  // merging them each time.
  auto best = analyze(uniformity.getStatement(op));
  while (commutes && best.second.isExact()) {
    Operation *outer = best.first->getParentOfType<LoopLikeOpInterface>();
    if (!outer)
      break;
    auto wider = analyze(outer);
    if (!wider.second.isExact() ||
        countSerialOutputs(wider.second) >
            std::max(kMostSerialOutputs, countSerialOutputs(best.second)))
      break;
    best = wider;
  }
  return best;
}

Accumulation::Accumulation(AccumulateOp op, const Uniformity &uniformity)
    : loop(op->getParentOfType<ParallelOp>()),
      isPerThread(!loop && !uniformity.isUniform(op)) {
  reduction.op = op;
  reduction.reducer = getReducer(op);
  Operation *nest = nullptr;
  std::tie(nest, footprint) =
      findNest(op, reduction.getTraits().commutes, uniformity);
  reduction.inputs.push_back({op, op.getValues(), op.getPosition()});
  reduction.outputs.push_back({nest, op.getTotals(), true});

  for (const Footprint::Axis &axis : footprint.axes) {
    auto index = dyn_cast<BlockArgument>(axis.iv);
    iterationDims.push_back(getLoopOfInductionVar(axis.iv) ? kNoDim
                            : index ? static_cast<int>(index.getArgNumber())
                                    : 0);
  }
  int rank = loop ? static_cast<int>(loop.getIndices().size()) : isPerThread;
  for (int dim : llvm::seq(rank))
    if (!llvm::is_contained(iterationDims, dim))
      iterationDims.push_back(dim);
  llvm::append_range(
      reduction.dims,
      llvm::seq_inclusive<int>(footprint.axes.size(), iterationDims.size()));
}

bool Accumulation::reduces() const {
  size_t loops = 0;
  for (Operation *op = reduction.op; op != getNest();) {
    op = op->getParentOp();
    loops += isa<LoopLikeOpInterface>(op);
  }
  size_t serialAxes = llvm::count(iterationDims, kNoDim);
  return loops > serialAxes || iterationDims.size() > footprint.axes.size();
}

std::optional<Layout> Accumulation::getIterationLayout() const {
  if (ParallelOp around = loop) {
    LayoutAttr layout = around.getLayoutAttr();
    return layout ? std::optional(layout.getValue()) : std::nullopt;
  }
  auto launch = reduction.op->getParentOfType<LaunchOp>();
  if (!isPerThread)
    return launch.getReplicatedLayout();
  return Layout({}, {{kWarpSize, 0, 1}},
                {{launch.getWarpCount(), 0, kWarpSize}},
                {Digit::replica(launch.getCluster())});
}

Layout Accumulation::getTileLayout(const Layout &iterations) const {
  Layout layout = iterations.project(iterationDims);
  for (auto [dim, axis] : llvm::enumerate(footprint.axes))
    if (iterationDims[dim] == kNoDim)
      layout = layout.withLocalDim(static_cast<int>(dim),
                                   std::max<int64_t>(axis.count, 1));
  if (!skipsReplicas())
    return layout;

  std::array<Digits, kLevels.size()> digits;
  int64_t stride = 1;
  for (const PlacedDigit &placed : layout.getPlacedDigits()) {
    Digit digit = placed;
    if (digit.isReplica())
      digit = {digit.radix, reduction.dims.back(),
               std::exchange(stride, stride * digit.radix)};
    digits[static_cast<int>(placed.level)].push_back(digit);
  }
  return {digits[0], digits[1], digits[2], digits[3]};
}

SmallVector<int64_t> Accumulation::getTotalsShape() const {
  SmallVector<int64_t> shape;
  for (const Footprint::Axis &axis : footprint.axes)
    shape.push_back(std::max<int64_t>(axis.count, 1));
  if (shape.empty())
    shape.push_back(1);
  return shape;
}

SmallVector<LayoutConstraint, 2> Accumulation::getConstraints() const {
  SmallVector<int> dims(
      ArrayRef(iterationDims).take_front(footprint.axes.size()));
  if (dims.empty())
    dims.push_back(kNoDim);
  SmallVector<LayoutConstraint, 2> constraints;
  for (OpOperand &total : getOp().getTotalsMutable())
    constraints.push_back({&total, LayoutConstraint::Role::Result, dims});
  return constraints;
}
