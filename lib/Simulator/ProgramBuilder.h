//===- ProgramBuilder.h - Assigns slots, appends instructions ---*- C++ -*-===//

#ifndef TILE_LIB_SIMULATOR_PROGRAMBUILDER_H
#define TILE_LIB_SIMULATOR_PROGRAMBUILDER_H

#include "Program.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Operation.h"
#include "mlir/IR/TypeUtilities.h"
#include "tile/Dialect/Scalars.h"
#include "llvm/Support/FormatVariadic.h"

namespace mlir::tile::sim {

/// "file:line:col"
inline std::string describe(Location location) {
  auto file = location->findInstanceOf<FileLineColLoc>();
  if (!file)
    return "<unknown>:0:0";
  return llvm::formatv("{0}:{1}:{2}", file.getFilename().getValue(),
                       file.getLine(), file.getColumn());
}

/// The bits in a scalar, or in an element.
inline unsigned getWidth(Type type) {
  return getBitWidth(getElementTypeOrSelf(type));
}

inline unsigned getSlotCount(Type type) {
  auto vector = dyn_cast<VectorType>(type);
  return vector ? vector.getNumElements() : 1;
}

/// Each instruction is emitted for an op, which is where reports point.
class ProgramBuilder {
public:
  explicit ProgramBuilder(Program &program) : program(program) {}

  Slot allocate(unsigned count) {
    return std::exchange(program.slots, program.slots + count);
  }

  Slot constant(uint64_t bits) {
    return program.constants.emplace_back(allocate(1), bits).slot;
  }

  /// Lays `values` out from `slot` on, and returns the slot after them.
  Slot bind(ValueRange values, Slot slot) {
    for (Value value : values) {
      slots[value] = slot;
      slot += getSlotCount(value.getType());
    }
    return slot;
  }

  Slot define(ValueRange values) {
    return std::exchange(program.slots, bind(values, program.slots));
  }

  Slot getSlot(Value value) const { return slots.at(value); }
  uint32_t getBuffer(Value value) const { return buffers.at(value); }

  Slot compute(Operation *op, Evaluator evaluator, Slot result,
               uint8_t resultWidth, std::array<Slot, 3> operands,
               uint8_t operandWidth) {
    emit(op, {.opcode = Opcode::Compute,
              .operandWidth = operandWidth,
              .resultWidth = resultWidth,
              .result = result,
              .operands = operands,
              .evaluate = evaluator});
    return result;
  }

  uint32_t getNextIndex() const { return program.instructions.size(); }

  uint32_t emit(Operation *op, Instruction instruction,
                StringRef message = {}) {
    instruction.index = getNextIndex();
    program.instructions.push_back(instruction);
    program.sources.push_back({describe(op->getLoc()),
                               op->getName().getStringRef().str(),
                               message.str()});
    return instruction.index;
  }

  Instruction getAccess(Opcode opcode, Value buffer, Value index) const {
    return {.opcode = opcode,
            .operands = {getSlot(index)},
            .count = 1,
            .buffer = buffers.at(buffer)};
  }

  /// For an op that takes a buffer and an index, and gives what it reads.
  Instruction getLoad(Opcode opcode, Operation *op) {
    Instruction load = getAccess(opcode, op->getOperand(0), op->getOperand(1));
    load.result = define(op->getResult(0));
    load.count = getSlotCount(op->getResult(0).getType());
    return load;
  }

  /// For an op that takes a value, a buffer and an index.
  Instruction getStore(Opcode opcode, Operation *op) const {
    Instruction store = getAccess(opcode, op->getOperand(1), op->getOperand(2));
    store.operands[1] = getSlot(op->getOperand(0));
    store.count = getSlotCount(op->getOperand(0).getType());
    return store;
  }

  /// Emits an instruction that orders accesses, as a barrier does.
  void emitSynchronizing(Operation *op, Instruction instruction) {
    program.synchronizes = true;
    emit(op, instruction);
  }

  /// For an op that does, or orders, accesses of the asynchronous proxy.
  Program &useAsyncProxy() {
    program.usesAsyncProxy = true;
    return program;
  }

  /// Makes `jump` go to the next instruction.
  void land(uint32_t jump) {
    program.instructions[jump].target = getNextIndex();
  }

  void move(Operation *op, Slot destination, ValueRange values) {
    SmallVector<Slot> sources;
    for (Value value : values)
      for (unsigned i = 0; i < getSlotCount(value.getType()); ++i)
        sources.push_back(getSlot(value) + i);
    move(op, destination, ArrayRef(sources));
  }

  /// Moves all at once, since a loop may permute the values that it carries.
  void move(Operation *op, Slot destination, ArrayRef<Slot> sources) {
    auto moveOne = [&](Slot to, Slot from) {
      if (to != from)
        emit(op, {.opcode = Opcode::Move, .result = to, .operands = {from}});
      return to;
    };
    SmallVector<Slot> saved(sources);
    for (auto [i, source] : llvm::enumerate(saved))
      if (source >= destination && source < destination + i)
        source = moveOne(allocate(1), source);
    for (auto [i, source] : llvm::enumerate(saved))
      moveOne(destination + i, source);
  }

protected:
  Program &program;
  DenseMap<Value, uint32_t> buffers;

private:
  DenseMap<Value, Slot> slots;
};

} // namespace mlir::tile::sim

#endif // TILE_LIB_SIMULATOR_PROGRAMBUILDER_H
