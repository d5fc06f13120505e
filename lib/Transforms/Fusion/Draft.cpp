//===- Draft.cpp - A fusion that may not turn out valid -------------------===//

#include "Fusion/Draft.h"

#include "Fusion/Editing.h"
#include "llvm/ADT/StringSwitch.h"

#include <map>

using namespace mlir;
using namespace mlir::tile;

static constexpr StringLiteral kOtherSpace =
    "it reduces over another iteration space than what uses its result";
static constexpr StringLiteral kOtherDims =
    "what follows needs its whole result, and runs along other dimensions";

static bool isGather(const TensorIndices &at) {
  return llvm::any_of(at, [](const TensorIndex &it) { return it.computed; });
}

static bool hasAll(const AxisList &all, const AxisList &some) {
  return llvm::all_of(some,
                      [&](int it) { return llvm::is_contained(all, it); });
}

Draft::Draft(TensorProgram &program)
    : b(program.host.getLoc(), program.host.getContext()), program(program),
      fusion(FusionOp::create(b, ArrayRef<OpFoldResult>())) {
  b.setInsertionPoint(fusion->getBody()->getTerminator());
}

Value Draft::addIndex(const TensorIndex &index) {
  if (index.computed)
    return index.computed;
  auto op =
      UnrealizedConversionCastOp::create(b, b.getIndexType(), ValueRange());
  positions.push_back({op, nullptr, nullptr, {index}});
  return op.getResult(0);
}

std::optional<TensorIndex> Draft::findIndex(Value value) const {
  const Use *found =
      std::ranges::find(positions, value.getDefiningOp(), &Use::op);
  if (found == positions.end())
    return std::nullopt;
  return found->at.front();
}

Value Draft::addLoad(Value tensor, const TensorIndices &at) {
  SmallVector<Value> indices;
  if (isGather(at))
    for (const TensorIndex &index : at)
      indices.push_back(addIndex(index));
  Type type = getValueType(tensor.getType());
  Value element = LoadOp::create(b, type.isIndex() ? b.getI64Type() : type,
                                 tensor, indices, /*pad=*/nullptr);
  loads.push_back({element.getDefiningOp(), tensor, nullptr, at});
  return type.isIndex() ? arith::IndexCastOp::create(b, type, element)
                        : element;
}

void Draft::addStore(Value value, Value tensor, Value buffer,
                     const TensorIndices &at) {
  if (value.getType().isIndex())
    value = arith::IndexCastOp::create(b, b.getI64Type(), value);
  stores.push_back(
      {StoreOp::create(b, value, tensor, ValueRange()), tensor, buffer, at});
  axes.addScope(getAxes(at));
}

void Draft::addFold(Operation *op, Operation *origin, AxisList along,
                    const TensorIndices &at) {
  AxisList scope = getAxes(at);
  scope.append(along);
  axes.addScope(scope);
  folds.push_back({op, origin, along, scope, at});
}

void Draft::addWalk(Operation *op, Operation *origin,
                    const TensorIndex &index) {
  walks.push_back({op, origin, index});
}

std::optional<Draft::Factor> Draft::takeRow(Value element,
                                            const TensorIndex &along) {
  Use *load = std::ranges::find(loads, element.getDefiningOp(), &Use::op);
  AxisList leaves = getAxes(along);
  if (load == loads.end() || isGather(load->at) || leaves.size() != 1)
    return std::nullopt;
  Factor factor{element, {}};
  for (TensorIndex &index : load->at) {
    index = axes.expand(index);
    auto *term = std::ranges::find(index.terms, leaves.front(),
                                   &TensorIndex::Term::axis);
    factor.steps.push_back(term == index.terms.end() ? 0 : term->step);
    if (term != index.terms.end())
      index.terms.erase(term);
    if (llvm::is_contained(getAxes(index), leaves.front()))
      return std::nullopt;
  }
  return factor;
}

Value Draft::addDot(Operation *origin, const Factor &left, const Factor &right,
                    const Product &depth) {
  auto op = UnrealizedConversionCastOp::create(
      b, b.getF32Type(), ValueRange{left.first, right.first});
  dots.push_back({op, origin, {left, right}, depth});
  return op.getResult(0);
}

