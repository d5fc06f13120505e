//===- FusedProblem.cpp - A fusion with the fewest dimensions -------------===//

#include "Schedule/FusedProblem.h"

#include "Schedule/Views.h"
#include "tile/Dialect/Annotations.h"
#include "tile/Dialect/IndexAnalysis.h"

using namespace mlir;
using namespace mlir::tile;

namespace {

enum Role : uint8_t { Kept, Row, Column, Slots };

/// An access along the fusion's own dimensions.
struct Walk {
  Operation *op;
  Value root;
  Value offset;
  SmallVector<Product> strides;
  DimSet dims = 0;
  /// Which operand of a dot it is.
  int factor = 0;
};

} // namespace

/// A load that may leave its buffer is a gather, and gives its pad there. Other
/// ops get a guard.
static std::optional<Walk> readWalk(ViewReader &reader, Operation *op,
                                    Value buffer, ValueRange indices,
                                    ArrayRef<Product> extents) {
  View view = reader.read(buffer);
  Walk walk{op, view.root, view.offset,
            SmallVector<Product>(extents.size(), 0)};
  for (auto [dim, index] : llvm::enumerate(indices)) {
    auto own = dyn_cast<BlockArgument>(index);
    if (own && own.getOwner() != op->getBlock())
      own = nullptr;
    if (own ? contains(walk.dims, own.getArgNumber()) : !isZeroInteger(index))
      return std::nullopt;
    Product needed = own ? extents[own.getArgNumber()] : 1;
    if (needed != view.extents[dim] && isa<LoadOp>(op))
      return std::nullopt;
    if (needed != view.extents[dim])
      reader.guard(arith::CmpIPredicate::sle, needed, view.extents[dim], buffer,
                   dim,
                   Twine("is shorter than the fusion that ") +
                       (isa<DotOp>(op) ? "reads it" : "writes it"));
    if (own) {
      walk.strides[own.getArgNumber()] = view.strides[dim];
      walk.dims |= getDimSet(own.getArgNumber());
    }
  }
  return walk;
}

static FusedProblem::Dot readDot(CodeBuilder &b, ViewReader &reader, DotOp op,
                                 ArrayRef<Product> extents,
                                 SmallVectorImpl<Walk> &walks) {
  FusedProblem::Dot dot;
  Product depth = reader.read(op.getA()).extents.back();
  dot.depth = {depth.emit(b), reader.getBound(depth)};
  for (int factor : {0, 1}) {
    Value buffer = factor == 0 ? op.getA() : op.getB();
    View view = reader.read(buffer);
    if (view.extents.back() != depth)
      reader.guard(arith::CmpIPredicate::eq, view.extents.back(), depth, buffer,
                   view.extents.size() - 1,
                   "is not as long as the other operand's");
    walks.push_back(*readWalk(reader, op, buffer,
                              factor == 0 ? op.getAIndices() : op.getBIndices(),
                              extents));
    walks.back().factor = factor;
    dot.factors[factor] = {{view.root, getAsOpFoldResult(view.offset), {}},
                           view.strides.back().emit(b)};
  }
  return dot;
}

/// The strides of the access that spans most, by which dimensions are ordered.
static SmallVector<Product> getGuide(ArrayRef<Walk> walks,
                                     const FusionStructure &structure) {
  int rank = llvm::popcount(structure.all);
  SmallVector<Product> strides(rank, 0);
  if (walks.empty())
    return strides;
  const Walk &guide = *std::ranges::max_element(
      walks, {}, [](const Walk &it) { return llvm::popcount(it.dims); });
  // A product lies in registers, where folds are cheapest along its rows.
  if (!structure.dots.empty() &&
      (guide.dims != structure.all || isa<DotOp>(guide.op))) {
    for (int dim : llvm::seq(rank))
      strides[dim] = rank - dim + (contains(structure.row, dim) ? 0 : rank);
    return strides;
  }
  // A dimension that it lacks, or repeats along, goes first.
  Product far = INT64_MAX;
  for (const Product &stride : guide.strides)
    far.values.append(stride.values);
  for (auto [own, stride] : llvm::zip_equal(strides, guide.strides))
    own = stride == 0 ? far : stride;
  return strides;
}

static bool isOrderSensitive(const FusionStructure &structure) {
  return llvm::any_of(structure.folds, std::mem_fn(&FoldLike::needsOrder));
}

/// Keeps one of each role but the first, one in all, and those that offsets are
/// looked up along.
static void dropUnitAxes(SmallVector<Axis> &axes, FusionOp op) {
  for (size_t index = axes.size(); index-- > 0;) {
    int role = axes[index].role;
    auto isPeer = [&](const Axis &it) {
      return role == Kept || it.role == role;
    };
    if (axes[index].extent == 1 && llvm::count_if(axes, isPeer) > 1 &&
        llvm::none_of(op.getIndices()[axes[index].sources.front()].getUsers(),
                      llvm::IsaPred<LocateOp>))
      axes.erase(axes.begin() + index);
  }
}

static void moveSlotsBeforeRow(SmallVector<Axis> &axes) {
  const Axis *found = std::ranges::find(axes, Slots, &Axis::role);
  if (found == axes.end())
    return;
  Axis slots = *found;
  axes.erase(found);
  axes.insert(std::ranges::find(axes, Row, &Axis::role), slots);
}

