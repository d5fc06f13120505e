//===- ReductionBufferAnalysis.cpp - Sizes of partial results -------------===//

#include "tile/Analysis/ReductionBufferAnalysis.h"

#include "LayoutCost.h"
#include "mlir/Interfaces/LoopLikeInterface.h"
#include "tile/Analysis/LayoutAnalysis.h"
#include "tile/Dialect/Annotations.h"
#include "tile/Dialect/Architecture.h"
#include "tile/Dialect/Limits.h"
#include "tile/Layout/Candidates.h"

using namespace mlir;
using namespace mlir::tile;

namespace {

/// An op that reduces, before any layout is considered.
struct Subject {
  Subject(Operation *op, const Uniformity &uniformity) {
    if (auto accumulate = dyn_cast<AccumulateOp>(op))
      reduction = accumulation.emplace(accumulate, uniformity).reduction;
    else
      reduction = Reduction::get(op);
  }

  bool canBePlanned() const {
    return !accumulation ||
           accumulation->footprint.status != FootprintStatus::Unsupported;
  }

  /// What a layout must cover, on a block of `threads`.
  SmallVector<int64_t> getShape(int64_t threads) const {
    if (!accumulation) {
      Value source = reduction.getFirstSource();
      return isInRegisters(source) ? getBoundingShape(source)
                                   : llvm::to_vector(tile::getShape(source));
    }
    if (ParallelOp loop = accumulation->loop)
      return loop.getBounds();
    return SmallVector<int64_t>(accumulation->isPerThread ? 1 : 0, threads);
  }

  PartialsPlan getPlan(const Layout &layout) const {
    return accumulation ? PartialsPlan::get(*accumulation, layout)
                        : PartialsPlan::get(reduction, {layout});
  }

  /// Under the layouts in the IR, if they are there and agree.
  std::optional<PartialsPlan> getPlan() const {
    if (!accumulation) {
      std::optional<Placement> placement = getPlacement(reduction);
      return placement ? std::optional(PartialsPlan::get(reduction, *placement))
                       : std::nullopt;
    }
    std::optional<Layout> layout = accumulation->getIterationLayout();
    SmallVector<LayoutConstraint, 2> constraints =
        accumulation->getConstraints();
    if (!canBePlanned() || !layout || constraints.empty() ||
        !llvm::all_of(constraints, [&](const LayoutConstraint &constraint) {
          return constraint.fits({*layout});
        }))
      return std::nullopt;
    return getPlan(*layout);
  }

  Reduction reduction;
  std::optional<Accumulation> accumulation;
};

} // namespace

static void describeOutputs(const Reduction &reduction,
                            ReductionBufferInfo &info) {
  Value source = reduction.getFirstSource();
  SmallVector<int64_t> bounds = isInRegisters(source)
                                    ? getBoundingShape(source)
                                    : llvm::to_vector(getShape(source));
  DenseLayout layout;
  for (int dim : llvm::reverse(llvm::seq(reduction.getRank()))) {
    if (reduction.isReduced(dim))
      continue;
    info.keptDims.insert(info.keptDims.begin(), dim);
    if (ShapedType::isDynamic(bounds[dim]))
      return;
    if (bounds[dim] != 1)
      layout.axes.push_back({layout.getSlotCount(), bounds[dim]});
  }
  info.layout = layout;
}

static void describeCosts(const PartialsPlan &plan, ReductionBufferInfo &info) {
  info.plan = plan.plan;
  info.privateBytes = plan.plan.privateStates * info.elementBytes;
  if (plan.owner && plan.owner != info.op) {
    info.sharedOwner = plan.owner;
    info.sharedBytes = 0;
    return;
  }
  info.sharedBytes =
      plan.sharedStates * getStorageBytes(plan.getSharedType(info.primitive));
  // Blocks have one dimension.
  MLIRContext *context = info.op->getContext();
  info.linearThreadIndex = AffineMap::get(3, 0, getAffineDimExpr(0, context));
}

static void describePlacement(const PartialsPlan &plan,
                              ReductionBufferInfo &info) {
  auto getPart = [&](Scope scope) {
    OperandRange buffers = plan.getPartials(scope);
    return info.part < buffers.size() ? buffers[info.part] : Value();
  };
  info.privateBuffer = getPart(Scope::Private);
  info.sharedBuffer = getPart(Scope::Shared);
  info.materialized =
      info.status == FootprintStatus::Exact && plan.isMaterialized();
}

