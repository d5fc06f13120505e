//===- WholeTensorOps.cpp - A whole-tensor op as a fusion -----------------===//
//
// Most ops become loads, one fold or prefix, and stores. With an option that
// those lack, such as a carry, the fold or the prefix gives states, and the
// body does the rest with the reducer's own combine and finish.
//
//===----------------------------------------------------------------------===//

#include "Fusion/WholeTensorOps.h"

#include "Fusion/Editing.h"
#include "Preliminaries.h"
#include "Reducers.h"
#include "Schedule/Views.h"
#include "mlir/IR/TypeUtilities.h"
#include "tile/Dialect/Annotations.h"

using namespace mlir;
using namespace mlir::tile;

static bool hasUnsigned(TypeRange types) {
  return llvm::any_of(
      types, [](Type it) { return isUnsigned(getElementTypeOrSelf(it)); });
}

/// A fold has one flag for the integers of all its sources, or of its results.
static bool hasMixedSigns(TypeRange types) {
  return hasUnsigned(types) && llvm::any_of(types, [](Type type) {
           Type element = getElementTypeOrSelf(type);
           return element.isInteger() && !isUnsigned(element);
         });
}

static SmallVector<Type> getValueTypes(TypeRange types) {
  return llvm::map_to_vector(
      types, [](Type it) { return getValueType(getElementTypeOrSelf(it)); });
}

namespace {

class Rewriter {
public:
  explicit Rewriter(const Reduction &reduction)
      : reduction(reduction), reducer(*reduction.reducer), op(reduction.op),
        sources(reduction.inputs.front().sources),
        dests(reduction.outputs.front().dests), host(op), b(op),
        extents(reader.read(sources.front()).extents) {
    fusion = FusionOp::create(
        host, llvm::map_to_vector(
                  extents, [&](const Product &it) { return it.emit(host); }));
    fusion->setDiscardableAttrs(op->getDiscardableAttrDictionary());
    fusion->removeAttr(kNameAttr);
    host.setInsertionPoint(fusion);
    b.setInsertionPoint(fusion.getBody()->getTerminator());
  }

  void rewrite() {
    Element element;
    for (Value source : sources)
      element.values.push_back(load(source, /*isResult=*/false));
    if (reducer.getTraits().usesPosition)
      element.position = getPosition();
    if (auto scan = dyn_cast<ScanOp>(op))
      rewrite(scan, element);
    else
      rewrite(cast<ReduceOp>(op), element);
    eraseDeadOps(fusion);
  }

private:
  void rewrite(ReduceOp reduce, const Element &element) {
    if (reducer.getTraits().needsElement)
      guardAgainstNothing(host, reduction, getKeptExtents());
    if (takesSources() && reduce.getClear() && !reduce.getKeepState() &&
        !hasMixedSigns(dests.getTypes()))
      return store(createAlike<FoldOp>(element, dests.getTypes())->getResults(),
                   dests, /*isResult=*/true);

    Operation *fold;
    if (takesSources()) {
      fold = createAlike<FoldOp>(element, getStateTypes());
      cast<FoldOp>(fold).setKeepState(true);
      fold->removeAttr("correction");
    } else {
      fold = createForStates<FoldOp>(element);
    }
    State state = fold->getResults();
    if (!reduce.getClear())
      state = reducer.combine(b, loadState(dests), state);
    store(reducer.finish(b, state), dests, /*isResult=*/true);
  }

  void rewrite(ScanOp scan, const Element &element) {
    bool isPlain = takesSources() && !hasMixedSigns(dests.getTypes()) &&
                   scan.getCarryIn().empty() && scan.getCarryOut().empty();
    auto prefix = isPlain ? createAlike<PrefixOp>(element, dests.getTypes())
                          : createForStates<PrefixOp>(element);
    prefix.setExclusive(scan.getExclusive());
    prefix.setReverse(scan.getReverse());
    State own = prefix.getResults();
    if (isPlain)
      return store(own, dests, /*isResult=*/false);

    State carry = loadState(scan.getCarryIn());
    auto goOn = [&](const State &state) {
      return carry.empty() ? state : reducer.combine(b, carry, state);
    };
    store(reducer.finish(b, goOn(own)), dests, /*isResult=*/false);
    if (scan.getCarryOut().empty())
      return;
    if (scan.getExclusive())
      own = reducer.combine(b, own, reducer.map(b, element));
    State total = goOn(takeLast(own, scan.getReverse()));
    for (auto [part, type, buffer] :
         llvm::zip_equal(total, getStateTypes(), scan.getCarryOut()))
      part = convertScalar(b, part, type, getElementType(buffer));
    store(total, scan.getCarryOut(), /*isResult=*/true);
  }

  ArrayRef<Type> getStateTypes() const {
    return reducer.getTraits().stateTypes;
  }

  /// Whether a fold or a prefix can take them with the op's own reducer.
  bool takesSources() const {
    return !reduction.inputs.front().position &&
           !hasMixedSigns(sources.getTypes());
  }

  SmallVector<Value> getKeptExtents() {
    SmallVector<Value> kept = {host.index(1)};
    for (auto [dim, extent] : llvm::enumerate(fusion.getExtents()))
      if (!reduction.isReduced(static_cast<int>(dim)))
        kept.push_back(host.index(extent));
    return kept;
  }

  Value getPosition() {
    Value position = b.index(0);
    for (int dim : reduction.dims)
      position = b.add(b.mul(position, host.index(fusion.getExtents()[dim])),
                       fusion.getIndices()[dim]);
    Value first = reduction.inputs.front().position;
    return first ? b.add(first, position) : position;
  }

