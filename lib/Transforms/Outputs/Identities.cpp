//===- Identities.cpp - What an update leaves out of its result -----------===//

#include "Outputs/Identities.h"

#include "Folding.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"
#include "tile/Dialect/Merge.h"
#include "llvm/ADT/StringSwitch.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::tile;

namespace {
/// An identity, in whatever type. `Any` is that of no operator yet, and `None`
/// that of operators that share none.
enum class Identity : uint8_t {
  Any,
  Zero,
  One,
  AllOnes,
  Lowest,
  Highest,
  None
};
} // namespace

static Identity meet(Identity a, Identity b) {
  if (a == Identity::Any || b == Identity::Any)
    return a == Identity::Any ? b : a;
  return a == b ? a : Identity::None;
}

static Identity asUnsigned(Identity identity) {
  if (identity == Identity::Lowest)
    return Identity::Zero;
  return identity == Identity::Highest ? Identity::AllOnes : identity;
}

static TypedAttr getNumber(Identity identity, Type element) {
  using enum Identity;
  if (identity == None)
    return nullptr;
  Type type = getValueType(element);
  if (auto real = dyn_cast<FloatType>(type)) {
    const llvm::fltSemantics &format = real.getFloatSemantics();
    if (identity != Lowest && identity != Highest)
      return FloatAttr::get(type, identity == One ? 1.0 : 0.0);
    return FloatAttr::get(
        type, APFloat::semanticsHasInf(format)
                  ? APFloat::getInf(format, identity == Lowest)
                  : APFloat::getLargest(format, identity == Lowest));
  }
  unsigned width = getBitWidth(type);
  switch (isUnsigned(element) ? asUnsigned(identity) : identity) {
  case AllOnes:
    return IntegerAttr::get(type, APInt::getAllOnes(width));
  case Lowest:
    return IntegerAttr::get(type, APInt::getSignedMinValue(width));
  case Highest:
    return IntegerAttr::get(type, APInt::getSignedMaxValue(width));
  default:
    return IntegerAttr::get(type, APInt(width, identity == One));
  }
}

//===----------------------------------------------------------------------===//
// Reducers and atomics
//===----------------------------------------------------------------------===//

static Identity getAtomicIdentity(StringRef kind) {
  return llvm::StringSwitch<Identity>(kind)
      .Cases({"max", "maxs", "maxf"}, Identity::Lowest)
      .Cases({"min", "mins", "minf"}, Identity::Highest)
      .Cases({"and", "minu"}, Identity::AllOnes)
      .Default(Identity::Zero);
}

/// Builds a value aside, and folds it.
static TypedAttr evaluate(Location loc,
                          function_ref<Value(ImplicitLocOpBuilder &)> build) {
  Block aside;
  ImplicitLocOpBuilder b(loc, loc.getContext());
  b.setInsertionPointToEnd(&aside);
  Value result = build(b);
  auto use = UnrealizedConversionCastOp::create(b, TypeRange(), result);
  for (Operation &op : aside) {
    b.setInsertionPoint(&op);
    SmallVector<Value> folded;
    // What an identity gives, such as log(0), is the same in any math library.
    if (&op != use &&
        succeeded(isa<math::MathDialect>(op.getDialect())
                      ? b.tryFold(&op, folded)
                      : foldExactly(b, &op, folded)) &&
        !folded.empty())
      op.replaceAllUsesWith(folded);
  }
  TypedAttr number;
  matchPattern(use->getOperand(0), m_Constant(&number));
  return isa_and_nonnull<IntegerAttr, FloatAttr>(number) ? number : nullptr;
}

