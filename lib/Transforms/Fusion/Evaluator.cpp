//===- Evaluator.cpp - Follows tensors back to memory ---------------------===//
//
// An element of a tensor is computed from elements of its op's operands. A
// view only changes the indices, and a reduction adds axes of its own.
//
//===----------------------------------------------------------------------===//

#include "Fusion/Evaluator.h"

#include "Fusion/Checks.h"
#include "Fusion/Indexer.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace mlir::tile;

/// A kernel past one of these would overflow its registers, or our stack.
static constexpr int kMostDepth = 512;
static constexpr size_t kMostOperands = 24;
static constexpr size_t kMostPlaces = 64;

static bool reduces(Operation *op) {
  auto structured = dyn_cast<linalg::LinalgOp>(op);
  return structured ? !getReducedLoops(structured).empty()
                    : isa<FoldOp, CutoffOp, DotOp, linalg::SoftmaxOp>(op);
}

/// Whether each element of its result is one of its first operand.
static bool onlyMoves(Operation *op) {
  auto structured = dyn_cast<linalg::LinalgOp>(op);
  if (!structured)
    return isa<tensor::ExtractSliceOp, tensor::ExpandShapeOp,
               tensor::CollapseShapeOp, tensor::CastOp>(op);
  Block *body = structured.getBlock();
  return !reduces(op) && isa<TensorType>(op->getOperand(0).getType()) &&
         structured.getNumDpsInputs() == 1 &&
         llvm::equal(body->getTerminator()->getOperands(),
                     body->getArguments().take_front());
}

/// Those of its results along which it must have an axis, even of extent 1.
static DimSet getWalkedDims(Operation *op) {
  if (isa<LocateOp>(op))
    return getDimSet(0);
  return isa<PrefixOp>(op) || getSlot(op) ? getNamedDims(op) : 0;
}

/// Front ends pass constants in tensors, so only a fusion's body shows these.
static Value spellPlainly(ImplicitLocOpBuilder &b, Operation *op) {
  APFloat number(0.0);
  if (isa<math::PowFOp>(op) &&
      matchPattern(op->getOperand(1), m_ConstantFloat(&number)) &&
      number.isExactlyValue(2))
    return arith::MulFOp::create(b, op->getOperand(0), op->getOperand(0));
  if (isa<arith::MaximumFOp>(op))
    for (unsigned side : {0, 1})
      if (matchPattern(op->getOperand(side), m_NegInfFloat()))
        return op->getOperand(1 - side);
  return nullptr;
}

namespace {

class Evaluator {
public:
  Evaluator(TensorProgram &program, ArrayRef<TensorProgram::Result> results,
            function_ref<bool(Value)> isInMemory, Draft &draft)
      : program(program), results(results), isInMemory(isInMemory),
        draft(draft), axes(draft.axes), b(draft.b), indexer(program, draft) {}

  std::optional<Cut> run() {
    for (auto [tensor, buffer] : results) {
      DimSet walked = getWalkedDims(tensor.getDefiningOp());
      TensorIndices at;
      for (auto [dim, extent] : llvm::enumerate(program.getExtents(tensor)))
        at.push_back(extent == 1 && !contains(walked, dim) ? TensorIndex()
                                                           : axes.add(extent));
      Value element = get(tensor, at);
      b.setLoc(CodeBuilder(tensor.getDefiningOp()).getLoc());
      draft.addStore(element, tensor, buffer, at);
    }
    if (!cut && multiplies)
      cutAssertions();
    return cut ? cut : draft.settle();
  }

private:
  struct Known {
    TensorIndices at;
    Value element;
  };

  /// The axes that a fold goes over, for others beside it to use as well.
  struct Reduced {
    AxisList kept;
    SmallVector<Product> extents;
    TensorIndices indices;
    AxisList axes;
  };

  /// ptxas runs the products of a kernel that makes a call one at a time.
  void cutAssertions() {
    for (Value tensor : asserting)
      if (results.size() > 1 || tensor != results.front().tensor)
        giveUp(tensor, "an assertion would slow a matrix product");
  }

