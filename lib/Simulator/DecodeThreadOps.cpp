//===- DecodeThreadOps.cpp - Decodes the ops of ThreadOps.td --------------===//

#include "DecodeThreadOps.h"

#include "Arithmetic.h"
#include "Matrices.h"
#include "tile/Dialect/Annotations.h"
#include "tile/Dialect/Ops.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::tile;
using namespace mlir::tile::sim;

template <typename Op>
static void emitAtomic(ProgramBuilder &b, Op op, Instruction instruction) {
  using enum Ordering;
  instruction.acquires =
      llvm::is_contained({Acquire, AcqRel}, op.getOrdering());
  instruction.releases =
      llvm::is_contained({Release, AcqRel}, op.getOrdering());
  // An update whose result is unused may become `red`, which is not a read.
  instruction.observes = !op->use_empty();
  b.emitSynchronizing(op, instruction);
}

static void decode(ProgramBuilder &b, RmwOp op) {
  Instruction update = b.getStore(Opcode::AtomicUpdate, op);
  update.result = b.define(op.getResult());
  update.resultWidth = getWidth(op.getType());
  update.operands[2] = b.allocate(1);
  update.exchanges = op.getKind() == AtomicKind::Exchange;
  update.combine = getCombiner(op.getKind(), op.getType(),
                               getScope(op.getBuffer()) == Scope::Global);
  emitAtomic(b, op, update);
}

static void decode(ProgramBuilder &b, AtomicLoadOp op) {
  emitAtomic(b, op, b.getLoad(Opcode::AtomicLoad, op));
}

static void decode(ProgramBuilder &b, AtomicStoreOp op) {
  emitAtomic(b, op, b.getStore(Opcode::AtomicStore, op));
}

static void decode(ProgramBuilder &b, FenceOp op) {
  b.emitSynchronizing(op, {.opcode = Opcode::Fence});
}

static void decode(ProgramBuilder &b, PrefetchOp op) {
  b.emit(op, b.getAccess(Opcode::Prefetch, op.getBuffer(), op.getOffset()));
}

static void decode(ProgramBuilder &b, AssertOp op) {
  b.emit(op,
         {.opcode = Opcode::Assert, .operands = {b.getSlot(op.getCondition())}},
         op.getMessage());
}

static void decode(ProgramBuilder &b, AsyncCopyOp op) {
  Value valid = op.getValid();
  Instruction read =
      b.getAccess(Opcode::AsyncRead, op.getSource(), op.getSourceOffset());
  Instruction write =
      b.getAccess(Opcode::AsyncWrite, op.getDest(), op.getDestOffset());
  read.count = write.count = op.getCount();
  read.result = write.operands[1] = b.allocate(op.getCount());
  read.operands[1] = valid ? b.getSlot(valid) : b.constant(op.getCount());
  read.operandWidth = valid ? getWidth(valid.getType()) : 64;
  read.bytes = read.alignment = op.getBytes();
  b.emit(op, read);
  b.emit(op, write);
}

static void decode(ProgramBuilder &b, AsyncCommitOp op) {
  b.emit(op, {.opcode = Opcode::AsyncCommit});
}

static void decode(ProgramBuilder &b, AsyncWaitOp op) {
  b.emit(op, {.opcode = Opcode::AsyncWait, .count = uint32_t(op.getPending())});
}

static void decode(ProgramBuilder &b, LdMatrixOp op) {
  unsigned matrices = getSlotCount(op.getType()) / 2;
  Instruction rows =
      b.getAccess(Opcode::LoadRows, op.getBuffer(), op.getOffset());
  rows.count = kMatrixSide;
  rows.result = b.allocate(kMatrixSide);
  rows.target = matrices * kMatrixSide;
  b.emit(op, {.opcode = Opcode::Converge});
  b.emit(op, rows);
  b.emit(op, {.opcode = Opcode::Compute,
              .result = b.define(op.getResult()),
              .operands = {rows.result},
              .count = matrices,
              .evaluate = getMatrixSpreader(op.getTransposed())});
}