  template <typename Op>
  Op create(Attribute name, ValueRange values, TypeRange results) {
    auto dims = llvm::to_vector_of<int64_t>(reduction.dims);
    return Op::create(b, getValueTypes(results), values,
                      {b.getNamedAttr("reducer", name),
                       b.getNamedAttr("dims", b.getDenseI64ArrayAttr(dims))});
  }

  /// With the op's own reducer and options.
  template <typename Op>
  Op createAlike(const Element &element, TypeRange results) {
    auto created = create<Op>(op->getAttr("reducer"), element.values, results);
    copyOptions(op, created, /*keepsState=*/false);
    created.setUnsignedSources(hasUnsigned(sources.getTypes()));
    created.setUnsignedResults(hasUnsigned(results));
    return created;
  }

  ReducerOp defineAlike(StringRef suffix, bool commutes) {
    ReducerOp defined = defineReducer(
        op, getName({op}) + suffix.str(), commutes, getStateTypes(),
        [&](ImplicitLocOpBuilder &b) { return reducer.identity(b); },
        [&](ImplicitLocOpBuilder &b, const State &earlier, const State &later) {
          return reducer.combine(b, earlier, later);
        });
    describeReducer(defined, getReducerName(op), reducer.getTraits().partNames);
    return defined;
  }

  /// It gives states, and takes the position as one more source.
  template <typename Op>
  Op createForStates(const Element &element) {
    State values(element.values.begin(), element.values.end());
    if (element.position)
      values.push_back(b.resize(element.position, b.getI64Type()));
    ReducerOp states = defineAlike("_states", reducer.getTraits().commutes);
    states.setMonotonic(reducer.getTraits().isMonotonic);

    CodeBuilder inner(op);
    Block *map = inner.createBlock(&states.getMap());
    Element given;
    for (Value value : values)
      given.values.push_back(map->addArgument(value.getType(), b.getLoc()));
    if (element.position)
      given.position =
          inner.resize(given.values.pop_back_val(), inner.getIndexType());
    YieldOp::create(inner, reducer.map(inner, given));
    return create<Op>(FlatSymbolRefAttr::get(states), values, getStateTypes());
  }

  /// A fold of the elements would have other bits than the last prefix. Here
  /// all other terms are the identity, so their order does not matter.
  State takeLast(const State &prefixes, bool isReverse) {
    int dim = reduction.dims.front();
    Value last = isReverse ? host.index(0)
                           : host.add(host.index(fusion.getExtents()[dim]), -1);
    State terms = selectState(
        b, b.test(arith::CmpIPredicate::eq, fusion.getIndices()[dim], last),
        prefixes, reducer.identity(b));
    ReducerOp name = defineAlike("_last", /*commutes=*/true);
    return create<FoldOp>(FlatSymbolRefAttr::get(name), terms, getStateTypes())
        .getResults();
  }

  /// The dimensions that a buffer's own follow, or kNoDim.
  SmallVector<int> getDims(Value buffer, bool isResult) const {
    return isResult ? reduction.getKeptDims(buffer)
                    : llvm::to_vector(llvm::seq(reduction.getRank()));
  }

  SmallVector<Value> getIndices(Value buffer, bool isResult) {
    return llvm::map_to_vector(getDims(buffer, isResult), [&](int dim) {
      return dim == kNoDim ? b.index(0) : fusion.getIndices()[dim];
    });
  }

  /// A view with the fusion's own extents, so that no access can leave it. An
  /// update in place is known by its load and its store sharing one.
  Value getView(Value buffer, bool isResult) {
    auto expected =
        llvm::map_to_vector(getDims(buffer, isResult), [&](int dim) {
          return dim == kNoDim ? Product(1) : extents[dim];
        });
    Value &known = views[{buffer, isResult}];
    if (known)
      return known;
    View view = reader.read(buffer, expected);
    if (view.extents == expected)
      return known = buffer;
    auto emit = [&](ArrayRef<Product> numbers) {
      return llvm::map_to_vector(
          numbers, [&](const Product &it) { return it.emit(host); });
    };
    SmallVector<OpFoldResult> sizes = emit(expected);
    return known = StridedViewOp::create(host, view.root,
                                         getAsOpFoldResult(view.offset), sizes,
                                         emit(view.strides));
  }

  Value load(Value buffer, bool isResult) {
    Value view = getView(buffer, isResult);
    return b.read(view, getIndices(buffer, isResult));
  }

  State loadState(ValueRange buffers) {
    State state;
    for (auto [buffer, type] : llvm::zip(buffers, getStateTypes()))
      state.push_back(convertScalar(b, load(buffer, /*isResult=*/true),
                                    getElementType(buffer), type));
    return state;
  }

  void store(ValueRange values, ValueRange buffers, bool isResult) {
    for (auto [value, buffer] : llvm::zip_equal(values, buffers)) {
      Value view = getView(buffer, isResult);
      StoreOp::create(b, value, view, getIndices(buffer, isResult));
    }
  }

  const Reduction &reduction;
  const Reducer &reducer;
  Operation *op;
  ValueRange sources, dests;
  CodeBuilder host, b;
  ViewReader reader{host};
  SmallVector<Product> extents;
  FusionOp fusion;
  DenseMap<std::pair<Value, int>, Value> views;
};

} // namespace

LogicalResult tile::replaceWholeTensorOps(func::FuncOp function) {
  for (Operation *op : llvm::filter_to_vector(
           llvm::make_pointer_range(function.getOps()), isWholeTensorOp)) {
    if (auto cumsum = dyn_cast<CumsumOp>(op))
      op = expandCumsum(cumsum);
    Reduction reduction = Reduction::get(op);
    if (reduction.getRank() > kMaxFusionRank)
      return op->emitError()
             << "this takes at most " << kMaxFusionRank
             << " dimensions, but found " << reduction.getRank();
    Rewriter(reduction).rewrite();
    op->erase();
  }
  return success();
}