  bool isLoaded(Value tensor) const {
    return TensorProgram::isInput(tensor) ||
           (isInMemory(tensor) && llvm::none_of(results, [&](const auto &it) {
              return it.tensor == tensor && !it.buffer;
            }));
  }

  Value getZero(Value tensor) {
    return arith::ConstantOp::create(
        b, b.getZeroAttr(getValueType(tensor.getType())));
  }

  Value giveUp(Value tensor, StringRef reason) {
    if (!cut)
      cut = {{tensor}, reason};
    return getZero(tensor);
  }

  Value get(Value tensor, const TensorIndices &at) {
    if (cut)
      return getZero(tensor);
    auto isSame = [&](const TensorIndex &first, const TensorIndex &second) {
      return axes.expand(first) == axes.expand(second);
    };
    for (const Known &other : known[tensor])
      if (llvm::equal(other.at, at, isSame))
        return other.element;

    Value element;
    if (isLoaded(tensor)) {
      element = draft.addLoad(tensor, at);
      operands.insert(tensor);
    } else if (depth == kMostDepth || known[tensor].size() == kMostPlaces) {
      return giveUp(tensor, "the formula is too long for one kernel");
    } else {
      size_t before = operands.size();
      Location outer = b.getLoc();
      b.setLoc(CodeBuilder(tensor.getDefiningOp()).getLoc());
      ++depth;
      element = compute(cast<OpResult>(tensor), at);
      --depth;
      b.setLoc(outer);
      if (operands.size() > kMostOperands && operands.size() > before + 1 &&
          (depth > 0 || results.size() > 1))
        giveUp(tensor, "the formula reads too many arrays for one kernel");
    }
    known[tensor].push_back({at, element});
    return element;
  }

  Value compute(OpResult tensor, const TensorIndices &at) {
    Operation *op = tensor.getOwner();
    // Many points may pick one result, and each would reduce its row again.
    if ((reduces(op) || getSlot(op)) &&
        llvm::any_of(at, [](const TensorIndex &it) { return it.computed; }))
      return giveUp(tensor, "what follows gathers from its result");
    multiplies |= isa<DotOp>(op);
    op->walk([&](cf::AssertOp) { asserting.push_back(tensor); });
    if (auto structured = dyn_cast<linalg::LinalgOp>(op))
      return computeLinalg(structured, tensor.getResultNumber(), at);
    if (auto softmax = dyn_cast<linalg::SoftmaxOp>(op))
      return computeSoftmax(softmax, at);
    if (auto dot = dyn_cast<DotOp>(op))
      return computeDot(dot, at);
    if (runsAlongDims(op))
      return computeAlongDims(tensor, at);
    if (auto locate = dyn_cast<LocateOp>(op))
      return computeLocate(locate, tensor, at);
    if (isa<tensor::EmptyOp>(op))
      return getZero(tensor);
    if (SplatElementsAttr splat; matchPattern(op, m_Constant(&splat)))
      return arith::ConstantOp::create(
          b, isa<FloatType>(splat.getElementType())
                 ? splat.getSplatValue<TypedAttr>()
                 : b.getIntegerAttr(getValueType(tensor.getType()),
                                    splat.getSplatValue<APInt>()));

    Value source = op->getOperand(0);
    Value element = get(source, indexer.indexSource(op, at));
    Type type = getValueType(tensor.getType());
    return element.getType() == type
               ? element
               : arith::BitcastOp::create(b, type, element);
  }

  /// Fills in the indices along `dims`, and gives their axes.
  AxisList addReducedAxes(TensorIndices &at, ArrayRef<Product> extents,
                          DimSet dims) {
    Reduced wanted{draft.getAxes(at), {}, {}, {}};
    llvm::sort(wanted.kept);
    for (int dim : listDims(dims))
      wanted.extents.push_back(extents[dim]);
    const Reduced *found = llvm::find_if(reduced, [&](const Reduced &it) {
      return it.kept == wanted.kept && it.extents == wanted.extents;
    });
    if (found == reduced.end()) {
      for (const Product &extent : wanted.extents)
        wanted.indices.push_back(extent == 1 ? TensorIndex()
                                             : axes.add(extent));
      wanted.axes = draft.getAxes(wanted.indices);
      // Even one element is mapped and finished.
      if (wanted.axes.empty())
        wanted.axes = draft.getAxes(axes.add(1));
      found = &reduced.emplace_back(wanted);
    }
    for (auto [dim, index] : llvm::zip_equal(listDims(dims), found->indices))
      at[dim] = index;
    return found->axes;
  }

