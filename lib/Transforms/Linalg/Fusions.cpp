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

std::string tile::findReasonToLoop(const Nest &nest) {
  for (Operation &op : nest.body->without_terminator())
    if (!isPureArithmetic(&op) &&
        !isa<linalg::IndexOp, memref::LoadOp, cf::AssertOp>(op))
      return ("this body's '" + op.getName().getStringRef() +
              "' holds a load or an assertion")
          .str();
  for (const Nest::Operand &output :
       llvm::concat<const Nest::Operand>(nest.accumulators, nest.outputs))
    if (!isLinear(output.map))
      return "the index of an output divides or subtracts";
  for (const Nest::Operand &output : nest.outputs)
    if (!nest.reduced.empty() && readsElsewhere(nest, output))
      return "one iteration may read what another stores";
  return "";
}

namespace {

class FusionBuilder : public FoldSite {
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

  /// Computes the ops of the body that depend on no accumulator.
  void enter(function_ref<bool(Operation *)> isTerm) {
    mapping.map(nest.counters, fusion.getIndices());
    for (const Nest::Operand &operand :
         llvm::concat<const Nest::Operand>(nest.inputs, nest.outputs))
      if (!operand.element.use_empty())
        mapping.map(operand.element, load(operand));
    for (Operation &op : nest.body->without_terminator())
      if (!isa<cf::AssertOp, linalg::IndexOp>(op) && isTerm(&op))
        b.clone(op, mapping);
  }

  /// It carries the body's assertions.
  Value getTerm(Value inBody) override {
    Value term = mapping.lookupOrDefault(inBody);
    if (!hasAssertions(*nest.body))
      return term;
    auto extents = llvm::map_to_vector(
        nest.extents, [&](OpFoldResult it) { return host.index(it); });
    return addChecks(b, term, *nest.body, mapping,
                     SmallVector<Value>(extents.size()), extents);
  }

  Value getStart(unsigned output) override {
    const Nest::Operand &accumulator =
        *std::ranges::find(nest.accumulators, output, &Nest::Operand::number);
    if (!accumulator.fill || !isWhole(accumulator) ||
        readsElsewhere(nest, accumulator))
      return loadView(accumulator);
    needlessFills.insert(accumulator.fill);
    return accumulator.fill->getOperand(0);
  }

  Value getCounter(int loop) override { return fusion.getIndices()[loop]; }
  Value getExtent(int loop) override { return host.index(nest.extents[loop]); }
  bool isCounter(Value index, int loop) override {
    return index == getCounter(loop);
  }
  void place(FoldOp fold) override {
    fold.setDims(llvm::to_vector_of<int64_t>(nest.reduced));
  }

  /// Stores the results of all but the accumulators, and ends the fusion.
  void leave() {
    for (const Nest::Operand &output : nest.outputs)
      store(output, getTerm(output.result));
    for (auto gather : llvm::to_vector(fusion.getOps<memref::LoadOp>())) {
      CodeBuilder there(gather);
      gather.replaceAllUsesWith(
          LoadOp::create(there, gather.getType(), gather.getMemRef(),
                         gather.getIndices(), /*pad=*/nullptr)
              .getResult());
    }
    simplify(fusion);
    for (Operation *fill : needlessFills)
      fill->erase();
  }

  CodeBuilder b;

private:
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
  IRMapping mapping;
  SetVector<Operation *> needlessFills;
  DenseMap<std::pair<Value, AffineMap>, Value> views;
};

} // namespace

void tile::emitFusion(const Nest &nest) {
  FusionBuilder fusion(nest);
  fusion.enter([](Operation *) { return true; });
  fusion.leave();
}

void tile::emitFusion(const Nest &nest, Combiner &combiner) {
  FusionBuilder fusion(nest);
  fusion.enter([&](Operation *op) { return combiner.isTerm(op); });
  auto results =
      llvm::map_to_vector(nest.accumulators, [&](const Nest::Operand &it) {
        return combiner.emit(fusion.b, fusion, it.number);
      });
  for (auto [accumulator, result] : llvm::zip_equal(nest.accumulators, results))
    fusion.store(accumulator, result);
  fusion.leave();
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
  auto fold = [&](StringRef kind, Value term) {
    auto op = FoldOp::create(b, type, term,
                             b.getNamedAttr("reducer", b.getStringAttr(kind)));
    fusion.place(op);
    return op;
  };
  FoldOp largest = fold("max", x);
  largest.setNanPropagate(true);
  Value weight =
      math::ExpOp::create(b, arith::SubFOp::create(b, x, largest.getResult(0)));
  Value total = fold("sum", weight).getResult(0);
  // The total is at least 1, so its reciprocal loses nothing.
  Value scale = arith::DivFOp::create(b, createScalar(b, type, 1), total);
  fusion.store({dest, map, nullptr},
               convertScalar(b, arith::MulFOp::create(b, weight, scale), type,
                             getElementType(dest)));
}
