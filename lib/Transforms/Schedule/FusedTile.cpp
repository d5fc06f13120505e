//===- FusedTile.cpp - Computes a fusion's values on one tile -------------===//

#include "Schedule/FusedTile.h"

#include "Schedule/Dots.h"
#include "Schedule/Padding.h"
#include "Schedule/Prefetch.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/IRMapping.h"
#include "tile/Dialect/Annotations.h"

using namespace mlir;
using namespace mlir::tile;

/// The indices into a buffer that has extent 1 outside `dims`.
static SmallVector<Value> project(CodeBuilder &b, ValueRange indices,
                                  DimSet dims) {
  SmallVector<Value> projected;
  for (auto [dim, index] : llvm::enumerate(indices))
    projected.push_back(contains(dims, dim) ? index : b.index(0));
  return projected;
}

static DimSet getWideDims(ArrayRef<int64_t> shape) {
  DimSet dims = 0;
  for (auto [dim, extent] : llvm::enumerate(shape))
    dims |= extent > 1 ? getDimSet(dim) : 0;
  return dims;
}

FusedTile::FusedTile(CodeBuilder &b, const FusedProblem &problem,
                     ArrayRef<int64_t> shape)
    : b(b), problem(problem), shape(shape), origins(shape.size()),
      extents(shape.size()) {
  Value zero = b.index(0);
  for (int dim : llvm::seq(problem.getRank()))
    select(dim, zero);
  Block *body = FusionOp(problem.op).getBody();
  IRMapping mapping;
  for (BlockArgument index : body->getArguments())
    if (problem.getPlace(index) == kNoDim)
      mapping.map(index, zero);
  auto isKnown = [&](Value value) {
    return value.getParentBlock() != body || mapping.contains(value);
  };
  for (Operation &op : *body)
    if (op.getNumResults() > 0 && !isa<LocateOp, DotOp>(op) &&
        llvm::all_of(getUsedValues(&op), isKnown) &&
        !problem.getDims(op.getResult(0)) &&
        !problem.structure.getReducedDims(op.getResult(0)))
      emitOp(&op, SmallVector<Value>(shape.size(), zero), mapping);
  scalars = mapping.getValueMap();
}

void FusedTile::select(int dim, Value origin, bool isWhole) {
  origins[dim] = origin;
  OpFoldResult whole = problem.dims[dim].extent;
  int64_t length = getConstantIntValue(whole).value_or(0);
  if (isWhole || (length > 0 && length % shape[dim] == 0)) {
    extents[dim] = b.getIndexAttr(shape[dim]);
    return;
  }
  // With a lower bound too, masks are comparisons of 32 bits, and back ends
  // drop those that it settles.
  int64_t least = isZeroInteger(origin) ? problem.dims[dim].least : 0;
  extents[dim] = getAsOpFoldResult(
      b.min(b.max(b.sub(b.index(whole), origin), b.index(least)),
            b.index(shape[dim])));
}

void FusedTile::narrow(int dim, Value start, int64_t length) {
  origins[dim] = b.add(origins[dim], start);
  shape[dim] = length;
  extents[dim] = getAsOpFoldResult(
      b.min(b.sub(b.index(extents[dim]), start), b.index(length)));
}

void FusedTile::enterSlots(int64_t length, Value origin, OpFoldResult extent) {
  int slot = llvm::countr_zero(problem.slots);
  shape[llvm::countr_zero(problem.row)] = 1;
  shape[slot] = length;
  origins[slot] = origin;
  extents[slot] = extent;
}

SmallVector<int64_t> FusedTile::getShape(DimSet dims) const {
  SmallVector<int64_t> projected;
  for (auto [dim, extent] : llvm::enumerate(shape))
    projected.push_back(contains(dims, dim) ? extent : 1);
  return projected;
}

Value FusedTile::allocate(DimSet dims, Type element, const Twine &name) {
  return b.allocateFragment(getShape(dims), element, name);
}

