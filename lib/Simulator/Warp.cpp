//===- Warp.cpp - The dispatch loop, control flow and collectives ---------===//

#include "Warp.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/Format.h"
#include "llvm/Support/FormatVariadic.h"
#include "llvm/Support/SaveAndRestore.h"

#include <cstdio>
#include <numeric>

using namespace mlir;
using namespace mlir::tile::sim;
using llvm::Error;
using llvm::formatv;
using Kind = SimulationError::Kind;

/// A warp in a while loop lets the others run this often.
constexpr uint64_t kIterationsPerTurn = 256;

Warp::Warp(Launch &launch, BlockState &block, unsigned firstThread)
    : launch(launch), program(launch.program), block(block),
      firstThread(firstThread), registers(program.slots) {
  for (auto [slot, bits] :
       llvm::concat<const Constant>(program.constants, launch.scalars))
    registers[slot].setUniform(bits);
  Register::Lanes &threads = registers[Program::kThreadIdSlot].overwrite();
  std::iota(threads.begin(), threads.end(), firstThread);
}

void Warp::restart() {
  for (auto [axis, id] : llvm::enumerate(launch.getBlockId(block.number)))
    registers[Program::kBlockIdSlots + axis].setUniform(id);
  for (const BufferInfo &buffer : program.buffers)
    if (buffer.space == BufferInfo::Space::Private)
      for (uint64_t i = 0; i < buffer.size; ++i)
        registers[buffer.start + i].undefine(kAllLanes, kUnwritten);
  registers[Program::kRankSlot].setUniform(block.number % launch.clusterSize);
  threads = {};
  arrivals = waits = 0;
  awaited = nullptr;
  clock = {};
  fences = 0;
  registerUses.assign(program.usesAsyncProxy ? program.slots : 0, 0);
  lastStore.reset();
  next = 0;
  status = Status::Ready;
}

Error Warp::resume() {
  status = Status::Ready;
  while (true) {
    const Instruction &instruction = program.instructions[next++];
    if (launch.isInterrupted())
      return launch.report(Kind::Interrupted, instruction.index,
                           "the run is interrupted here");
    switch (instruction.opcode) {
    case Opcode::Compute:
      instruction.evaluate(instruction, registers.data());
      break;
    case Opcode::Move:
      // Lanes outside the frame never see the result, and overwriting them too
      // keeps a uniform value uniform.
      registers[instruction.result].assign(
          registers[instruction.operands[0]],
          active == frames.back().outer ? kAllLanes : active);
      break;
    case Opcode::Load:
    case Opcode::Store:
      if (Error error = access(instruction))
        return error;
      break;
    case Opcode::Enter:
      frames.emplace_back(active);
      break;
    case Opcode::Filter:
      if (Error error = filter(instruction))
        return error;
      break;
    case Opcode::Invert:
      active = frames.back().outer & ~active;
      if (!active)
        next = instruction.target;
      break;
    case Opcode::Leave:
      active = frames.back().outer;
      frames.pop_back();
      break;
    case Opcode::Jump:
      next = instruction.target;
      break;
    case Opcode::Repeat:
      if (!repeat(instruction))
        return Error::success();
      break;
    case Opcode::CheckStep:
      if (Error error = checkStep(instruction))
        return error;
      break;
    case Opcode::Assert:
      if (Error error = checkAssertion(instruction))
        return error;
      break;
    case Opcode::PrintOperand:
      break;
    case Opcode::Print:
      if (Error error = print(instruction))
        return error;
      break;
    case Opcode::Converge:
      if (active != kAllLanes)
        return reportDivergence(instruction);
      break;
    case Opcode::Shuffle:
    case Opcode::ShuffleXor:
      if (Error error = shuffle(instruction))
        return error;
      break;
    case Opcode::Barrier:
      status = Status::AtBarrier;
      return Error::success();
    case Opcode::Return:
      status = Status::Done;
      return checkCopiesLanded();
    case Opcode::LoadRows: {
      llvm::SaveAndRestore rows(
          active, llvm::maskTrailingOnes<LaneMask>(instruction.target));
      if (Error error = access(instruction))
        return error;
      break;
    }
    case Opcode::AsyncRead:
      if (Error error = readAsync(instruction))
        return error;
      break;
    case Opcode::AsyncWrite:
      if (Error error = writeAsync(instruction))
        return error;
      break;
    case Opcode::AsyncCommit:
      commitCopies();
      break;
    case Opcode::AsyncWait:
      waitForCopies(instruction);
      break;
    case Opcode::Wgmma:
      if (Error error = multiply(instruction))
        return error;
      break;
    case Opcode::WgmmaFence:
      ++fences;
      break;
    case Opcode::WgmmaWait:
      waitForProducts(instruction);
      break;
    case Opcode::TensorWait:
      clock.tick(getOwnAgent(Queue::Stores));
      lastStore.reset();
      break;
    case Opcode::ProxyFence:
      clock.tick(getOwnAgent(Queue::Writes));
      break;
    case Opcode::Address:
      registers[instruction.result].setUniform(reinterpret_cast<uintptr_t>(
          launch.globals[program.buffers[instruction.buffer].start]
              .array->data));
      registers[instruction.result].define();
      break;
    case Opcode::Prefetch:
      if (Error error = checkAddresses(instruction))
        return error;
      break;
    case Opcode::ClusterSend:
      if (Error error = storeToPeers(instruction))
        return error;
      break;
    default:
      // Whatever other warps can see ends the turn, so that they interleave.
      return synchronize(instruction);
    }
  }
}