static ReductionBufferAnalysis::Infos describe(const Subject &subject,
                                               const PartialsPlan *plan) {
  const Reduction &reduction = subject.reduction;
  ReductionBufferInfo common;
  common.op = reduction.op;
  common.accumulator = reduction.getName();
  if (const std::optional<Accumulation> &accumulation = subject.accumulation) {
    common.status = accumulation->footprint.status;
    common.diagnostic = accumulation->footprint.diagnostic;
    common.layout = accumulation->footprint.layout;
    common.multiOutput = accumulation->footprint.isMultiOutput;
    llvm::append_range(common.accumulatorIndex,
                       accumulation->getOp().getIndices());
  } else {
    describeOutputs(reduction, common);
    common.multiOutput = !common.keptDims.empty();
  }

  ReductionBufferAnalysis::Infos infos;
  for (auto [part, type] : llvm::enumerate(reduction.getTraits().stateTypes)) {
    ReductionBufferInfo &info = infos.emplace_back(common);
    info.part = part;
    if (ArrayRef<StringRef> names = reduction.getTraits().partNames;
        names.size() > 1)
      info.partName = names[part];
    if (subject.accumulation)
      info.accumulator =
          getBufferName(subject.accumulation->getOp().getAccumulators()[part]);
    info.primitive = type;
    info.elementBytes = getStorageBytes(type);
    if (plan)
      describeCosts(*plan, info);
  }
  return infos;
}

static int64_t countLoopsAround(Operation *op) {
  int64_t loops = 0;
  while ((op = op->getParentOp()))
    loops += isa<LoopLikeOpInterface, ParallelOp>(op);
  return loops;
}

/// Accumulations of one buffer whose nests lie within one loop end one after
/// another, so the largest of their shared partials serves them all.
static void shareBetweenNests(MutableArrayRef<PartialsPlan> plans) {
  SmallVector<PartialsPlan *> open;
  for (PartialsPlan &plan : plans)
    if (plan.accumulation && !plan.plan.crossesBlocks())
      open.push_back(&plan);
  auto getNest = [](const PartialsPlan *plan) {
    return plan->accumulation->getNest();
  };
  while (!open.empty()) {
    PartialsPlan *widest = std::ranges::min(open, {}, [&](PartialsPlan *plan) {
      return countLoopsAround(getNest(plan));
    });
    auto isMember = [&](PartialsPlan *plan) {
      return plan == widest ||
             (getNest(widest)->isAncestor(getNest(plan)) &&
              Accumulation::commute(widest->accumulation->getOp(),
                                    plan->accumulation->getOp()));
    };
    SmallVector<PartialsPlan *> group = llvm::filter_to_vector(open, isMember);
    llvm::erase_if(open, isMember);
    if (group.size() == 1)
      continue;

    PartialsPlan *owner = std::ranges::min(group, {}, [](PartialsPlan *plan) {
      return countLoopsAround(plan->reduction.op);
    });
    int64_t states = 0;
    for (PartialsPlan *member : group)
      states = std::max(states, member->plan.sharedStates);
    for (PartialsPlan *member : group) {
      member->owner = owner->reduction.op;
      member->sharedStates = states;
      member->alternates = false;
    }
  }
}

/// Where a block's buffers do not fit side by side, the largest partials give
/// up their second halves. The answer is the same before and after placement.
static void fitSharedMemory(LaunchOp launch,
                            MutableArrayRef<PartialsPlan> plans) {
  int64_t excess = -Architecture::of(launch).maxSharedBytes;
  DenseSet<Value> placed;
  for (const PartialsPlan &plan : plans) {
    placed.insert_range(plan.getPartials(Scope::Shared));
    if (!plan.owner || plan.owner == plan.reduction.op)
      excess += llvm::alignTo(plan.getSharedBytes(), kMaxAccessBytes);
  }
  launch.walk([&](AllocOp alloc) {
    if (getScope(alloc) == Scope::Shared && !placed.contains(alloc))
      excess += llvm::alignTo(getAllocatedBytes(alloc), kMaxAccessBytes);
  });
  auto largestFirst = llvm::to_vector(llvm::make_pointer_range(plans));
  std::ranges::sort(largestFirst, {}, [](PartialsPlan *plan) {
    return std::pair(-plan->getSharedBytes(), plan);
  });
  for (PartialsPlan *plan : largestFirst)
    if (excess > 0)
      excess -= plan->stopAlternating();
}

