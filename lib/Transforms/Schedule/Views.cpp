//===- Views.cpp - Global buffers as offsets and strides ------------------===//

#include "Schedule/Views.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "tile/Dialect/Annotations.h"
#include "tile/Dialect/Limits.h"

using namespace mlir;
using namespace mlir::tile;

/// A longer product is taken as one value.
static constexpr size_t kMostFactors = 64;

Product Product::of(OpFoldResult number) {
  if (std::optional<int64_t> known = getConstantIntValue(number))
    return *known;
  Product product;
  product.values.push_back(cast<Value>(number));
  return product;
}

Product Product::operator*(Product other) const {
  llvm::MulOverflow(constant, other.constant, other.constant);
  other.values.append(values);
  if (other.constant == 0)
    other.values.clear();
  return other;
}

bool Product::operator==(const Product &other) const {
  return constant == other.constant &&
         std::ranges::is_permutation(values, other.values);
}

std::optional<Product> Product::divide(const Product &divisor) const {
  if (divisor.constant <= 0 || constant % divisor.constant != 0)
    return std::nullopt;
  Product quotient = *this;
  quotient.constant /= divisor.constant;
  for (Value value : divisor.values) {
    auto *found = llvm::find(quotient.values, value);
    if (found == quotient.values.end())
      return std::nullopt;
    quotient.values.erase(found);
  }
  return quotient;
}

OpFoldResult Product::emit(CodeBuilder &b) const {
  Value product = b.index(constant);
  for (Value value : values)
    product = b.mul(value, product);
  return getAsOpFoldResult(product);
}

Product ViewReader::parse(OpFoldResult number) {
  Product product;
  SmallVector<OpFoldResult> pending = {number};
  for (size_t steps = 0; !pending.empty(); ++steps) {
    if (steps > kMostFactors)
      return Product::of(number);
    OpFoldResult next = pending.pop_back_val();
    auto value = dyn_cast<Value>(next);
    Operation *op = value ? value.getDefiningOp() : nullptr;
    auto dim = dyn_cast_if_present<memref::DimOp>(op);
    if (isa_and_nonnull<arith::MulIOp>(op))
      llvm::append_range(pending, op->getOperands());
    else if (dim && isa<BlockArgument>(dim.getSource()) &&
             static_cast<size_t>(dim.getConstantIndex().value_or(-1)) <
                 getShape(dim.getSource()).size())
      product =
          product * read(dim.getSource()).extents[*dim.getConstantIndex()];
    else
      product = product * Product::of(next);
  }
  return product;
}

View ViewReader::read(Value buffer) {
  if (!views.contains(buffer)) {
    View view = readAnew(buffer);
    views[buffer] = view;
  }
  return views.at(buffer);
}

View ViewReader::read(Value buffer, ArrayRef<Product> expected) {
  View view = read(buffer);
  for (auto [dim, extent, wanted] : llvm::enumerate(view.extents, expected))
    if (extent != wanted)
      guard(arith::CmpIPredicate::eq, extent, wanted, buffer, dim,
            "does not have the extent that the source gives it");
  return view;
}

View ViewReader::readAnew(Value buffer) {
  auto parseAll = [&](ArrayRef<OpFoldResult> numbers) {
    return llvm::map_to_vector(numbers,
                               [&](OpFoldResult it) { return parse(it); });
  };
  if (auto cast = buffer.getDefiningOp<memref::CastOp>())
    return read(cast.getSource());
  if (auto view = buffer.getDefiningOp<StridedViewOp>())
    return {view.getSource(), b.index(view.getOffset()),
            parseAll(view.getExtents()), parseAll(view.getStrides())};
  if (auto workspace = buffer.getDefiningOp<WorkspaceOp>())
    return {buffer, b.index(0), {parse(workspace.getCount())}, {Product(1)}};
  if (auto table = buffer.getDefiningOp<TableOp>())
    return {buffer, b.index(0), {table.getElements().size()}, {Product(1)}};
  auto slice = buffer.getDefiningOp<memref::SubViewOp>();
  if (!slice)
    return readArgument(cast<BlockArgument>(buffer));

  View whole = read(slice.getSource());
  View view{whole.root, whole.offset, {}, {}};
  llvm::SmallBitVector dropped = slice.getDroppedDims();
  for (auto [dim, stride, offset, size, step] :
       llvm::enumerate(whole.strides, slice.getMixedOffsets(),
                       slice.getMixedSizes(), slice.getMixedStrides())) {
    view.offset =
        b.add(view.offset, b.index((stride * Product::of(offset)).emit(b)));
    if (dropped[dim])
      continue;
    view.extents.push_back(parse(size));
    view.strides.push_back(stride * Product::of(step));
  }
  return view;
}

