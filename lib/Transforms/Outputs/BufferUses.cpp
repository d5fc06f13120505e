//===- BufferUses.cpp - The reads and writes of one buffer ----------------===//

#include "Outputs/BufferUses.h"

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "tile/Analysis/LinearReader.h"
#include "tile/Dialect/Merge.h"
#include "llvm/ADT/TypeSwitch.h"

using namespace mlir;
using namespace mlir::tile;

static bool isIn(OpOperand &operand, OperandRange range) {
  return !range.empty() &&
         operand.getOperandNumber() - range.getBeginOperandIndex() <
             range.size();
}

/// The declared effects of a destination allow for every option.
static bool reads(OpOperand &operand) {
  Operation *op = operand.getOwner();
  bool mayRead = hasEffect<MemoryEffects::Read>(op, operand.get());
  return TypeSwitch<Operation *, bool>(op)
      .Case<ReduceOp, ReduceFinishOp>([&](auto op) {
        return !isIn(operand, op.getDests()) || !op.getClear() ||
               op.getAtomic();
      })
      .Case<ScanOp, CumsumOp>([&](auto op) {
        return !isIn(operand, op.getDests()) &&
               !isIn(operand, op.getCarryOut());
      })
      .Case([&](GemmOp op) {
        return &operand != &op.getCMutable() || !op.getClear();
      })
      .Case([&](CopyOp op) { return &operand == &op.getSourceMutable(); })
      .Case<LoadOp, memref::LoadOp>([](auto op) { return !op->use_empty(); })
      .Case<PrefetchOp, bufferization::MaterializeInDestinationOp>(
          [](auto) { return false; })
      .Default(mayRead);
}

static bool writes(OpOperand &operand) {
  Operation *op = operand.getOwner();
  return TypeSwitch<Operation *, bool>(op)
      .Case([&](ReduceOp op) { return isIn(operand, op.getDests()); })
      .Case([&](CopyOp op) { return &operand == &op.getDestMutable(); })
      .Default(hasEffect<MemoryEffects::Write>(op, operand.get()));
}

static void collectIn(Region &region, Value root,
                      SmallVectorImpl<BufferUse> &uses) {
  region.walk([&](Operation *op) {
    size_t first = uses.size();
    for (OpOperand &operand : op->getOpOperands()) {
      if (!isa<BaseMemRefType, FragmentType>(operand.get().getType()) ||
          getRoot(operand.get()) != root)
        continue;
      auto launch = dyn_cast<gpu::LaunchFuncOp>(op);
      if (!launch) {
        if (BufferUse use{&operand, reads(operand), writes(operand)};
            use.reads || use.writes)
          uses.push_back(use);
      } else if (auto kernel =
                     SymbolTable::lookupNearestSymbolFrom<gpu::GPUFuncOp>(
                         op, launch.getKernel())) {
        unsigned start = launch.getKernelOperands().getBeginOperandIndex();
        collectIn(kernel.getBody(),
                  kernel.getArgument(operand.getOperandNumber() - start), uses);
        first = uses.size();
      }
    }
    std::partition(uses.begin() + first, uses.end(),
                   std::mem_fn(&BufferUse::reads));
  });
}

SmallVector<BufferUse, 0> BufferUse::collect(Value root) {
  SmallVector<BufferUse, 0> uses;
  collectIn(*root.getParentRegion(), root, uses);
  return uses;
}

std::optional<ValueRange> BufferUse::getIndices() const {
  return TypeSwitch<Operation *, std::optional<ValueRange>>(getOp())
      .Case<LoadOp, StoreOp, AtomicOp, AccumulateOp, memref::LoadOp,
            memref::StoreOp>([](auto op) { return op.getIndices(); })
      .Default(std::nullopt);
}

bool BufferUse::isSameElement(const BufferUse &other) const {
  std::optional<ValueRange> ours = getIndices(), theirs = other.getIndices();
  return ours && theirs && isSameValue(getBuffer(), other.getBuffer()) &&
         llvm::equal(*ours, *theirs, isSameValue);
}

std::optional<ReductionResult> ReductionResult::get(const BufferUse &use) {
  Operation *root = use.getOp();
  if (auto finish = dyn_cast<ReduceFinishOp>(root))
    root = finish.getState().getDefiningOp();
  if (!Reduction::isRoot(root))
    return std::nullopt;
  Reduction reduction = Reduction::get(root);
  for (const Reduction::Output &output : reduction.outputs)
    if (output.op == use.getOp() && isIn(*use.operand, output.dests))
      return ReductionResult{reduction, output,
                             use.operand->getOperandNumber() -
                                 output.dests.getBeginOperandIndex()};
  return std::nullopt;
}

static bool loadsArgument(Operation *op) {
  return isa<LoadOp, memref::LoadOp>(op) &&
         isa<BlockArgument>(getRoot(op->getOperand(0)));
}

bool tile::isSameValue(Value a, Value b) {
  ValueNumbering numbering(loadsArgument);
  return a == b || numbering.getLeader(a) == numbering.getLeader(b);
}
