//===- Footprint.cpp - The elements that a loop accumulates into ----------===//

#include "tile/Analysis/Footprint.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "tile/Dialect/InductionVar.h"
#include "tile/Dialect/Limits.h"
#include "tile/Dialect/Scalars.h"

using namespace mlir;
using namespace mlir::tile;

int64_t DenseLayout::getSlotCount() const {
  int64_t slots = 1;
  for (const Axis &axis : axes)
    slots *= axis.count;
  return slots;
}

std::optional<int64_t> DenseLayout::pack(int64_t offset) const {
  int64_t slot = 0;
  for (const Axis &axis : llvm::reverse(axes)) {
    int64_t steps = offset / axis.stride;
    if (offset < 0 || steps >= axis.count)
      return std::nullopt;
    slot = slot * axis.count + steps;
    offset -= steps * axis.stride;
  }
  return offset == 0 ? std::optional(slot) : std::nullopt;
}

int64_t DenseLayout::unpack(int64_t slot) const {
  int64_t offset = 0;
  for (const Axis &axis : axes) {
    offset += slot % axis.count * axis.stride;
    slot /= axis.count;
  }
  return offset;
}

void Footprint::refuse(const Twine &reason) {
  if (status == FootprintStatus::Unsupported)
    return;
  status = FootprintStatus::Unsupported;
  diagnostic = reason.str();
  layout.reset();
}

namespace {

/// An axis, and how far one step of it moves each index.
struct MovingAxis : Footprint::Axis {
  /// The first index that it moves.
  size_t getDim() const {
    return llvm::find_if(moves, [](int64_t move) { return move != 0; }) -
           moves.begin();
  }

  SmallVector<int64_t, 2> moves;
};

class FootprintFinder {
public:
  FootprintFinder(AccumulateOp op, Operation *nest,
                  const Uniformity &uniformity)
      : op(op), nest(nest), uniformity(uniformity),
        shape(getShape(op.getAccumulators().front())) {}

  Footprint find() {
    for (Value index : op.getIndices())
      origin.push_back(read(index));
    for (size_t dim = 0; dim < origin.size(); ++dim)
      for (auto [value, factor] : SmallVector(origin[dim].terms))
        if (isInductionVar(value) && !isAxis(value))
          addAxis(value);
    if (result.status == FootprintStatus::Unsupported)
      return result;

    std::ranges::sort(axes, {}, [](const MovingAxis &axis) {
      return std::tuple(axis.getDim(), -std::abs(axis.moves[axis.getDim()]),
                        -axis.count);
    });
    checkWrapping(checkOverlap());
    checkSize();
    result.axes.assign(axes.begin(), axes.end());
    if (result.isExact())
      result.layout = getLayout();
    if (!result.isExact())
      result.layout.reset();
    return result;
  }

private:
  std::string getName() {
    return "'" + getBufferName(op.getAccumulators().front()) + "'";
  }

  void refuseOverflow() {
    result.refuse("the offsets into " + getName() +
                  " overflow 64 bits; use smaller strides or fewer iterations");
  }

  void add(LinearForm &sum, const LinearForm &form, int64_t factor) {
    if (succeeded(sum.add(form, factor)))
      return;
    refuseOverflow();
    sum = {};
  }

  /// `sum + a * b`
  int64_t addProduct(int64_t sum, int64_t a, int64_t b) {
    LinearForm total{sum, {}};
    add(total, {a, {}}, b);
    return total.constant;
  }

  bool isInNest(Value value) const {
    return nest->isAncestor(value.getParentRegion()->getParentOp());
  }

  bool isInductionVar(Value value) const {
    if (value.getDefiningOp<ThreadIdOp>())
      return true;
    auto argument = dyn_cast<BlockArgument>(value);
    return argument && isInNest(value) &&
           (getLoopOfInductionVar(value) ||
            isa<ParallelOp>(argument.getOwner()->getParentOp()));
  }

