//===- LayoutAnalysis.cpp - Chooses the layouts of a launch ---------------===//

#include "tile/Analysis/LayoutAnalysis.h"

#include "LayoutCost.h"
#include "tile/Analysis/GemmOperands.h"
#include "tile/Dialect/Limits.h"
#include "tile/Layout/Candidates.h"

#include <deque>

using namespace mlir;
using namespace mlir::tile;

/// Each block of a cluster fills its own shared memory, so what goes there must
/// not span the blocks. If it does, the launch loses its cluster.
static constexpr double kLostClusterCost = 1e9;
static constexpr int64_t kThreadRegisters = 255;
static constexpr int64_t kSmallFragmentBytes = 16 << 10;
/// A thread that polls has nothing else in flight.
static constexpr int64_t kPollCost = 500;

SmallVector<int64_t> tile::getBoundingShape(Value fragment) {
  SmallVector<int64_t> shape(getShape(getRoot(fragment)));
  if (auto view = fragment.getDefiningOp<ViewOp>())
    for (auto [bound, extent] : llvm::zip_equal(shape, view.getExtents()))
      if (int64_t most = getUpperBound(extent); !ShapedType::isDynamic(most))
        bound = std::clamp<int64_t>(most, 1, bound);
  return shape;
}

Layout tile::chooseMemoryLayout(ParallelOp loop, ArrayRef<int64_t> bounds) {
  SmallVector<AccessPattern, 2> accesses = AccessPattern::collect(loop);
  int64_t warps = loop->getParentOfType<LaunchOp>().getWarpCount();
  return std::ranges::min(getBlockedLayouts(bounds, warps), {},
                          [&](const Layout &layout) {
                            return getLoopCost(layout, bounds, 0, accesses);
                          });
}

namespace {

/// A parallel loop, a reduction, a gemm, or an access outside a loop.
struct Node {
  /// Whether the constraint's fragment has every dimension that the node has.
  bool isSpannedBy(const LayoutConstraint &constraint) const {
    return constraint.isRegular &&
           llvm::all_of(llvm::seq<int>(shape.size()), [&](int d) {
             return shape[d] == 1 || llvm::is_contained(constraint.dims, d);
           });
  }

  bool spansBlocks() const {
    return placement && placement->layout.spansBlocks();
  }

  bool isPairwise() const { return reduction && reduction->pairwise; }

  bool admits(const Layout &layout) const {
    return layout.covers(shape) && (!reduction || reduction->admits(layout));
  }

  double getSize() const {
    return std::accumulate(shape.begin(), shape.end(), 1.0, std::multiplies());
  }

  Operation *op = nullptr;
  /// In the order of the program.
  size_t number = 0;
  /// What its layout must cover.
  SmallVector<int64_t> shape;
  SmallVector<LayoutConstraint, 2> constraints;
  std::optional<Reduction> reduction;
  SmallVector<AccessPattern, 2> accesses;
  int64_t bodyOps = 0;
  bool writesShared = false;
  SmallVector<Accumulation, 0> accumulations;
  std::optional<Placement> placement;
};

struct Fragment {
  SmallVector<std::pair<Node *, const LayoutConstraint *>> uses;
  std::optional<Layout> layout;
};

class Solver {
public:
  explicit Solver(LaunchOp launch);
  void solve();

  std::deque<Node> nodes;
  llvm::MapVector<Value, Fragment> fragments;

private:
  /// What one choice decided, so that it can be priced and taken back.
  struct Trail {
    bool mayScatter = false;
    SmallVector<Node *> nodes;
    SmallVector<Value> fragments;
  };

  void addLoop(ParallelOp loop, const Uniformity &uniformity);
  void addReduction(Operation *op);

  void place(Node &node, const Layout &layout, Trail &trail);
  bool shouldScatter(const Node &node, const Layout &layout, bool mayScatter);
  void spreadFrom(const Node &node, Trail &trail);
  void spreadFrom(Value fragment, Trail &trail);
  void spread(Trail &trail);
  double getCost(const Trail &trail);
  void undo(const Trail &trail);

