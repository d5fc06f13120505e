//===- Simulator.cpp - Schedules the blocks of a grid ---------------------===//

#include "tile/Simulator/Simulator.h"

#include "Block.h"
#include "tile/Dialect/Limits.h"
#include "llvm/Support/FormatVariadic.h"

#include <list>
#include <numeric>

using namespace mlir;
using namespace mlir::tile::sim;
using llvm::Error;

char SimulationError::ID;

void SimulationError::log(raw_ostream &os) const { os << text; }

std::error_code SimulationError::convertToErrorCode() const {
  return llvm::inconvertibleErrorCode();
}

namespace {

constexpr size_t kClustersInFlight = 4;
constexpr uint64_t kMaxBlocks = std::numeric_limits<uint32_t>::max();

/// Visits every cluster once, in a random order that takes no memory: by a step
/// that is coprime to their number. It is never the order of their numbers.
class StartOrder {
public:
  StartOrder(uint64_t count, Random &random)
      : count(count), left(count), current(random() % count) {
    do
      step = random() % count;
    while (std::gcd(step, count) != 1 || (step == 1 && count > 2));
    if (count == 2)
      current = 1;
  }

  bool empty() const { return left == 0; }

  uint32_t take() {
    --left;
    return std::exchange(current, (current + step) % count);
  }

private:
  uint64_t count;
  uint64_t left;
  uint64_t current;
  uint64_t step;
};

/// A place for a cluster to run in. Without clusters, each block is one.
struct ResidentCluster {
  explicit ResidentCluster(Launch &launch) {
    while (blocks.size() < launch.clusterSize)
      blocks.emplace_back(launch, state);
  }

  void start(uint32_t number) {
    state = {.blocks = std::move(state.blocks)};
    for (auto [rank, block] : llvm::enumerate(blocks))
      block.start(number * blocks.size() + rank);
  }

  bool isDone() const {
    return llvm::all_of(blocks, std::mem_fn(&ResidentBlock::isDone));
  }

  ClusterState state;
  std::list<ResidentBlock> blocks;
};

/// A block in an endless loop is the likelier cause than one that waits for it.
Error reportDeadlock(const ResidentCluster &cluster, bool othersWait) {
  auto stuck = llvm::find_if(cluster.blocks,
                             std::mem_fn(&ResidentBlock::isInEndlessLoop));
  if (stuck == cluster.blocks.end())
    return llvm::find_if_not(cluster.blocks,
                             std::mem_fn(&ResidentBlock::isDone))
        ->reportDeadlock();
  if (!othersWait)
    return stuck->reportDeadlock();
  return llvm::make_error<SimulationError>(
      SimulationError::Kind::Deadlock,
      toString(stuck->reportDeadlock()) +
          "; other blocks may not start until this one ends");
}

Error runClusters(Launch &launch, uint64_t count, uint64_t seed) {
  Random random(seed);
  StartOrder order(count, random);
  std::list<ResidentCluster> clusters;
  uint64_t inFlight = launch.program.residentBlocks ? count : kClustersInFlight;
  while (clusters.size() < inFlight && !order.empty())
    clusters.emplace_back(launch).start(order.take());

  SmallVector<std::pair<ResidentCluster *, ResidentBlock *>> ready;
  while (!clusters.empty()) {
    ready.clear();
    for (ResidentCluster &cluster : clusters)
      for (ResidentBlock &block : cluster.blocks)
        if (block.canRun())
          ready.emplace_back(&cluster, &block);
    if (ready.empty())
      return reportDeadlock(clusters.front(), !order.empty());

    auto [cluster, block] = ready[random() % ready.size()];
    if (Error error = block->step(random))
      return error;
    if (cluster->isDone() && !order.empty())
      cluster->start(order.take());
    clusters.remove_if(std::mem_fn(&ResidentCluster::isDone));
  }
  return launch.checkZeroed();
}

} // namespace

Error Kernel::run(Grid grid, ArrayRef<Argument> arguments, uint64_t seed,
                  int64_t clusterSize, function_ref<bool()> shouldStop) const {
  uint64_t count = 1;
  for (int64_t extent : grid)
    count = llvm::SaturatingMultiply<uint64_t>(count, extent);
  if (*llvm::min_element(grid) < 0 || count > kMaxBlocks)
    return llvm::createStringError(llvm::formatv(
        "the simulator runs 0 to {0} blocks, but the grid is {1}x{2}x{3}",
        kMaxBlocks, grid[0], grid[1], grid[2]));
  if (clusterSize < 1 || clusterSize > kMaxClusterSize ||
      grid[0] % clusterSize != 0)
    return llvm::createStringError(
        llvm::formatv("a cluster has 1 to {0} blocks and divides the grid's "
                      "{1}, but it has {2}",
                      kMaxClusterSize, grid[0], clusterSize));
  if (count > program->residentBlocks.value_or(kMaxBlocks))
    return llvm::createStringError(
        llvm::formatv("the {0} blocks of '{1}' wait for each other, but at "
                      "most {2} can run at once",
                      count, program->name, *program->residentBlocks));

  Launch launch(*program, grid, clusterSize, shouldStop);
  if (Error error = launch.bind(arguments))
    return error;
  return count == 0 ? Error::success()
                    : runClusters(launch, count / clusterSize, seed);
}
