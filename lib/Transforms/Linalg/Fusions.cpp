//===- Fusions.cpp - A linalg op as a tile.fusion -------------------------===//
//
// The fusion's indices are the op's loops. An operand becomes a strided view
// along the loops that index it, with their extents, so that the scheduler sees
// that no access leaves it.
//
//===----------------------------------------------------------------------===//

#include "Extents.h"
#include "Fusion/Checks.h"
#include "Fusion/Editing.h"
#include "Linalg/Host.h"
#include "Linalg/Lowerings.h"
#include "Schedule/Views.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "tile/Dialect/ThreadArithmetic.h"

#include <map>

using namespace mlir;
using namespace mlir::tile;

/// Whether it is a sum of counters and constants, none of them negative.
static bool isLinear(AffineExpr index) {
  return !index
              .walk([](AffineExpr part) {
                auto constant = dyn_cast<AffineConstantExpr>(part);
                return WalkResult(success(
                    constant ? constant.getValue() >= 0
                             : llvm::is_contained({AffineExprKind::DimId,
                                                   AffineExprKind::Add,
                                                   AffineExprKind::Mul},
                                                  part.getKind())));
              })
              .wasInterrupted();
}

static bool isLinear(AffineMap map) {
  return llvm::all_of(map.getResults(),
                      [](AffineExpr index) { return isLinear(index); });
}

/// Whether the operand has one element for each point of the loops that index
/// it, and no others.
static bool isWhole(const Nest::Operand &operand) {
  return operand.map.isProjectedPermutation(/*allowZeroInResults=*/true) &&
         llvm::all_of(
             llvm::zip_equal(operand.map.getResults(), getShape(operand.value)),
             [](auto pair) {
               auto [index, extent] = pair;
               return isa<AffineDimExpr>(index) || extent == 1;
             });
}

/// Whether the nest may read the output's memory, but for the element that it
/// is about to replace.
static bool readsElsewhere(const Nest &nest, const Nest::Operand &output) {
  return llvm::any_of(nest.inputs,
                      [&](const Nest::Operand &input) {
                        return isa<MemRefType>(input.value.getType()) &&
                               mayAlias(input.value, output.value) &&
                               (input.value != output.value ||
                                !input.map.isPermutation() ||
                                input.map != output.map);
                      }) ||
         llvm::any_of(nest.body->getOps<memref::LoadOp>(),
                      [&](memref::LoadOp load) {
                        return mayAlias(load.getMemRef(), output.value);
                      });
}

bool tile::canFuse(const Nest &nest) {
  bool mayAssert = nest.reduced.empty() && !nest.outputs.empty();
  auto isPlain = [&](Operation &op) {
    return isSourceArithmetic(&op) || isa<memref::LoadOp>(op) ||
           (mayAssert && isa<cf::AssertOp>(op));
  };
  auto isStrided = [](const Nest::Operand &it) { return isLinear(it.map); };
  auto isRead = [&](const Nest::Operand &it) {
    return readsElsewhere(nest, it);
  };
  return llvm::all_of(nest.body->without_terminator(), isPlain) &&
         llvm::all_of(nest.accumulators, isStrided) &&
         llvm::all_of(nest.outputs, isStrided) &&
         (nest.reduced.empty() || llvm::none_of(nest.outputs, isRead));
}

namespace {

class FusionBuilder {
public:
  explicit FusionBuilder(const Nest &nest) : b(nest.op), nest(nest), host(b) {
    fusion = FusionOp::create(host, nest.extents);
    host.setInsertionPoint(fusion);
    b.setInsertionPoint(fusion.getBody()->getTerminator());
  }

  Value load(const Nest::Operand &operand) {
    if (!isa<MemRefType>(operand.value.getType()) || !canView(operand))
      return operand.load(b, fusion.getIndices());
    return loadView(operand);
  }

