//===- Addressing.cpp - From views and indices to flat offsets ------------===//

#include "Threads/Addressing.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/Matchers.h"
#include "tile/Analysis/LinearReader.h"
#include "tile/Analysis/Slices.h"
#include "tile/Dialect/Annotations.h"
#include "tile/Dialect/IndexAnalysis.h"
#include "tile/Dialect/InductionVar.h"

#include <numeric>

using namespace mlir;
using namespace mlir::tile;

Addressing::Addressing(func::FuncOp function) {
  SmallVector<memref::DimOp> dims;
  function.walk([&](memref::DimOp dim) { dims.push_back(dim); });

  auto b = OpBuilder::atBlockBegin(&function.front());
  llvm::StringMap<Value> named;
  for (BlockArgument argument : function.getArguments()) {
    auto type = dyn_cast<MemRefType>(argument.getType());
    if (type && type.isStrided() && isElementType(type.getElementType()) &&
        getScope(argument) == Scope::Global)
      readArgument(b, argument, named);
  }

  for (memref::DimOp dim : dims) {
    Value root = getRoot(dim.getSource());
    std::optional<int64_t> which = dim.getConstantIndex();
    if (!(arguments.contains(root) ||
          isa_and_nonnull<AllocOp, WorkspaceOp, TableOp>(
              root.getDefiningOp())) ||
        !which ||
        static_cast<size_t>(*which) >= getShape(dim.getSource()).size())
      continue;
    dim.replaceAllUsesWith(
        CodeBuilder(dim).index(getExtents(dim.getSource())[*which]));
    dim.erase();
  }
}

void Addressing::readArgument(OpBuilder &b, BlockArgument argument,
                              llvm::StringMap<Value> &named) {
  auto type = cast<MemRefType>(argument.getType());
  auto info = ArgumentInfo::get(argument);
  Location loc = argument.getLoc();
  Argument &entry = arguments[argument];
  entry.storage = StorageOp::create(b, loc, argument);
  // A kernel must get each pointer once.
  for (Operation *user : argument.getUsers())
    if (isa<StorageOp>(user) && user != entry.storage.getDefiningOp())
      user->getResult(0).replaceAllUsesWith(entry.storage);

  for (auto [dim, extent, name] : llvm::enumerate(type.getShape(), info.dims)) {
    if (!ShapedType::isDynamic(extent)) {
      entry.extents.push_back(b.getIndexAttr(extent));
      continue;
    }
    Value value = name.empty() ? nullptr : named.lookup(name);
    if (!value)
      value = named[name] = memref::DimOp::create(b, loc, argument, dim);
    entry.extents.push_back(value);
  }

  if (type.getLayout().isIdentity())
    return;
  auto metadata = memref::ExtractStridedMetadataOp::create(b, loc, argument);
  entry.strides = metadata.getConstifiedMixedStrides();
}

SmallVector<OpFoldResult> Addressing::getExtents(Value buffer) const {
  if (auto cast = buffer.getDefiningOp<memref::CastOp>())
    return getExtents(cast.getSource());
  if (auto view = buffer.getDefiningOp<memref::SubViewOp>()) {
    llvm::SmallBitVector dropped = view.getDroppedDims();
    SmallVector<OpFoldResult> extents;
    for (auto [dim, size] : llvm::enumerate(view.getMixedSizes()))
      if (!dropped[dim])
        extents.push_back(size);
    return extents;
  }
  if (auto view = buffer.getDefiningOp<StridedViewOp>())
    return view.getExtents();
  if (auto workspace = buffer.getDefiningOp<WorkspaceOp>())
    return {workspace.getCount()};
  if (auto argument = arguments.find(buffer); argument != arguments.end())
    return argument->second.extents;
  return getAsIndexOpFoldResult(buffer.getContext(), getShape(buffer));
}