  std::vector<Layout> getCopiedLayouts(ArrayRef<int64_t> shape,
                                       const Node *node = nullptr) const;
  std::vector<Layout> getCandidates(const Node &node);
  void choose(Node &node);
  void placeGemm(Node &node, Trail &trail);
  Trail spreadAnchors(bool mayScatter);

  int64_t warps, blocks;
};

} // namespace

Solver::Solver(LaunchOp launch)
    : warps(launch.getWarpCount()), blocks(launch.getCluster()) {
  Uniformity uniformity(launch);
  launch.walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (auto loop = dyn_cast<ParallelOp>(op)) {
      addLoop(loop, uniformity);
      return WalkResult::skip();
    }
    std::optional<Access> access = Access::get(op);
    if (Reduction::isRoot(op)) {
      addReduction(op);
    } else if (auto gemm = dyn_cast<GemmOp>(op)) {
      Node &node = nodes.emplace_back();
      node.op = op;
      node.shape.assign(getShape(gemm.getC()).begin(),
                        getShape(gemm.getC()).end());
      node.constraints = getLayoutConstraints(gemm);
    } else if (isa<AllocOp>(op) &&
               getScope(op->getResult(0)) == Scope::Fragment) {
      fragments[op->getResult(0)];
    } else if (auto accumulate = dyn_cast<AccumulateOp>(op);
               accumulate && !accumulate.getTotals().empty()) {
      Accumulation accumulation(accumulate, uniformity);
      Node &node = nodes.emplace_back();
      node.op = op;
      node.constraints = accumulation.getConstraints();
      node.placement = {*accumulation.getIterationLayout()};
    } else if (access && getScope(access->getBuffer()) == Scope::Fragment) {
      Node &node = nodes.emplace_back();
      node.op = op;
      node.constraints = {getLayoutConstraint(*access, uniformity)};
      node.placement = {launch.getReplicatedLayout()};
    }
    return WalkResult::advance();
  });
  for (auto [number, node] : llvm::enumerate(nodes)) {
    node.number = number;
    for (const LayoutConstraint &constraint : node.constraints)
      fragments[constraint.getFragment()].uses.emplace_back(&node, &constraint);
  }
}

void Solver::addLoop(ParallelOp loop, const Uniformity &uniformity) {
  Node &node = nodes.emplace_back();
  node.op = loop;
  for (int64_t bound : loop.getBounds())
    node.shape.push_back(std::max<int64_t>(bound, 1));
  for (const Access &access : Access::collect(loop))
    if (getScope(access.getBuffer()) == Scope::Fragment)
      node.constraints.push_back(getLayoutConstraint(access, uniformity));
  node.accesses = AccessPattern::collect(loop);
  node.writesShared = writesTo(loop, Scope::Shared);
  loop.walk([&](AccumulateOp op) {
    if (!op.getTotals().empty())
      llvm::append_range(
          node.constraints,
          node.accumulations.emplace_back(op, uniformity).getConstraints());
  });
  loop.getBody()->walk([&](Operation *op) {
    node.bodyOps += !Access::get(op) && op->getNumResults() > 0 &&
                    op->getNumOperands() > 0 &&
                    !op->getResult(0).getType().isIndex();
    node.bodyOps += isa<PrefetchOp>(op);
    node.bodyOps += isa<AtomicLoadOp>(op) ? kPollCost : 0;
  });
}

void Solver::addReduction(Operation *op) {
  Node &node = nodes.emplace_back();
  node.op = op;
  node.reduction = Reduction::get(op);
  node.constraints = getLayoutConstraints(*node.reduction);
  node.shape.assign(node.reduction->getRank(), 1);
  for (const LayoutConstraint &constraint : node.constraints)
    for (auto [dim, extent] : llvm::zip_equal(
             constraint.dims, getBoundingShape(constraint.use->get())))
      if (dim != kNoDim)
        node.shape[dim] = std::max(node.shape[dim], extent);
}

