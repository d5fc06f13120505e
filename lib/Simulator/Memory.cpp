//===- Memory.cpp - A warp's loads and stores, and their checks -----------===//

#include "Warp.h"

#include "llvm/Support/FormatVariadic.h"

#include <cstring>

using namespace mlir;
using namespace mlir::tile::sim;
using llvm::Error;
using llvm::formatv;
using Kind = SimulationError::Kind;
using Space = BufferInfo::Space;

static StringRef getVerb(const Instruction &instruction) {
  switch (instruction.opcode) {
  case Opcode::AtomicLoad:
    return "atomically reads";
  case Opcode::AtomicStore:
    return "atomically writes";
  case Opcode::AtomicUpdate:
    return "atomically updates";
  case Opcode::Prefetch:
    return "prefetches";
  case Opcode::AsyncRead:
    return "copies from";
  case Opcode::AsyncWrite:
    return "copies to";
  case Opcode::Signal:
  case Opcode::MBarrierArrive:
    return "signals";
  case Opcode::TensorLoad:
  case Opcode::TensorStore:
    return "copies";
  case Opcode::MBarrierWait:
    return "waits on";
  default:
    return instruction.writes() ? "writes" : "reads";
  }
}

/// The first of the slots that a load fills or a store reads.
static Slot getData(const Instruction &instruction) {
  return instruction.writes() ? instruction.operands[1] : instruction.result;
}

/// What a load makes of an element's origin.
static Origin getLoadedOrigin(Origin stored, const Instruction &load) {
  return stored == kUnwritten ? load.index : stored;
}

/// Calls `function` with an unsigned integer of `bytes` bytes.
template <typename Function>
static auto withWord(unsigned bytes, Function function) {
  switch (bytes) {
  case 1:
    return function(uint8_t());
  case 2:
    return function(uint16_t());
  case 4:
    return function(uint32_t());
  default:
    return function(uint64_t());
  }
}

SharedMemory::SharedMemory(const Program &program)
    : bytes(program.sharedBytes) {
  for (const BufferInfo &buffer : program.buffers)
    if (buffer.space == Space::Shared)
      cellBytes = std::min(cellBytes, buffer.elementBytes);
  cells.resize(bytes.size() / cellBytes);
  logs.resize(program.synchronizes ? cells.size() : 0);
}

Error Warp::access(const Instruction &instruction) {
  if (Error error = checkAddresses(instruction))
    return error;
  if (program.buffers[instruction.buffer].space != Space::Private)
    return accessMemory(instruction);
  accessPrivate(instruction);
  return program.usesAsyncProxy ? useRegisters(instruction) : Error::success();
}

Error Warp::accessMemory(const Instruction &instruction) {
  if (program.buffers[instruction.buffer].space == Space::Global)
    return accessGlobal(instruction);
  return accessShared(instruction, active, block.shared);
}

Error Warp::checkAddresses(const Instruction &instruction) const {
  const BufferInfo &buffer = program.buffers[instruction.buffer];
  Slot indexSlot = instruction.operands[0];
  if (isUndefined(indexSlot))
    return reportUndefined(instruction, indexSlot,
                           "indexes '" + Twine(buffer.name) + "' with");

  const GlobalBuffer *global =
      buffer.space == Space::Global ? &launch.globals[buffer.start] : nullptr;
  // Every allocation is aligned to the widest access.
  auto base = global ? reinterpret_cast<uintptr_t>(global->array->data) : 0;
  uint64_t bytes = instruction.alignment > 0
                       ? instruction.alignment
                       : instruction.count * buffer.elementBytes;
  const Register &indices = registers[indexSlot];
  LaneMask distinct = indices.isUniform() ? laneBit(firstLane(active)) : active;

  for (unsigned lane : LanesOf{distinct}) {
    uint64_t index = indices.get(lane);
    if (global
            ? instruction.count != 0 &&
                  !global->footprint.contains(index, instruction.count)
            : index > buffer.size || instruction.count > buffer.size - index) {
      std::string shape =
          global ? formatv("extents [{0}] and strides [{1}]",
                           llvm::iterator_range(global->array->extents),
                           llvm::iterator_range(global->array->strides))
                       .str()
                 : formatv("size {0}", buffer.size).str();
      return launch
          .report(Kind::OutOfBounds, instruction.index,
                  formatv("out of bounds: {0}, but '{1}' has {2}",
                          describeAccess(instruction, lane), buffer.name,
                          shape))
          .noteAllocation(buffer);
    }
    if (uint64_t excess = (base + index * buffer.elementBytes) & (bytes - 1))
      return launch
          .report(Kind::Misaligned, instruction.index,
                  formatv("misaligned access: {0}, at an address that is {1} "
                          "past a multiple of {2}",
                          describeAccess(instruction, lane), excess, bytes))
          .noteAllocation(buffer);
  }
  return Error::success();
}