  /// Whether one axis of its own goes over all of `dim`, in order.
  bool walks(const TensorIndices &at, int dim, const Product &extent) const {
    AxisList along = draft.getAxes(at[dim]);
    TensorIndices others = at;
    others[dim] = {};
    return along.size() == 1 && axes.covers(at[dim], extent) &&
           !llvm::is_contained(draft.getAxes(others), along.front());
  }

  /// A copy of the op, whose results are the elements `at` these indices.
  Operation *cloneForElements(OpResult tensor, ValueRange operands,
                              const TensorIndices &at) {
    Operation *op = b.clone(*tensor.getOwner());
    op->setOperands(operands);
    for (auto [element, whole] :
         llvm::zip_equal(op->getResults(), tensor.getOwner()->getResults())) {
      element.setType(getValueType(whole.getType()));
      if (whole != tensor && !isLoaded(whole))
        known[whole].push_back({at, element});
    }
    return op;
  }

  /// Blocks search the offsets, which must therefore lie in memory.
  Value getOffsetsInMemory(Value offsets) {
    if (!isLoaded(offsets))
      giveUp(offsets, "what follows searches it as offsets");
    return offsets;
  }

  Value computeLocate(LocateOp origin, OpResult tensor,
                      const TensorIndices &at) {
    if (!walks(at, 0, program.getExtents(tensor).front()))
      return giveUp(tensor, "what follows takes its segments in another order");
    Operation *op = cloneForElements(
        tensor,
        {draft.addIndex(at.front()), getOffsetsInMemory(origin.getOffsets())},
        at);
    draft.addWalk(op, origin, at.front());
    return op->getResult(tensor.getResultNumber());
  }

  Value computeAlongDims(OpResult tensor, const TensorIndices &at) {
    Operation *origin = tensor.getOwner();
    DimSet dims = getNamedDims(origin);
    int first = llvm::countr_zero(dims);
    if (getWalkedDims(origin) &&
        !walks(at, first, program.getExtents(tensor)[first]))
      return giveUp(tensor, isa<PrefixOp>(origin)
                                ? "what follows takes its scan in another order"
                                : "what follows takes it in another order");
    // The slots of a sort are as many as its row, but never the same axis.
    std::optional<llvm::SaveAndRestore<SmallVector<Reduced, 0>>> apart;
    if (getSlot(origin))
      apart.emplace(reduced, SmallVector<Reduced, 0>());
    TensorIndices inner = at;
    AxisList along;
    if (isa<PrefixOp>(origin)) {
      along = draft.getAxes(at[first]);
    } else {
      for (int dim : listDims(dims))
        if (!getSlot(origin))
          inner.insert(inner.begin() + dim, TensorIndex());
        else
          inner[dim] = {};
      along = addReducedAxes(inner, program.getExtents(origin->getOperand(0)),
                             dims);
    }

    SmallVector<Value> operands;
    for (OpOperand &use : origin->getOpOperands())
      operands.push_back(&use == getOffsets(origin)
                             ? getOffsetsInMemory(use.get())
                         : use.get() == getSlot(origin)
                             ? draft.addIndex(at[first])
                             : get(use.get(), isTarget(use) ? at : inner));
    Operation *op = cloneForElements(tensor, operands, at);
    if (getSlot(origin)) {
      inner.push_back(at[first]);
      draft.addWalk(op, origin, at[first]);
    }
    draft.addFold(op, origin, along, inner);
    return op->getResult(tensor.getResultNumber());
  }

  Value skipViews(Value tensor) const {
    while (!isLoaded(tensor) && onlyMoves(tensor.getDefiningOp()))
      tensor = tensor.getDefiningOp()->getOperand(0);
    return tensor;
  }

