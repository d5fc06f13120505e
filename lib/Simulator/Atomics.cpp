//===- Atomics.cpp - A warp's atomics and fences, and what they order -----===//

#include "Warp.h"

#include "llvm/Support/SaveAndRestore.h"

using namespace mlir;
using namespace mlir::tile::sim;
using llvm::Error;

bool Warp::follows(Access earlier, unsigned lane) const {
  if (!earlier)
    return true;
  if (earlier.block == block.number && !earlier.isSend &&
      (earlier.time < block.epoch || earlier.thread == firstThread + lane))
    return true;
  return hasAwaited(earlier) ||
         block.blockSearch.covers(block.known, earlier) ||
         block.threadSearch.covers(threads[lane].known, earlier);
}

Access Warp::recordOrdered(const Instruction &instruction, unsigned lane,
                           Access &writer, AccessLog *log) {
  bool writes = instruction.writes(), isAtomic = instruction.isAtomic();
  if (!follows(writer, lane))
    return writer;
  if (log)
    for (auto [list, conflicts] : {std::pair{&log->reads, writes},
                                   {&log->atomicWrites, !isAtomic},
                                   {&log->atomicReads, writes && !isAtomic}})
      for (Access earlier : conflicts ? list->get() : ArrayRef<Access>())
        if (!follows(earlier, lane))
          return earlier;

  Access now = getAccess(instruction, lane);
  if (isAtomic) {
    (writes ? log->atomicWrites : log->atomicReads).add(now, block.epoch);
  } else if (!writes) {
    log->reads.add(now, block.epoch);
  } else {
    writer = now;
    if (log)
      log->clear();
  }
  return {};
}

Knowledge Warp::getKnowledge(Knowledge besides) const {
  Knowledge previous = kNothing;
  for (const ThreadOrder &thread : threads)
    if (thread.known != std::exchange(previous, thread.known))
      besides = launch.causality.join(besides, thread.known);
  return besides;
}

Knowledge Warp::release(unsigned lane) {
  Causality &causality = launch.causality;
  return causality.state(causality.join(block.known, threads[lane].known),
                         {block.number, firstThread + lane, 1});
}

void Warp::acquire(LaneMask lanes, Knowledge released) {
  // Lanes that knew the same go on sharing a node, and so a search.
  Knowledge before = kNothing, after = released;
  for (unsigned lane : LanesOf{lanes}) {
    Knowledge &known = threads[lane].known;
    if (known != std::exchange(before, known))
      after = launch.causality.join(known, released);
    known = after;
  }
}

void Warp::fence() {
  for (unsigned lane : LanesOf{active}) {
    acquire(laneBit(lane), std::exchange(threads[lane].observed, kNothing));
    threads[lane].fenced = release(lane);
  }
}

/// An update of the one active lane, as a load and a store.
Error Warp::update(const Instruction &instruction, unsigned lane) {
  Instruction half = instruction;
  half.opcode = Opcode::AtomicLoad;
  if (Error error = accessMemory(half))
    return error;

  const Register &old = registers[instruction.result];
  const Register &operand = registers[instruction.operands[1]];
  Register &updated = registers[instruction.operands[2]];
  updated.setUniform(instruction.combine(old.get(lane), operand.get(lane),
                                         instruction.resultWidth));
  updated.define();
  updated.taint(operand, active);
  if (!instruction.exchanges)
    updated.taint(old, active);

  half.opcode = Opcode::AtomicStore;
  half.operands[1] = instruction.operands[2];
  return accessMemory(half);
}

/// A lane at a time, since each sees what the one before it did.
Error Warp::accessAtomically(const Instruction &instruction) {
  if (Error error = checkAddresses(instruction))
    return error;
  bool isUpdate = instruction.opcode == Opcode::AtomicUpdate;
  for (unsigned lane : LanesOf{active}) {
    llvm::SaveAndRestore alone(active, laneBit(lane));
    ThreadOrder &thread = threads[lane];
    AccessLog *log = getLog(instruction, lane);
    Knowledge released = log ? log->released : kNothing;
    if (instruction.acquires)
      acquire(active, released);
    else if (instruction.observes)
      thread.observed = launch.causality.join(thread.observed, released);

    if (Error error =
            isUpdate ? update(instruction, lane) : accessMemory(instruction))
      return error;

    // An update hands on what was released before it, and a store does not.
    if (log && instruction.opcode != Opcode::AtomicLoad)
      log->released = launch.causality.join(
          isUpdate ? released : kNothing,
          instruction.releases ? release(lane) : thread.fenced);
  }
  return Error::success();
}
