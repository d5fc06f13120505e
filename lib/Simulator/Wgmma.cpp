//===- Wgmma.cpp - A warp's part of its warpgroup's products --------------===//
//
// The sums are made at once. Until the warp waits, their registers are in
// flight, and only another product may touch them.
//
//===----------------------------------------------------------------------===//

#include "SmallFloat.h"
#include "Warp.h"

#include "llvm/Support/FormatVariadic.h"

#include <cstring>

using namespace mlir;
using namespace mlir::tile::sim;
using llvm::Error;
using llvm::formatv;
using Kind = SimulationError::Kind;

/// The rows of one warp, and the steps of one instruction.
constexpr unsigned kRows = 16, kDepth = 16;
constexpr unsigned kHalfBytes = 2;
constexpr unsigned kChunk = ProxyHistory::kChunkBytes / kHalfBytes;

/// The rows of `a`, or the columns of `b`.
struct Warp::Lines {
  Lines(unsigned count, bool isBF16)
      : values(count), origins(count, kDefined), isBF16(isBF16) {}

  void set(unsigned line, unsigned step, uint32_t bits, Origin origin) {
    values[line][step] = isBF16 ? BF16{bits}.widen() : F16{bits}.widen();
    // Any origin is below kDefined.
    origins[line] = std::min(origins[line], origin);
  }

  std::vector<std::array<double, kDepth>> values;
  /// Of an undefined element in each line.
  std::vector<Origin> origins;
  bool isBF16;
};

Error Warp::readLines(const Instruction &instruction,
                      const WgmmaOperand &operand, unsigned first,
                      Lines &lines) {
  if (!operand.swizzle) {
    for (unsigned element = 0; element < kChunk; ++element)
      for (unsigned lane = 0; lane < kLanes; ++lane) {
        const Register &held = registers[operand.slot + element];
        lines.set(lane / 4 + element / 2 % 2 * 8,
                  lane % 4 * 2 + element % 2 + element / 4 * 8, held.get(lane),
                  held.getOrigin(lane));
      }
    return Error::success();
  }
  if (isUndefined(operand.slot))
    return reportUndefined(instruction, operand.slot, "finds an operand by");
  const Register &offsets = registers[operand.slot];
  for (unsigned lane = 1; lane < kLanes; ++lane)
    if (offsets.get(lane) != offsets.get(0))
      return launch.report(Kind::Divergence, instruction.index,
                           describeLanes() + " differ on where an operand is");
  uint64_t span = operand.swizzle;
  uint64_t start =
      program.buffers[operand.buffer].start + offsets.get(0) * kHalfBytes;
  // Rows along K may start within a span.
  uint64_t within =
      operand.panel ? 0 : llvm::alignDown(start % span, kDepth * kHalfBytes);
  if (Error error = checkAligned(instruction, start - within, 8 * span))
    return error;

  unsigned count = lines.values.size(), width = span / kHalfBytes;
  for (unsigned line = 0; line < count; line += operand.panel ? kChunk : 1) {
    for (unsigned step = 0; step < kDepth; step += operand.panel ? 1 : kChunk) {
      uint64_t outer = first + line;
      uint64_t element = operand.panel ? outer / width * operand.panel +
                                             step * width + outer % width
                                       : outer * width + step;
      uint64_t byte = applySwizzle(start + element * kHalfBytes, span);
      std::array<Origin, kChunk> origins;
      if (Error error = readChunk(instruction, 0, Queue::Products,
                                  operand.buffer, byte, origins))
        return error;
      std::array<uint16_t, kChunk> bits;
      std::memcpy(bits.data(), &block.shared.bytes[byte], sizeof bits);
      for (unsigned at = 0; at < kChunk; ++at)
        lines.set(operand.panel ? line + at : line,
                  operand.panel ? step : step + at, bits[at], origins[at]);
    }
  }
  return Error::success();
}

Error Warp::multiply(const Instruction &instruction) {
  if (Error error = checkAddresses(instruction))
    return error;
  const Wgmma &product = program.products[instruction.target];
  Lines a(kRows, product.isBF16), b(2 * instruction.count, product.isBF16);
  if (Error error = readLines(instruction, product.a,
                              firstThread / kLanes % 4 * kRows, a))
    return error;
  if (Error error = readLines(instruction, product.b, 0, b))
    return error;

  const BufferInfo &buffer = program.buffers[instruction.buffer];
  Slot first = buffer.start + registers[instruction.operands[0]].get(0);
  unsigned half = instruction.count / 2;
  for (unsigned reg = 0; reg < instruction.count; ++reg) {
    uint32_t &use = registerUses[first + reg];
    if (use == fences)
      return launch.report(Kind::Protocol, instruction.index,
                           formatv("{0} multiply into '{1}' with no "
                                   "'tile.wgmma_fence' since they last used it",
                                   describeLanes(), buffer.name));
    use = kInFlight;
    Register &c = registers[first + reg];
    Register::Lanes &bits = c.modify();
    for (unsigned lane = 0; lane < kLanes; ++lane) {
      unsigned row = lane / 4 + reg / half * 8;
      unsigned column = reg % half / 2 * 8 + lane % 4 * 2 + reg % 2;
      double sum =
          product.clears ? 0 : std::bit_cast<float>(uint32_t(bits[lane]));
      for (unsigned k = 0; k < kDepth; ++k)
        sum += a.values[row][k] * b.values[column][k];
      bits[lane] = std::bit_cast<uint32_t>(float(sum));
      Origin own = product.clears ? kDefined : c.getOrigin(lane);
      c.setOrigin(lane,
                  std::min({a.origins[row], b.origins[column],
                            own == kUnwritten ? instruction.index : own}));
    }
  }
  ++launch.memoryVersion;
  return Error::success();
}

void Warp::waitForProducts(const Instruction &instruction) {
  clock.tick(getOwnAgent(Queue::Products));
  const BufferInfo &buffer = program.buffers[instruction.buffer];
  for (uint32_t &use :
       MutableArrayRef(registerUses).slice(buffer.start, buffer.size))
    if (use == kInFlight)
      use = fences;
}

Error Warp::useRegisters(const Instruction &instruction) {
  const BufferInfo &buffer = program.buffers[instruction.buffer];
  const Register &indices = registers[instruction.operands[0]];
  for (unsigned lane :
       LanesOf{indices.isUniform() ? laneBit(firstLane(active)) : active}) {
    for (uint32_t &use :
         MutableArrayRef(registerUses)
             .slice(buffer.start + indices.get(lane), instruction.count))
      if (std::exchange(use, fences) == kInFlight)
        return launch.report(Kind::Protocol, instruction.index,
                             describeAccess(instruction, lane) +
                                 ", but has not waited for the 'tile.wgmma' "
                                 "into it");
  }
  return Error::success();
}