Value FusedTile::provide(Value value, const Twine &name) {
  DimSet dims = problem.getDims(value);
  if (getSlot(value.getDefiningOp()))
    dims |= problem.all & ~problem.row;
  return fragments[value] = allocate(dims, value.getType(), name);
}

Value FusedTile::compute(Value value, DimSet dims) {
  return compute({{value, dims, value.getType(), "values"}}).front();
}

void FusedTile::forEachElement(
    ValueRange values, function_ref<void(ValueRange, Value, ValueRange)> body) {
  SmallVector<Value> held =
      compute(llvm::map_to_vector<2>(values, [&](Value value) {
        return Request{value, problem.all, value.getType(), "values"};
      }));
  int row = llvm::countr_zero(problem.row);
  b.parallel(shape, [&](ValueRange at) {
    Value isInside = isConstantIntValue(extents[row], shape[row])
                         ? nullptr
                         : b.compare(arith::CmpIPredicate::slt, at[row],
                                     b.index(extents[row]));
    b.when(isInside, [&] {
      body(at, b.add(origins[row], at[row]),
           llvm::map_to_vector(held, [&](Value it) { return b.read(it, at); }));
    });
  });
}

SmallVector<Operation *> FusedTile::getPending(ValueRange values) const {
  return getSlice(problem.op, values, [&](Value value) {
    return scalars.contains(value) || fragments.contains(value);
  });
}

bool FusedTile::isWholeLoad(Operation *op) const {
  const auto *found = problem.operands.find(op);
  return found != problem.operands.end() && found->second.dims == problem.all;
}

Value FusedTile::view(const FusedProblem::Operand &operand) {
  Value offset = b.index(operand.offset);
  SmallVector<OpFoldResult> sizes, strides;
  for (auto [dim, stride] : llvm::enumerate(operand.strides)) {
    offset = b.add(b.mul(origins[dim], b.index(stride)), offset);
    sizes.push_back(contains(operand.dims, dim) ? extents[dim]
                                                : b.getIndexAttr(1));
    // A stride that is never taken must not spoil the alignment.
    bool isUnit = !contains(operand.dims, dim) || shape[dim] == 1;
    strides.push_back(isUnit ? b.getIndexAttr(kMaxAccessBytes) : stride);
  }
  return StridedViewOp::create(b, operand.root, getAsOpFoldResult(offset),
                               sizes, strides);
}

void FusedTile::load(ValueRange values) {
  // Products come first, while their accumulators have the registers.
  for (Operation *op : getPending(values))
    if (auto dot = dyn_cast<DotOp>(op))
      fragments[dot] =
          emitDot(b, problem, dot,
                  Schedule::read(
                      problem.op->getAttrOfType<ScheduleAttr>(kScheduleAttr)),
                  getShape(problem.getDims(dot)), origins);
  for (Operation *op : getPending(values)) {
    if (!isWholeLoad(op))
      continue;
    const FusedProblem::Operand &operand = problem.operands.find(op)->second;
    Value fragment = allocate(operand.dims, getElementType(operand.root),
                              getBufferName(operand.root) + "_tile");
    double pad = choosePad(problem, op);
    CopyOp::create(
        b, view(operand), SmallVector<Value>(shape.size(), b.index(0)),
        fragment, ValueRange(),
        pad == 0 ? nullptr : createScalar(b, op->getResult(0).getType(), pad),
        /*shape=*/nullptr);
    fragments[op->getResult(0)] = fragment;
  }
}

void FusedTile::prefetch(ValueRange values, DimSet moved) {
  for (Operation *op : getPending(values)) {
    const auto *found = problem.operands.find(op);
    if (found != problem.operands.end() &&
        (found->second.dims == problem.all || (found->second.dims & moved)))
      prefetchLines(b, view(found->second).getDefiningOp<StridedViewOp>());
  }
}

void FusedTile::hoist(ValueRange values, DimSet dims) { prepare(values, dims); }

