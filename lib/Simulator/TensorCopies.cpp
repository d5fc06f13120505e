//===- TensorCopies.cpp - A thread's copies by TMA ------------------------===//
//
// The bits move at the start, 16 bytes at a time. `ProxyHistory` tells who may
// see them when.
//
//===----------------------------------------------------------------------===//

#include "Warp.h"

#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/SaveAndRestore.h"

#include <cstring>

using namespace mlir;
using namespace mlir::tile::sim;
using llvm::Error;
using llvm::formatv;
using Kind = SimulationError::Kind;

constexpr uint64_t kChunkBytes = ProxyHistory::kChunkBytes;

/// Gives `move` each chunk's byte in shared memory, and an access to those of
/// its elements that lie in the array.
Error Warp::forEachChunk(
    const Instruction &instruction, unsigned lane,
    function_ref<Error(uint64_t, const Instruction &)> move) {
  const TensorCopy &copy = program.tensorCopies[instruction.target];
  const TensorMap &map = launch.tensorMaps.at(copy.map);
  int64_t each = copy.array.count;
  SmallVector<int64_t, 5> corner;
  for (Slot slot : copy.coordinates) {
    if (isUndefined(slot))
      return reportUndefined(instruction, slot, "places a box by");
    corner.push_back(static_cast<int64_t>(registers[slot].get(lane)));
  }
  bool isStore = instruction.opcode == Opcode::TensorStore;
  auto isAligned = [&](int64_t elements) { return elements % each == 0; };
  if (!isAligned(corner.back()) || !isAligned(map.offset) ||
      llvm::any_of(corner,
                   [&](int64_t it) {
                     return !llvm::isInt<32>(it) || (isStore && it < 0);
                   }) ||
      llvm::any_of(map.strides,
                   [&](int64_t it) { return it < 0 || !isAligned(it); }) ||
      llvm::any_of(map.extents, [](int64_t it) { return it < 1; }))
    return launch.report(
        Kind::Misaligned, instruction.index,
        formatv("TMA cannot reach the box at [{0}] of an array with extents "
                "[{1}] and strides [{2}]",
                llvm::iterator_range(corner), llvm::iterator_range(map.extents),
                llvm::iterator_range(map.strides)));
  uint64_t start = getSharedOffset(instruction, lane);
  if (Error error = checkAligned(instruction, start,
                                 copy.swizzle ? 8 * copy.swizzle : 128))
    return error;

  llvm::SaveAndRestore alone(active, laneBit(lane));
  for (int64_t first = 0; first < instruction.count; first += each) {
    Instruction part = copy.array;
    int64_t index = map.offset, rest = first;
    for (size_t dim = corner.size(); dim-- > 0; rest /= copy.box[dim]) {
      int64_t at = corner[dim] + rest % copy.box[dim];
      bool isLast = dim + 1 == corner.size();
      if (at < 0 || at >= map.extents[dim])
        part.count = 0;
      else if (isLast)
        part.count = std::min(each, map.extents[dim] - at);
      index += at * (isLast ? 1 : map.strides[dim]);
    }
    registers[part.operands[0]].setUniform(index);
    if (Error error =
            move(applySwizzle(start + first / each * kChunkBytes, copy.swizzle),
                 part))
      return error;
  }
  return Error::success();
}

Error Warp::loadBox(const Instruction &instruction, unsigned lane) {
  const TensorCopy &copy = program.tensorCopies[instruction.target];
  if (Error error = checkAddresses(copy.barrier))
    return error;
  llvm::Expected<MBarrier &> barrier = getMBarrier(copy.barrier, lane, block);
  if (!barrier)
    return barrier.takeError();
  ProxyAccess write = {
      barrier->agent,    barrier->phases + 1,
      instruction.index, static_cast<uint16_t>(firstThread + lane),
      /*writes=*/true,   /*isAsync=*/true};
  SharedMemory &shared = block.shared;
  unsigned bytes = program.buffers[instruction.buffer].elementBytes;
  auto move = [&](uint64_t byte, const Instruction &read) -> Error {
    if (Error error = recordInProxy(byte, write))
      return error;
    if (read.count > 0)
      if (Error error = access(read))
        return error;
    for (unsigned element = 0; element < copy.array.count; ++element) {
      const Register &data = registers[read.result + element];
      bool exists = element < read.count;
      uint64_t bits = exists ? data.get(lane) : 0, at = byte + element * bytes;
      std::memcpy(&shared.bytes[at], &bits, bytes);
      for (unsigned part = 0; part < bytes; part += shared.cellBytes) {
        size_t cell = (at + part) / shared.cellBytes;
        shared.cells[cell] = {.writer = {},
                              .readers = Readers(),
                              .buffer = instruction.buffer,
                              .origin =
                                  exists ? data.getOrigin(lane) : kDefined};
        if (program.synchronizes)
          shared.logs[cell].clear();
      }
    }
    return Error::success();
  };
  if (Error error = forEachChunk(instruction, lane, move))
    return error;
  ++launch.memoryVersion;
  return deliver(copy.barrier, lane, *barrier, instruction.count * bytes,
                 block);
}

Error Warp::storeBox(const Instruction &instruction, unsigned lane) {
  lastStore = instruction.index;
  unsigned bytes = program.buffers[instruction.buffer].elementBytes;
  SmallVector<Origin, kChunkBytes> origins(kChunkBytes / bytes);
  auto move = [&](uint64_t byte, const Instruction &write) -> Error {
    if (Error error = readChunk(instruction, lane, Queue::Stores,
                                instruction.buffer, byte, origins))
      return error;
    for (auto [element, origin] : llvm::enumerate(origins)) {
      uint64_t bits = 0;
      std::memcpy(&bits, &block.shared.bytes[byte + element * bytes], bytes);
      Register &data = registers[write.operands[1] + element];
      data.setUniform(bits);
      data.setOrigin(lane, origin);
    }
    return write.count > 0 ? access(write) : Error::success();
  };
  return forEachChunk(instruction, lane, move);
}

Error Warp::copyBoxes(const Instruction &instruction) {
  if (Error error = checkAddresses(instruction))
    return error;
  for (unsigned lane : LanesOf{active})
    if (Error error = instruction.opcode == Opcode::TensorLoad
                          ? loadBox(instruction, lane)
                          : storeBox(instruction, lane))
      return error;
  return Error::success();
}