/// One copy of each result is enough unless something broadcasts it.
bool Solver::shouldScatter(const Node &node, const Layout &layout,
                           bool mayScatter) {
  if (!node.reduction || node.reduction->isOrdered())
    return false;
  for (const LayoutConstraint &constraint : node.constraints) {
    if (constraint.role != LayoutConstraint::Role::Result)
      continue;
    const Fragment &result = fragments[constraint.getFragment()];
    if (result.layout &&
        result.layout == layout.projectScattered(constraint.dims))
      return true;
    mayScatter &= !result.layout && llvm::all_of(result.uses, [](auto use) {
      return use.second->role == LayoutConstraint::Role::Result ||
             (!use.first->shape.empty() && use.first->isSpannedBy(*use.second));
    });
  }
  return mayScatter;
}

void Solver::place(Node &node, const Layout &layout, Trail &trail) {
  node.placement = {layout, shouldScatter(node, layout, trail.mayScatter)};
  trail.nodes.push_back(&node);
}

/// An access at a constant index fits only if each thread holds all of that
/// dimension. Where that would spill, a small fragment is better off spread,
/// with a trip through shared memory.
static bool picksFromLongDim(const LayoutConstraint &constraint) {
  if (!constraint.isRegular || !Access::get(constraint.use->getOwner()))
    return false;
  int64_t held = 1;
  for (auto [dim, extent] :
       llvm::zip_equal(constraint.dims, constraint.getIndexedShape()))
    held *= dim == kNoDim ? extent : 1;
  return held > kThreadRegisters &&
         getAllocatedBytes(constraint.getFragment()) <= kSmallFragmentBytes;
}

/// A loop's bound may lie far past a fragment's extent, as that of a 16-bit
/// count does. The fragment must not spill for iterations that never reach it.
static bool spillsPadding(const Node &node, const LayoutConstraint &constraint,
                          const Layout &layout) {
  if (!isa<ParallelOp>(node.op) ||
      layout.getCount(Level::Register) <= kThreadRegisters)
    return false;
  for (auto [dim, extent] :
       llvm::zip_equal(constraint.dims, constraint.getIndexedShape()))
    if (dim != kNoDim && node.shape[dim] / 2 >= extent)
      return true;
  return false;
}

void Solver::spreadFrom(const Node &node, Trail &trail) {
  for (const LayoutConstraint &constraint : node.constraints) {
    Value value = constraint.getFragment();
    if (fragments[value].layout || picksFromLongDim(constraint))
      continue;
    std::optional<Layout> layout = constraint.getFittingLayout(*node.placement);
    if (layout && layout->covers(getShape(value)) &&
        layout->getCount(Level::Register) <= kMaxThreadElements &&
        !spillsPadding(node, constraint, *layout)) {
      fragments[value].layout = layout;
      trail.fragments.push_back(value);
    }
  }
}

void Solver::spreadFrom(Value value, Trail &trail) {
  const Fragment &fragment = fragments[value];
  for (auto [node, constraint] : fragment.uses) {
    if (node->placement || !node->isSpannedBy(*constraint))
      continue;
    SmallVector<int> inverse(node->shape.size(), kNoDim);
    for (auto [from, to] : llvm::enumerate(constraint->dims))
      if (to != kNoDim)
        inverse[to] = static_cast<int>(from);
    std::optional<Layout> indexed =
        constraint->getIndexedLayout(*fragment.layout);
    if (!indexed)
      continue;
    Layout layout = indexed->project(inverse);
    if (node->admits(layout) &&
        constraint->getFittingLayout({layout}) == fragment.layout)
      place(*node, layout, trail);
  }
}

void Solver::spread(Trail &trail) {
  size_t node = 0, fragment = 0;
  while (node < trail.nodes.size() || fragment < trail.fragments.size()) {
    if (node < trail.nodes.size())
      spreadFrom(*trail.nodes[node++], trail);
    else
      spreadFrom(trail.fragments[fragment++], trail);
  }
}