llvm::SmallBitVector Addressing::getUnprovedDims(const Access &access) const {
  SmallVector<OpFoldResult> extents = getExtents(access.getBuffer());
  IndexAnalysis analysis;
  // A view of memory with a negative extent has no meaning.
  if (isInMemory(access.getBuffer()))
    for (OpFoldResult extent : extents)
      analysis.assumeNonNegative(extent);
  llvm::SmallBitVector unproved;
  for (auto [index, extent] : llvm::zip_equal(access.indices, extents))
    unproved.push_back(!analysis.isKnownInRange(index, extent));
  return unproved;
}

bool tile::isUnrolledAway(Value value) {
  return isArithmeticOn(value, [](Value source) {
    scf::ForOp loop = getLoopOfInductionVar(source);
    return loop && loop->hasAttrOfType<UnitAttr>(kUnrollAttr);
  });
}

namespace {
/// An index, as the sum of two.
struct Terms {
  Value varying;
  /// It is a constant once loops are unrolled.
  Value fixed;
};
} // namespace

static Terms splitTerms(CodeBuilder &b, Value index) {
  LinearForm form =
      LinearReader([](Value value) {
        return !value.getDefiningOp<arith::AddIOp>() || isUnrolledAway(value);
      }).read(index);
  Terms terms{b.index(0), b.index(form.constant)};
  for (auto [value, factor] : form.terms) {
    Value &sum = isUnrolledAway(value) ? terms.fixed : terms.varying;
    sum = b.add(sum, b.mul(value, factor));
  }
  return terms;
}

/// The fixed term is a multiple of `period`, a power of two.
static Terms splitPeriods(CodeBuilder &b, Value index, int64_t period) {
  auto [varying, fixed] = splitTerms(b, index);
  if (IndexAnalysis().getTrailingZeros(fixed) >=
      llvm::countr_zero<uint64_t>(period))
    return {varying, fixed};
  return {b.add(varying, b.wrap(fixed, b.index(period))),
          b.mul(b.divide(fixed, b.index(period)), period)};
}

/// The offset of an element of a swizzled tile, whose shape is `whole`. The
/// indices are into another `shape` of the same elements. The pattern repeats,
/// so whole periods pass by the xor and become a last term, which an
/// instruction takes for nothing.
static Value getSwizzledOffset(CodeBuilder &b, AllocOp root,
                               ArrayRef<int64_t> whole, Value start,
                               ArrayRef<int64_t> shape, ValueRange indices) {
  auto divide = [&](Value value, int64_t by) {
    return b.divide(value, b.index(by));
  };
  auto wrap = [&](Value value, int64_t at) {
    return b.wrap(value, b.index(at));
  };
  Value row = b.index(0), column = indices.back();
  for (auto [index, extent] : llvm::zip(indices.drop_back(), shape))
    row = b.add(b.mul(row, extent), index);
  int64_t pitch = whole.back();
  if (shape.back() != pitch) {
    Value position = b.add(b.mul(row, shape.back()), column);
    row = divide(position, pitch);
    column = wrap(position, pitch);
  }

  // Eight rows are told apart; those that share a 128-byte line already are.
  int64_t chunks = root.getSwizzleAttr().getInt() / kMaxAccessBytes;
  int64_t chunk = kMaxAccessBytes / getStorageBytes(root.getType());
  int64_t span = chunks * chunk;
  int64_t rows = ShapedType::getNumElements(whole.drop_back());
  Terms down = splitPeriods(b, row, kSwizzleRows);
  Terms along{column, b.index(0)};
  if (span != pitch) {
    along = splitPeriods(b, column, span);
    start = b.add(start, b.mul(divide(along.varying, span), rows * span));
    along.varying = wrap(along.varying, span);
  }
  Value mask =
      b.mul(wrap(divide(down.varying, kSwizzleRows / chunks), chunks), chunk);
  Value swizzled = b.add(b.add(start, b.mul(down.varying, span)),
                         b.createOrFold<arith::XOrIOp>(along.varying, mask));
  return b.add(swizzled,
               b.add(b.mul(down.fixed, span), b.mul(along.fixed, rows)));
}