  bool isAxis(Value iv) const {
    return llvm::any_of(axes,
                        [&](const MovingAxis &axis) { return axis.iv == iv; });
  }

  bool moves(const LinearForm &form) const {
    return llvm::any_of(form.terms,
                        [&](auto term) { return isInductionVar(term.first); });
  }

  LinearForm read(Value value) {
    if (auto known = forms.find(value); known != forms.end())
      return known->second;
    LinearForm form = compute(value);
    return forms[value] = form;
  }

  LinearForm compute(Value value) {
    if (std::optional<int64_t> constant = getConstantIntValue(value))
      return {*constant, {}};
    if (value.getDefiningOp<ThreadIdOp>())
      value = thread = thread ? thread : value;
    LinearForm opaque{0, {{value, 1}}};
    if (isInductionVar(value)) {
      result.isMultiOutput = true;
      return opaque;
    }
    Operation *definition = value.getDefiningOp();
    bool isFixed = !isInNest(value) && !uniformity.varies(value);
    if (!definition || definition->getNumRegions() != 0 ||
        !isMemoryEffectFree(definition)) {
      if (!isFixed)
        result.refuse("the index into " + getName() +
                      " depends on data that the loop reads or carries; use "
                      "'tile.atomic', or compute the index before the loop");
      return opaque;
    }
    if (std::optional<LinearForm> form = computeArithmetic(definition))
      return *form;
    if (!isFixed && llvm::any_of(definition->getOperands(), [&](Value operand) {
          return moves(read(operand));
        }))
      result.refuse("the index into " + getName() +
                    " is not affine: it passes a loop index through '" +
                    definition->getName().getStringRef() +
                    "'; split the loop so that the index is a sum of multiples "
                    "of loop indices");
    return opaque;
  }

  /// A narrow integer equals its form only modulo its width; `checkWrapping`
  /// sees whether that is enough.
  std::optional<LinearForm> computeCast(Value from, Value to) {
    LinearForm form = read(from);
    if (!moves(form))
      return std::nullopt;
    if (unsigned width = getBitWidth(from.getType());
        width < getBitWidth(to.getType())) {
      narrowest = std::min(narrowest, width);
      llvm::append_range(widened, llvm::make_first_range(form.terms));
    }
    return form;
  }

  std::optional<LinearForm> computeArithmetic(Operation *arithmetic) {
    if (isa<arith::IndexCastOp, arith::IndexCastUIOp, arith::ExtSIOp,
            arith::ExtUIOp, arith::TruncIOp>(arithmetic))
      return computeCast(arithmetic->getOperand(0), arithmetic->getResult(0));
    auto form =
        LinearForm::infer(arithmetic, [&](Value it) { return read(it); });
    if (!form)
      return std::nullopt;
    if (failed(*form))
      refuseOverflow();
    return form->value_or(LinearForm());
  }

  /// Takes an induction variable out of `origin`, and leaves its first value
  /// there.
  void addAxis(Value iv) {
    LinearForm first;
    int64_t step = 1;
    std::optional<int64_t> count;
    int64_t bound = ShapedType::kDynamic;
    if (scf::ForOp loop = getLoopOfInductionVar(iv)) {
      first = read(loop.getLowerBound());
      step = getConstantIntValue(loop.getStep()).value_or(0);
      if (moves(first) || step < 1)
        return result.refuse(
            "the index into " + getName() +
            " is not affine: it uses a loop whose start moves or whose step is "
            "not a constant; count that loop from 0 in constant steps");
      count = getTripCount(loop, step);
      if (int64_t end = getUpperBound(loop.getUpperBound());
          !ShapedType::isDynamic(end) && first.terms.empty() &&
          first.constant >= 0)
        bound = llvm::divideCeilSigned(
            std::max<int64_t>(end - first.constant, 0), step);
    } else if (auto index = dyn_cast<BlockArgument>(iv)) {
      OpFoldResult extent = cast<ParallelOp>(index.getOwner()->getParentOp())
                                .getExtents()[index.getArgNumber()];
      bound = getUpperBound(extent);
      if (getConstantIntValue(extent))
        count = std::max<int64_t>(*getConstantIntValue(extent), 0);
    } else {
      count = op->getParentOfType<LaunchOp>().getThreads();
    }

    MovingAxis axis{{iv, count.value_or(bound)}, {}};
    for (LinearForm &index : origin) {
      auto *term =
          std::ranges::find(index.terms, iv, &std::pair<Value, int64_t>::first);
      int64_t factor = term == index.terms.end() ? 0 : term->second;
      axis.moves.push_back(addProduct(0, factor, step));
      add(index, {0, {{iv, 1}}}, -factor);
      add(index, first, factor);
    }
    if (!count && result.status != FootprintStatus::Unsupported)
      boundCount(axis);
    axes.push_back(axis);
  }

