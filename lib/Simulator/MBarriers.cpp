//===- MBarriers.cpp - A warp's dealings with mbarriers -------------------===//

#include "Warp.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::tile::sim;
using llvm::Error;
using llvm::Expected;
using llvm::formatv;
using Kind = SimulationError::Kind;

/// Starts the next phase, if this one lacks nothing.
static void advance(MBarrier &barrier, ClusterState &cluster) {
  if (barrier.missingArrivals > 0 || barrier.missingBytes > 0)
    return;
  barrier.missingArrivals = barrier.arrivalsEach;
  barrier.arriving.tick(barrier.agent);
  barrier.arrived = barrier.arriving;
  ++barrier.phases;
  ++cluster.completions;
}

Error Warp::initMBarriers(const Instruction &instruction) {
  if (Error error = access(instruction))
    return error;
  SharedMemory &shared = block.shared;
  for (unsigned lane : LanesOf{active}) {
    uint64_t offset = getSharedOffset(instruction, lane);
    for (unsigned byte = 0; program.synchronizes && byte < sizeof(uint64_t);
         byte += shared.cellBytes)
      shared.logs[(offset + byte) / shared.cellBytes].isMBarrier = true;
    Agent agent = getAgent(Queue::Reads, program.threads / kLanes) +
                  block.mbarriers.size();
    block.mbarriers[offset] = {.init = getAccess(instruction, lane),
                               .clusterArrivals = arrivals,
                               .agent = agent,
                               .arrivalsEach = instruction.target,
                               .missingArrivals =
                                   instruction.target - (instruction.bytes > 0),
                               .missingBytes = instruction.bytes};
  }
  return Error::success();
}

Expected<MBarrier &> Warp::getMBarrier(const Instruction &instruction,
                                       unsigned lane, BlockState &owner) const {
  auto found = owner.mbarriers.find(getSharedOffset(instruction, lane));
  if (found != owner.mbarriers.end() &&
      (waits > found->second.clusterArrivals ||
       follows(found->second.init, lane)))
    return found->second;
  return Error(
      launch.report(Kind::Protocol, instruction.index,
                    formatv("{0} of {1}, but no 'tile.mbarrier_init' is "
                            "ordered before",
                            describeAccess(instruction, lane),
                            launch.describeBlock(owner.number))));
}

Error Warp::deliver(const Instruction &instruction, unsigned lane,
                    MBarrier &barrier, uint32_t bytes, BlockState &owner) {
  if (barrier.missingBytes < bytes)
    return launch
        .report(Kind::Protocol, instruction.index,
                formatv("{0} of {1} with more bytes than it expects",
                        describeAccess(instruction, lane),
                        launch.describeBlock(owner.number)))
        .note(barrier.init.instruction, "it is initialised here");
  barrier.missingBytes -= bytes;
  advance(barrier, block.cluster);
  return Error::success();
}

/// The second half of a send, whose stores were made at the present time.
Error Warp::signal(const Instruction &instruction) {
  if (Error error = checkAddresses(instruction))
    return error;
  uint32_t sent = launch.causality.now();
  for (unsigned lane : LanesOf{active}) {
    BlockState &peer =
        *block.cluster.blocks[registers[instruction.operands[2]].get(lane)];
    Expected<MBarrier &> barrier = getMBarrier(instruction, lane, peer);
    if (!barrier)
      return barrier.takeError();
    barrier->delivered = launch.causality.state(
        barrier->delivered, {block.number, firstThread + lane, 1, true, sent});
    if (Error error =
            deliver(instruction, lane, *barrier, instruction.bytes, peer))
      return error;
  }
  return Error::success();
}

Error Warp::arriveAtMBarriers(const Instruction &instruction) {
  if (Error error = checkAddresses(instruction))
    return error;
  for (unsigned lane : LanesOf{instruction.bytes > 0 ? active : laneBit(0)}) {
    Expected<MBarrier &> barrier = getMBarrier(instruction, lane, block);
    if (!barrier)
      return barrier.takeError();
    if (barrier->missingArrivals == 0)
      return launch.report(Kind::Protocol, instruction.index,
                           describeAccess(instruction, lane) +
                               ", whose phase has had all its arrivals");
    --barrier->missingArrivals;
    barrier->missingBytes += instruction.bytes;
    barrier->arriving.join(publish());
    advance(*barrier, block.cluster);
  }
  // A loop that arrives is not stuck, whatever its state.
  ++launch.memoryVersion;
  return Error::success();
}

Error Warp::waitForMBarriers(const Instruction &instruction) {
  if (Error error = checkAddresses(instruction))
    return error;
  if (isUndefined(instruction.operands[1]))
    return reportUndefined(instruction, instruction.operands[1], "waits for");
  const MBarrier *last = nullptr;
  for (unsigned lane : LanesOf{active}) {
    Expected<MBarrier &> barrier = getMBarrier(instruction, lane, block);
    if (!barrier)
      return barrier.takeError();
    if (barrier->phases % 2 == registers[instruction.operands[1]].get(lane)) {
      waitAt(instruction);
      break;
    }
    acquire(laneBit(lane), barrier->delivered);
    if (std::exchange(last, &*barrier) != &*barrier)
      clock.join(barrier->arrived);
  }
  return Error::success();
}