/// A part of the reducer's identity, as an element of `buffer`.
static TypedAttr getStateIdentity(const Reducer &reducer, unsigned part,
                                  Value buffer) {
  const Reducer::Traits &traits = reducer.getTraits();
  auto getIn = [&](Type type) {
    return evaluate(buffer.getLoc(), [&](ImplicitLocOpBuilder &b) {
      return convertScalar(b, reducer.identity(b)[part],
                           traits.stateTypes[part], type);
    });
  };
  // The extreme of a wide accumulator would wrap on its way to the buffer.
  if (TypedAttr own = getIn(traits.stateTypes[part]))
    for (Identity extreme : {Identity::Lowest, Identity::Highest})
      if (!isUnsigned(traits.stateTypes[part]) &&
          own == getNumber(extreme, traits.stateTypes[part]))
        return getNumber(extreme, getElementType(buffer));
  return getIn(getElementType(buffer));
}

TypedAttr tile::getResultOfNothing(const ReductionResult &result) {
  const Reducer &reducer = *result.reduction.reducer;
  if (!reducer.getTraits().hasFinish)
    return getStateIdentity(reducer, result.number,
                            result.output.dests[result.number]);
  return evaluate(result.output.op->getLoc(), [&](ImplicitLocOpBuilder &b) {
    return reducer.finish(b, reducer.identity(b))[result.number];
  });
}

template <typename Scan>
static TypedAttr getCarryIdentity(Scan scan, Value buffer) {
  for (auto [part, in] : llvm::enumerate(scan.getCarryIn()))
    if (in == buffer && llvm::is_contained(scan.getCarryOut(), buffer))
      return getStateIdentity(*Reduction::get(scan).reducer, part, buffer);
  return nullptr;
}

/// Of an op that combines into its destination by itself.
static TypedAttr getOwnIdentity(const BufferUse &use) {
  Operation *op = use.getOp();
  Type element = getElementType(use.getBuffer());
  if (auto atomic = dyn_cast<AtomicOp>(op))
    return getNumber(getAtomicIdentity(atomic.getKind()), element);
  if (auto rmw = dyn_cast<RmwOp>(op))
    return getNumber(getAtomicIdentity(stringifyEnum(rmw.getKind())), element);
  if (auto gemm = dyn_cast<GemmOp>(op);
      gemm && use.operand == &gemm.getCMutable())
    return getNumber(Identity::Zero, element);
  if (auto accumulate = dyn_cast<AccumulateOp>(op))
    return getStateIdentity(
        *getReducer(accumulate),
        use.operand->getOperandNumber() -
            accumulate.getAccumulators().getBeginOperandIndex(),
        use.getBuffer());
  if (auto scan = dyn_cast<ScanOp>(op))
    return getCarryIdentity(scan, use.getBuffer());
  if (auto cumsum = dyn_cast<CumsumOp>(op))
    return getCarryIdentity(cumsum, use.getBuffer());
  std::optional<ReductionResult> result = ReductionResult::get(use);
  if (!result)
    return nullptr;
  TypedAttr nothing = getResultOfNothing(*result);
  if (nothing || !Merge::get(op).isAtomic)
    return nothing;
  SmallVector<StringRef> kinds =
      *getAtomicKinds(*result->reduction.reducer, result->output);
  return getNumber(getAtomicIdentity(kinds[result->number]), element);
}

//===----------------------------------------------------------------------===//
// A load, arithmetic, and a store
//===----------------------------------------------------------------------===//

static Identity getOperatorIdentity(OpOperand &old) {
  using namespace arith;
  Operation *op = old.getOwner();
  unsigned position = old.getOperandNumber();
  if (isa<AddFOp, AddIOp, OrIOp, XOrIOp, MaxUIOp>(op) ||
      (isa<SubFOp, SubIOp>(op) && position == 0) ||
      (isa<math::FmaOp>(op) && position == 2))
    return Identity::Zero;
  if (isa<MulFOp, MulIOp>(op))
    return Identity::One;
  if (isa<AndIOp, MinUIOp>(op))
    return Identity::AllOnes;
  if (isa<MaxNumFOp, MaximumFOp, MaxSIOp>(op))
    return Identity::Lowest;
  if (isa<MinNumFOp, MinimumFOp, MinSIOp>(op))
    return Identity::Highest;
  return isa<ExtFOp, TruncFOp, ExtSIOp, ExtUIOp, TruncIOp, SIToFPOp, UIToFPOp,
             FPToSIOp, FPToUIOp, IndexCastOp, IndexCastUIOp>(op)
             ? Identity::Any
             : Identity::None;
}