/// Emits what cannot be, or should not be, in the loop that computes `values`.
/// It leaves out what changes along `skipped`.
void FusedTile::prepare(ValueRange values, DimSet skipped) {
  DimSet wide = getWideDims(shape) | skipped;
  SmallVector<Operation *> pending = getPending(values);
  DenseSet<Operation *> isPending(llvm::from_range, pending);
  DenseSet<Value> costly;
  for (Operation *op : pending) {
    Value value = op->getResult(0);
    DimSet dims = problem.getDims(value);
    if (dims & skipped || fragments.contains(value))
      continue;
    if (isa<PrefixOp>(op)) {
      scan({op});
      continue;
    }
    if (auto locating = dyn_cast<LocateOp>(op)) {
      locate(locating);
      continue;
    }
    bool isGather = isa<LoadOp>(op) && !problem.operands.contains(op);
    // In the loop, it would be a masked load for each element.
    bool isOfRow = isa<LoadOp>(op) && !contains(dims, problem.getRank() - 1);
    if (!isGather && !isOfRow && !isa<math::MathDialect>(op->getDialect()) &&
        !isa<arith::DivFOp, arith::RemFOp, CheckedOp>(op) &&
        llvm::none_of(op->getOperands(),
                      [&](Value it) { return costly.contains(it); }))
      continue;
    auto isWider = [&](Operation *user) {
      return isPending.contains(user) &&
             (problem.getDims(user->getResult(0)) & wide & ~dims);
    };
    if (!value.getType().isIndex() && llvm::any_of(op->getUsers(), isWider))
      compute({{value, dims, value.getType(), "factor"}});
    else
      costly.insert(value);
  }
}

SmallVector<Value> FusedTile::compute(ArrayRef<Request> requests) {
  auto values = llvm::map_to_vector(requests, std::mem_fn(&Request::value));
  load(values);
  prepare(values, /*skipped=*/0);

  SmallVector<Value> results(requests.size());
  for (auto [request, result] : llvm::zip_equal(requests, results)) {
    Value held = fragments.lookup(request.value);
    if (held && getElementType(held) == request.element &&
        tile::getShape(held) == ArrayRef(getShape(request.dims)))
      result = held;
  }
  // One loop serves all requests of one shape.
  for (auto [first, leader] : llvm::enumerate(requests)) {
    SmallVector<Request, 2> batch;
    SmallVector<Value> targets;
    for (size_t index : llvm::seq(first, requests.size())) {
      const Request &request = requests[index];
      if (results[index] || getShape(request.dims) != getShape(leader.dims))
        continue;
      const auto *twin = llvm::find_if(batch, [&](const Request &it) {
        return it.value == request.value && it.element == request.element;
      });
      if (twin == batch.end()) {
        batch.push_back(request);
        targets.push_back(
            allocate(request.dims, request.element, request.name));
        results[index] = targets.back();
      } else {
        results[index] = targets[twin - batch.begin()];
      }
    }
    if (!batch.empty())
      emitLoop(batch, targets);
  }
  return results;
}

void FusedTile::emitLoop(ArrayRef<Request> requests, ValueRange targets) {
  auto values = llvm::map_to_vector(requests, std::mem_fn(&Request::value));
  SmallVector<int64_t> bounds = getShape(requests.front().dims);
  b.parallel(bounds, [&](ValueRange at) {
    IRMapping mapping;
    auto bind = [&](Value value) {
      auto index = dyn_cast<BlockArgument>(value);
      if (mapping.contains(value))
        return;
      if (Value scalar = scalars.lookup(value))
        mapping.map(value, scalar);
      else if (Value held = fragments.lookup(value))
        mapping.map(
            value,
            LoadOp::create(b, value.getType(), held,
                           project(b, at, getWideDims(tile::getShape(held))),
                           /*pad=*/nullptr));
      else if (index && index.getOwner()->getParentOp() == problem.op)
        mapping.map(value, b.add(origins[problem.getPlace(index)],
                                 at[problem.getPlace(index)]));
    };
    for (Operation *op : getPending(values)) {
      if (!problem.operands.contains(op))
        llvm::for_each(getUsedValues(op), bind);
      emitOp(op, at, mapping);
    }
    for (auto [value, target] : llvm::zip_equal(values, targets)) {
      bind(value);
      StoreOp::create(b, mapping.lookupOrDefault(value), target, at);
    }
  });
  for (auto [value, target] : llvm::zip_equal(values, targets))
    if (getShape(problem.getDims(value)) == bounds)
      fragments.try_emplace(value, target);
}