AxisList Draft::getAxes(ArrayRef<TensorIndex> indices) const {
  AxisList found;
  for (const TensorIndex &index : indices) {
    for (const TensorIndex::Term &term : index.terms)
      found.push_back(term.axis);
    if (!index.computed)
      continue;
    SetVector<Value> reached;
    reached.insert(index.computed);
    for (size_t next = 0; next < reached.size(); ++next) {
      Operation *op = reached[next].getDefiningOp();
      if (!op || op->getParentOp() != *fusion)
        continue;
      if (const Fold *fold = std::ranges::find(folds, op, &Fold::op);
          fold != folds.end()) {
        AxisList reduced =
            isa<PrefixOp>(op) ? AxisList() : axes.expand(fold->along);
        for (int axis : axes.expand(fold->scope))
          if (!llvm::is_contained(reduced, axis))
            found.push_back(axis);
        continue;
      }
      reached.insert_range(op->getOperands());
      for (const Use &use : llvm::concat<const Use>(loads, positions))
        if (use.op == op && !isGather(use.at))
          found.append(getAxes(use.at));
    }
  }
  return axes.expand(found);
}

SetVector<Value> Draft::getLoaded() const {
  SetVector<Value> tensors;
  for (const Use &load : loads)
    tensors.insert(load.tensor);
  for (const Walk &walk : walks)
    if (OpOperand *offsets = getOffsets(walk.origin))
      tensors.insert(offsets->get());
  return tensors;
}

SetVector<Operation *> Draft::getFolded() const {
  SetVector<Operation *> origins;
  for (const Fold &fold : folds)
    origins.insert(fold.origin);
  for (const Dot &dot : dots)
    origins.insert(dot.origin);
  return origins;
}

bool Draft::isCut(const Fold &fold) const {
  return llvm::any_of(stores, [&](const Use &store) {
    return !store.buffer && store.tensor.getDefiningOp() == fold.origin;
  });
}

/// What is being stored to its workspace is cut already, so another fold must
/// go, or else its sources.
Cut Draft::cutFold(const Fold *fold, StringRef reason) const {

  if (!fold || isCut(*fold))
    fold = llvm::find_if_not(folds, [&](const Fold &it) { return isCut(it); });
  Cut cut{{}, reason};
  auto add = [&](ValueRange values) {
    for (Value value : values)
      if (isa<TensorType>(value.getType()) && !value.use_empty() &&
          !TensorProgram::isInput(value))
        cut.tensors.push_back(value);
  };
  if (fold != folds.end())
    add(fold->origin->getResults());
  else
    add(stores.front().tensor.getDefiningOp()->getOperands());
  return cut;
}

/// Each use of a selection made a copy of it, on axes that are now joined.
void Draft::mergeCompactions() {
  auto isSame = [&](const TensorIndex &first, const TensorIndex &second) {
    return axes.expand(first) == axes.expand(second);
  };
  for (size_t index = folds.size(); index-- > 0;) {
    Operation *op = folds[index].op;
    const Fold *first = llvm::find_if(folds, [&](const Fold &other) {
      return other.origin == folds[index].origin &&
             llvm::equal(other.at, folds[index].at, isSame);
    });
    if (!getSlot(op) || first->op == op)
      continue;
    op->replaceAllUsesWith(first->op);
    llvm::erase_if(walks, [&](const Walk &walk) { return walk.op == op; });
    folds.erase(folds.begin() + index);
    op->erase();
  }
}

/// One store or fold must span all the axes, or work would be repeated.
std::optional<Cut> Draft::chooseSpace() {
  const Fold *widest = nullptr;
  for (const Use &store : stores)
    if (AxisList own = getAxes(store.at); own.size() > space.size())
      space = own;
  for (const Fold &fold : folds) {
    if (AxisList own = axes.expand(fold.scope); own.size() > space.size()) {
      space = own;
      widest = &fold;
    }
  }
  if (space.size() > kMaxFusionRank)
    return cutFold(widest, "its iteration space has too many dimensions");
  for (const Use &store : stores)
    if (!hasAll(space, getAxes(store.at)))
      return cutFold(widest, kOtherSpace);
  for (const Fold &fold : folds)
    if (!hasAll(space, axes.expand(fold.scope)))
      return cutFold(&fold, kOtherSpace);
  return std::nullopt;
}

int Draft::getDim(int axis) const {
  return static_cast<int>(llvm::find(space, axis) - space.begin());
}

