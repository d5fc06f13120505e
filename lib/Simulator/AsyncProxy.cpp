//===- AsyncProxy.cpp - Races with wgmma and with TMA ---------------------===//

#include "AsyncProxy.h"

#include "Warp.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::tile::sim;
using llvm::Error;
using llvm::formatv;
using Kind = SimulationError::Kind;

void Clock::join(const Clock &other) {
  ticks.resize(std::max(ticks.size(), other.ticks.size()));
  for (auto [own, theirs] : llvm::zip(ticks, other.ticks))
    own = std::max(own, theirs);
}

void ProxyHistory::reset(uint64_t bytes) {
  chunks.resize(llvm::divideCeil(bytes, kChunkBytes));
  for (auto &accesses : chunks)
    accesses.clear();
}

const ProxyAccess *ProxyHistory::record(uint64_t byte, ProxyAccess access,
                                        const Clock &known) {
  auto &accesses = chunks[byte / kChunkBytes];
  ProxyAccess *own = nullptr;
  for (ProxyAccess &earlier : accesses) {
    if ((earlier.isAsync || access.isAsync) &&
        (earlier.writes || access.writes) &&
        known.get(earlier.agent) < earlier.tick)
      return &earlier;
    if (earlier.agent == access.agent)
      own = &earlier;
  }
  if (access.isAsync && access.writes)
    accesses.assign(1, access);
  else if (own)
    *own = access;
  else
    accesses.push_back(access);
  return nullptr;
}

ProxyAccess Warp::stamp(const Instruction &instruction, unsigned lane,
                        Queue queue) const {
  Agent agent = getOwnAgent(queue);
  return {agent,
          clock.get(agent) + 1,
          instruction.index,
          static_cast<uint16_t>(firstThread + lane),
          queue == Queue::Writes,
          queue == Queue::Products || queue == Queue::Stores};
}

/// What is missing after the earlier of two accesses.
static StringRef explain(const Instruction &earlier, bool writes) {
  switch (earlier.opcode) {
  case Opcode::TensorLoad:
    return "no wait on its mbarrier lies between the two";
  case Opcode::Wgmma:
    return "no 'tile.wgmma_wait', and then a barrier or an mbarrier, lie "
           "between the two";
  case Opcode::TensorStore:
    return "no 'tile.tensor_wait', and then a barrier, lie between the two";
  default:
    return writes ? "no 'tile.proxy_fence', and then a barrier, lie between "
                    "the two"
                  : "no barrier or mbarrier lies between the two";
  }
}

Error Warp::recordInProxy(uint64_t byte, ProxyAccess access) {
  const ProxyAccess *earlier = block.shared.proxy.record(byte, access, clock);
  if (!earlier)
    return Error::success();
  auto describe = [&](const ProxyAccess &it) {
    return formatv("{0} {1} it with this '{2}'",
                   launch.describeThread(block.number, it.thread),
                   it.writes ? "writes" : "reads",
                   program.sources[it.instruction].op)
        .str();
  };
  return launch
      .report(Kind::Race, access.instruction,
              formatv("data race on byte {0} of shared memory: {1}", byte,
                      describe(access)))
      .note(earlier->instruction,
            describe(*earlier) + ", and " +
                explain(program.instructions[earlier->instruction],
                        earlier->writes));
}

const Clock &Warp::publish() {
  clock.tick(getOwnAgent(Queue::Reads));
  return clock;
}

Error Warp::checkAligned(const Instruction &instruction, uint64_t byte,
                         uint64_t multiple) const {
  if (byte % multiple == 0)
    return Error::success();
  return launch.report(
      Kind::Misaligned, instruction.index,
      formatv("misaligned access: this '{0}' starts at byte {1} of shared "
              "memory, but needs a multiple of {2}",
              program.sources[instruction.index].op, byte, multiple));
}

Error Warp::checkInside(const Instruction &instruction, uint32_t buffer,
                        uint64_t byte) const {
  const BufferInfo &info = program.buffers[buffer];
  if (byte - info.start < info.size * info.elementBytes)
    return Error::success();
  return launch
      .report(Kind::OutOfBounds, instruction.index,
              formatv("out of bounds: this '{0}' reaches '{1}'[{2}], but "
                      "'{1}' has size {3}",
                      program.sources[instruction.index].op, info.name,
                      int64_t(byte - info.start) / info.elementBytes,
                      info.size))
      .noteAllocation(info);
}

Error Warp::readChunk(const Instruction &instruction, unsigned lane,
                      Queue queue, uint32_t buffer, uint64_t byte,
                      MutableArrayRef<Origin> origins) {
  if (Error error = checkInside(instruction, buffer, byte))
    return error;
  if (Error error = recordInProxy(byte, stamp(instruction, lane, queue)))
    return error;
  const SharedMemory &shared = block.shared;
  uint64_t bytes = ProxyHistory::kChunkBytes / origins.size();
  for (auto [element, origin] : llvm::enumerate(origins)) {
    const SharedMemory::Cell &cell =
        shared.cells[(byte + element * bytes) / shared.cellBytes];
    origin = cell.buffer != buffer || cell.origin == kUnwritten
                 ? instruction.index
                 : cell.origin;
    if (cell.isInFlight)
      return launch
          .report(Kind::Race, instruction.index,
                  formatv("data race: this '{0}' reads '{1}'",
                          program.sources[instruction.index].op,
                          program.buffers[buffer].name))
          .note(cell.writer.instruction, "nothing has waited for this copy");
  }
  return Error::success();
}