void Warp::accessPrivate(const Instruction &instruction) {
  const Register &indices = registers[instruction.operands[0]];
  Slot start = program.buffers[instruction.buffer].start;
  Slot first = getData(instruction);
  bool writes = instruction.writes();

  auto accessLanes = [&](LaneMask lanes, uint64_t index, LaneMask loaded) {
    for (unsigned i = 0; i < instruction.count; ++i) {
      Register &element = registers[start + index + i];
      Register &data = registers[first + i];
      if (writes) {
        if (element.differsFrom(data, lanes))
          ++launch.memoryVersion;
        element.assign(data, lanes);
        continue;
      }
      data.assign(element, loaded);
      for (unsigned lane : LanesOf{data.getUndefined() & lanes})
        data.setOrigin(lane,
                       getLoadedOrigin(data.getOrigin(lane), instruction));
    }
  };

  if (indices.isUniform())
    return accessLanes(active, indices.get(0), kAllLanes);
  for (unsigned lane : LanesOf{active})
    accessLanes(laneBit(lane), indices.get(lane), laneBit(lane));
}

uint64_t Warp::getSharedOffset(const Instruction &instruction,
                               unsigned lane) const {
  const BufferInfo &buffer = program.buffers[instruction.buffer];
  return buffer.start +
         registers[instruction.operands[0]].get(lane) * buffer.elementBytes;
}

AccessLog *Warp::getLog(const Instruction &instruction, unsigned lane) const {
  const BufferInfo &buffer = program.buffers[instruction.buffer];
  if (buffer.space == Space::Shared)
    return &block.shared.logs[getSharedOffset(instruction, lane) /
                              block.shared.cellBytes];
  const GlobalBuffer &global = launch.globals[buffer.start];
  if (!global.history)
    return nullptr;
  uint64_t address =
      reinterpret_cast<uintptr_t>(global.array->data) +
      registers[instruction.operands[0]].get(lane) * buffer.elementBytes;
  return &global.history->logs[address / global.history->cellBytes];
}

Error Warp::accessShared(const Instruction &instruction, LaneMask lanes,
                         SharedMemory &shared) {
  const BufferInfo &buffer = program.buffers[instruction.buffer];
  unsigned cellShift = std::countr_zero(shared.cellBytes);
  unsigned cellsPerElement = buffer.elementBytes >> cellShift;
  bool writes = instruction.writes();
  AccessLog *logs = program.synchronizes ? shared.logs.data() : nullptr;

  for (unsigned lane : LanesOf{lanes}) {
    uint64_t offset = getSharedOffset(instruction, lane);
    Access now = getAccess(instruction, lane);
    if (program.usesAsyncProxy)
      if (Error error = recordInProxy(
              offset,
              stamp(instruction, lane, writes ? Queue::Writes : Queue::Reads)))
        return error;
    SharedMemory::Cell *cell = &shared.cells[offset >> cellShift];
    for (unsigned i = 0; i < instruction.count; ++i) {
      Register &data = registers[getData(instruction) + i];
      if (!writes)
        data.define(laneBit(lane));
      for (unsigned part = 0; part < cellsPerElement; ++part, ++cell) {
        AccessLog *log = logs ? logs + (cell - shared.cells.data()) : nullptr;
        if (log && log->isMBarrier)
          return launch
              .report(Kind::Protocol, instruction.index,
                      describeAccess(instruction, lane) +
                          ", which is an mbarrier")
              .note(cell->writer.instruction, "it is initialised here");
        if (cell->isInFlight)
          return reportRace(instruction, lane, cell->writer,
                            /*isInFlight=*/true);
        if (Access earlier =
                log ? recordOrdered(instruction, lane, cell->writer, log)
                    : record(now, writes, cell->writer, &cell->readers))
          return reportRace(instruction, lane, earlier);
        if (writes) {
          cell->buffer = instruction.buffer;
          cell->isInFlight = instruction.opcode == Opcode::AsyncWrite;
          cell->origin = data.getOrigin(lane);
        } else if (cell->buffer != instruction.buffer) {
          data.setOrigin(lane, instruction.index);
        } else if (cell->origin != kDefined) {
          data.setOrigin(lane, getLoadedOrigin(cell->origin, instruction));
        }
      }
    }
  }
  transfer(instruction, lanes, &shared.bytes[buffer.start]);
  return Error::success();
}

Error Warp::recordGlobal(const Instruction &instruction, GlobalHistory &history,
                         const char *base) {
  unsigned cellShift = std::countr_zero(history.cellBytes);
  unsigned elementBytes = program.buffers[instruction.buffer].elementBytes;
  unsigned cells = instruction.count * elementBytes >> cellShift;
  const Register &indices = registers[instruction.operands[0]];
  bool writes = instruction.writes();
  bool isPlainWrite = writes && !instruction.isAtomic();

  for (unsigned lane : LanesOf{active}) {
    Access now = getAccess(instruction, lane);
    uint64_t first = (reinterpret_cast<uintptr_t>(base) +
                      indices.get(lane) * elementBytes) >>
                     cellShift;
    for (uint64_t cell = first; cell < first + cells; ++cell) {
      auto get = [&](auto &array) {
        return isPlainWrite ? array.find(cell) : &array[cell];
      };
      if (writes && history.inFlight.contains(cell))
        return reportRace(instruction, lane, history.inFlight[cell].front(),
                          /*isInFlight=*/true);
      Access &writer = history.writers[cell];
      if (Access earlier =
              program.synchronizes
                  ? recordOrdered(instruction, lane, writer, get(history.logs))
                  : record(now, writes, writer, get(history.readers)))
        return reportRace(instruction, lane, earlier);
    }
  }
  return Error::success();
}