/// Positions count in the order of the fusion's dimensions.
std::optional<Cut> Draft::orderPositions() {
  bool isOrdered = false;
  for (const Fold &fold : folds) {
    AxisList along = axes.expand(fold.along);
    // A symbol cannot be looked up from outside the function.
    std::optional<FoldLike> origin = FoldLike::get(
        isa_and_nonnull<StringAttr>(fold.op->getAttr("reducer")) ? fold.op
                                                                 : fold.origin);
    if (!isa<FoldOp>(fold.op) && along.size() != 1)
      return cutFold(&fold,
                     isa<PrefixOp>(fold.op)
                         ? "a reshape splits the dimension that is scanned"
                         : "a reshape splits the dimension that it runs along");
    if (!origin || !origin->needsOrder())
      continue;
    auto dims = llvm::map_to_vector(along, [&](int it) { return getDim(it); });
    if (std::exchange(isOrdered, true) && !llvm::is_sorted(dims))
      return cutFold(&fold, "it counts positions in another order");
    llvm::sort(dims);
    for (auto [dim, axis] : llvm::zip_equal(dims, along))
      space[dim] = axis;
  }
  return std::nullopt;
}

std::optional<Cut> Draft::checkWalks() const {
  constexpr StringLiteral kReason = "a reshape splits what it gives";
  for (const Walk &walk : walks) {
    if (getAxes(walk.index).size() == 1)
      continue;
    if (const Fold *fold = std::ranges::find(folds, walk.op, &Fold::op);
        fold != folds.end())
      return cutFold(fold, kReason);
    return Cut{
        llvm::filter_to_vector<2>(ValueRange(walk.origin->getResults()),
                                  [](Value it) { return !it.use_empty(); }),
        kReason};
  }
  return std::nullopt;
}

/// A product's launch has one level of folds. Their results are smaller than
/// the product, so they go to memory in its place.
std::optional<Cut> Draft::checkDots() const {
  auto spansAll = [&](const Fold &fold) {
    return axes.expand(fold.scope).size() == space.size();
  };
  const Fold *widest = llvm::find_if(folds, spansAll);
  if (dots.empty() || widest == folds.end() || llvm::all_of(folds, spansAll))
    return std::nullopt;
  return cutFold(widest, "a product's launch has one level of reductions");
}

/// Segments, selections and cut-offs are too dear to repeat along an axis, and
/// are the first to go if the fusion cannot be.
std::optional<Cut> Draft::checkSelections() const {
  bool hasObstacle = FusionStructure(*fusion).obstacle;
  for (const Fold &fold : folds) {
    if (FoldLike::get(fold.op))
      continue;
    if (axes.expand(fold.scope).size() != space.size())
      return cutFold(&fold, kOtherSpace);
    if (hasObstacle)
      return cutFold(&fold, kOtherDims);
  }
  return std::nullopt;
}

void Draft::bindAxes() {
  Block *body = fusion->getBody();
  for (size_t dim = 0; dim < space.size(); ++dim)
    body->addArgument(b.getIndexType(), b.getLoc());
  auto getIndices = [&](const Use &use) {
    auto dims = llvm::map_to_vector(getAxes(use.at),
                                    [&](int axis) { return getDim(axis); });
    llvm::sort(dims);
    return llvm::map_to_vector(
        dims, [&](int dim) -> Value { return body->getArgument(dim); });
  };
  for (const Use &load : loads)
    if (!isGather(load.at))
      cast<LoadOp>(load.op).getIndicesMutable().assign(getIndices(load));
  for (const Use &store : stores)
    cast<StoreOp>(store.op).getIndicesMutable().assign(getIndices(store));
  for (const Use &position : positions)
    position.op->setOperands(getIndices(position));
  for (const Fold &fold : folds) {
    auto dims = llvm::map_to_vector(axes.expand(fold.along), [&](int axis) {
      return static_cast<int64_t>(getDim(axis));
    });
    llvm::sort(dims);
    fold.op->setAttr("dims", b.getDenseI64ArrayAttr(dims));
  }
}

/// The kind that reduces this one's results to its result for all of them.
static StringRef getOuterKind(FoldLike fold) {
  Type type = fold.op->getResult(0).getType();
  if (fold.isPrefix() || fold.op->getNumResults() != 1 || isNarrowFloat(type) ||
      fold.op->hasAttr("accumulator") ||
      (type.isInteger() && type != fold.op->getOperand(0).getType() &&
       fold.getKind() != "sum"))
    return "";
  StringRef kind = fold.getKind();
  return llvm::StringSwitch<StringRef>(kind)
      .Cases({"sum", "abssum", "sumsquare"}, "sum")
      .Cases({"prod", "max", "min", "mean", "l2", "logsumexp"}, kind)
      .Cases({"any", "all", "bitand", "bitor", "bitxor"}, kind)
      .Case("absmax", "max")
      .Default("");
}