/// The value that would make a comparison hold of `old`, whatever the other is.
static Identity getSatisfyingExtreme(OpOperand &old) {
  StringRef name = TypeSwitch<Operation *, StringRef>(old.getOwner())
                       .Case<arith::CmpFOp, arith::CmpIOp>([](auto op) {
                         return stringifyEnum(op.getPredicate());
                       })
                       .Default(StringRef());
  bool isLess = name.ends_with("lt") || name.ends_with("le");
  if (!isLess && !name.ends_with("gt") && !name.ends_with("ge"))
    return Identity::None;
  return isLess == (old.getOperandNumber() == 0) ? Identity::Lowest
                                                 : Identity::Highest;
}

namespace {
/// Follows a loaded value to the stores that put it back.
class Tracer {
public:
  Tracer(ArrayRef<BufferUse> uses, size_t position, int hops)
      : load(uses[position]), later(uses.drop_front(position + 1)), hops(hops) {
  }

  Update run();

private:
  /// From global to shared memory, and on to a fragment.
  static constexpr int kMostHops = 2;

  struct Path {
    /// Of the operators so far.
    Identity identity = Identity::Any;
    bool isUnsigned = false;
    /// A select or a branch may drop the value.
    bool isConditional = false;
  };

  void reach(Value value, Path path);
  void follow(OpOperand &use, Path path);
  bool followComparison(OpOperand &old, Path path);
  /// For an old value that goes on in a buffer of the block's own.
  TypedAttr continueIn(Value buffer, Operation *writer) const;
  void noteReturn(Path path);
  bool storesBack(Operation *op) const;

  const BufferUse &load;
  ArrayRef<BufferUse> later;
  /// The buffers that the value has moved through.
  int hops;
  DenseSet<std::pair<Value, int>> seen;
  SmallVector<std::pair<Value, Path>> pending;
  std::optional<Identity> returned;
  TypedAttr elsewhere;
  bool isUnconditional = false;
};
} // namespace

void Tracer::reach(Value value, Path path) {
  if (seen.insert(
              {value, 2 * static_cast<int>(path.identity) + path.isConditional})
          .second)
    pending.emplace_back(value, path);
}

bool Tracer::storesBack(Operation *op) const {
  return llvm::any_of(later, [&](const BufferUse &use) {
    return use.getOp() == op && use.overwrites() && use.isSameElement(load);
  });
}

void Tracer::noteReturn(Path path) {
  returned = meet(returned.value_or(Identity::Any),
                  path.isUnsigned ? asUnsigned(path.identity) : path.identity);
  isUnconditional |= !path.isConditional;
}

/// `x if x > old else old`, and `if x > old: store x`, are maxima.
bool Tracer::followComparison(OpOperand &old, Path path) {
  Identity satisfying = getSatisfyingExtreme(old);
  if (satisfying == Identity::None)
    return false;
  Operation *compare = old.getOwner();
  if (auto integers = dyn_cast<arith::CmpIOp>(compare))
    path.isUnsigned |= stringifyEnum(integers.getPredicate()).starts_with("u");
  Value other = compare->getOperand(1 - old.getOperandNumber());
  auto takingOther = [&](bool ifTrue) {
    Path next = path;
    next.identity =
        meet(path.identity, ifTrue == (satisfying == Identity::Lowest)
                                ? Identity::Lowest
                                : Identity::Highest);
    return next;
  };

  bool isExtremum = false;
  for (Operation *user : compare->getUsers()) {
    for (bool ifTrue : {true, false}) {
      auto select = dyn_cast<arith::SelectOp>(user);
      if (select && isSameValue(other, select->getOperand(ifTrue ? 1 : 2))) {
        reach(select, takingOther(ifTrue));
        isExtremum = true;
      }
      if (!isa<scf::IfOp>(user))
        continue;
      for (Operation &op : user->getRegion(ifTrue ? 0 : 1).getOps()) {
        if (op.getNumOperands() == 0 || !isSameValue(other, op.getOperand(0)))
          continue;
        if (storesBack(&op))
          noteReturn(takingOther(ifTrue));
        else if (isa<scf::YieldOp>(op))
          reach(user->getResult(0), takingOther(ifTrue));
        isExtremum = true;
      }
    }
  }
  return isExtremum;
}