  /// The host's guards keep an accumulator within its buffer in any case.
  Value loadView(const Nest::Operand &operand) {
    return LoadOp::create(b, getElementType(operand.value), getView(operand),
                          getIndices(operand), /*pad=*/nullptr);
  }

  void store(const Nest::Operand &operand, Value element) {
    StoreOp::create(b, element, getView(operand), getIndices(operand));
  }

  /// Binds the counters, and the elements of all but the accumulators.
  IRMapping enter() {
    IRMapping mapping;
    mapping.map(nest.counters, fusion.getIndices());
    for (const Nest::Operand &operand :
         llvm::concat<const Nest::Operand>(nest.inputs, nest.outputs))
      if (!operand.element.use_empty())
        mapping.map(operand.element, load(operand));
    return mapping;
  }

  /// Stores the results of all but the accumulators, and ends the fusion.
  void leave(const IRMapping &mapping) {
    for (const Nest::Operand &output : nest.outputs)
      store(output, check(mapping.lookupOrDefault(output.result), mapping));
    for (auto gather : llvm::to_vector(fusion.getOps<memref::LoadOp>())) {
      CodeBuilder there(gather);
      gather.replaceAllUsesWith(
          LoadOp::create(there, gather.getType(), gather.getMemRef(),
                         gather.getIndices(), /*pad=*/nullptr)
              .getResult());
    }
    eraseDeadOps(fusion);
  }

  CodeBuilder b;

private:
  Value check(Value element, const IRMapping &mapping) {
    if (!hasAssertions(*nest.body))
      return element;
    auto extents = llvm::map_to_vector(
        nest.extents, [&](OpFoldResult it) { return host.index(it); });
    return addChecks(b, element, *nest.body, mapping,
                     SmallVector<Value>(extents.size()), extents);
  }

  /// The guards let any index pass if a loop is empty. A fusion still reads
  /// what does not change along an empty row, and a view is not checked.
  bool canView(const Nest::Operand &operand) const {
    auto isSafe = [&](int loop) {
      return operand.map.isFunctionOfDim(loop) ||
             getConstantIntValue(nest.extents[loop]).value_or(0) > 0;
    };
    return isLinear(operand.map) &&
           (isWhole(operand) || llvm::all_of(nest.reduced, isSafe));
  }

  SmallVector<Value> getIndices(const Nest::Operand &operand) {
    SmallVector<Value> indices;
    for (BlockArgument index : fusion.getIndices())
      if (operand.map.isFunctionOfDim(index.getArgNumber()))
        indices.push_back(index);
    return indices;
  }

  /// Strides are given in the loops' extents, which the guards make equal to
  /// the operand's own. Neighbouring dimensions can then be seen to merge.
  View read(const Nest::Operand &operand) {
    View view = reader.read(operand.value);
    DenseMap<Value, Product> equals;
    for (auto [index, own] :
         llvm::zip_equal(operand.map.getResults(), view.extents))
      if (auto loop = dyn_cast<AffineDimExpr>(index);
          loop && own.constant == 1 && own.values.size() == 1)
        equals[own.values[0]] = reader.parse(nest.extents[loop.getPosition()]);
    for (Product &stride : view.strides)
      for (Value factor : std::exchange(stride.values, {}))
        stride = stride * equals.lookup_or(factor, Product::of(factor));
    return view;
  }

  void addIndex(AffineExpr index, const Product &stride, Value &offset,
                std::map<unsigned, Value> &steps) {
    auto binary = dyn_cast<AffineBinaryOpExpr>(index);
    if (auto constant = dyn_cast<AffineConstantExpr>(index)) {
      offset = host.add(offset,
                        host.index((stride * constant.getValue()).emit(host)));
    } else if (auto loop = dyn_cast<AffineDimExpr>(index)) {
      Value more = host.index(stride.emit(host));
      Value &step = steps[loop.getPosition()];
      step = step ? host.add(step, more) : more;
    } else if (index.getKind() == AffineExprKind::Mul) {
      addIndex(binary.getLHS(),
               stride * cast<AffineConstantExpr>(binary.getRHS()).getValue(),
               offset, steps);
    } else {
      addIndex(binary.getLHS(), stride, offset, steps);
      addIndex(binary.getRHS(), stride, offset, steps);
    }
  }

