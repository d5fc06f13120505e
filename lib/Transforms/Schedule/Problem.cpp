//===- Problem.cpp - A whole-tensor op with the fewest dimensions ---------===//

#include "Schedule/Problem.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "tile/Dialect/Annotations.h"
#include "tile/Dialect/Limits.h"

using namespace mlir;
using namespace mlir::tile;

namespace {

/// A constant times values, kept apart so that two can be seen to be equal.
struct Product {
  Product(OpFoldResult number) {
    if (std::optional<int64_t> known = getConstantIntValue(number))
      constant = *known;
    else
      values.push_back(cast<Value>(number));
  }

  Product operator*(Product other) const {
    llvm::MulOverflow(constant, other.constant, other.constant);
    other.values.append(values);
    return other;
  }

  bool operator==(const Product &other) const {
    return constant == other.constant &&
           std::ranges::is_permutation(values, other.values);
  }

  OpFoldResult emit(CodeBuilder &b) const {
    Value product = b.index(constant);
    for (Value value : values)
      product = b.mul(value, product);
    return getAsOpFoldResult(product);
  }

  int64_t constant = 1;
  SmallVector<Value, 2> values;
};

struct View {
  Value root;
  Value offset;
  SmallVector<OpFoldResult> extents;
  SmallVector<Product> strides;
};

/// One dimension, with its stride in each operand.
struct Axis {
  Product extent;
  bool isReduced;
  SmallVector<Product> strides;
};

class ViewReader {
public:
  explicit ViewReader(CodeBuilder &b) : b(b) {}

  /// `expected` gives extents that a guard is to vouch for, where not null.
  View read(Value buffer, ArrayRef<OpFoldResult> expected) {
    if (auto cast = buffer.getDefiningOp<memref::CastOp>())
      return read(cast.getSource(), expected);
    if (auto strided = buffer.getDefiningOp<StridedViewOp>())
      return readStrided(strided, expected);
    if (auto workspace = buffer.getDefiningOp<WorkspaceOp>())
      return {buffer,
              b.index(0),
              {expect(buffer, 0, workspace.getCount(), expected)},
              {Product(b.getIndexAttr(1))}};
    auto slice = buffer.getDefiningOp<memref::SubViewOp>();
    if (!slice)
      return readArgument(cast<BlockArgument>(buffer), expected);

    View whole = read(slice.getSource(), {});
    View view{whole.root, whole.offset, {}, {}};
    llvm::SmallBitVector dropped = slice.getDroppedDims();
    for (auto [dim, stride, offset, size, step] :
         llvm::enumerate(whole.strides, slice.getMixedOffsets(),
                         slice.getMixedSizes(), slice.getMixedStrides())) {
      view.offset = b.add(view.offset, b.index((stride * offset).emit(b)));
      if (dropped[dim])
        continue;
      view.extents.push_back(
          expect(buffer, view.extents.size(), size, expected));
      view.strides.push_back(stride * step);
    }
    return view;
  }

  int64_t getBound(const Product &product) const {
    int64_t bound = product.constant;
    for (Value value : product.values) {
      int64_t factor = bounds.lookup_or(value, getUpperBound(value));
      if (ShapedType::isDynamic(factor) ||
          llvm::MulOverflow(bound, factor, bound) || bound > kMaxSlots)
        return ShapedType::kDynamic;
    }
    return bound;
  }

private:
  void guard(arith::CmpIPredicate predicate, OpFoldResult extent,
             OpFoldResult other, Value buffer, size_t dim,
             const Twine &complaint) {
    if (Value holds = b.compare(predicate, b.index(extent), b.index(other)))
      cf::AssertOp::create(b, holds,
                           ("dimension " + Twine(dim) + " of '" +
                            getBufferName(buffer) + "' " + complaint)
                               .str());
  }

  OpFoldResult expect(Value buffer, size_t dim, OpFoldResult extent,
                      ArrayRef<OpFoldResult> expected) {
    if (expected.empty() || !expected[dim])
      return extent;
    guard(arith::CmpIPredicate::eq, extent, expected[dim], buffer, dim,
          "does not have the extent that the source gives it");
    return expected[dim];
  }

  View readStrided(StridedViewOp op, ArrayRef<OpFoldResult> expected) {
    View view{op.getSource(), b.index(op.getOffset()), {}, {}};
    for (auto [dim, extent] : llvm::enumerate(op.getExtents()))
      view.extents.push_back(expect(op, dim, extent, expected));
    llvm::append_range(view.strides, op.getStrides());
    return view;
  }