void FusedTile::emitOp(Operation *op, ValueRange indices, IRMapping &mapping) {
  assert(!runsAlongDims(op) && "folds come before what uses them");
  if (auto check = dyn_cast<CheckedOp>(op))
    return emitCheck(check, indices, mapping);
  if (op->getNumRegions() > 0)
    return emitControlFlow(op, indices, mapping);
  const auto *found = problem.operands.find(op);
  if (found == problem.operands.end()) {
    b.clone(*op, mapping);
    return;
  }
  const FusedProblem::Operand &operand = found->second;
  Value buffer;
  {
    OpBuilder::InsertionGuard guard(b);
    if (auto loop = dyn_cast<ParallelOp>(b.getInsertionBlock()->getParentOp()))
      b.setInsertionPoint(loop);
    buffer = view(operand);
  }
  mapping.map(op->getResult(0),
              LoadOp::create(b, op->getResult(0).getType(), buffer,
                             project(b, indices, operand.dims), nullptr));
}

Value FusedTile::isInside(Operation *op, ValueRange indices) {
  Value holds;
  for (int dim : listDims(problem.getDims(op->getResult(0))))
    if (!isConstantIntValue(extents[dim], shape[dim]))
      holds = b.both(holds, b.compare(arith::CmpIPredicate::slt, indices[dim],
                                      b.index(extents[dim])));
  return holds;
}

/// A loop might never end on what lies past an edge.
void FusedTile::emitControlFlow(Operation *op, ValueRange indices,
                                IRMapping &mapping) {
  Value condition = isInside(op, indices);
  if (!condition) {
    b.clone(*op, mapping);
    return;
  }
  auto branch = scf::IfOp::create(
      b, condition,
      [&](OpBuilder &, Location) {
        scf::YieldOp::create(b, b.clone(*op, mapping)->getResults());
      },
      [&](OpBuilder &, Location) {
        scf::YieldOp::create(
            b, llvm::map_to_vector(op->getResultTypes(), [&](Type type) {
              return createScalar(b, type, 0);
            }));
      });
  mapping.map(op->getResults(), branch.getResults());
}

void FusedTile::emitCheck(CheckedOp op, ValueRange indices,
                          IRMapping &mapping) {
  b.when(isInside(op, indices), [&] {
    AssertOp::create(b, op.getLoc(), mapping.lookupOrDefault(op.getCondition()),
                     op.getMessageAttr());
  });
  mapping.map(op.getResult(), mapping.lookupOrDefault(op.getValue()));
}

void FusedTile::store(ArrayRef<StoreOp> stores) {
  auto requests = llvm::map_to_vector<2>(stores, [&](StoreOp store) {
    return Request{store.getValue(), problem.getDomain(store),
                   getElementType(store.getBuffer()),
                   getBufferName(store.getBuffer()) + "_tile"};
  });
  for (auto [store, fragment] : llvm::zip_equal(stores, compute(requests))) {
    const FusedProblem::Operand &operand = problem.operands.find(store)->second;
    SmallVector<Value> corner(shape.size(), b.index(0));
    Value dest;
    if (problem.dots.empty() || operand.dims != problem.all) {
      dest = view(operand);
    } else {
      // TMA takes a view that the host knows.
      dest = StridedViewOp::create(
          b, operand.root, operand.offset,
          llvm::map_to_vector(problem.dims,
                              std::mem_fn(&FusedProblem::Dim::extent)),
          operand.strides);
      corner = llvm::map_to_vector(
          origins, [&](Value origin) { return b.max(origin, b.index(0)); });
    }
    CopyOp::create(b, fragment, ValueRange(), dest, corner, /*pad=*/nullptr,
                   /*shape=*/nullptr);
  }
}