  std::optional<int64_t> getTripCount(scf::ForOp loop, int64_t step) {
    Value start = loop.getLowerBound(), end = loop.getUpperBound();
    // Bounds that were widened alike are at most as far apart as before.
    Operation *cast = start.getDefiningOp(), *other = end.getDefiningOp();
    bool isWidened =
        isa_and_nonnull<arith::IndexCastOp, arith::IndexCastUIOp>(cast) &&
        other && other->getName() == cast->getName() &&
        other->getOperand(0).getType() == cast->getOperand(0).getType();
    // An end that is read from memory is not an error: it is only not known.
    Footprint before = result;
    LinearForm length = read(isWidened ? other->getOperand(0) : end);
    add(length, read(isWidened ? cast->getOperand(0) : start), -1);
    result = before;
    if (!length.terms.empty() || (isWidened && length.constant < 0))
      return std::nullopt;
    return llvm::divideCeilSigned(std::max<int64_t>(length.constant, 0), step);
  }

  /// No more steps can land in the accumulator than its extent has room for.
  void boundCount(MovingAxis &axis) {
    int64_t extent = shape[axis.getDim()];
    if (ShapedType::isDynamic(axis.count) && !ShapedType::isDynamic(extent))
      axis.count =
          llvm::divideCeilSigned(extent, std::abs(axis.moves[axis.getDim()]));
    StringRef advice =
        "; give that loop a constant extent, and guard its body with an 'if'";
    if (ShapedType::isDynamic(axis.count))
      return result.refuse("the number of outputs in " + getName() +
                           " has no bound" + advice);
    result.status = FootprintStatus::ConservativeBound;
    result.diagnostic =
        ("an output axis of " + getName() + " has at most " +
         Twine(axis.count) +
         " steps, but their number is known only at run time" + advice)
            .str();
  }

  /// Each axis must step over all that the smaller ones of its index reach.
  /// Gives how far each index moves in all.
  SmallVector<int64_t> checkOverlap() {
    SmallVector<int64_t> reach(shape.size(), 0);
    for (const MovingAxis &axis : llvm::reverse(axes)) {
      size_t dim = axis.getDim();
      int64_t move = std::abs(axis.moves[dim]);
      if (axis.count > 1 && move <= reach[dim])
        result.refuse("two output axes of " + getName() +
                      " overlap: steps of " + Twine(move) + " along dim " +
                      Twine(dim) + " land among the " + Twine(reach[dim] + 1) +
                      " elements that the others span; loop over the outputs, "
                      "and over the "
                      "terms of each inside");
      reach[dim] =
          addProduct(reach[dim], move, std::max<int64_t>(axis.count - 1, 0));
    }
    return reach;
  }