static void decode(ProgramBuilder &b, MmaOp op) {
  b.emit(op, {.opcode = Opcode::Converge});
  b.compute(op, getMatrixProduct(op.getA().getType().getElementType()),
            b.define(op.getResult()), 32,
            {b.getSlot(op.getA()), b.getSlot(op.getB()), b.getSlot(op.getC())},
            16);
}

static void decode(ProgramBuilder &b, ClusterArriveOp op) {
  b.emit(op, {.opcode = Opcode::Converge});
  b.emitSynchronizing(
      op, {.opcode = Opcode::ClusterArrive, .releases = !op.getRelaxed()});
}

static void decode(ProgramBuilder &b, ClusterWaitOp op) {
  b.emit(op, {.opcode = Opcode::Converge});
  b.emitSynchronizing(op, {.opcode = Opcode::ClusterWait});
}

template <typename Op>
static void emitAtRank(ProgramBuilder &b, Op op, Instruction instruction) {
  instruction.operands[2] = b.getSlot(op.getRank());
  b.emitSynchronizing(op, instruction);
}

static void decode(ProgramBuilder &b, ClusterStoreOp op) {
  emitAtRank(b, op, b.getStore(Opcode::ClusterStore, op));
}

static void decode(ProgramBuilder &b, ClusterSendOp op) {
  emitAtRank(b, op, b.getStore(Opcode::ClusterSend, op));
  Type type = op.getValue().getType();
  Instruction signal =
      b.getAccess(Opcode::Signal, op.getBarriers(), op.getBarrier());
  signal.bytes = getSlotCount(type) * getWidth(type) / 8;
  emitAtRank(b, op, signal);
}

static void decode(ProgramBuilder &b, MBarrierInitOp op) {
  Instruction init =
      b.getAccess(Opcode::MBarrierInit, op.getBuffer(), op.getOffset());
  // Nothing can read what it stores, so any slot will do.
  init.operands[1] = Program::kThreadIdSlot;
  init.bytes = op.getBytes().value_or(0);
  init.target = op.getArrivals();
  if (op.getBytes())
    b.emitSynchronizing(op, init);
  else
    b.emit(op, init);
}

static void decode(ProgramBuilder &b, MBarrierArriveOp op) {
  Instruction arrival =
      b.getAccess(Opcode::MBarrierArrive, op.getBuffer(), op.getOffset());
  arrival.bytes = op.getBytes().value_or(0);
  if (!op.getBytes())
    b.emit(op, {.opcode = Opcode::Converge});
  b.emit(op, arrival);
}

static void decode(ProgramBuilder &b, MBarrierWaitOp op) {
  Instruction wait =
      b.getAccess(Opcode::MBarrierWait, op.getBuffer(), op.getOffset());
  wait.operands[1] = op.getPhase() ? b.getSlot(op.getPhase()) : b.constant(0);
  b.emit(op, wait);
}

static void emitForWarp(ProgramBuilder &b, Operation *op,
                        Instruction instruction) {
  b.emit(op, {.opcode = Opcode::Converge});
  b.emit(op, instruction);
}

static void decode(ProgramBuilder &b, WgmmaOp op) {
  auto describe = [&](Value buffer, Value offset, uint64_t swizzle,
                      std::optional<uint64_t> panel) {
    Instruction access = b.getAccess(Opcode::Load, buffer, offset);
    return WgmmaOperand{access.operands[0], access.buffer, uint32_t(swizzle),
                        uint32_t(panel.value_or(0))};
  };
  Instruction sums = b.getAccess(Opcode::Wgmma, op.getC(), op.getCOffset());
  sums.count = op.getColumns() / 2;
  sums.alignment = sizeof(float);
  std::vector<Wgmma> &products = b.useAsyncProxy().products;
  sums.target = products.size();
  products.push_back(
      {op.getAOffset() ? describe(op.getA(), op.getAOffset(), *op.getASwizzle(),
                                  op.getAPanel())
                       : WgmmaOperand{b.getSlot(op.getA())},
       describe(op.getB(), op.getBOffset(), op.getBSwizzle(), op.getBPanel()),
       getElementType(op.getB()).isBF16(), op.getClear()});
  emitForWarp(b, op, sums);
}

