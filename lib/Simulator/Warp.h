//===- Warp.h - Interprets a program, 32 lanes at a time --------*- C++ -*-===//

#ifndef TILE_LIB_SIMULATOR_WARP_H
#define TILE_LIB_SIMULATOR_WARP_H

#include "AsyncProxy.h"
#include "Launch.h"

namespace mlir::tile::sim {

/// A block's shared memory. It is watched in cells the size of the kernel's
/// smallest shared element, which is as exact as watching every byte.
struct SharedMemory {
  struct Cell {
    Access writer;
    Readers readers;
    /// The buffer through which the cell was last written.
    uint32_t buffer : 31 = 0;
    /// The writer is an asynchronous copy that has not been waited for.
    uint32_t isInFlight : 1 = 0;
    Origin origin = kUnwritten;
  };

  explicit SharedMemory(const Program &program);

  unsigned cellBytes = 8;
  std::vector<char> bytes;
  std::vector<Cell> cells;
  /// In a kernel that synchronizes, these stand in for the cells' readers.
  std::vector<AccessLog> logs;
  ProxyHistory proxy;
};

struct MBarrier {
  Access init;
  /// How often the warp that made it had arrived at the cluster's barrier.
  uint32_t clusterArrivals = 0;
  Agent agent = 0;
  uint32_t arrivalsEach = 1;
  /// Of the phase under way.
  uint32_t missingArrivals = 0, missingBytes = 0;
  /// How many have ended.
  uint32_t phases = 0;
  Knowledge delivered = kNothing;
  /// What the arrivals so far knew, and those of the phases that have ended.
  Clock arriving = {}, arrived = {};
};

struct BlockState;

/// For each warp of a cluster, when it last released at the cluster's barrier.
using ReleaseTimes = std::vector<uint32_t>;

/// What the blocks of one cluster share.
struct ClusterState {
  SmallVector<BlockState *> blocks;
  /// How often its barrier has opened.
  uint32_t phases = 0;
  unsigned arrivedWarps = 0;
  /// What was released in the phase under way, and in the last one.
  Knowledge arriving = kNothing, arrived = kNothing;
  /// The same as a vector clock, which answers most questions with no search.
  ReleaseTimes arrivingTimes = {};
  std::shared_ptr<const ReleaseTimes> arrivedTimes = nullptr;
  /// Rises when its barrier opens, or a phase of an mbarrier ends.
  uint64_t completions = 0;
};

/// What the warps of one block share.
struct BlockState {
  BlockState(const Launch &launch, ClusterState &cluster)
      : cluster(cluster), shared(launch.program), blockSearch(launch.causality),
        threadSearch(launch.causality) {}

  ClusterState &cluster;
  SharedMemory shared;
  uint32_t number = 0;
  /// Rises at each barrier. Accesses of an earlier time came before it.
  uint32_t epoch = 1;
  /// What any of its threads knew at the last barrier.
  Knowledge known = kNothing;
  /// Of `known`, and of what one of its threads knows.
  Causality::Search blockSearch, threadSearch;
  bool hasEnded = false;
  /// The stores to `shared` that the block must acquire before it ends.
  std::vector<Access> incoming;
  /// By byte offset.
  llvm::DenseMap<uint64_t, MBarrier> mbarriers;
};

class Warp {
public:
  enum class Status : uint8_t {
    Ready,
    AtBarrier,
    /// In a loop that cannot end until another warp changes memory.
    Spinning,
    /// At the cluster's barrier, or at an mbarrier.
    Waiting,
    Done,
  };

  Warp(Launch &launch, BlockState &block, unsigned firstThread);

  /// Goes back to the top of the kernel, as part of the current block.
  void restart();
  /// Runs until the warp ends, has to wait, or has had its turn.
  llvm::Error resume();
  /// `known` is what the warps at the barrier have published.
  void passBarrier(const Clock &known) {
    status = Status::Ready;
    clock = known;
  }
  /// What it knows of the asynchronous proxy, its own reads so far included.
  const Clock &publish();

  Status getStatus() const { return status; }
  bool canRun() const {
    return status == Status::Ready ||
           (status == Status::Spinning && !isInEndlessLoop()) ||
           (status == Status::Waiting &&
            waitingSince != block.cluster.completions);
  }
  /// Whether the warp repeats itself for as long as memory stays as it is.
  bool isInEndlessLoop() const { return endlessAt == launch.memoryVersion; }