ReductionBufferAnalysis::ReductionBufferAnalysis(Operation *op) {
  std::vector<Subject> subjects;
  op->walk([&](LaunchOp launch) {
    Uniformity uniformity(launch);
    size_t earlier = plans.size();
    launch.walk([&](Operation *root) {
      if (!Reduction::isRoot(root) && !isa<AccumulateOp>(root))
        return;
      if (std::optional<PartialsPlan> plan =
              subjects.emplace_back(root, uniformity).getPlan())
        plans.push_back(std::move(*plan));
    });
    auto own = MutableArrayRef(plans).drop_front(earlier);
    shareBetweenNests(own);
    fitSharedMemory(launch, own);
  });

  ArrayRef<PartialsPlan> rest = plans;
  for (const Subject &subject : subjects) {
    bool isPlanned =
        !rest.empty() && rest.front().reduction.op == subject.reduction.op;
    const PartialsPlan *plan = isPlanned ? &rest.consume_front() : nullptr;
    for (ReductionBufferInfo &info : describe(subject, plan)) {
      if (plan)
        describePlacement(*plan, info);
      infos.push_back(std::move(info));
    }
  }
}

ArrayRef<ReductionBufferInfo>
ReductionBufferAnalysis::getInfos(Operation *op) const {
  auto isOfOp = [&](const ReductionBufferInfo &info) { return info.op == op; };
  return getInfos().drop_until(isOfOp).take_while(isOfOp);
}

std::optional<int64_t> ReductionBufferAnalysis::getSharedBytes() const {
  int64_t total = 0;
  for (const ReductionBufferInfo &info : infos) {
    if (!info.sharedBytes)
      return std::nullopt;
    total += *info.sharedBytes;
  }
  return total;
}

static std::optional<Subject> findSubject(Operation *op) {
  if (!Reduction::isRoot(op) && !isa<AccumulateOp>(op))
    return std::nullopt;
  return Subject(op, Uniformity(op->getParentOfType<LaunchOp>()));
}

FailureOr<ReductionBufferAnalysis::Infos>
ReductionBufferAnalysis::whatIf(Operation *op, const Layout &layout) {
  std::optional<Subject> subject = findSubject(op);
  if (!subject || llvm::errorToBool(layout.verify()))
    return failure();
  SmallVector<int64_t> shape = subject->getShape(layout.getThreadCount());
  if (ShapedType::isDynamicShape(shape) || !layout.covers(shape) ||
      !subject->reduction.admits(layout))
    return failure();
  if (!subject->canBePlanned())
    return describe(*subject, nullptr);
  PartialsPlan plan = subject->getPlan(layout);
  return describe(*subject, &plan);
}

FailureOr<ReductionBufferAnalysis::Infos>
ReductionBufferAnalysis::whatIf(Operation *op, int64_t threads) {
  std::optional<Subject> subject = findSubject(op);
  if (!subject || threads < 1 || threads > kMaxThreads)
    return failure();
  SmallVector<int64_t> shape = subject->getShape(threads);
  if (ShapedType::isDynamicShape(shape))
    return failure();
  if (!subject->canBePlanned())
    return describe(*subject, nullptr);
  for (int64_t &extent : shape)
    extent = std::max<int64_t>(extent, 1);
  int64_t warps = llvm::divideCeilSigned(threads, kWarpSize);
  const std::optional<PairwiseOrder> &order = subject->reduction.pairwise;
  std::vector<Layout> layouts =
      order ? getPairwiseLayouts(shape, warps, 1, *order)
            : getBlockedLayouts(shape, warps);
  PartialsPlan plan =
      subject->getPlan(std::ranges::min(layouts, {}, [&](const Layout &it) {
        return getReductionCost(subject->getPlan(it));
      }));
  return describe(*subject, &plan);
}

StringRef tile::getStatusName(FootprintStatus status) {
  constexpr std::array names = {"exact", "conservative_bound", "unsupported"};
  return names[static_cast<int>(status)];
}