  Value computeDot(DotOp op, const TensorIndices &at) {
    Product depth = program.getExtents(op.getA()).back();
    TensorIndices left(ArrayRef(at).drop_back());
    TensorIndices right(
        ArrayRef(at).take_back(getShape(op.getB()).size()).drop_back(2));
    right.push_back(at.back());
    SmallVector<Draft::Factor, 2> factors;
    for (auto [operand, indices] :
         {std::pair<Value, TensorIndices>{op.getA(), left},
          {op.getB(), right}}) {
      indices.push_back(axes.add(depth));
      std::optional<Draft::Factor> factor =
          draft.takeRow(get(operand, indices), indices.back());
      if (!factor) {
        Value base = skipViews(operand);
        giveUp(isLoaded(base) ? operand : base,
               "a matrix product reads its operands from memory");
        return getZero(op);
      }
      factors.push_back(*factor);
    }
    return draft.addDot(op, factors[0], factors[1], depth);
  }

  FoldOp addFold(StringRef kind, Value term, Operation *origin,
                 const AxisList &along, const TensorIndices &at) {
    auto op = FoldOp::create(b, term.getType(), term,
                             b.getNamedAttr("reducer", b.getStringAttr(kind)));
    draft.addFold(op, origin, along, at);
    return op;
  }

  Value computeSoftmax(linalg::SoftmaxOp op, const TensorIndices &at) {
    Type type = getElementType(op.getInput());
    Type wide = isNarrowFloat(type) ? b.getF32Type() : type;
    TensorIndices inner = at;
    inner[op.getDimension()] = {};
    AxisList along = addReducedAxes(inner, program.getExtents(op.getInput()),
                                    getDimSet(op.getDimension()));
    auto read = [&](const TensorIndices &where) {
      return convertScalar(b, get(op.getInput(), where), type, wide);
    };
    Value largest = addFold("max", read(inner), op, along, inner).getResult(0);
    auto weigh = [&](const TensorIndices &where) -> Value {
      return math::ExpOp::create(
          b, arith::SubFOp::create(b, read(where), largest));
    };
    Value total = addFold("sum", weigh(inner), op, along, inner).getResult(0);
    return convertScalar(b, arith::DivFOp::create(b, weigh(at), total), wide,
                         type);
  }

  /// A tensor that is constant along a dimension ignores its index. If that is
  /// checked, the element is made to depend on it, or the check would be dead.
  Value gather(Value tensor, const TensorIndices &at) {
    auto fusion = cast<FusionOp>(b.getInsertionBlock()->getParentOp());
    Value element = get(tensor, at);
    for (auto [index, extent] :
         llvm::zip_equal(at, program.getExtents(tensor))) {
      if (!index.computed || !losesChecks(fusion, index.computed, element))
        continue;
      Value isInside = arith::CmpIOp::create(
          b, arith::CmpIPredicate::ult, index.computed, indexer.emit(extent));
      element = arith::SelectOp::create(b, isInside, element, getZero(tensor));
    }
    return element;
  }

  /// Computes a value of the op's body, in the iteration `loops`. It carries
  /// the body's assertions.
  Value computeInBody(linalg::LinalgOp op, Value wanted,
                      const TensorIndices &loops) {
    Block *body = op.getBlock();
    DenseSet<Value> needed = {wanted};
    auto isNeeded = [&](Operation &inner) {
      return llvm::any_of(inner.getResults(),
                          [&](Value it) { return needed.contains(it); });
    };
    for (Operation &inner : llvm::reverse(body->without_terminator()))
      if (inner.getNumResults() == 0 || isNeeded(inner))
        needed.insert_range(getUsedValues(&inner));

    IRMapping mapping;
    for (OpOperand *use : op.getOpOperandsMatchingBBargs()) {
      Value argument = op.getMatchingBlockArgument(use), operand = use->get();
      if (needed.contains(argument))
        mapping.map(
            argument,
            isa<TensorType>(operand.getType())
                ? get(operand, indexer.applyMap(op.getMatchingIndexingMap(use),
                                                loops, operand))
                : operand);
    }
    for (Operation &inner : body->without_terminator()) {
      if (!isNeeded(inner))
        continue;
      if (auto index = dyn_cast<linalg::IndexOp>(inner)) {
        mapping.map(index.getResult(), draft.addIndex(loops[index.getDim()]));
      } else if (auto extract = dyn_cast<tensor::ExtractOp>(inner)) {
        TensorIndices at;
        for (auto [index, extent] : llvm::zip_equal(
                 extract.getIndices(), program.getExtents(extract.getTensor())))
          at.push_back(
              indexer.readIndex(mapping.lookupOrDefault(index), extent));
        mapping.map(extract.getResult(), gather(extract.getTensor(), at));
      } else {
        if (Value plainer = spellPlainly(b, b.clone(inner, mapping)))
          mapping.map(inner.getResult(0), plainer);
      }
    }
    Value element = mapping.lookupOrDefault(wanted);
    if (!hasAssertions(*body))
      return element;
    program.unchecked.remove(op);
    // Only a computed index can leave the tensor.
    return addChecks(
        b, element, *body, mapping,
        llvm::map_to_vector(loops, std::mem_fn(&TensorIndex::computed)),
        llvm::map_to_vector(program.getLoopExtents(op), [&](const Product &it) {
          return indexer.emit(it);
        }));
  }