Value Addressing::getOffset(CodeBuilder &b, Value buffer,
                            ValueRange indices) const {
  if (auto cast = buffer.getDefiningOp<memref::CastOp>())
    return getOffset(b, cast.getSource(), indices);
  if (auto view = buffer.getDefiningOp<memref::SubViewOp>()) {
    llvm::SmallBitVector dropped = view.getDroppedDims();
    auto next = indices.begin();
    SmallVector<Value> inSource;
    for (auto [dim, offset, step] :
         llvm::enumerate(view.getMixedOffsets(), view.getMixedStrides())) {
      inSource.push_back(b.index(offset));
      if (!dropped[dim])
        inSource.back() = b.add(inSource.back(), b.mul(*next++, b.index(step)));
    }
    return getOffset(b, view.getSource(), inSource);
  }
  auto root = getRoot(buffer).getDefiningOp<AllocOp>();
  bool isSwizzled = root && root.getSwizzle();
  auto slot = buffer.getDefiningOp<SlotOp>();
  auto view = buffer.getDefiningOp<StridedViewOp>();
  Value start = slot ? b.mul(slot.getNumber(), slot.getType().getNumElements())
                     : b.index(0);
  if (isSwizzled && !view)
    return getSwizzledOffset(b, root, slot ? getShape(slot) : getShape(root),
                             start, getShape(buffer), indices);

  SmallVector<OpFoldResult> strides = arguments.lookup(buffer).strides;
  Value offset = b.index(0);
  if (view) {
    strides = view.getStrides();
    offset = b.index(view.getOffset());
  }
  for (auto [dim, index, extent] : llvm::enumerate(indices, getExtents(buffer)))
    offset = strides.empty()
                 ? b.add(b.mul(offset, b.index(extent)), index)
                 : b.add(offset, b.mul(index, b.index(strides[dim])));
  if (!isSwizzled)
    return b.add(start, offset);
  return getSwizzledOffset(b, root, getShape(root), start,
                           ShapedType::getNumElements(getShape(root)), offset);
}

Value Addressing::getStorage(CodeBuilder &b, Value buffer) const {
  Value root = getRoot(buffer);
  return arguments.contains(root) ? arguments.at(root).storage
                                  : StorageOp::create(b, root);
}

/// An index that is within `extent` just where this one is, and that the trips
/// of an unrolled loop share: `3 * t` for `3 * t + j`, if `j` is below 3 and 3
/// divides the extent. One branch then guards them all.
static Value getStartOfRun(CodeBuilder &b, Value index, OpFoldResult extent) {
  constexpr int kFactorBits = 24;
  LinearForm form =
      LinearReader([](Value value) {
        return value.getDefiningOp<arith::IndexCastOp>() != nullptr;
      }).read(index);
  auto *step = llvm::find_if(form.terms, [](auto term) {
    return term.second == 1 && getLoopOfInductionVar(term.first) &&
           isUnrolledAway(term.first);
  });
  if (step == form.terms.end())
    return index;
  IndexAnalysis analysis;
  IndexFacts steps = analysis.get(step->first);
  form.terms.erase(step);

  auto getDivisor = [&](OpFoldResult value) {
    return int64_t{1} << std::min(analysis.getTrailingZeros(value),
                                  kFactorBits);
  };
  int64_t run = std::gcd(
      getConstantIntValue(extent).value_or(getDivisor(extent)), form.constant);
  for (auto [term, factor] : form.terms) {
    run = std::gcd(run, factor * getDivisor(term));
    IndexFacts facts = analysis.get(term);
    // Only a power of two still divides a sum that has wrapped.
    if (!isSmall(facts.getMin()) || !isSmall(facts.getMax()) ||
        !llvm::isInt<kFactorBits>(factor))
      run &= -run;
  }
  if (steps.getMin() < 0 || steps.getMax() >= run)
    return index;
  Value start = b.index(form.constant);
  for (auto [term, factor] : form.terms)
    start = b.add(start, b.mul(term, factor));
  return start;
}

