//===- AsyncProxy.h - Races with wgmma and with TMA -------------*- C++ -*-===//
//
// These two reach shared memory apart from the threads that start them. Their
// order is kept in vector clocks. Besides each warp, the agents are its fences,
// its products, its stores by TMA, and each mbarrier. An access is stamped with
// the next tick of the agent that will vouch for it: a store with its warp's
// next fence, a load by TMA with the end of its mbarrier's phase.
//
//===----------------------------------------------------------------------===//

#ifndef TILE_LIB_SIMULATOR_ASYNCPROXY_H
#define TILE_LIB_SIMULATOR_ASYNCPROXY_H

#include "llvm/ADT/SmallVector.h"

#include <cstdint>
#include <vector>

namespace mlir::tile::sim {

using Agent = uint32_t;

/// A warp's agents.
enum class Queue : uint8_t { Reads, Writes, Products, Stores };
constexpr Agent getAgent(Queue queue, unsigned warp) {
  return 4 * warp + static_cast<Agent>(queue);
}

/// How far each agent is known to have come.
class Clock {
public:
  uint32_t get(Agent agent) const {
    return agent < ticks.size() ? ticks[agent] : 0;
  }
  void tick(Agent agent) {
    ticks.resize(std::max<size_t>(ticks.size(), agent + 1));
    ++ticks[agent];
  }
  void join(const Clock &other);

private:
  std::vector<uint32_t> ticks;
};

struct ProxyAccess {
  Agent agent;
  uint32_t tick;
  uint32_t instruction;
  uint16_t thread;
  bool writes, isAsync;
};

/// The accesses to shared memory that a later one may race with, in chunks of
/// 16 bytes.
class ProxyHistory {
public:
  static constexpr uint64_t kChunkBytes = 16;

  void reset(uint64_t bytes);
  /// Gives an earlier access to the chunk of `byte` that conflicts with this
  /// one and that is not `known`. Those of two threads are left to `History`.
  const ProxyAccess *record(uint64_t byte, ProxyAccess access,
                            const Clock &known);

private:
  std::vector<llvm::SmallVector<ProxyAccess, 0>> chunks;
};

/// Where the hardware's swizzle of `span` bytes, or 0, puts an address.
constexpr uint64_t applySwizzle(uint64_t byte, uint64_t span) {
  return span ? byte ^ (byte >> 3 & (span - 1) & ~uint64_t{15}) : byte;
}

} // namespace mlir::tile::sim

#endif // TILE_LIB_SIMULATOR_ASYNCPROXY_H
