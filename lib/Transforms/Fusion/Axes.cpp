//===- Axes.cpp - The loops of a fusion that is being formed --------------===//

#include "Fusion/Axes.h"

using namespace mlir;
using namespace mlir::tile;

TensorIndex TensorIndex::operator*(const Product &factor) const {
  TensorIndex scaled = *this;
  for (Product &offset : scaled.offsets)
    offset = offset * factor;
  for (Term &term : scaled.terms)
    term.step = term.step * factor;
  return scaled;
}

void TensorIndex::append(const TensorIndex &other) {
  offsets.append(other.offsets);
  terms.append(other.terms);
}

int Axes::addNode(const Product &extent) {
  nodes.push_back({extent, {}});
  return static_cast<int>(nodes.size()) - 1;
}

TensorIndex Axes::add(const Product &extent) {
  return {{}, {{addNode(extent), 1}}, nullptr};
}

bool Axes::split(int axis, const Product &inner) {
  std::optional<Product> outer = getExtent(axis).divide(inner);
  if (!outer || inner == 1 || *outer == 1 || *outer == 0)
    return false;
  SmallVector<int, 2> parts = {addNode(*outer), addNode(inner)};
  nodes[axis].parts = parts;
  return true;
}

TensorIndex Axes::expand(const TensorIndex &index) const {
  TensorIndex expanded{index.offsets, {}, index.computed};
  auto pending = llvm::to_vector(llvm::reverse(index.terms));
  while (!pending.empty()) {
    auto [axis, step] = pending.pop_back_val();
    if (nodes[axis].parts.empty())
      expanded.terms.push_back({axis, step});
    for (int part : llvm::reverse(nodes[axis].parts)) {
      pending.push_back({part, step});
      step = step * getExtent(part);
    }
  }
  return expanded;
}

AxisList Axes::expand(ArrayRef<int> axes) const {
  AxisList leaves;
  for (int axis : axes)
    for (const TensorIndex::Term &term : expand({{}, {{axis, 1}}, {}}).terms)
      if (!llvm::is_contained(leaves, term.axis))
        leaves.push_back(term.axis);
  return leaves;
}

bool Axes::covers(const TensorIndex &index, const Product &extent) const {
  Product reach;
  for (const TensorIndex::Term &term : llvm::reverse(index.terms)) {
    if (term.step != reach)
      return false;
    reach = reach * getExtent(term.axis);
  }
  return !index.computed && index.offsets.empty() && reach == extent;
}

static bool isAtMost(const Product &first, const Product &second) {
  return second.divide(first) ||
         (first.constant <= second.constant &&
          std::ranges::is_permutation(first.values, second.values));
}

std::optional<TensorIndices> Axes::delinearize(const TensorIndex &index,
                                               ArrayRef<Product> extents) {
  if (index.computed)
    return std::nullopt;
  TensorIndices indices(extents.size());
  TensorIndex rest = expand(index);
  Product unit;
  for (size_t dim = extents.size(); dim-- > 0;) {
    Product end = unit * extents[dim];
    while (!rest.terms.empty() &&
           (dim == 0 || !rest.terms.back().step.divide(end))) {
      auto [axis, step] = rest.terms.back();
      std::optional<Product> own = step.divide(unit);
      if (own && (dim == 0 || isAtMost(step * getExtent(axis), end))) {
        indices[dim].terms.insert(indices[dim].terms.begin(), {axis, *own});
        rest.terms.pop_back();
        continue;
      }
      std::optional<Product> inner = end.divide(step);
      if (!own || !inner || !split(axis, *inner))
        return std::nullopt;
      rest = expand(rest);
    }
    if (dim > 0)
      unit = end;
  }
  // Anywhere but in the outermost dimension, an offset could carry.
  for (const Product &offset : index.offsets) {
    std::optional<Product> own = offset.divide(unit);
    if (!own)
      return std::nullopt;
    indices.front().offsets.push_back(*own);
  }
  return indices;
}

bool Axes::shareScope(int first, int second) const {
  return llvm::any_of(scopes, [&](const AxisList &scope) {
    AxisList leaves = expand(scope);
    return llvm::is_contained(leaves, first) &&
           llvm::is_contained(leaves, second);
  });
}

void Axes::align(const TensorIndex &first, const TensorIndex &second) {
  TensorIndex ours = expand(first), theirs = expand(second);
  while (!ours.terms.empty() && !theirs.terms.empty() &&
         ours.terms.back().step == theirs.terms.back().step) {
    int a = ours.terms.back().axis, b = theirs.terms.back().axis;
    if (a == b) {
      ours.terms.pop_back();
      theirs.terms.pop_back();
      continue;
    }
    Product extentOfA = getExtent(a), extentOfB = getExtent(b);
    if (shareScope(a, b))
      return;
    if (extentOfA == extentOfB)
      nodes[std::max(a, b)].parts = {std::min(a, b)};
    else if (!split(a, extentOfB) && !split(b, extentOfA))
      return;
    ours = expand(ours);
    theirs = expand(theirs);
  }
}

void Axes::joinEqualExtents() {
  for (auto [count, later] : llvm::enumerate(scopes)) {
    for (const AxisList &earlier : ArrayRef(scopes).take_front(count)) {
      AxisList own = expand(later), others = expand(earlier);
      for (int ours : llvm::reverse(own))
        for (int theirs : llvm::reverse(others))
          if (ours != theirs && nodes[ours].parts.empty() &&
              nodes[theirs].parts.empty() &&
              getExtent(ours) == getExtent(theirs) && !shareScope(ours, theirs))
            nodes[ours].parts = {theirs};
    }
  }
}
