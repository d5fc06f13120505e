//===- CodeBuilder.cpp - Builds index arithmetic and loops ----------------===//

#include "CodeBuilder.h"

#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"
#include "tile/Dialect/Annotations.h"

using namespace mlir;
using namespace mlir::tile;

CodeBuilder::CodeBuilder(Operation *op)
    : ImplicitLocOpBuilder(op->getLoc(), op),
      launch(isa<LaunchOp>(op) ? cast<LaunchOp>(op)
                               : op->getParentOfType<LaunchOp>()) {
  // A name for the op's own result would not suit everything built for it.
  if (auto named = dyn_cast<NameLoc>(op->getLoc()))
    setLoc(named.getChildLoc());
}

Value CodeBuilder::index(OpFoldResult value) {
  return getValueOrCreateConstantIndexOp(*this, getLoc(), value);
}

Value CodeBuilder::compare(arith::CmpIPredicate predicate, Value a, Value b) {
  Value result = createOrFold<arith::CmpIOp>(predicate, a, b);
  return matchPattern(result, m_One()) ? nullptr : result;
}

Value CodeBuilder::isZero(Value value) {
  return createOrFold<arith::CmpIOp>(arith::CmpIPredicate::eq, value, index(0));
}

Value CodeBuilder::negate(Value condition) {
  return createOrFold<arith::XOrIOp>(condition, integer(getI1Type(), 1));
}

Value CodeBuilder::integer(Type type, uint64_t bits) {
  APInt number = APInt(64, bits).trunc(type.getIntOrFloatBitWidth());
  return arith::ConstantOp::create(*this, getIntegerAttr(type, number));
}

Value CodeBuilder::resize(Value value, Type type) {
  Type from = value.getType();
  if (from == type)
    return value;
  if (from.isIndex() || type.isIndex())
    return createOrFold<arith::IndexCastUIOp>(type, value);
  return from.getIntOrFloatBitWidth() < type.getIntOrFloatBitWidth()
             ? createOrFold<arith::ExtUIOp>(type, value)
             : createOrFold<arith::TruncIOp>(type, value);
}

Value CodeBuilder::both(Value a, Value b) {
  if (!a || !b)
    return a ? a : b;
  return createOrFold<arith::AndIOp>(a, b);
}

Value CodeBuilder::either(Value a, Value b) {
  return a && b ? createOrFold<arith::OrIOp>(a, b) : nullptr;
}

Value CodeBuilder::evaluate(const Fields &fields, Value counter,
                            int64_t count) {
  Value sum = index(0);
  for (const Field &field : llvm::reverse(fields)) {
    if (field.weight == 0)
      continue;
    Value digit = divide(counter, index(field.unit));
    if (field.unit * field.radix < count)
      digit = wrap(digit, index(field.radix));
    sum = add(sum, mul(digit, field.weight));
  }
  return sum;
}

Value CodeBuilder::getThread() {
  Fields whole;
  whole.addDense(1, launch.getWarpCount() * kWarpSize);
  return evaluateOnThread(whole);
}

Value CodeBuilder::getRank() {
  Fields whole;
  whole.addDense(launch.getWarpCount() * kWarpSize, launch.getCluster());
  return evaluateOnThread(whole);
}

Value CodeBuilder::evaluateOnThread(const Fields &fields) {
  InsertionGuard guard(*this);
  if (getInsertionBlock() != launch.getBody())
    setInsertionPoint(launch.getBody()->findAncestorOpInBlock(
        *getInsertionBlock()->getParentOp()));
  int64_t threads = launch.getWarpCount() * kWarpSize;
  Value thread =
      gpu::ThreadIdOp::create(*this, gpu::Dimension::x, getIndexAttr(threads));
  Fields ofThread, ofRank;
  for (const Field &field : fields) {
    int64_t within = std::clamp<int64_t>(threads / field.unit, 1, field.radix);
    ofThread.add({field.unit, within, field.weight});
    ofRank.add({field.unit * within / threads, field.radix / within,
                field.weight * within});
  }
  Value sum = evaluate(ofThread, name(thread, "thread"), threads);
  if (ofRank.empty())
    return sum;
  int64_t blocks = launch.getCluster();
  Value rank = gpu::ClusterBlockIdOp::create(*this, gpu::Dimension::x,
                                             getIndexAttr(blocks));
  return add(evaluate(ofRank, name(rank, "rank"), blocks), sum);
}

Value CodeBuilder::isUserThread() {
  int64_t threads = launch.getThreads();
  if (threads % kWarpSize == 0)
    return nullptr;
  return compare(arith::CmpIPredicate::ult, getThread(), index(threads));
}