void Warp::trackWritten(const Instruction &instruction,
                        llvm::BitVector &written) {
  for (unsigned lane : LanesOf{active}) {
    uint64_t index = registers[instruction.operands[0]].get(lane);
    for (unsigned i = 0; i < instruction.count; ++i) {
      if (instruction.writes())
        written.set(index + i);
      else if (!written[index + i])
        registers[instruction.result + i].setOrigin(lane, instruction.index);
    }
  }
}

Error Warp::accessGlobal(const Instruction &instruction) {
  const BufferInfo &buffer = program.buffers[instruction.buffer];
  const GlobalBuffer &global = launch.globals[buffer.start];
  bool writes = instruction.writes();
  if (writes && buffer.readOnly)
    return launch.report(Kind::WriteToReadOnly, instruction.index,
                         formatv("{0}, but '{1}' is read-only",
                                 describeAccess(instruction, firstLane(active)),
                                 buffer.name));

  for (unsigned i = 0; i < instruction.count; ++i) {
    Slot data = getData(instruction) + i;
    if (!writes)
      registers[data].define(active);
    else if (isUndefined(data))
      return reportUndefined(instruction, data,
                             "overwrites '" + Twine(buffer.name) + "' with");
  }

  char *base = static_cast<char *>(global.array->data);
  if (global.history)
    if (Error error = recordGlobal(instruction, *global.history, base))
      return error;
  transfer(instruction, active, base);
  if (global.array->written)
    trackWritten(instruction, *global.array->written);
  return Error::success();
}

/// Moves bits between the lanes' registers and the buffer that starts at
/// `base`.
void Warp::transfer(const Instruction &instruction, LaneMask lanes,
                    char *base) {
  const Register &indices = registers[instruction.operands[0]];
  Register *data = &registers[getData(instruction)];
  bool writes = instruction.writes();
  withWord(program.buffers[instruction.buffer].elementBytes, [&](auto word) {
    for (unsigned lane : LanesOf{lanes}) {
      char *memory = base + int64_t(indices.get(lane) * sizeof word);
      for (unsigned i = 0; i < instruction.count; ++i, memory += sizeof word) {
        std::memcpy(&word, memory, sizeof word);
        if (!writes) {
          data[i].overwrite()[lane] = word;
        } else if (word != data[i].get(lane)) {
          word = data[i].get(lane);
          std::memcpy(memory, &word, sizeof word);
          ++launch.memoryVersion;
        }
      }
    }
  });
}

Access Warp::getAccess(const Instruction &instruction, unsigned lane) const {
  return {block.number,
          program.synchronizes ? launch.causality.now() : block.epoch,
          firstThread + lane, instruction.index,
          instruction.opcode == Opcode::ClusterSend};
}

/// "thread 5 of block (1, 0, 0) reads 'x'[20:24]"
std::string Warp::describeAccess(const Instruction &instruction,
                                 unsigned lane) const {
  uint64_t index = registers[instruction.operands[0]].get(lane);
  std::string range = std::to_string(int64_t(index));
  if (instruction.count > 1)
    range += formatv(":{0}", int64_t(index + instruction.count));
  return formatv("{0} {1} '{2}'[{3}]", describeThread(lane),
                 getVerb(program.instructions[instruction.index]),
                 program.buffers[instruction.buffer].name, range);
}

Error Warp::reportRace(const Instruction &instruction, unsigned lane,
                       Access earlier, bool isInFlight) const {
  const Instruction &other = program.instructions[earlier.instruction];
  std::string what = other.buffer == instruction.buffer
                         ? "it"
                         : "the same memory through '" +
                               program.buffers[other.buffer].name + "'";
  StringRef why = "nothing orders two blocks";
  if (isInFlight)
    why = "has not waited for that copy";
  else if (earlier.isSend)
    why = "no wait on its mbarrier lies between the two";
  else if (earlier.block == block.number &&
           (other.opcode == Opcode::AsyncRead ||
            other.opcode == Opcode::AsyncWrite))
    why = "no barrier lies between its wait and this";
  else if (earlier.block == block.number)
    why = "no barrier lies between the two";
  else if (program.synchronizes)
    why = "no release and acquire lie between the two";
  return launch
      .report(Kind::Race, instruction.index,
              "data race: " + describeAccess(instruction, lane))
      .note(other.index,
            formatv("{0} {1} {2}, and {3}",
                    launch.describeThread(earlier.block, earlier.thread),
                    getVerb(other), what, why))
      .noteAllocation(program.buffers[instruction.buffer]);
}