  Value computeLinalg(linalg::LinalgOp op, unsigned result,
                      const TensorIndices &at) {
    OpOperand *init = op.getDpsInitOperand(result);
    TensorIndices loops(op.getNumLoops());
    DimSet dims = llvm::maskTrailingOnes<DimSet>(op.getNumLoops());
    for (auto [index, given] :
         llvm::zip_equal(op.getMatchingIndexingMap(init).getResults(), at)) {
      if (auto loop = dyn_cast<AffineDimExpr>(index)) {
        loops[loop.getPosition()] = given;
        dims &= ~getDimSet(loop.getPosition());
      }
    }
    if (!dims)
      return computeInBody(op, op.getMatchingYieldValue(init)->get(), loops);

    AxisList along = addReducedAxes(loops, program.getLoopExtents(op), dims);
    Site site(*this, op, loops, along);
    CodeBuilder builder(op);
    builder.restoreInsertionPoint(b.saveInsertionPoint());
    return program.getCombiner(op).emit(builder, site, result);
  }

  class Site : public FoldSite {
  public:
    Site(Evaluator &evaluator, linalg::LinalgOp op, const TensorIndices &loops,
         const AxisList &along)
        : evaluator(evaluator), op(op), loops(loops), along(along) {}

    Value getTerm(Value inBody) override {
      return evaluator.computeInBody(op, inBody, loops);
    }
    Value getStart(unsigned output) override {
      OpOperand *init = op.getDpsInitOperand(output);
      return evaluator.get(init->get(), evaluator.indexer.applyMap(
                                            op.getMatchingIndexingMap(init),
                                            loops, init->get()));
    }
    Value getCounter(int loop) override {
      return evaluator.draft.addIndex(loops[loop]);
    }
    Value getExtent(int loop) override {
      return evaluator.indexer.emit(evaluator.program.getLoopExtents(op)[loop]);
    }
    bool isCounter(Value index, int loop) override {
      std::optional<TensorIndex> found = evaluator.draft.findIndex(index);
      return found && evaluator.axes.expand(*found) ==
                          evaluator.axes.expand(loops[loop]);
    }
    void place(FoldOp fold) override {
      evaluator.draft.addFold(fold, op, along, loops);
    }

  private:
    Evaluator &evaluator;
    linalg::LinalgOp op;
    const TensorIndices &loops;
    const AxisList &along;
  };

  TensorProgram &program;
  ArrayRef<TensorProgram::Result> results;
  function_ref<bool(Value)> isInMemory;
  Draft &draft;
  Axes &axes;
  ImplicitLocOpBuilder &b;
  Indexer indexer;
  DenseMap<Value, SmallVector<Known, 1>> known;
  SmallVector<Reduced, 0> reduced;
  DenseSet<Value> operands;
  int depth = 0;
  std::optional<Cut> cut;
  SmallVector<Value> asserting;
  bool multiplies = false;
};

} // namespace

std::optional<Cut> tile::evaluate(TensorProgram &program,
                                  ArrayRef<TensorProgram::Result> results,
                                  function_ref<bool(Value)> isInMemory,
                                  Draft &draft) {
  return Evaluator(program, results, isInMemory, draft).run();
}