  /// The barrier that the warp waits at, or the return that ended it.
  uint32_t getPosition() const { return next - 1; }
  uint32_t getEndlessLoop() const { return endlessLoop; }
  /// "threads 32-63"
  std::string describeLanes(LaneMask lanes = kAllLanes) const;
  LaneMask getActiveLanes() const { return active; }
  /// What any of its threads has acquired, and `besides`.
  Knowledge getKnowledge(Knowledge besides) const;
  /// For a warp that is Waiting.
  llvm::Error reportEndlessWait() const;

private:
  /// All that the rest of a loop's run depends on.
  struct LoopState {
    bool operator==(const LoopState &) const = default;

    uint64_t memoryVersion = 0;
    LaneMask active = 0;
    std::vector<uint64_t> carried;
  };

  /// A branch or a loop that the warp is in.
  struct Frame {
    explicit Frame(LaneMask outer) : outer(outer) {}

    LaneMask outer;
    uint64_t iterations = 0;
    uint32_t checkpointEpoch = 0;
    LoopState checkpoint;
  };

  /// What a thread has learnt of other threads' accesses.
  struct ThreadOrder {
    Knowledge known = kNothing;
    /// What its next fence will acquire.
    Knowledge observed = kNothing;
    /// What its last fence released.
    Knowledge fenced = kNothing;
  };

  /// One lane's asynchronous copy, until it has waited for it.
  struct Copy {
    /// Its AsyncWrite, which follows its AsyncRead.
    uint32_t instruction;
    uint32_t lane;
    uint64_t group;
    uint64_t sharedOffset;
    /// The cells of the source's history that it reads, if there is one.
    uint64_t firstRead, endRead;
  };

  // Warp.cpp
  llvm::Error synchronize(const Instruction &instruction);
  llvm::Error filter(const Instruction &instruction);
  bool repeat(const Instruction &instruction);
  llvm::Error checkStep(const Instruction &instruction);
  llvm::Error checkAssertion(const Instruction &instruction) const;
  llvm::Error print(const Instruction &instruction) const;
  llvm::Error shuffle(const Instruction &instruction);
  llvm::Error reportDivergence(const Instruction &instruction) const;
  llvm::Error reportUndefined(const Instruction &instruction, Slot slot,
                              const Twine &use) const;
  bool isUndefined(Slot slot) const {
    return registers[slot].getUndefined() & active;
  }
  std::string describeThread(unsigned lane) const {
    return launch.describeThread(block.number, firstThread + lane);
  }

  // Memory.cpp
  llvm::Error access(const Instruction &instruction);
  llvm::Error checkAddresses(const Instruction &instruction) const;
  void accessPrivate(const Instruction &instruction);
  llvm::Error accessMemory(const Instruction &instruction);
  llvm::Error accessShared(const Instruction &instruction, LaneMask lanes,
                           SharedMemory &shared);
  llvm::Error accessGlobal(const Instruction &instruction);
  llvm::Error recordGlobal(const Instruction &instruction,
                           GlobalHistory &history, const char *base);
  void trackWritten(const Instruction &instruction, llvm::BitVector &written);
  uint64_t getSharedOffset(const Instruction &instruction, unsigned lane) const;
  /// Of the first cell that a lane accesses. Null in read-only memory.
  AccessLog *getLog(const Instruction &instruction, unsigned lane) const;
  void transfer(const Instruction &instruction, LaneMask lanes, char *base);
  Access getAccess(const Instruction &instruction, unsigned lane) const;
  std::string describeAccess(const Instruction &instruction,
                             unsigned lane) const;
  llvm::Error reportRace(const Instruction &instruction, unsigned lane,
                         Access earlier, bool isInFlight = false) const;

  // AsyncCopies.cpp
  llvm::Error readAsync(const Instruction &instruction);
  llvm::Error writeAsync(const Instruction &instruction);
  uint64_t getValidCount(const Instruction &read, unsigned lane) const;
  GlobalHistory *getHistory(const Instruction &read) const;
  void commitCopies();
  void waitForCopies(const Instruction &instruction);
  void land(const Copy &copy);
  llvm::Error checkCopiesLanded() const;

  // Atomics.cpp
  llvm::Error accessAtomically(const Instruction &instruction);
  llvm::Error update(const Instruction &instruction, unsigned lane);
  void fence();
  Knowledge release(unsigned lane);
  void acquire(LaneMask lanes, Knowledge released);
  /// Whether `earlier` happens before what the lane does next.
  bool follows(Access earlier, unsigned lane) const;
  /// What `record` is to a kernel that does not synchronize.
  Access recordOrdered(const Instruction &instruction, unsigned lane,
                       Access &writer, AccessLog *log);