  /// Outputs stay apart if no index moves as far as its narrowest part wraps.
  /// An induction variable that has wrapped does not cancel out, though.
  void checkWrapping(ArrayRef<int64_t> reach) {
    auto wraps = [&](int64_t span) { return !llvm::isUIntN(narrowest, span); };
    auto cancels = [&](Value term) {
      return isInductionVar(term) && !isAxis(term);
    };
    if (llvm::any_of(reach, wraps) || llvm::any_of(widened, cancels))
      result.refuse("the index into " + getName() +
                    " is not affine: it may wrap around in " +
                    Twine(narrowest) + " bits; compute it in a wider type");
  }

  void checkSize() {
    uint64_t serial = 1, parallel = 1;
    for (const MovingAxis &axis : axes) {
      uint64_t &outputs = getLoopOfInductionVar(axis.iv) ? serial : parallel;
      outputs = llvm::SaturatingMultiply<uint64_t>(
          outputs, std::max<int64_t>(axis.count, 1));
    }
    uint64_t threads = op->getParentOfType<LaunchOp>().getSpanThreads();
    if (axes.size() > kMaxRank ||
        llvm::SaturatingMultiply(serial, llvm::divideCeil(parallel, threads)) >
            kMaxThreadElements)
      result.refuse("the outputs in " + getName() + " overflow the " +
                    Twine(kMaxThreadElements) + " partials and " +
                    Twine(kMaxRank) +
                    " axes that a thread can hold; take fewer at a time, in an "
                    "outer loop");
  }

  DenseLayout getLayout() {
    SmallVector<int64_t> strides(shape.size(), 1);
    for (size_t dim = shape.size(); dim-- > 1;)
      strides[dim - 1] = ShapedType::isDynamic(strides[dim]) ||
                                 ShapedType::isDynamic(shape[dim])
                             ? ShapedType::kDynamic
                             : addProduct(0, strides[dim], shape[dim]);

    DenseLayout layout;
    LinearForm base;
    bool isBaseKnown = true;
    for (auto [index, stride] : llvm::zip_equal(origin, strides)) {
      if (!ShapedType::isDynamic(stride))
        add(base, index, stride);
      else
        isBaseKnown &= index.constant == 0 && index.terms.empty();
    }
    for (const MovingAxis &axis : llvm::reverse(axes)) {
      if (axis.count == 1)
        continue;
      int64_t stride = 0;
      for (auto [move, unit] : llvm::zip_equal(axis.moves, strides))
        if (move != 0 && !ShapedType::isDynamic(stride))
          stride = ShapedType::isDynamic(unit) ? unit
                                               : addProduct(stride, move, unit);
      if (ShapedType::isDynamic(stride)) {
        isBaseKnown &= axis.moves[axis.getDim()] > 0;
      } else if (stride < 0) {
        base.constant = addProduct(base.constant, stride,
                                   std::max<int64_t>(axis.count - 1, 0));
        stride = -stride;
      }
      layout.axes.push_back({stride, axis.count});
    }
    layout.base = isBaseKnown ? std::optional(base) : std::nullopt;
    std::ranges::sort(layout.axes, {}, [](DenseLayout::Axis axis) {
      return std::pair(static_cast<uint64_t>(axis.stride), axis.count);
    });
    return layout;
  }

  AccumulateOp op;
  Operation *nest;
  const Uniformity &uniformity;
  ArrayRef<int64_t> shape;
  DenseMap<Value, LinearForm> forms;
  /// Stands for every `tile.thread_id`.
  Value thread;
  /// The fewest bits that a moving part of the indices is computed in, and the
  /// terms of such parts.
  unsigned narrowest = 64;
  SmallVector<Value> widened;
  /// The indices; in the end, with every induction variable at its first value.
  SmallVector<LinearForm, 2> origin;
  SmallVector<MovingAxis, 2> axes;
  Footprint result;
};

} // namespace

Footprint Footprint::get(AccumulateOp op, Operation *nest,
                         const Uniformity &uniformity) {
  return FootprintFinder(op, nest, uniformity).find();
}