Address Addressing::locate(CodeBuilder &b, Value buffer, ValueRange indices,
                           const llvm::SmallBitVector &unproved) const {
  Address address;
  address.storage = getStorage(b, buffer);
  SmallVector<OpFoldResult> extents = getExtents(buffer);
  for (int dim : unproved.set_bits())
    address.isInside =
        b.both(address.isInside,
               b.compare(arith::CmpIPredicate::ult,
                         getStartOfRun(b, indices[dim], extents[dim]),
                         b.index(extents[dim])));
  address.offset = getOffset(b, buffer, indices);
  return address;
}

/// Gives the old value, if it is used.
static Value emitAtomic(CodeBuilder &b, AtomicOp op, const Address &at) {
  Type element = getElementType(op.getBuffer());
  std::string name = op.getKind().str();
  if (name == "max" || name == "min")
    name += isa<FloatType>(element) ? "f" : isUnsigned(element) ? "u" : "s";
  AtomicKind kind = *symbolizeAtomicKind(name);
  Ordering ordering =
      op.getAcquire()   ? op.getRelease() ? Ordering::AcqRel : Ordering::Acquire
      : op.getRelease() ? Ordering::Release
                        : Ordering::Relaxed;
  if (element.isInteger() && getScope(at.storage) == Scope::Global) {
    if (kind == AtomicKind::Exchange && op->use_empty() && !op.getAcquire()) {
      AtomicStoreOp::create(b, ordering, op.getValue(), at.storage, at.offset);
      return nullptr;
    }
    if (kind == AtomicKind::Or && matchPattern(op.getValue(), m_Zero()) &&
        !op.getRelease())
      return AtomicLoadOp::create(b, op.getType(), ordering, at.storage,
                                  at.offset);
  }
  return RmwOp::create(b, op.getType(), kind, ordering, op.getValue(),
                       at.storage, at.offset);
}

void Addressing::lower(const Access &access,
                       const llvm::SmallBitVector &unproved,
                       Value guard) const {
  CodeBuilder b(access.op);
  Address at = locate(b, access.getBuffer(), access.indices, unproved);
  if (auto load = dyn_cast<LoadOp>(access.op)) {
    Value value = b.choose(
        at.isInside,
        [&] { return b.load(at.storage, at.offset, load.getType()); },
        getPad(b, load));
    load.replaceAllUsesWith(b.nameAfter(value, load));
  } else if (auto atomic = dyn_cast<AtomicOp>(access.op)) {
    Value runs = b.both(guard, at.isInside);
    auto update = [&] { return emitAtomic(b, atomic, at); };
    if (access.reads())
      atomic.replaceAllUsesWith(
          b.choose(runs, update, createScalar(b, atomic.getType(), 0)));
    else
      b.when(runs, update);
  } else {
    b.when(b.both(guard, at.isInside),
           [&] { b.store(access.op->getOperand(0), at.storage, at.offset); });
  }
  access.op->erase();
}

void tile::replaceWithRegister(const Access &access, Value registers, Value reg,
                               Value isInside) {
  CodeBuilder b(access.op);
  if (auto load = dyn_cast<LoadOp>(access.op)) {
    Value value = b.load(registers, reg, load.getType());
    value = selectState(b, isInside, {value}, {getPad(b, load)}).front();
    load.replaceAllUsesWith(b.nameAfter(value, load));
  } else {
    b.store(access.op->getOperand(0), registers, reg);
  }
  access.op->erase();
}

Value tile::getPad(CodeBuilder &b, LoadOp load) {
  return load.getPad() ? load.getPad() : createScalar(b, load.getType(), 0);
}
