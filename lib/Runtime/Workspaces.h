//===- Workspaces.h - GPU memory that calls borrow --------------*- C++ -*-===//
//
// The launches of one stream run in order and leave zeroed memory zeroed, so
// all calls on a stream share one arena, and nothing is cleared between them.
// A graph may be replayed on any stream, beside anything else, so each stream
// of a capture has an arena that the graph owns.
//
//===----------------------------------------------------------------------===//

#ifndef TILE_LIB_RUNTIME_WORKSPACES_H
#define TILE_LIB_RUNTIME_WORKSPACES_H

#include "Gpu.h"

#include <map>
#include <vector>

namespace mlir::tile {

class Workspaces {
public:
  /// The size or the address of memory that starts undefined, then of memory
  /// that starts as zeros: an index is a PlanWorkspace's `isZeroed`.
  using Sizes = std::array<int64_t, 2>;
  using Addresses = std::array<char *, 2>;

  /// The result lives as long as the process.
  static Workspaces &get(const Gpu &gpu);

  /// Calls `launch`, whose launches on `stream` have the memory to themselves.
  llvm::Error lend(void *stream, Sizes sizes,
                   llvm::function_ref<llvm::Error(Addresses)> launch);

private:
  struct Block {
    void *address = nullptr;
    int64_t bytes = 0;
    bool isZeroed = false;
  };

  struct Arena {
    /// Keeps two threads from interleaving their calls' launches.
    std::mutex mutex;
    std::array<Block, 2> current;
    /// Under capture, all that the graph's nodes point to.
    std::vector<Block> captured;
  };

  /// A capture's number and one of its streams.
  using Branch = std::pair<uint64_t, void *>;
  using Grow = llvm::function_ref<llvm::Error(Block &, int64_t bytes)>;
  using Launch = llvm::function_ref<llvm::Error(Addresses)>;

  explicit Workspaces(const Gpu &gpu) : gpu(gpu) {}

  static llvm::Error lendFrom(Arena &arena, Sizes sizes, Grow grow,
                              Launch launch);
  llvm::Error lendToStream(void *stream, Sizes sizes, Launch launch);
  llvm::Error lendToGraph(const Gpu::Capture &capture, void *stream,
                          Sizes sizes, Launch launch);
  llvm::Expected<Block> takeSpareOrAllocate(int64_t bytes, bool isZeroed);
  void reclaim(Branch branch);

  const Gpu &gpu;
  /// Guards what follows. It is never held over a call of the driver, whose own
  /// thread takes it when a graph goes.
  std::mutex mutex;
  std::map<uint64_t, Arena> streams;
  std::map<Branch, Arena> branches;
  /// What graphs have left behind.
  std::vector<Block> spare;
};

} // namespace mlir::tile

#endif // TILE_LIB_RUNTIME_WORKSPACES_H
