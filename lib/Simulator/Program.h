//===- Program.h - A kernel, decoded for the interpreter --------*- C++ -*-===//
//
// Every scalar SSA value has a slot in a warp's register file. A vector takes a
// run of slots, and so does a private buffer. Structured control flow becomes
// jumps over a stack of lane masks:
//
//   scf.if                  scf.for, scf.while
//     Enter                   Enter
//     Filter c, else          head: ...
//     ...                     Filter c, end
//     else: Invert end        ...
//     ...                     Jump head (Repeat head, in a while loop)
//     end: Leave              end: Leave
//
// A value is only ever used by lanes that were active where it is defined, so
// arithmetic ignores the mask. Moves, memory accesses and checks obey it.
//
//===----------------------------------------------------------------------===//

#ifndef TILE_LIB_SIMULATOR_PROGRAM_H
#define TILE_LIB_SIMULATOR_PROGRAM_H

#include "Register.h"

#include <optional>
#include <string>
#include <vector>

namespace mlir::tile::sim {

using Slot = uint32_t;

struct Instruction;
using Evaluator = void (*)(const Instruction &, Register *registers);
using Combiner = uint64_t (*)(uint64_t old, uint64_t operand, unsigned width);

enum class Opcode : uint8_t {
  /// result = evaluate(operands)
  Compute,
  /// result = operands[0], in the active lanes.
  Move,
  /// Reads `count` elements of `buffer` from index operands[0] into result.
  Load,
  /// Writes `count` elements from operands[1] to `buffer` at operands[0].
  Store,
  AtomicLoad,
  AtomicStore,
  /// A Load, then a Store of combine(result, operands[1]) by way of
  /// operands[2].
  AtomicUpdate,
  Fence,
  /// result = the address of `buffer`, which is global.
  Address,
  /// Checks the address of a Load.
  Prefetch,
  /// A Load of the first operands[1] elements, or of all or none if that is a
  /// boolean. The rest are zeros, of `bytes` in all.
  AsyncRead,
  /// A Store of what the AsyncRead before it gave. Both last until a wait.
  AsyncWrite,
  AsyncCommit,
  /// Ends the copies of all but the newest `count` groups.
  AsyncWait,
  /// A Load by the first `target` lanes.
  LoadRows,
  /// A Store in the block of rank operands[2].
  ClusterStore,
  /// One that is ordered only through the Signal that follows it.
  ClusterSend,
  /// Counts `bytes` at an mbarrier in the block of rank operands[2].
  Signal,
  /// A Store that makes an mbarrier of `target` arrivals. With `bytes`, it also
  /// arrives and expects them.
  MBarrierInit,
  /// Each lane arrives and expects `bytes`; without any, the warp arrives once.
  MBarrierArrive,
  /// For the phase of parity operands[1].
  MBarrierWait,
  /// These three do what the program's lists say at `target`.
  Wgmma,
  TensorLoad,
  TensorStore,
  WgmmaFence,
  /// Frees the registers of `buffer`.
  WgmmaWait,
  TensorWait,
  ProxyFence,
  ClusterArrive,
  ClusterWait,
  /// Pushes the active mask.
  Enter,
  /// Keeps the lanes where operands[0] holds; goes to `target` if none does.
  Filter,
  /// Activates the lanes that the last Filter dropped; goes to `target` if
  /// there are none.
  Invert,
  /// Pops the active mask.
  Leave,
  Jump,
  /// Jumps back in a loop that might not end, and whose whole state is the
  /// `count` slots from operands[0].
  Repeat,
  /// Checks that a loop's step, operands[0], is positive; operands[1] says so.
  CheckStep,
  /// Checks that operands[0] holds.
  Assert,
  /// Names a value, operands[0], for the Print that follows. Its message is the
  /// format up to and with that value.
  PrintOperand,
  /// Prints the `count` PrintOperands before it, and then its own message.
  Print,
  /// Of the first `count` threads, or else of all.
  Barrier,
  /// result = operands[0] of the lane operands[1].
  Shuffle,
  /// The same, of the lane whose number differs by operands[1].
  ShuffleXor,
  /// Checks that the whole warp is here.
  Converge,
  Return,
};

struct Instruction {
  bool writes() const {
    using enum Opcode;
    return opcode == Store || opcode == AtomicStore || opcode == ClusterStore ||
           opcode == ClusterSend || opcode == MBarrierInit ||
           opcode == AsyncWrite;
  }
  bool isAtomic() const {
    using enum Opcode;
    return opcode == AtomicLoad || opcode == AtomicStore ||
           opcode == AtomicUpdate;
  }