/// A fold over the row and more becomes one over the row, and one down the
/// column.
void Draft::separateColumns() {
  if (folds.empty())
    return;
  DimSet row = std::ranges::min(
      llvm::map_to_vector(
          folds, [](const Fold &fold) { return FoldLike{fold.op}.getDims(); }),
      {}, [](DimSet dims) { return llvm::popcount(dims); });
  for (Fold fold : llvm::to_vector<0>(folds)) {
    FoldLike inner{fold.op};
    DimSet dims = inner.getDims();
    StringRef kind = getOuterKind(inner);
    if (dims == row || (dims & row) != row || kind.empty())
      continue;
    auto setDims = [&](Operation *op, DimSet along) {
      op->setAttr("dims", b.getDenseI64ArrayAttr(
                              llvm::to_vector_of<int64_t>(listDims(along))));
    };
    b.setInsertionPointAfter(fold.op);
    auto outer = cast<FoldOp>(b.clone(*fold.op));
    fold.op->replaceAllUsesWith(outer);
    outer->setOperands(fold.op->getResults());
    outer.setReducerAttr(b.getStringAttr(kind));
    outer.setUnsignedSources(outer.getUnsignedResults());
    setDims(fold.op, row);
    setDims(outer, dims & ~row);
    folds.push_back({outer, fold.origin, {}, {}, {}});
  }
}

std::optional<Cut> Draft::settle() {
  for (auto [count, later] : llvm::enumerate(loads))
    for (const Use &earlier : ArrayRef(loads).take_front(count))
      if (earlier.tensor == later.tensor)
        for (auto [first, second] : llvm::zip_equal(earlier.at, later.at))
          axes.align(first, second);
  axes.joinEqualExtents();
  mergeCompactions();
  if (std::optional<Cut> cut = chooseSpace())
    return cut;
  if (std::optional<Cut> cut = orderPositions())
    return cut;
  if (std::optional<Cut> cut = checkWalks())
    return cut;
  if (std::optional<Cut> cut = checkDots())
    return cut;
  bindAxes();
  // Folds read their rank from here.
  fusion->setStaticExtents(SmallVector<int64_t>(space.size(), 1));
  if (llvm::any_of(folds, [](const Fold &it) { return !FoldLike::get(it.op); }))
    return checkSelections();
  if (FusionStructure(*fusion).obstacle)
    separateColumns();
  FusionStructure structure(*fusion);
  if (folds.empty())
    return structure.obstacle ? std::optional(cutFold(nullptr, kOtherSpace))
                              : std::nullopt;
  // The fold to keep is the one that reads most, and then the latest.
  const Fold *kept = std::ranges::max_element(folds, {}, [&](const Fold &it) {
    return std::pair(llvm::popcount(structure.getDomain(it.op)),
                     structure.getLevel(it.op->getResult(0)));
  });
  // Each block would repeat it, and would have to take its tile crosswise.
  if (structure.getDomain(kept->op) != structure.all &&
      !contains(FoldLike{kept->op}.getDims(), space.size() - 1) &&
      (stores.size() > 1 || !isCut(*kept)))
    return cutFold(kept, kOtherSpace);
  if (!structure.obstacle)
    return std::nullopt;
  const Fold *other = llvm::find_if(folds, [&](const Fold &fold) {
    return FoldLike{fold.op}.getDims() != FoldLike{kept->op}.getDims();
  });
  return cutFold(other == folds.end() ? nullptr : other, kOtherDims);
}

Value Draft::createView(Value buffer, const Use &use) {
  CodeBuilder &host = program.host;
  View whole = program.getView(buffer);
  Value offset = whole.offset;
  std::map<int, Value> strides;
  for (auto [index, stride] : llvm::zip_equal(use.at, whole.strides)) {
    TensorIndex scaled = axes.expand(index) * stride;
    for (const Product &part : scaled.offsets)
      offset = host.add(offset, host.index(part.emit(host)));
    for (const auto &[axis, step] : scaled.terms) {
      Value more = host.index(step.emit(host));
      Value &sum = strides[getDim(axis)];
      sum = sum ? host.add(sum, more) : more;
    }
  }
  SmallVector<OpFoldResult> extents, steps;
  for (auto [dim, stride] : strides) {
    extents.push_back(axes.getExtent(space[dim]).emit(host));
    steps.push_back(getAsOpFoldResult(stride));
  }
  return StridedViewOp::create(host, whole.root, getAsOpFoldResult(offset),
                               extents, steps);
}