  // Cluster.cpp
  llvm::Error arrive(const Instruction &instruction);
  llvm::Error waitForCluster(const Instruction &instruction);
  /// Whether the cluster's barrier lies between `earlier` and this warp.
  bool hasAwaited(Access earlier) const;
  /// The number, in its cluster, of a thread's warp.
  unsigned getWarpInCluster(uint32_t blockNumber, unsigned thread) const;
  llvm::Error storeToPeers(const Instruction &instruction);
  llvm::Expected<BlockState &> getPeer(const Instruction &instruction,
                                       unsigned lane) const;
  /// Sleeps until something in the cluster completes, and then tries again.
  void waitAt(const Instruction &instruction);

  // MBarriers.cpp
  llvm::Error initMBarriers(const Instruction &instruction);
  llvm::Expected<MBarrier &> getMBarrier(const Instruction &instruction,
                                         unsigned lane,
                                         BlockState &owner) const;
  llvm::Error deliver(const Instruction &instruction, unsigned lane,
                      MBarrier &barrier, uint32_t bytes, BlockState &owner);
  llvm::Error signal(const Instruction &instruction);
  llvm::Error arriveAtMBarriers(const Instruction &instruction);
  llvm::Error waitForMBarriers(const Instruction &instruction);

  // AsyncProxy.cpp
  Agent getOwnAgent(Queue queue) const {
    return getAgent(queue, firstThread / kLanes);
  }
  ProxyAccess stamp(const Instruction &instruction, unsigned lane,
                    Queue queue) const;
  llvm::Error recordInProxy(uint64_t byte, ProxyAccess access);
  llvm::Error checkAligned(const Instruction &instruction, uint64_t byte,
                           uint64_t multiple) const;
  llvm::Error checkInside(const Instruction &instruction, uint32_t buffer,
                          uint64_t byte) const;
  /// Checks an asynchronous read of 16 bytes, and gives its elements' origins.
  llvm::Error readChunk(const Instruction &instruction, unsigned lane,
                        Queue queue, uint32_t buffer, uint64_t byte,
                        MutableArrayRef<Origin> origins);

  // Wgmma.cpp
  struct Lines;
  llvm::Error readLines(const Instruction &instruction,
                        const WgmmaOperand &operand, unsigned first,
                        Lines &lines);
  llvm::Error multiply(const Instruction &instruction);
  void waitForProducts(const Instruction &instruction);
  /// Checks a load or a store of a private buffer.
  llvm::Error useRegisters(const Instruction &instruction);

  // TensorCopies.cpp
  llvm::Error
  forEachChunk(const Instruction &instruction, unsigned lane,
               function_ref<llvm::Error(uint64_t, const Instruction &)> move);
  llvm::Error loadBox(const Instruction &instruction, unsigned lane);
  llvm::Error storeBox(const Instruction &instruction, unsigned lane);
  llvm::Error copyBoxes(const Instruction &instruction);

  Launch &launch;
  const Program &program;
  BlockState &block;
  unsigned firstThread;

  std::vector<Register> registers;
  std::vector<Frame> frames;
  LaneMask active = kAllLanes;
  uint32_t next = 0;
  Status status = Status::Done;
  uint64_t endlessAt = 0;
  uint32_t endlessLoop = 0;

  std::array<ThreadOrder, kLanes> threads;
  std::vector<Copy> copies;
  /// How many groups of copies each lane has committed.
  std::array<uint64_t, kLanes> groups = {};
  /// At the cluster's barrier.
  uint32_t arrivals = 0, waits = 0;
  std::shared_ptr<const ReleaseTimes> awaited;
  uint64_t waitingSince = 0;

  Clock clock;
  /// How many `tile.wgmma_fence` ops it has run; and by slot, how many it had
  /// when it last used that, or else kInFlight.
  uint32_t fences = 0;
  std::vector<uint32_t> registerUses;
  static constexpr uint32_t kInFlight = UINT32_MAX;
  /// A `tile.tensor_store` that it has not waited for.
  std::optional<uint32_t> lastStore;
};

} // namespace mlir::tile::sim

#endif // TILE_LIB_SIMULATOR_WARP_H