  Opcode opcode = Opcode::Return;
  /// The bits in the first operand and in the result of a Compute.
  uint8_t operandWidth = 0;
  uint8_t resultWidth = 0;
  bool acquires : 1 = false;
  bool releases : 1 = false;
  /// A later fence acquires through this atomic.
  bool observes : 1 = false;
  /// An update that ignores the old value.
  bool exchanges : 1 = false;
  /// The instruction's own position in the program.
  uint32_t index = 0;
  Slot result = 0;
  std::array<Slot, 3> operands = {};
  uint32_t count = 0;
  uint32_t buffer = 0;
  uint32_t target = 0;
  uint32_t bytes = 0;
  /// In bytes, of an access that is not aligned to its own size.
  uint32_t alignment = 0;
  Evaluator evaluate = nullptr;
  Combiner combine = nullptr;
};

/// What a report says about an instruction.
struct Source {
  /// "file:line:col"
  std::string location;
  /// The op's name, such as "arith.divsi".
  std::string op;
  /// Of an assertion, or a format.
  std::string message;
};

/// A pointer parameter or an allocation.
struct BufferInfo {
  enum class Space : uint8_t { Global, Shared, Private };

  Space space = Space::Global;
  std::string name;
  std::string location;
  unsigned elementBytes = 0;
  /// In elements. A global buffer's size comes with the launch.
  uint64_t size = 0;
  /// The place among the parameters and then the tables, the byte offset in
  /// shared memory, or the first slot, according to the space.
  uint32_t start = 0;
  bool readOnly = false;
  /// The bytes of a table.
  std::vector<char> contents;
};

struct Parameter {
  std::string name;
  bool isBuffer = false;
  bool isTensorMap = false;
  /// Where a scalar goes, and how many bits it has.
  Slot slot = 0;
  unsigned width = 0;
};

/// An operand of a `tile.wgmma`.
struct WgmmaOperand {
  /// Of its offset; or of its first element, if it has no swizzle.
  Slot slot = 0;
  uint32_t buffer = 0;
  uint32_t swizzle = 0;
  /// In elements; 0 if its rows run along K.
  uint32_t panel = 0;
};

/// Its instruction is an access to the accumulator.
struct Wgmma {
  WgmmaOperand a, b;
  bool isBF16 = false;
  bool clears = false;
};

/// Its instruction is an access to the shared buffer.
struct TensorCopy {
  /// Among the parameters.
  uint32_t map = 0;
  std::vector<Slot> coordinates;
  std::vector<int64_t> box;
  uint32_t swizzle = 0;
  /// An access to 16 bytes of the array, whose index and data are scratch.
  Instruction array;
  /// An access to the mbarrier of a load.
  Instruction barrier;
};

struct Constant {
  Slot slot;
  uint64_t bits;
};

struct Program {
  /// Slots that a warp fills before it starts.
  static constexpr Slot kThreadIdSlot = 0;
  static constexpr Slot kBlockIdSlots = 1;
  static constexpr Slot kRankSlot = 4;
  static constexpr Slot kFirstFreeSlot = 5;

  // A recorded access packs a thread and an instruction into one word.
  static constexpr unsigned kThreadBits = 10;
  static constexpr unsigned kInstructionBits = 21;

  std::string name;
  unsigned threads = 0;
  uint64_t sharedBytes = 0;
  /// It has atomics, fences or ops of clusters.
  bool synchronizes = false;
  /// It has `tile.wgmma` or copies by TMA.
  bool usesAsyncProxy = false;
  /// For a cooperative kernel, the most blocks that its target runs at once.
  std::optional<uint64_t> residentBlocks;
  Slot slots = kFirstFreeSlot;
  std::vector<Parameter> parameters;
  std::vector<BufferInfo> buffers;
  std::vector<Constant> constants;
  std::vector<Instruction> instructions;
  std::vector<Wgmma> products;
  std::vector<TensorCopy> tensorCopies;
  /// One for each instruction.
  std::vector<Source> sources;
};

} // namespace mlir::tile::sim

#endif // TILE_LIB_SIMULATOR_PROGRAM_H