Error Warp::synchronize(const Instruction &instruction) {
  switch (instruction.opcode) {
  case Opcode::Fence:
    fence();
    return Error::success();
  case Opcode::ClusterStore:
    return storeToPeers(instruction);
  case Opcode::Signal:
    return signal(instruction);
  case Opcode::MBarrierInit:
    return initMBarriers(instruction);
  case Opcode::MBarrierArrive:
    return arriveAtMBarriers(instruction);
  case Opcode::TensorLoad:
  case Opcode::TensorStore:
    return copyBoxes(instruction);
  case Opcode::MBarrierWait:
    return waitForMBarriers(instruction);
  case Opcode::ClusterArrive:
    return arrive(instruction);
  case Opcode::ClusterWait:
    return waitForCluster(instruction);
  default:
    return accessAtomically(instruction);
  }
}

Error Warp::filter(const Instruction &instruction) {
  Slot condition = instruction.operands[0];
  if (isUndefined(condition))
    return reportUndefined(instruction, condition, "branches on");
  active &= registers[condition].getTrueLanes();
  if (!active)
    next = instruction.target;
  return Error::success();
}

/// Takes a while loop's back edge, and says whether the warp's turn goes on.
/// Comparing with a checkpoint taken at each power of two finds a cycle of any
/// length (Brent's method).
bool Warp::repeat(const Instruction &instruction) {
  next = instruction.target;
  Frame &frame = frames.back();
  auto capture = [&] {
    LoopState state = {launch.memoryVersion, active, {}};
    for (unsigned i = 0; i < instruction.count; ++i)
      for (unsigned lane : LanesOf{active})
        state.carried.push_back(
            registers[instruction.operands[0] + i].get(lane));
    return state;
  };

  if (frame.checkpoint.memoryVersion == launch.memoryVersion &&
      frame.checkpoint == capture()) {
    endlessAt = launch.memoryVersion;
    endlessLoop = instruction.index;
    // With a barrier in the cycle, the other warps need this one to go on.
    if (frame.checkpointEpoch == block.epoch)
      status = Status::Spinning;
    return false;
  }
  if (std::has_single_bit(++frame.iterations)) {
    frame.checkpoint = capture();
    frame.checkpointEpoch = block.epoch;
  }
  return frame.iterations % kIterationsPerTurn != 0;
}

Error Warp::checkStep(const Instruction &instruction) {
  Slot step = instruction.operands[0], isPositive = instruction.operands[1];
  if (isUndefined(step))
    return reportUndefined(instruction, step, "steps a loop by");
  if (LaneMask stuck = active & ~registers[isPositive].getTrueLanes())
    return launch.report(Kind::Deadlock, instruction.index,
                         formatv("{0} can never leave this loop: its step is "
                                 "not positive",
                                 describeThread(firstLane(stuck))));
  return Error::success();
}