Value CodeBuilder::isFirstOf(const Fields &fields) {
  return fields.empty() ? nullptr : isZero(evaluateOnThread(fields));
}

State CodeBuilder::unroll(int64_t count, StringRef counter,
                          const State &initial,
                          function_ref<State(Value, const State &)> body) {
  if (count <= 1)
    return count == 1 ? body(index(0), initial) : initial;
  Value start = index(0);
  Value end = index(count);
  // The body is filled in afterwards, so that it can see the launch around it.
  auto loop =
      scf::ForOp::create(*this, start, end, index(1), initial,
                         [](OpBuilder &, Location, Value, ValueRange) {});
  loop->setAttr(kUnrollAttr, getUnitAttr());
  InsertionGuard guard(*this);
  setInsertionPointToEnd(loop.getBody());
  scf::YieldOp::create(*this, body(name(loop.getInductionVar(), counter),
                                   ValueRange(loop.getRegionIterArgs())));
  return loop.getResults();
}

void CodeBuilder::unroll(int64_t count, StringRef counter,
                         function_ref<void(Value)> body) {
  unroll(count, counter, {}, [&](Value trip, const State &) {
    body(trip);
    return State();
  });
}

void CodeBuilder::loop(Value count, int64_t step, StringRef counter,
                       function_ref<void(Value)> body, int64_t factor) {
  Value start = index(0);
  auto loop = scf::ForOp::create(*this, start, count, index(step));
  if (factor > 1)
    loop->setAttr(kUnrollAttr, getI64IntegerAttr(factor));
  InsertionGuard guard(*this);
  setInsertionPointToStart(loop.getBody());
  body(name(loop.getInductionVar(), counter));
}

State CodeBuilder::repeat(const State &initial,
                          function_ref<Value(const State &)> goesOn,
                          function_ref<State(const State &)> body) {
  ValueRange values = initial;
  auto loop = scf::WhileOp::create(*this, values.getTypes(), values);
  InsertionGuard guard(*this);
  auto enter = [&](Region &region) {
    Block *block = createBlock(&region, {}, values.getTypes(),
                               SmallVector<Location>(values.size(), getLoc()));
    return State(ValueRange(block->getArguments()));
  };
  State state = enter(loop.getBefore());
  scf::ConditionOp::create(*this, goesOn(state), state);
  scf::YieldOp::create(*this, body(enter(loop.getAfter())));
  return loop.getResults();
}

ParallelOp CodeBuilder::parallel(ArrayRef<OpFoldResult> extents,
                                 function_ref<void(ValueRange)> body) {
  auto loop = ParallelOp::create(*this, extents);
  InsertionGuard guard(*this);
  setInsertionPointToStart(loop.getBody());
  body(loop.getIndices());
  return loop;
}

ParallelOp CodeBuilder::parallel(ArrayRef<int64_t> shape,
                                 function_ref<void(ValueRange)> body) {
  return parallel(getAsIndexOpFoldResult(getContext(), shape), body);
}

void CodeBuilder::spread(int64_t count, function_ref<void(Value)> body) {
  int64_t warps = launch.getWarpCount(), threads = warps * kWarpSize;
  Layout layout({{llvm::divideCeilSigned(count, threads), 0, threads}},
                {{kWarpSize, 0, 1}}, {{warps, 0, kWarpSize}});
  parallel({getIndexAttr(count)}, [&](ValueRange at) {
    body(at.front());
  }).setLayoutAttr(LayoutAttr::get(getContext(), layout));
}

void CodeBuilder::when(Value condition, function_ref<void()> then,
                       function_ref<void()> otherwise) {
  if (!condition)
    return then();
  auto branch =
      scf::IfOp::create(*this, condition, static_cast<bool>(otherwise));
  InsertionGuard guard(*this);
  setInsertionPointToStart(branch.thenBlock());
  then();
  if (otherwise) {
    setInsertionPointToStart(branch.elseBlock());
    otherwise();
  }
}

Value CodeBuilder::choose(Value condition, function_ref<Value()> then,
                          Value otherwise) {
  if (!condition)
    return then();
  auto branch = scf::IfOp::create(*this, otherwise.getType(), condition,
                                  /*withElseRegion=*/true);
  InsertionGuard guard(*this);
  setInsertionPointToEnd(branch.thenBlock());
  scf::YieldOp::create(*this, then());
  setInsertionPointToEnd(branch.elseBlock());
  scf::YieldOp::create(*this, otherwise);
  return branch.getResult(0);
}