FusedProblem::FusedProblem(CodeBuilder &b, FusionOp op)
    : op(op), structure(op), places(op.getIndices().size(), kNoDim) {
  ViewReader reader(b);
  auto extents = llvm::map_to_vector(
      op.getExtents(), [&](OpFoldResult it) { return reader.parse(it); });
  SmallVector<Walk, 0> walks;
  for (const Access &access : Access::collect(op))
    if (std::optional<Walk> walk = readWalk(
            reader, access.op, access.getBuffer(), access.indices, extents)) {
      walks.push_back(*walk);
      operands[access.op] = {walk->root, getAsOpFoldResult(walk->offset), {}};
    }
  for (DotOp dot : structure.dots)
    dots[dot] = readDot(b, reader, dot, extents, walks);
  auto getOperand = [&](const Walk &walk) -> Operand & {
    return isa<DotOp>(walk.op) ? dots[walk.op].factors[walk.factor].rows
                               : operands[walk.op];
  };

  SmallVector<Axis> axes;
  for (auto [dim, extent, stride] :
       llvm::enumerate(extents, getGuide(walks, structure))) {
    Value index = op.getIndices()[dim];
    bool isOnlyWalked = llvm::all_of(index.getUsers(), [&](Operation *user) {
      auto dot = dyn_cast<DotOp>(user);
      return dot ? dot.getPart() != index : operands.contains(user);
    });
    axes.push_back(
        {extent, Kept, {stride}, {static_cast<int>(dim)}, isOnlyWalked});
  }
  SmallVector<Axis> byStride = axes;
  dropUnitAxes(byStride, op);
  sortByStride(byStride, /*keepsReducedOrder=*/false);
  if (!byStride.empty())
    structure = FusionStructure(op, byStride.back().sources.front());
  for (auto [dim, axis] : llvm::enumerate(axes))
    axis.role = contains(structure.row, dim)      ? Row
                : contains(structure.column, dim) ? Column
                : contains(structure.slots, dim)  ? Slots
                                                  : Kept;
  dropUnitAxes(axes, op);
  sortByStride(axes, isOrderSensitive(structure));
  moveSlotsBeforeRow(axes);
  for (Axis &axis : axes)
    axis.strides = llvm::map_to_vector(walks, [&](const Walk &walk) {
      return walk.strides[axis.sources.front()];
    });
  mergeNeighbours(axes);
  if (axes.empty())
    axes.push_back({1, Kept, SmallVector<Product>(walks.size(), 0)});

  for (auto [dim, axis] : llvm::enumerate(axes)) {
    OpFoldResult extent = axis.extent.emit(b);
    // A clamp to the minimum must not hide what divides the extent.
    int64_t unit = int64_t{1}
                   << std::min(IndexAnalysis().getTrailingZeros(extent),
                               llvm::countr_zero<uint64_t>(kMaxAccessBytes));
    dims.push_back(
        {extent, reader.getBound(axis.extent),
         unit * llvm::divideCeilSigned(reader.getMinimum(axis.extent), unit)});
    for (int source : axis.sources)
      places[source] = static_cast<int>(dim);
    for (auto [walk, stride] : llvm::zip_equal(walks, axis.strides))
      getOperand(walk).strides.push_back(stride.emit(b));
  }
  for (const Walk &walk : walks)
    getOperand(walk).dims = map(walk.dims);
  slots = map(structure.slots);
  all = map(structure.all) & ~slots;
  row = map(structure.row);
  column = map(structure.column);
  for (FoldLike fold : structure.folds)
    if (!fold.getReducer()->getTraits().commutes)
      ordered |= getDims(fold);
}

int64_t FusedProblem::Operand::getRowAlignment() const {
  IndexAnalysis analysis;
  int zeros = std::min(analysis.getTrailingZeros(offset),
                       llvm::countr_zero<uint64_t>(kMaxAccessBytes));
  for (OpFoldResult stride : strides)
    if (!isOneInteger(stride))
      zeros = std::min(zeros, analysis.getTrailingZeros(stride));
  auto argument = dyn_cast<BlockArgument>(root);
  return std::min(getStorageBytes(root.getType()) << zeros,
                  argument ? ArgumentInfo::get(argument).alignment
                           : kMaxAccessBytes);
}

DimSet FusedProblem::map(DimSet original) const {
  DimSet mapped = 0;
  for (int dim : listDims(original))
    if (places[dim] != kNoDim)
      mapped |= getDimSet(places[dim]);
  return mapped;
}

SmallVector<FoldLike> FusedProblem::getFolds(DimSet along) const {
  return llvm::filter_to_vector(
      structure.folds, [&](FoldLike fold) { return getDims(fold) == along; });
}

int FusedProblem::countLevels() const {
  int levels = 0;
  for (FoldLike fold : getFolds(row))
    levels = std::max(levels, structure.getLevel(fold.op->getResult(0)));
  for (CutoffOp cutoff : structure.cutoffs)
    levels = std::max(levels, structure.getLevel(cutoff.getValue()));
  return levels;
}

bool FusedProblem::storesAfterFolds() const {
  return llvm::any_of(structure.stores, [&](StoreOp store) {
    return getDomain(store) == all && structure.getLevel(store.getValue()) > 0;
  });
}

bool FusedProblem::hasWideColumns() const {
  return llvm::any_of(
             getFolds(column),
             [&](FoldLike fold) { return getDomain(fold.op) & row; }) ||
         llvm::any_of(structure.stores, [&](StoreOp store) {
           return column && getDomain(store) == (all & ~column);
         });
}

bool FusedProblem::isPairwise(FoldLike fold) const {
  return row == getDimSet(getRank() - 1) && getDims(fold) == row && !slots &&
         dots.empty() && structure.locates.empty() &&
         fold.getReducer()->getTraits().rounds;
}

bool FusedProblem::keepsOrder(DimSet along) const { return along & ordered; }

bool FusedProblem::runsBothWays() const {
  auto backwards =
      llvm::count_if(structure.prefixes, std::mem_fn(&FoldLike::isReverse));
  return backwards > 0 &&
         (backwards < std::ssize(structure.prefixes) || keepsOrder(row));
}