TypedAttr Tracer::continueIn(Value buffer, Operation *writer) const {
  if (hops == kMostHops || getScope(buffer) == Scope::Global ||
      llvm::none_of(later, std::mem_fn(&BufferUse::writes)))
    return nullptr;
  SmallVector<BufferUse, 0> uses = BufferUse::collect(getRoot(buffer));
  size_t position = uses.size();
  while (uses[position - 1].getOp() != writer)
    --position;
  TypedAttr first;
  for (; position < uses.size(); ++position) {
    if (!uses[position].reads)
      continue;
    TypedAttr identity = Tracer(uses, position, hops + 1).run().identity;
    if (!first && !identity)
      return nullptr;
    // Scaling the old value and then adding to it is no product.
    if (first && identity && identity != first)
      return nullptr;
    first = first ? first : identity;
    if (first != getNumber(Identity::One, first.getType()))
      break;
  }
  if (!first)
    return nullptr;
  Type from = getElementType(buffer), to = getElementType(load.getBuffer());
  for (Identity extreme : {Identity::Lowest, Identity::Highest})
    if (!isUnsigned(from) && first == getNumber(extreme, from))
      return getNumber(extreme, to);
  return evaluate(writer->getLoc(), [&](ImplicitLocOpBuilder &b) {
    return convertScalar(b, arith::ConstantOp::create(b, first), from, to);
  });
}

void Tracer::follow(OpOperand &use, Path path) {
  Operation *op = use.getOwner();
  unsigned position = use.getOperandNumber();
  if (isa<StoreOp, memref::StoreOp, FillOp>(op)) {
    unsigned value = isa<FillOp>(op) ? 1 : 0;
    if (position == value && storesBack(op))
      noteReturn(path);
    else if (position == value && path.identity == Identity::Any && !elsewhere)
      elsewhere = continueIn(op->getOperand(1 - value), op);
    return;
  }
  if (auto loop = dyn_cast<scf::ForOp>(op)) {
    if (BlockArgument carried = loop.getTiedLoopRegionIterArg(&use))
      reach(carried, path);
    return;
  }
  if (isa<scf::YieldOp>(op) && isa<scf::ForOp, scf::IfOp>(op->getParentOp())) {
    path.isConditional |= isa<scf::IfOp>(op->getParentOp());
    return reach(op->getParentOp()->getResult(position), path);
  }
  if (isa<arith::SelectOp>(op) && position != 0) {
    path.isConditional = true;
    return reach(op->getResult(0), path);
  }
  if (followComparison(use, path))
    return;
  path.isUnsigned |= isa<arith::ExtUIOp, arith::UIToFPOp>(op);
  path.identity = meet(path.identity, getOperatorIdentity(use));
  for (Value result : op->getResults())
    reach(result, path);
}

Update Tracer::run() {
  if (auto copy = dyn_cast<CopyOp>(load.getOp()))
    return {continueIn(copy.getDest(), copy)};
  if (!isa<LoadOp, memref::LoadOp>(load.getOp()))
    return {getOwnIdentity(load)};
  reach(load.getOp()->getResult(0), {});
  while (!pending.empty()) {
    auto [value, path] = pending.pop_back_val();
    for (OpOperand &use : value.getUses())
      follow(use, path);
  }
  if (!returned)
    return {elsewhere};
  return {getNumber(*returned, getElementType(load.getBuffer())),
          isUnconditional};
}

Update Update::find(ArrayRef<BufferUse> uses, size_t position) {
  return Tracer(uses, position, /*hops=*/0).run();
}
