//===- Indexer.cpp - From a result's indices to an operand's --------------===//

#include "Fusion/Indexer.h"

#include "mlir/Dialect/Affine/Utils.h"

using namespace mlir;
using namespace mlir::tile;

Value Indexer::emit(const Product &product) {
  return program.host.index(product.emit(program.host));
}

TensorIndex Indexer::combine(const TensorIndex &outer, const Product &factor,
                             const TensorIndex &inner) {
  if (outer.computed || inner.computed) {
    Value scaled =
        b.createOrFold<arith::MulIOp>(draft.addIndex(outer), emit(factor));
    return {{}, {}, arith::AddIOp::create(b, scaled, draft.addIndex(inner))};
  }
  TensorIndex sum = outer * factor;
  sum.append(inner);
  return sum;
}

static TensorIndex getOffset(const Product &offset) {
  TensorIndex index;
  if (offset != 0)
    index.offsets.push_back(offset);
  return index;
}

TensorIndices Indexer::indexSliced(tensor::ExtractSliceOp op,
                                   const TensorIndices &at) {
  TensorIndices indices;
  llvm::SmallBitVector dropped = op.getDroppedDims();
  const TensorIndex *next = at.begin();
  for (auto [dim, offset, step] :
       llvm::enumerate(op.getMixedOffsets(), op.getMixedStrides()))
    indices.push_back(combine(dropped[dim] ? TensorIndex() : *next++,
                              program.parse(step),
                              getOffset(program.parse(offset))));
  return indices;
}

TensorIndices Indexer::indexExpanded(tensor::ExpandShapeOp op,
                                     const TensorIndices &at) {
  SmallVector<Product> extents = program.getExtents(op);
  TensorIndices indices;
  for (const ReassociationIndices &group : op.getReassociationIndices()) {
    TensorIndex &index = indices.emplace_back(at[group.front()]);
    for (int64_t dim : llvm::drop_begin(group))
      index = combine(index, extents[dim], at[dim]);
  }
  return indices;
}

TensorIndices Indexer::indexCollapsed(tensor::CollapseShapeOp op,
                                      const TensorIndices &at) {
  SmallVector<Product> extents = program.getExtents(op.getSrc());
  TensorIndices indices(extents.size());
  for (auto [group, index] :
       llvm::zip_equal(op.getReassociationIndices(), at)) {
    auto wide = llvm::filter_to_vector(
        group, [&](int64_t dim) { return extents[dim] != 1; });
    if (wide.empty())
      continue;
    auto own =
        llvm::map_to_vector(wide, [&](int64_t dim) { return extents[dim]; });
    std::optional<TensorIndices> parts =
        own.size() == 1 ? TensorIndices{index}
                        : draft.axes.delinearize(index, own);
    for (auto [dim, part] :
         llvm::zip_equal(wide, parts ? *parts : divide(index, own)))
      indices[dim] = part;
  }
  return indices;
}

TensorIndices Indexer::divide(const TensorIndex &index,
                              ArrayRef<Product> extents) {
  TensorIndices parts(extents.size());
  Value rest = draft.addIndex(index);
  for (size_t dim = extents.size() - 1; dim > 0; --dim) {
    Value extent = emit(extents[dim]);
    parts[dim].computed = arith::RemUIOp::create(b, rest, extent);
    rest = arith::DivUIOp::create(b, rest, extent);
  }
  parts.front().computed = rest;
  return parts;
}

TensorIndices Indexer::applyMap(AffineMap map, const TensorIndices &loops,
                                Value tensor) {
  TensorIndices indices;
  for (auto [index, extent] :
       llvm::zip_equal(map.getResults(), program.getExtents(tensor))) {
    auto constant = dyn_cast<AffineConstantExpr>(index);
    if (auto loop = dyn_cast<AffineDimExpr>(index)) {
      indices.push_back(loops[loop.getPosition()]);
    } else if (constant) {
      indices.push_back(readIndex(emit(constant.getValue()), extent));
    } else {
      auto counters = llvm::map_to_vector(
          loops, [&](const TensorIndex &it) { return draft.addIndex(it); });
      indices.push_back(
          {{},
           {},
           affine::expandAffineExpr(b, b.getLoc(), index, counters, {})});
    }
  }
  return indices;
}

TensorIndex Indexer::readIndex(Value value, const Product &extent) {
  Value plain = value;
  while (auto cast = plain.getDefiningOp<arith::IndexCastOp>()) {
    if (getBitWidth(cast.getType()) < 64 ||
        getBitWidth(cast.getIn().getType()) < 64)
      break;
    plain = cast.getIn();
  }
  if (std::optional<TensorIndex> index = draft.findIndex(plain);
      index && draft.axes.covers(*index, extent))
    return *index;
  int64_t constant = getConstantIntValue(plain).value_or(-1);
  if (constant >= 0 && extent.values.empty() && constant < extent.constant)
    return getOffset(constant);
  return {{}, {}, value};
}

TensorIndices Indexer::indexSource(Operation *view, const TensorIndices &at) {
  if (auto slice = dyn_cast<tensor::ExtractSliceOp>(view))
    return indexSliced(slice, at);
  if (auto expand = dyn_cast<tensor::ExpandShapeOp>(view))
    return indexExpanded(expand, at);
  if (auto collapse = dyn_cast<tensor::CollapseShapeOp>(view))
    return indexCollapsed(collapse, at);
  return at;
}