static void decode(ProgramBuilder &b, WgmmaFenceOp op) {
  emitForWarp(b, op, {.opcode = Opcode::WgmmaFence});
}

static void decode(ProgramBuilder &b, WgmmaWaitOp op) {
  b.useAsyncProxy();
  emitForWarp(
      b, op,
      {.opcode = Opcode::WgmmaWait, .buffer = b.getBuffer(op.getBuffer())});
}

static void decode(ProgramBuilder &b, ProxyFenceOp op) {
  emitForWarp(b, op, {.opcode = Opcode::ProxyFence});
}

static void decode(ProgramBuilder &b, PartialBarrierOp op) {
  emitForWarp(b, op,
              {.opcode = Opcode::Barrier, .count = uint32_t(op.getThreads())});
}

static void decode(ProgramBuilder &b, SetRegistersOp op) {
  b.emit(op, {.opcode = Opcode::Converge});
}

template <typename Op>
static TensorCopy &emitTensorCopy(ProgramBuilder &b, Op op, Opcode opcode) {
  TensorMapType map = op.getMap().getType();
  std::vector<TensorCopy> &copies = b.useAsyncProxy().tensorCopies;
  Instruction box = b.getAccess(opcode, op.getBuffer(), op.getOffset());
  box.count = ShapedType::getNumElements(map.getBox());
  box.alignment = kMaxAccessBytes;
  box.target = copies.size();

  TensorCopy &copy = copies.emplace_back();
  copy.map = cast<BlockArgument>(op.getMap()).getArgNumber();
  for (Value coordinate : op.getCoordinates())
    copy.coordinates.push_back(b.getSlot(coordinate));
  copy.box = map.getBox();
  copy.swizzle = map.getSwizzle();
  auto count =
      uint32_t(kMaxAccessBytes / getStorageBytes(map.getElementType()));
  Slot data = b.allocate(count);
  copy.array = {.opcode =
                    opcode == Opcode::TensorLoad ? Opcode::Load : Opcode::Store,
                .index = b.emit(op, box),
                .result = data,
                .operands = {b.allocate(1), data},
                .count = count,
                .buffer = b.getBuffer(op.getArray()),
                .alignment = kMaxAccessBytes};
  return copy;
}

static void decode(ProgramBuilder &b, TensorLoadOp op) {
  TensorCopy &copy = emitTensorCopy(b, op, Opcode::TensorLoad);
  copy.barrier = b.getAccess(Opcode::Signal, op.getBarriers(), op.getBarrier());
  copy.barrier.index = copy.array.index;
}

static void decode(ProgramBuilder &b, TensorStoreOp op) {
  emitTensorCopy(b, op, Opcode::TensorStore);
}

static void decode(ProgramBuilder &b, TensorWaitOp op) {
  b.emit(op, {.opcode = Opcode::TensorWait});
}

bool sim::decodeThreadOp(ProgramBuilder &builder, Operation *op) {
  return TypeSwitch<Operation *, bool>(op)
      .Case<RmwOp, AtomicLoadOp, AtomicStoreOp, FenceOp, PrefetchOp, AssertOp,
            ClusterArriveOp, ClusterWaitOp, ClusterStoreOp, ClusterSendOp,
            MBarrierInitOp, MBarrierWaitOp, AsyncCopyOp, AsyncCommitOp,
            AsyncWaitOp, LdMatrixOp, MmaOp, MBarrierArriveOp, WgmmaOp,
            WgmmaFenceOp, WgmmaWaitOp, ProxyFenceOp, PartialBarrierOp,
            SetRegistersOp, TensorLoadOp, TensorStoreOp, TensorWaitOp>(
          [&](auto known) {
            decode(builder, known);
            return true;
          })
      .Default(false);
}