  View readArgument(BlockArgument argument, ArrayRef<OpFoldResult> expected) {
    auto type = cast<MemRefType>(argument.getType());
    auto info = ArgumentInfo::get(argument);
    View view{argument, b.index(0), {}, {}};
    for (auto [dim, name, bound] :
         llvm::enumerate(info.dims, info.extentBounds)) {
      OpFoldResult extent = name.empty() ? nullptr : named.lookup(name);
      if (!extent)
        extent = named[name] = memref::getMixedSize(b, b.getLoc(), argument,
                                                    static_cast<int64_t>(dim));
      if (auto value = dyn_cast<Value>(extent); value && bound > 0) {
        guard(arith::CmpIPredicate::sle, extent, b.getIndexAttr(bound),
              argument, dim,
              "is longer than its declared bound, " + Twine(bound));
        bounds[value] = bound;
      }
      view.extents.push_back(expect(argument, dim, extent, expected));
    }

    if (!type.getLayout().isIdentity()) {
      auto metadata = memref::ExtractStridedMetadataOp::create(b, argument);
      llvm::append_range(view.strides, metadata.getConstifiedMixedStrides());
      return view;
    }
    Product stride(b.getIndexAttr(1));
    for (OpFoldResult extent : llvm::reverse(view.extents)) {
      view.strides.insert(view.strides.begin(), stride);
      stride = stride * extent;
    }
    return view;
  }

  CodeBuilder &b;
  llvm::StringMap<OpFoldResult> named;
  DenseMap<Value, int64_t> bounds;
};

} // namespace

/// Farthest first, by the first source. What is not static counts as far.
static void sortByStride(SmallVector<Axis> &axes, bool keepsReducedOrder) {
  auto order = llvm::to_vector(llvm::seq(axes.size()));
  std::ranges::sort(order, {}, [&](size_t dim) {
    const Product &stride = axes[dim].strides.front();
    bool isStatic = stride.values.empty();
    return std::tuple(isStatic, isStatic ? -stride.constant : 0, dim);
  });
  SmallVector<Axis> sorted;
  const Axis *next = axes.begin();
  for (size_t dim : order) {
    if (!keepsReducedOrder || !axes[dim].isReduced) {
      sorted.push_back(axes[dim]);
      continue;
    }
    while (!next->isReduced)
      ++next;
    sorted.push_back(*next++);
  }
  axes = sorted;
}

static void mergeNeighbours(SmallVector<Axis> &axes) {
  SmallVector<Axis> merged;
  for (Axis axis : axes) {
    if (!merged.empty() && merged.back().isReduced == axis.isReduced &&
        llvm::equal(merged.back().strides, axis.strides,
                    [&](const Product &outer, const Product &inner) {
                      return outer == inner * axis.extent ||
                             (!outer.constant && !inner.constant);
                    }))
      axis.extent = axis.extent * merged.pop_back_val().extent;
    merged.push_back(axis);
  }
  axes = merged;
}

Problem::Problem(CodeBuilder &b, const Reduction &reduction)
    : reduction(reduction) {
  ViewReader reader(b);
  Product zero(b.getIndexAttr(0)), one(b.getIndexAttr(1));
  SmallVector<OpFoldResult> extents =
      reader.read(reduction.getFirstSource(), {}).extents;
  SmallVector<Axis> axes;
  for (auto [dim, extent] : llvm::enumerate(extents))
    axes.push_back({extent, reduction.isReduced(static_cast<int>(dim)), {}});

  auto add = [&](Operands &operands, ValueRange buffers, bool isResult) {
    for (Value buffer : buffers) {
      SmallVector<int> follows =
          isResult ? reduction.getKeptDims(buffer)
                   : llvm::to_vector(llvm::seq(reduction.getRank()));
      View view =
          reader.read(buffer, llvm::map_to_vector(follows, [&](int dim) {
                        return dim == kNoDim ? b.getIndexAttr(1) : extents[dim];
                      }));
      operands.push_back({view.root, getAsOpFoldResult(view.offset), {}});
      for (Axis &axis : axes)
        axis.strides.push_back(zero);
      for (auto [dim, stride] : llvm::zip_equal(follows, view.strides))
        if (dim != kNoDim)
          axes[dim].strides.back() = stride;
    }
  };
  add(sources, reduction.inputs.front().sources, false);
  add(dests, reduction.outputs.front().dests, !reduction.isScan());
  if (auto scan = dyn_cast<ScanOp>(reduction.op)) {
    add(carryIn, scan.getCarryIn(), true);
    add(carryOut, scan.getCarryOut(), true);
  }

  Axis unit = axes[reduction.dims.back()];
  llvm::erase_if(axes, [&](const Axis &axis) { return axis.extent == one; });
  sortByStride(axes,
               reduction.isOrdered() || reduction.getTraits().usesPosition);
  mergeNeighbours(axes);
  if (llvm::none_of(axes, std::mem_fn(&Axis::isReduced)))
    axes.insert(axes.begin(), unit);

  for (const Axis &axis : axes) {
    dims.push_back(
        {axis.extent.emit(b), reader.getBound(axis.extent), axis.isReduced});
    const Product *stride = axis.strides.begin();
    for (Operand &operand :
         llvm::concat<Operand>(sources, dests, carryIn, carryOut))
      operand.strides.push_back(stride++->emit(b));
  }
}

SmallVector<int> Problem::getDims(bool reduced) const {
  return llvm::filter_to_vector(llvm::seq(getRank()), [&](int dim) {
    return dims[dim].isReduced == reduced;
  });
}

int64_t Problem::getElementBytes() const {
  int64_t bytes = 0;
  for (const Operand &source : sources)
    bytes += getStorageBytes(source.root.getType());
  return bytes;
}