double Solver::getCost(const Trail &trail) {
  double cost = 0;
  SmallPtrSet<const LayoutConstraint *, 16> priced;
  auto pricePort = [&](const Node &node, const LayoutConstraint &constraint) {
    if (!priced.insert(&constraint).second)
      return;
    const std::optional<Layout> &layout =
        fragments[constraint.getFragment()].layout;
    // A node that is still open can expand a smaller fragment's layout.
    bool fits =
        node.placement
            ? layout && constraint.getFittingLayout(*node.placement) == layout
            : !node.isSpannedBy(constraint);
    if (fits)
      return;
    cost += getFrequency(constraint.use->getOwner()) *
            getConversionCost(constraint.getFragment(), warps);
    if ((layout && layout->spansBlocks()) ||
        (constraint.role == LayoutConstraint::Role::Store &&
         node.spansBlocks()))
      cost += kLostClusterCost;
    // A layout too large to pass on would seem to save all that the fragment's
    // other uses cost.
    if (!layout && node.placement && node.isSpannedBy(constraint) &&
        node.placement->layout.getCount(Level::Register) > kMaxThreadElements)
      cost += kRefusalCost;
    // A reduction's operand is converted into a fragment that does fit.
    if (node.reduction && node.placement)
      cost += getRegisterCost(*constraint.getFittingLayout(*node.placement),
                              getElementType(constraint.getFragment()));
  };

  for (const Node *node : trail.nodes) {
    cost += node->reduction
                ? getReductionCost(
                      PartialsPlan::get(*node->reduction, *node->placement))
                : getFrequency(node->op) *
                      getLoopCost(node->placement->layout, node->shape,
                                  node->bodyOps, node->accesses);
    if (node->writesShared && node->spansBlocks())
      cost += kLostClusterCost;
    for (const Accumulation &accumulation : node->accumulations)
      cost += getReductionCost(
          PartialsPlan::get(accumulation, node->placement->layout));
    for (const LayoutConstraint &constraint : node->constraints)
      pricePort(*node, constraint);
  }
  for (Value value : trail.fragments) {
    cost += getRegisterCost(*fragments[value].layout, getElementType(value));
    for (auto [node, constraint] : fragments[value].uses)
      pricePort(*node, *constraint);
  }
  return cost;
}

void Solver::undo(const Trail &trail) {
  for (Node *node : trail.nodes)
    if (!isa<AccumulateOp>(node->op))
      node->placement.reset();
  for (Value value : trail.fragments)
    fragments[value].layout.reset();
}

/// Blocked layouts of which each block has a copy.
std::vector<Layout> Solver::getCopiedLayouts(ArrayRef<int64_t> shape,
                                             const Node *node) const {
  std::vector<Layout> layouts =
      node && node->isPairwise()
          ? getPairwiseLayouts(shape, warps, 1, *node->reduction->pairwise)
          : getBlockedLayouts(shape, warps);
  for (Layout &layout : layouts)
    layout = layout.withBlocks({Digit::replica(blocks)});
  return layouts;
}

std::vector<Layout> Solver::getCandidates(const Node &node) {
  std::vector<Layout> candidates;
  SmallVector<SmallVector<int64_t>> shapes = {node.shape};
  for (const LayoutConstraint &constraint : node.constraints) {
    Value value = constraint.getFragment();
    if (const std::optional<Layout> &layout = fragments[value].layout) {
      std::optional<Layout> indexed = constraint.getIndexedLayout(*layout);
      if (constraint.isRegular && indexed)
        llvm::append_range(
            candidates,
            getExpandedLayouts(*indexed, constraint.dims, node.shape));
    } else if (node.isSpannedBy(constraint)) {
      // A loop over a fragment's leading part can take the layout of all of it.
      SmallVector<int64_t> whole = node.shape;
      for (auto [dim, extent] :
           llvm::zip_equal(constraint.dims, constraint.getIndexedShape()))
        if (dim != kNoDim)
          whole[dim] = std::max(whole[dim], extent);
      if (!llvm::is_contained(shapes, whole))
        shapes.push_back(whole);
    }
  }
  llvm::erase_if(candidates,
                 [&](const Layout &layout) { return !node.admits(layout); });
  if (blocks > 1 && !node.writesShared) {
    for (ArrayRef<int64_t> shape : shapes)
      llvm::append_range(candidates,
                         node.isPairwise()
                             ? getPairwiseLayouts(shape, warps, blocks,
                                                  *node.reduction->pairwise)
                             : getSpanningLayouts(shape, warps, blocks));
    // The program asked for a cluster, so the largest node that can spans it.
    if (node.getSize() > 1 &&
        llvm::none_of(nodes, std::mem_fn(&Node::spansBlocks))) {
      llvm::erase_if(candidates, std::not_fn(&Layout::spansBlocks));
      return candidates;
    }
  }
  for (ArrayRef<int64_t> shape : shapes)
    llvm::append_range(candidates, getCopiedLayouts(shape, &node));
  // This is all that fits beside code that every thread runs.
  if (node.getSize() <= kWarpSize) {
    Layout local = Layout::getReplicated(warps, blocks);
    for (auto [dim, extent] : llvm::enumerate(node.shape))
      local = local.withLocalDim(static_cast<int>(dim), extent);
    if (node.admits(local))
      candidates.push_back(local);
  }
  return candidates;
}