/// Each operand is the view of its load, with the row as a last dimension.
void Draft::commitDot(const Dot &dot) {
  CodeBuilder &host = program.host;
  auto getRows = [&](const Factor &factor) -> std::pair<Value, ValueRange> {
    auto load = factor.first.getDefiningOp<LoadOp>();
    Value tensor = std::ranges::find(loads, load, &Use::op)->tensor;
    Value stride = host.index(0);
    for (auto [step, own] : llvm::zip_equal(
             factor.steps, program.getView(program.getBuffer(tensor)).strides))
      stride = host.add(stride, host.index((step * own).emit(host)));
    auto firsts = load.getBuffer().getDefiningOp<StridedViewOp>();
    SmallVector<OpFoldResult> extents = firsts.getExtents();
    SmallVector<OpFoldResult> strides = firsts.getStrides();
    extents.push_back(dot.depth.emit(host));
    strides.push_back(getAsOpFoldResult(stride));
    // Equal products then become one.
    auto *twin = llvm::find_if(rows, [&](const auto &other) {
      return other.firsts == firsts && other.steps == factor.steps &&
             other.depth == dot.depth;
    });
    if (twin == rows.end())
      twin = &rows.emplace_back(firsts, factor.steps, dot.depth,
                                StridedViewOp::create(host, firsts.getSource(),
                                                      firsts.getOffset(),
                                                      extents, strides));
    return {twin->view, load.getIndices()};
  };
  auto [left, leftIndices] = getRows(dot.factors[0]);
  auto [right, rightIndices] = getRows(dot.factors[1]);
  b.setInsertionPoint(dot.op);
  dot.op->replaceAllUsesWith(
      DotOp::create(b, dot.op->getLoc(), b.getF32Type(), left, leftIndices,
                    right, rightIndices, /*part=*/nullptr, /*parts=*/nullptr));
  dot.op->erase();
}

void Draft::dropStores(const DenseSet<Value> &tensors) {
  llvm::erase_if(stores, [&](const Use &store) {
    if (store.buffer || !tensors.contains(store.tensor))
      return false;
    store.op->erase();
    return true;
  });
}

FusionOp Draft::commit() {
  CodeBuilder &host = program.host;
  for (Use &use : llvm::concat<Use>(loads, stores, positions))
    for (TensorIndex &index : use.at)
      index = axes.expand(index);
  for (Use &load : loads) {
    const Use *twin = llvm::find_if(loads, [&](const Use &other) {
      return other.tensor == load.tensor && other.at == load.at;
    });
    Value buffer = program.getBuffer(load.tensor);
    load.buffer = twin != &load       ? twin->buffer
                  : isGather(load.at) ? buffer
                                      : createView(buffer, load);
    cast<LoadOp>(load.op).getBufferMutable().set(load.buffer);
  }
  for (const Dot &dot : dots)
    commitDot(dot);
  for (const Walk &walk : walks)
    if (OpOperand *offsets = getOffsets(walk.op))
      offsets->set(program.getBuffer(offsets->get()));
  for (const Use &store : stores) {
    cast<StoreOp>(store.op).getBufferMutable().set(createView(
        store.buffer ? store.buffer : program.getBuffer(store.tensor), store));
    store.op->moveBefore(fusion->getBody()->getTerminator());
  }
  for (const Use &position : positions) {
    b.setInsertionPoint(position.op);
    Value sum = host.index(0);
    for (const Product &offset : position.at.front().offsets)
      sum = host.add(sum, host.index(offset.emit(host)));
    for (const auto &[axis, step] : position.at.front().terms)
      sum = b.createOrFold<arith::AddIOp>(
          b.createOrFold<arith::MulIOp>(fusion->getIndices()[getDim(axis)],
                                        host.index(step.emit(host))),
          sum);
    position.op->getResult(0).replaceAllUsesWith(sum);
    position.op->erase();
  }

  auto [staticExtents, dynamicExtents] =
      decomposeMixedValues(llvm::map_to_vector(
          space, [&](int axis) { return axes.getExtent(axis).emit(host); }));
  fusion->setStaticExtents(staticExtents);
  fusion->getDynamicExtentsMutable().assign(dynamicExtents);
  (*fusion)->setLoc(stores.back().op->getLoc());
  auto op = cast<FusionOp>(host.insert(fusion.release()));
  simplify(op);
  return op;
}