void CodeBuilder::step(function_ref<void()> body) {
  auto step = StepOp::create(*this, TypeRange(), /*varies=*/false);
  InsertionGuard guard(*this);
  createBlock(&step.getRegion());
  body();
  YieldOp::create(*this);
}

Value CodeBuilder::enterLaunch(Value blocks, int64_t threads) {
  launch = LaunchOp::create(*this, blocks, threads);
  LaunchOp::ensureTerminator(launch.getRegion(), *this, getLoc());
  setInsertionPoint(launch.getBody()->getTerminator());
  return name(launch.getBody()->addArgument(getIndexType(), getLoc()), "block");
}

Value CodeBuilder::load(Value storage, Value offset, Type elementType) {
  Value stored = memref::LoadOp::create(*this, storage, offset);
  return convertScalar(*this, stored, stored.getType(), elementType);
}

void CodeBuilder::store(Value value, Value storage, Value offset) {
  value = convertScalar(*this, value, value.getType(), getElementType(storage));
  memref::StoreOp::create(*this, value, storage, offset);
}

static llvm::Align getAlignment(VectorType type) {
  return llvm::Align(type.getNumElements() * getStorageBytes(type));
}

Value CodeBuilder::loadVector(Value storage, Value offset, int64_t width) {
  auto type = VectorType::get(width, getElementType(storage));
  return vector::LoadOp::create(*this, type, storage, offset,
                                /*nontemporal=*/false, getAlignment(type));
}

void CodeBuilder::storeVector(Value vector, Value storage, Value offset) {
  vector::StoreOp::create(*this, vector, storage, offset, /*nontemporal=*/false,
                          getAlignment(cast<VectorType>(vector.getType())));
}

Value CodeBuilder::read(Value buffer, ValueRange indices) {
  return LoadOp::create(*this, getValueType(buffer.getType()), buffer, indices,
                        /*pad=*/nullptr);
}

State CodeBuilder::readState(ValueRange buffers, ValueRange indices) {
  return llvm::map_to_vector<4>(
      buffers, [&](Value buffer) { return read(buffer, indices); });
}

void CodeBuilder::writeState(ValueRange state, ValueRange buffers,
                             ValueRange indices) {
  for (auto [part, buffer] : llvm::zip_equal(state, buffers))
    StoreOp::create(*this, part, buffer, indices);
}

void CodeBuilder::copy(Value from, Value to) {
  CopyOp::create(*this, from, ValueRange(), to, ValueRange(), /*pad=*/nullptr,
                 /*shape=*/nullptr);
}

void CodeBuilder::scanInPlace(StringRef kind, Value buffer, int dim) {
  ScanOp::create(*this, getStringAttr(kind), buffer, ValueRange(), ValueRange(),
                 ValueRange(), /*position=*/nullptr, ValueRange(),
                 getDenseI64ArrayAttr(dim), UnitAttr(), UnitAttr(), TypeAttr(),
                 UnitAttr(), IntegerAttr(), UnitAttr());
}

Value CodeBuilder::allocateFragment(ArrayRef<int64_t> shape, Type elementType,
                                    const Twine &name) {
  return AllocOp::create(*this, FragmentType::get(shape, elementType), name);
}

Value CodeBuilder::allocatePrivate(int64_t size, Type elementType,
                                   const Twine &name) {
  auto type = MemRefType::get(size, getStorageType(elementType), AffineMap(),
                              getMemorySpace(getContext(), Scope::Private));
  return AllocOp::create(*this, type, name);
}

Value CodeBuilder::allocateShared(ArrayRef<int64_t> shape, Type elementType,
                                  const Twine &name) {
  auto type = MemRefType::get(shape, elementType, AffineMap(),
                              getMemorySpace(getContext(), Scope::Shared));
  return AllocOp::create(*this, type, name);
}

Value CodeBuilder::allocateWorkspace(Value count, Type elementType, bool zeroed,
                                     const Twine &name) {
  auto type = MemRefType::get(ShapedType::kDynamic, elementType);
  return this->name(WorkspaceOp::create(*this, type, count, zeroed), name);
}

Value CodeBuilder::name(Value value, const Twine &name) {
  if (!isa<NameLoc>(value.getLoc()) && !matchPattern(value, m_Constant()))
    value.setLoc(NameLoc::get(getStringAttr(name), value.getLoc()));
  return value;
}

Value CodeBuilder::nameAfter(Value value, Value original) {
  auto named = dyn_cast<NameLoc>(original.getLoc());
  return named ? name(value, named.getName().strref()) : value;
}
