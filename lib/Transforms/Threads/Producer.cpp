//===- Producer.cpp - Adds the warpgroup of a producer --------------------===//

#include "Threads/Producer.h"

#include "CodeBuilder.h"
#include "Schedule/Device.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "tile/Dialect/Annotations.h"
#include "tile/Layout/Mma.h"

using namespace mlir;
using namespace mlir::tile;

/// Threads get their registers in eights.
static constexpr int64_t kRegisterUnit = 8;
static constexpr int64_t kLeastProducerRegisters = 24;
static constexpr int64_t kMostConsumerRegisters = 232;
/// What a thread needs besides the operands of its products.
static constexpr int64_t kSpareRegisters = 64;
/// The driver keeps this much shared memory for each block.
static constexpr int64_t kReservedSharedBytes = 1024;

namespace {
/// The registers of each thread, with so many blocks on a multiprocessor.
struct Registers {
  Registers(int64_t consumers, int64_t blocks) {
    auto roundDown = [](int64_t count) {
      return count / kRegisterUnit * kRegisterUnit;
    };
    int64_t threads = consumers + kWarpgroupThreads;
    atStart = roundDown(kRegisters / (threads * blocks));
    int64_t all = atStart * threads;
    consumer =
        std::min(roundDown((all - kLeastProducerRegisters * kWarpgroupThreads) /
                           consumers),
                 kMostConsumerRegisters);
    producer = roundDown((all - consumer * consumers) / kWarpgroupThreads);
  }

  int64_t atStart, consumer, producer;
};
} // namespace

static int64_t countWantedRegisters(LaunchOp launch) {
  SetVector<Value> buffers;
  launch.walk([&](Operation *op) {
    if (isa<WgmmaFenceOp, WgmmaWaitOp>(op))
      buffers.insert_range(op->getOperands());
  });
  int64_t count = kSpareRegisters;
  for (Value buffer : buffers)
    count += getAllocatedBytes(buffer) / kWordBytes;
  return count;
}

int64_t tile::limitResidentBlocks(LaunchOp launch, int64_t threads,
                                  int64_t blocks) {
  launch.walk([&](WgmmaOp op) {
    blocks = std::min(
        blocks, countMostWgmmaThreads(op.getColumnsAttr().getInt()) / threads);
  });
  return std::max<int64_t>(blocks, 1);
}

/// As many as fit with the registers that they want, and at least one.
static int64_t countResidentBlocks(LaunchOp launch, int64_t sharedBytes) {
  auto consumers = static_cast<int64_t>(launch.getThreads());
  int64_t wanted = countWantedRegisters(launch);
  int64_t blocks = std::min(
      (Architecture::of(launch).maxSharedBytes + kReservedSharedBytes) /
          (sharedBytes + kReservedSharedBytes),
      kRegisters / (consumers * wanted));
  while (blocks > 1 && Registers(consumers, blocks).consumer < wanted)
    --blocks;
  return limitResidentBlocks(launch, consumers + kWarpgroupThreads, blocks);
}

/// The barriers of the launch's own threads leave the producer out.
static void narrowBarriers(LaunchOp launch) {
  launch.walk([&](gpu::BarrierOp barrier) {
    OpBuilder b(barrier);
    PartialBarrierOp::create(b, barrier.getLoc(), launch.getThreads());
    barrier.erase();
  });
}

int64_t tile::forkProducer(LaunchOp launch, int64_t sharedBytes) {
  int64_t consumers = launch.getWarpCount() * kWarpSize;
  auto producers = launch.getOps<ProducerOp>();
  if (producers.empty())
    return consumers;
  ProducerOp producer = *producers.begin();
  narrowBarriers(launch);
  CodeBuilder b(producer);
  int64_t blocks = countResidentBlocks(launch, sharedBytes);
  launch->setAttr(kResidentBlocksAttr, b.getI64IntegerAttr(blocks));
  Registers registers(consumers, blocks);
  bool trades = registers.atStart < registers.consumer;

  auto moveHere = [&](Block::iterator first, Block *from) {
    b.getInsertionBlock()->getOperations().splice(b.getInsertionPoint(),
                                                  from->getOperations(), first,
                                                  std::prev(from->end()));
  };
  Value thread = b.name(
      gpu::ThreadIdOp::create(b, gpu::Dimension::x,
                              b.getIndexAttr(consumers + kWarpgroupThreads)),
      "thread");
  Value produces = b.test(arith::CmpIPredicate::eq, thread, b.index(consumers));
  auto runAlone = [&](Block &block) {
    b.when(produces, [&] { moveHere(block.begin(), &block); });
  };
  runAlone(producer.getSetup().front());
  gpu::BarrierOp::create(b);
  // This tells ptxas that a warp takes one side.
  Value first = gpu::SubgroupReduceOp::create(
      b, b.resize(thread, b.getI32Type()), gpu::AllReduceOperation::MINUI,
      /*uniform=*/false);
  b.when(
      b.test(arith::CmpIPredicate::uge, first,
             b.integer(b.getI32Type(), consumers)),
      [&] {
        if (trades)
          SetRegistersOp::create(b, registers.producer, /*more=*/false);
        runAlone(producer.getFetches().front());
      },
      [&] {
        if (trades)
          SetRegistersOp::create(b, registers.consumer, /*more=*/true);
        moveHere(std::next(producer->getIterator()), launch.getBody());
      });
  producer.erase();
  return consumers + kWarpgroupThreads;
}
