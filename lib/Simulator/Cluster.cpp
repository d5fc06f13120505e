//===- Cluster.cpp - A warp's dealings with the blocks of its cluster -----===//

#include "Warp.h"

#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::tile::sim;
using llvm::Error;
using llvm::Expected;
using llvm::formatv;
using Kind = SimulationError::Kind;

void Warp::waitAt(const Instruction &instruction) {
  next = instruction.index;
  status = Status::Waiting;
  waitingSince = block.cluster.completions;
}

//===----------------------------------------------------------------------===//
// The cluster's barrier
//===----------------------------------------------------------------------===//

Error Warp::arrive(const Instruction &instruction) {
  if (arrivals++ != waits)
    return launch.report(Kind::Protocol, instruction.index,
                         formatv("{0} of {1} arrive again without a "
                                 "'tile.cluster_wait' in between",
                                 describeLanes(),
                                 launch.describeBlock(block.number)));
  ClusterState &cluster = block.cluster;
  Causality &causality = launch.causality;
  cluster.arrivingTimes.resize(launch.clusterSize * program.threads / kLanes);
  if (instruction.releases) {
    cluster.arrivingTimes[getWarpInCluster(block.number, firstThread)] =
        causality.now();
    cluster.arriving = causality.join(
        cluster.arriving, causality.state(getKnowledge(block.known),
                                          {block.number, firstThread, kLanes}));
  }
  // A loop that arrives is not stuck, whatever its state.
  ++launch.memoryVersion;
  if (++cluster.arrivedWarps * kLanes == launch.clusterSize * program.threads) {
    cluster.arrivedWarps = 0;
    cluster.arrived = std::exchange(cluster.arriving, kNothing);
    cluster.arrivedTimes =
        std::make_shared<ReleaseTimes>(cluster.arrivingTimes);
    ++cluster.phases;
    ++cluster.completions;
  }
  return Error::success();
}

Error Warp::waitForCluster(const Instruction &instruction) {
  if (arrivals == waits)
    return launch.report(Kind::Protocol, instruction.index,
                         formatv("{0} of {1} wait without a "
                                 "'tile.cluster_arrive' before it",
                                 describeLanes(),
                                 launch.describeBlock(block.number)));
  if (block.cluster.phases < arrivals) {
    waitAt(instruction);
    return Error::success();
  }
  ++waits;
  acquire(kAllLanes, block.cluster.arrived);
  awaited = block.cluster.arrivedTimes;
  return Error::success();
}

unsigned Warp::getWarpInCluster(uint32_t blockNumber, unsigned thread) const {
  return (blockNumber % launch.clusterSize * program.threads + thread) / kLanes;
}

bool Warp::hasAwaited(Access earlier) const {
  return awaited && !earlier.isSend &&
         earlier.block / launch.clusterSize ==
             block.number / launch.clusterSize &&
         earlier.time <=
             (*awaited)[getWarpInCluster(earlier.block, earlier.thread)];
}

//===----------------------------------------------------------------------===//
// Stores to peers
//===----------------------------------------------------------------------===//

Expected<BlockState &> Warp::getPeer(const Instruction &instruction,
                                     unsigned lane) const {
  Slot rankSlot = instruction.operands[2];
  if (isUndefined(rankSlot))
    return reportUndefined(instruction, rankSlot, "picks a block by");
  uint64_t rank = registers[rankSlot].get(lane);
  auto refuse = [&](Kind kind, const Twine &reason) -> Error {
    return launch.report(kind, instruction.index,
                         formatv("{0} in the block of rank {1}, {2}",
                                 describeAccess(instruction, lane),
                                 int64_t(rank), reason));
  };
  if (rank >= launch.clusterSize)
    return refuse(Kind::OutOfBounds,
                  "but the cluster's size is " + Twine(launch.clusterSize));
  BlockState &peer = *block.cluster.blocks[rank];
  if (instruction.opcode == Opcode::ClusterSend && launch.clusterSize == 1)
    return refuse(Kind::Protocol, "but a send needs a cluster of two or more");
  if (&peer != &block && waits == 0)
    return refuse(Kind::Protocol, "which may not have started: no "
                                  "'tile.cluster_wait' comes before");
  if (peer.hasEnded)
    return refuse(Kind::Protocol, "which may have ended: it does not wait for "
                                  "this store");
  return peer;
}

Error Warp::storeToPeers(const Instruction &instruction) {
  if (Error error = checkAddresses(instruction))
    return error;
  for (unsigned lane : LanesOf{active}) {
    Expected<BlockState &> peer = getPeer(instruction, lane);
    if (!peer)
      return peer.takeError();
    if (Error error = accessShared(instruction, laneBit(lane), peer->shared))
      return error;
    if (&*peer != &block || instruction.opcode == Opcode::ClusterSend)
      peer->incoming.push_back(getAccess(instruction, lane));
  }
  return Error::success();
}

Error Warp::reportEndlessWait() const {
  bool isClusterWait = program.instructions[next].opcode == Opcode::ClusterWait;
  return launch.report(
      Kind::Deadlock, next,
      formatv("deadlock: {0} of {1} wait here forever: {2}",
              describeLanes(active), launch.describeBlock(block.number),
              isClusterWait
                  ? "some threads of the cluster never arrive"
                  : "fewer bytes or arrivals come than the mbarrier expects"));
}