  /// An update in place is known by its load and its store sharing a view.
  Value getView(const Nest::Operand &operand) {
    Value &known = views[{operand.value, operand.map}];
    if (known)
      return known;
    View whole = read(operand);
    std::map<unsigned, Value> steps;
    for (auto [index, stride] :
         llvm::zip_equal(operand.map.getResults(), whole.strides))
      addIndex(index, stride, whole.offset, steps);
    SmallVector<OpFoldResult> extents, strides;
    for (auto [loop, step] : steps) {
      extents.push_back(nest.extents[loop]);
      strides.push_back(getAsOpFoldResult(step));
    }
    known = StridedViewOp::create(
        host, whole.root, getAsOpFoldResult(whole.offset), extents, strides);
    return known;
  }

  const Nest &nest;
  CodeBuilder host;
  ViewReader reader{host};
  FusionOp fusion;
  DenseMap<std::pair<Value, AffineMap>, Value> views;
};

} // namespace

void tile::emitFusion(const Nest &nest) {
  FusionBuilder fusion(nest);
  IRMapping mapping = fusion.enter();
  for (Operation &op : nest.body->without_terminator())
    if (!isa<cf::AssertOp>(op))
      fusion.b.clone(op, mapping);
  fusion.leave(mapping);
}

void tile::emitFusion(const Nest &nest, const Combiner &combiner) {
  FusionBuilder fusion(nest);
  CodeBuilder &b = fusion.b;
  IRMapping mapping = fusion.enter();
  State terms = combiner.emitTerms(b, mapping), held;
  SetVector<Operation *> needless;
  for (auto [accumulator, term] : llvm::zip_equal(nest.accumulators, terms)) {
    bool takesFill = accumulator.fill && isWhole(accumulator) &&
                     !readsElsewhere(nest, accumulator);
    if (takesFill)
      needless.insert(accumulator.fill);
    Value old = takesFill ? accumulator.fill->getOperand(0)
                          : fusion.loadView(accumulator);
    held.push_back(convertScalar(b, old, old.getType(), term.getType()));
  }
  for (auto [accumulator, result] :
       llvm::zip_equal(nest.accumulators, combiner.emitFolds(b, held, terms)))
    fusion.store(accumulator, convertScalar(b, result, result.getType(),
                                            accumulator.element.getType()));
  fusion.leave(mapping);
  for (Operation *fill : needless)
    fill->erase();
}

void tile::emitSoftmax(Operation *op, Value source, Value dest, int dim) {
  CodeBuilder host(op);
  Nest nest;
  nest.op = op;
  nest.extents = getExtents(host, source);
  nest.reduced = {dim};
  for (auto [along, extent] : llvm::enumerate(nest.extents))
    guardExtent(host, dest, along, extent);
  AffineMap map = host.getMultiDimIdentityMap(nest.extents.size());

  FusionBuilder fusion(nest);
  CodeBuilder &b = fusion.b;
  Type narrow = getElementType(source);
  Type type = narrow.isF64() ? narrow : b.getF32Type();
  Value x = convertScalar(b, fusion.load({source, map, nullptr}), narrow, type);
  FoldOp largest = nest.fold(b, b.getStringAttr("max"), x);
  largest.setNanPropagate(true);
  Value weight =
      math::ExpOp::create(b, arith::SubFOp::create(b, x, largest.getResult(0)));
  Value total = nest.fold(b, b.getStringAttr("sum"), weight).getResult(0);
  // The total is at least 1, so its reciprocal loses nothing.
  Value scale = arith::DivFOp::create(b, createScalar(b, type, 1), total);
  fusion.store({dest, map, nullptr},
               convertScalar(b, arith::MulFOp::create(b, weight, scale), type,
                             getElementType(dest)));
}
