//===- Launch.h - What the blocks of one run share --------------*- C++ -*-===//

#ifndef TILE_LIB_SIMULATOR_LAUNCH_H
#define TILE_LIB_SIMULATOR_LAUNCH_H

#include "Causality.h"
#include "Footprint.h"
#include "History.h"
#include "Program.h"
#include "tile/Simulator/Simulator.h"

#include <list>

namespace mlir::tile::sim {

/// The accesses to some arguments, by address, in cells of equal size.
struct GlobalHistory {
  unsigned cellBytes = 8;
  SparseArray<Access> writers;
  // A kernel uses one of these.
  SparseArray<Readers> readers;
  SparseArray<AccessLog> logs;
  /// By cell, the asynchronous copies that may still read it.
  llvm::DenseMap<uint64_t, SmallVector<Access, 1>> inFlight;
};

/// An argument in host memory.
struct GlobalBuffer {
  const Buffer *array = nullptr;
  Footprint footprint;
  /// Null if nothing can write the memory, so that nothing can race on it.
  std::shared_ptr<GlobalHistory> history;
};

/// A fault, at the instructions that it concerns.
class Report {
public:
  Report(const Program &program, SimulationError::Kind kind,
         uint32_t instruction, const Twine &message);

  Report &note(uint32_t instruction, const Twine &message);
  /// Says where an allocation is. An argument needs no note.
  Report &noteAllocation(const BufferInfo &buffer);

  operator llvm::Error() const;

private:
  const Program &program;
  SimulationError::Kind kind;
  std::string text;
  StringRef assertion;
};

struct Launch {
  Launch(const Program &program, Grid grid, unsigned clusterSize,
         function_ref<bool()> shouldStop)
      : program(program), grid(grid), clusterSize(clusterSize),
        shouldStop(shouldStop) {}

  /// Checks the arguments against the parameters. They must outlive the launch.
  llvm::Error bind(ArrayRef<Argument> arguments);

  /// Checks that the buffers which must end as zeros do.
  llvm::Error checkZeroed() const;

  /// Counts an instruction, and now and then asks whether to stop.
  bool isInterrupted() {
    return ++instructions % kInstructionsPerPoll == 0 && shouldStop &&
           shouldStop();
  }

  /// Blocks are numbered with x varying fastest.
  Grid getBlockId(uint32_t block) const;
  /// "block (1, 0, 0)"
  std::string describeBlock(uint32_t block) const;
  /// "thread 5 of block (1, 0, 0)"
  std::string describeThread(uint32_t block, unsigned thread) const;

  Report report(SimulationError::Kind kind, uint32_t instruction,
                const Twine &message) const {
    return {program, kind, instruction, message};
  }

  const Program &program;
  Grid grid;
  unsigned clusterSize;
  Causality causality;
  std::vector<Constant> scalars;
  /// By parameter, and empty for a scalar. The tables follow.
  std::vector<GlobalBuffer> globals;
  /// By parameter.
  llvm::DenseMap<unsigned, TensorMap> tensorMaps;
  /// Rises whenever a store may have changed any memory. A loop that comes back
  /// to the same state at the same version goes round until the version rises.
  uint64_t memoryVersion = 1;

private:
  static constexpr uint32_t kInstructionsPerPoll = 4096;

  void assignHistories();

  std::list<Buffer> tables;
  function_ref<bool()> shouldStop;
  uint32_t instructions = 0;
};

} // namespace mlir::tile::sim

#endif // TILE_LIB_SIMULATOR_LAUNCH_H