Error Warp::checkAssertion(const Instruction &instruction) const {
  Slot condition = instruction.operands[0];
  if (isUndefined(condition))
    return reportUndefined(instruction, condition, "asserts");
  LaneMask failing = active & ~registers[condition].getTrueLanes();
  if (!failing)
    return Error::success();
  StringRef message = program.sources[instruction.index].message;
  return launch.report(Kind::Assertion, instruction.index,
                       "an assertion fails in " +
                           describeThread(firstLane(failing)) +
                           (message.empty() ? "" : ": ") + message);
}

Error Warp::print(const Instruction &instruction) const {
  auto operands =
      ArrayRef(program.instructions)
          .slice(instruction.index - instruction.count, instruction.count);
  auto getFormat = [&](const Instruction &piece) {
    return program.sources[piece.index].message.c_str();
  };
  for (const Instruction &operand : operands)
    if (isUndefined(operand.operands[0]))
      return reportUndefined(instruction, operand.operands[0], "prints");
  std::string text;
  llvm::raw_string_ostream os(text);
  for (unsigned lane : LanesOf{active}) {
    for (const Instruction &operand : operands) {
      uint64_t bits = registers[operand.operands[0]].get(lane);
      if (StringRef(getFormat(operand)).ends_with("g"))
        os << llvm::format(getFormat(operand), std::bit_cast<double>(bits));
      else
        os << llvm::format(getFormat(operand), static_cast<long long>(bits));
    }
    os << llvm::format(getFormat(instruction), 0);
  }
  std::fputs(text.c_str(), stdout);
  std::fflush(stdout);
  return Error::success();
}

Error Warp::shuffle(const Instruction &instruction) {
  Slot choice = instruction.operands[1];
  if (isUndefined(choice))
    return reportUndefined(instruction, choice, "picks a lane by");
  const Register &source = registers[instruction.operands[0]];
  Register &result = registers[instruction.result];
  Register::Lanes &output = result.overwrite();
  for (unsigned lane = 0; lane < kLanes; ++lane) {
    uint64_t partner = registers[choice].get(lane);
    if (instruction.opcode == Opcode::ShuffleXor)
      partner ^= lane;
    if (partner >= kLanes)
      return launch.report(Kind::OutOfBounds, instruction.index,
                           formatv("{0} shuffles with lane {1}, but a warp has "
                                   "{2} lanes",
                                   describeThread(lane), partner, kLanes));
    output[lane] = source.get(partner);
    result.setOrigin(lane, source.getOrigin(partner));
  }
  return Error::success();
}

std::string Warp::describeLanes(LaneMask lanes) const {
  std::string text = std::has_single_bit(lanes) ? "thread " : "threads ";
  llvm::ListSeparator comma;
  while (lanes) {
    unsigned first = firstLane(lanes);
    unsigned length = std::countr_one(lanes >> first);
    text += formatv("{0}{1}", StringRef(comma), firstThread + first);
    if (length > 1)
      text += formatv("-{0}", firstThread + first + length - 1);
    lanes &= llvm::maskTrailingZeros<LaneMask>(first + length);
  }
  return text;
}

Error Warp::reportDivergence(const Instruction &instruction) const {
  return launch.report(Kind::Divergence, instruction.index,
                       formatv("in {0}, this '{1}' is reached by {2} but not "
                               "by {3}",
                               launch.describeBlock(block.number),
                               program.sources[instruction.index].op,
                               describeLanes(active), describeLanes(~active)));
}

Error Warp::reportUndefined(const Instruction &instruction, Slot slot,
                            const Twine &use) const {
  unsigned lane = firstLane(registers[slot].getUndefined() & active);
  Report report = launch.report(
      Kind::UndefinedValue, instruction.index,
      formatv("{0} {1} an undefined value", describeThread(lane), use));

  const Instruction &origin =
      program.instructions[registers[slot].getOrigin(lane)];
  if (origin.opcode != Opcode::Compute) {
    const BufferInfo &buffer = program.buffers[origin.buffer];
    return report
        .note(origin.index,
              formatv("it comes from this read of an unwritten element of "
                      "'{0}'",
                      buffer.name))
        .noteAllocation(buffer);
  }
  StringRef op = program.sources[origin.index].op;
  return report.note(origin.index,
                     formatv("it comes from this '{0}', which {1}", op,
                             op.starts_with("arith.sh")
                                 ? "shifts past the width"
                                 : "divides by zero or overflows"));
}