void Solver::choose(Node &node) {
  auto apply = [&](const Layout &layout, bool mayScatter) {
    Trail trail{mayScatter, {}, {}};
    place(node, layout, trail);
    spread(trail);
    return trail;
  };
  auto scatters = [](const Node *node) { return node->placement->scatters; };

  std::vector<Layout> candidates = getCandidates(node);
  const Layout *best = &candidates.front();
  bool bestScatters = false;
  double bestCost = INFINITY;
  for (const Layout &layout : candidates) {
    for (bool mayScatter : {true, false}) {
      Trail trail = apply(layout, mayScatter);
      if (double cost = getCost(trail); cost < bestCost)
        std::tie(best, bestScatters, bestCost) =
            std::tuple(&layout, mayScatter, cost);
      bool hadChoice = llvm::any_of(trail.nodes, scatters);
      undo(trail);
      if (!hadChoice)
        break;
    }
  }
  apply(*best, bestScatters);
}

/// The operands take their layouts at once, before any other can reach them: a
/// conversion is cheaper outside the loop along K.
void Solver::placeGemm(Node &node, Trail &trail) {
  auto gemm = cast<GemmOp>(node.op);
  std::optional<Layout> layout = fragments[gemm.getC()].layout;
  if (!layout || !isAccumulatorLayout(*layout))
    layout = getPolicyLayout(gemm);
  place(node, *layout, trail);
  spreadFrom(node, trail);
}

Solver::Trail Solver::spreadAnchors(bool mayScatter) {
  Trail given{mayScatter, {}, {}};
  for (auto &[value, fragment] : fragments) {
    if (LayoutAttr layout = getLayout(value)) {
      fragment.layout = layout.getValue();
      given.fragments.push_back(value);
    }
  }
  for (Node &node : nodes)
    if (auto loop = dyn_cast<ParallelOp>(node.op); loop && loop.getLayoutAttr())
      place(node, loop.getLayoutAttr().getValue(), given);
    else if (isa<AccumulateOp>(node.op))
      given.nodes.push_back(&node);
    else if (isa<GemmOp>(node.op))
      placeGemm(node, given);
  spread(given);
  return given;
}

void Solver::solve() {
  auto price = [&](bool mayScatter) {
    Trail trail = spreadAnchors(mayScatter);
    double cost = getCost(trail);
    undo(trail);
    return cost;
  };
  spreadAnchors(price(/*mayScatter=*/true) <= price(/*mayScatter=*/false));

  auto largestFirst = llvm::to_vector(llvm::make_pointer_range(nodes));
  std::ranges::sort(largestFirst, {}, [](const Node *node) {
    // Few layouts suit a pairwise order, so those choose first.
    return std::tuple(!node->isPairwise(), -node->getSize(), node->number);
  });
  for (Node *node : largestFirst)
    if (!node->placement)
      choose(*node);

  // What is left is only ever used an element at a time.
  Trail rest;
  for (const Node &node : nodes)
    spreadFrom(node, rest);
  for (auto &[value, fragment] : fragments)
    if (!fragment.layout)
      fragment.layout = std::ranges::min(
          getCopiedLayouts(getShape(value)), {}, [](const Layout &layout) {
            return layout.getCount(Level::Register);
          });
}

LayoutAnalysis::LayoutAnalysis(LaunchOp launch) {
  Solver solver(launch);
  solver.solve();
  for (const Node &node : solver.nodes)
    placements.try_emplace(node.op, *node.placement);
  for (const auto &[value, fragment] : solver.fragments)
    fragments.try_emplace(value, *fragment.layout);
}