/// Extents of one name are one value, with the tightest of their limits.
Product ViewReader::readExtent(BlockArgument argument, size_t dim) {
  StringRef name = ArgumentInfo::get(argument).dims[dim];
  if (!name.empty() && named.contains(name))
    return named.at(name);
  Product extent = Product::of(
      memref::getMixedSize(b, b.getLoc(), argument, static_cast<int64_t>(dim)));
  if (extent.values.empty())
    return extent;
  named[name] = extent;
  for (BlockArgument other : argument.getOwner()->getArguments()) {
    if (!isa<MemRefType>(other.getType()))
      continue;
    auto info = ArgumentInfo::get(other);
    for (auto [along, itsName, bound, least] :
         llvm::enumerate(info.dims, info.extentBounds, info.extentMinima)) {
      if (name.empty() ? other != argument || along != dim : itsName != name)
        continue;
      Value value = extent.values.front();
      if (bound > 0 && bound < bounds.lookup_or(value, INT64_MAX)) {
        guard(arith::CmpIPredicate::sle, extent, bound, other, along,
              "is longer than its declared bound, " + Twine(bound));
        bounds[value] = bound;
      }
      if (least > minima.lookup(value)) {
        guard(arith::CmpIPredicate::sge, extent, least, other, along,
              "is shorter than its declared minimum, " + Twine(least));
        minima[value] = least;
      }
    }
  }
  return extent;
}

View ViewReader::readArgument(BlockArgument argument) {
  auto type = cast<MemRefType>(argument.getType());
  View view{argument, b.index(0), {}, {}};
  for (size_t dim : llvm::seq<size_t>(type.getRank()))
    view.extents.push_back(readExtent(argument, dim));

  if (!type.getLayout().isIdentity()) {
    auto metadata = memref::ExtractStridedMetadataOp::create(b, argument);
    view.strides =
        llvm::map_to_vector(metadata.getConstifiedMixedStrides(), Product::of);
    return view;
  }
  Product stride;
  for (const Product &extent : llvm::reverse(view.extents)) {
    view.strides.insert(view.strides.begin(), stride);
    stride = stride * extent;
  }
  return view;
}

int64_t ViewReader::getBound(const Product &product) const {
  int64_t bound = product.constant;
  for (Value value : product.values) {
    int64_t factor = bounds.lookup_or(value, getUpperBound(value));
    if (ShapedType::isDynamic(factor) ||
        llvm::MulOverflow(bound, factor, bound) || bound > kMaxSlots)
      return ShapedType::kDynamic;
  }
  return bound;
}

int64_t ViewReader::getMinimum(const Product &product) const {
  int64_t least = product.constant;
  for (Value value : product.values)
    if (llvm::MulOverflow(least, minima.lookup(value), least))
      return 0;
  return least;
}

void ViewReader::guard(arith::CmpIPredicate predicate, const Product &extent,
                       const Product &other, Value buffer, size_t dim,
                       const Twine &complaint) {
  if (Value holds =
          b.compare(predicate, b.index(extent.emit(b)), b.index(other.emit(b))))
    cf::AssertOp::create(b, holds,
                         ("dimension " + Twine(dim) + " of '" +
                          getBufferName(buffer) + "' " + complaint)
                             .str());
}

void tile::sortByStride(SmallVector<Axis> &axes, bool keepsReducedOrder) {
  auto order = llvm::to_vector(llvm::seq(axes.size()));
  std::ranges::sort(order, {}, [&](size_t dim) {
    const Product &stride = axes[dim].strides.front();
    // Each value that a stride has makes it farther.
    return std::tuple(-std::ssize(stride.values), -stride.constant, dim);
  });
  SmallVector<Axis> sorted;
  DenseMap<int, size_t> next;
  for (size_t dim : order) {
    int role = axes[dim].role;
    if (!keepsReducedOrder || role == 0) {
      sorted.push_back(axes[dim]);
      continue;
    }
    while (axes[next[role]].role != role)
      ++next[role];
    sorted.push_back(axes[next[role]++]);
  }
  axes = sorted;
}

void tile::mergeNeighbours(SmallVector<Axis> &axes) {
  SmallVector<Axis> merged;
  for (Axis axis : axes) {
    if (!merged.empty() && merged.back().role == axis.role &&
        merged.back().mayMerge && axis.mayMerge &&
        llvm::equal(merged.back().strides, axis.strides,
                    [&](const Product &outer, const Product &inner) {
                      return outer == inner * axis.extent &&
                             !outer.constant == !inner.constant;
                    })) {
      Axis outer = merged.pop_back_val();
      axis.extent = axis.extent * outer.extent;
      axis.sources.append(outer.sources);
    }
    merged.push_back(axis);
  }
  axes = merged;
}
