//===- AsyncCopies.cpp - A warp's copies from global to shared memory -----===//
//
// A copy may read and write at any time from its start to its thread's wait.
// Its bits move at the start. Both accesses are recorded then and again at the
// wait, and in between its cells are in flight: whoever touches them races.
//
//===----------------------------------------------------------------------===//

#include "Warp.h"

#include "tile/Dialect/Annotations.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace mlir::tile::sim;
using llvm::Error;
using llvm::formatv;
using Kind = SimulationError::Kind;

uint64_t Warp::getValidCount(const Instruction &read, unsigned lane) const {
  uint64_t valid = registers[read.operands[1]].get(lane);
  return read.operandWidth == 1 ? valid * read.count : valid;
}

GlobalHistory *Warp::getHistory(const Instruction &read) const {
  return launch.globals[program.buffers[read.buffer].start].history.get();
}

Error Warp::readAsync(const Instruction &instruction) {
  if (isUndefined(instruction.operands[1]))
    return reportUndefined(instruction, instruction.operands[1],
                           "limits a copy by");
  std::array<LaneMask, kMaxAccessBytes + 1> lanesByCount = {};
  for (unsigned lane : LanesOf{active}) {
    uint64_t valid = getValidCount(instruction, lane);
    if (valid > instruction.count)
      return launch.report(
          Kind::OutOfBounds, instruction.index,
          formatv("out of bounds: {0}, and says that {1} of them are valid",
                  describeAccess(instruction, lane), int64_t(valid)));
    lanesByCount[valid] |= laneBit(lane);
  }
  for (unsigned i = 0; i < instruction.count; ++i) {
    registers[instruction.result + i].overwrite().fill(0);
    registers[instruction.result + i].define();
  }

  Instruction part = instruction;
  for (part.count = 0; part.count <= instruction.count; ++part.count) {
    llvm::SaveAndRestore some(active, lanesByCount[part.count]);
    if (active)
      if (Error error = access(part))
        return error;
  }
  return Error::success();
}

Error Warp::writeAsync(const Instruction &instruction) {
  if (Error error = access(instruction))
    return error;
  const Instruction &read = program.instructions[instruction.index - 1];
  const BufferInfo &source = program.buffers[read.buffer];
  GlobalHistory *history = getHistory(read);
  for (unsigned lane : LanesOf{active}) {
    Copy &copy = copies.emplace_back(instruction.index, lane, groups[lane],
                                     getSharedOffset(instruction, lane), 0, 0);
    if (!history)
      continue;
    uint64_t address =
        reinterpret_cast<uintptr_t>(launch.globals[source.start].array->data) +
        registers[read.operands[0]].get(lane) * source.elementBytes;
    copy.firstRead = address / history->cellBytes;
    copy.endRead = copy.firstRead + getValidCount(read, lane) *
                                        source.elementBytes /
                                        history->cellBytes;
    for (uint64_t cell = copy.firstRead; cell < copy.endRead; ++cell)
      history->inFlight[cell].push_back(getAccess(read, lane));
  }
  return Error::success();
}

void Warp::commitCopies() {
  for (unsigned lane : LanesOf{active})
    ++groups[lane];
}

void Warp::waitForCopies(const Instruction &instruction) {
  std::erase_if(copies, [&](const Copy &copy) {
    bool lands = (active & laneBit(copy.lane)) &&
                 copy.group + instruction.count < groups[copy.lane];
    if (lands)
      land(copy);
    return lands;
  });
}

/// Whatever could race here has been reported while the copy was in flight.
void Warp::land(const Copy &copy) {
  const Instruction &read = program.instructions[copy.instruction - 1];
  SharedMemory &shared = block.shared;
  Access write = getAccess(program.instructions[copy.instruction], copy.lane);
  for (SharedMemory::Cell &cell :
       MutableArrayRef(shared.cells)
           .slice(copy.sharedOffset / shared.cellBytes,
                  read.bytes / shared.cellBytes)) {
    cell.writer = write;
    cell.isInFlight = false;
  }

  // Whatever came before was checked at its start.
  if (program.usesAsyncProxy)
    shared.proxy.record(
        copy.sharedOffset,
        stamp(program.instructions[copy.instruction], copy.lane, Queue::Writes),
        clock);

  GlobalHistory *history = getHistory(read);
  Access now = getAccess(read, copy.lane);
  for (uint64_t cell = copy.firstRead; cell < copy.endRead; ++cell) {
    SmallVector<Access, 1> &readers = history->inFlight[cell];
    readers.erase(llvm::find_if(readers, [&](Access it) {
      return it.block == now.block && it.thread == now.thread;
    }));
    if (readers.empty())
      history->inFlight.erase(cell);
    if (program.synchronizes)
      history->logs[cell].reads.add(now, block.epoch);
    else
      history->readers[cell].add(now);
  }
}

Error Warp::checkCopiesLanded() const {
  if (lastStore)
    return launch.report(Kind::Protocol, *lastStore,
                         describeLanes() +
                             " end without having waited for this copy");
  if (copies.empty())
    return Error::success();
  return launch.report(Kind::Protocol, copies.front().instruction,
                       formatv("{0} ends without having waited for this copy",
                               describeThread(copies.front().lane)));
}
