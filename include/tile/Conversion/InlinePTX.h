//===- InlinePTX.h - Ops that GPU back ends write as PTX --------*- C++ -*-===//
//
// LLVM drops the ordering and the scope of an `atomicrmw`, and CUDA C has these
// only in headers. So the two back ends share one text for each such op.
//
//===----------------------------------------------------------------------===//

#ifndef TILE_CONVERSION_INLINEPTX_H
#define TILE_CONVERSION_INLINEPTX_H

#include "mlir/IR/Operation.h"
#include "tile/Dialect/Architecture.h"

#include <optional>
#include <string>

namespace mlir::tile {

struct InlinePTX {
  enum class Role : uint8_t {
    /// A buffer, whose offset is the op's next operand.
    Address,
    Data,
    /// An index or a boolean, as 32 bits.
    Word,
    /// The address of a tensor map.
    Map,
  };

  /// A run of a private buffer's 32-bit words, which the instruction updates.
  struct Held {
    StringRef name;
    /// Among the operands of the op.
    unsigned position;
    /// The run starts at the op's next operand, or else with the buffer.
    bool hasOffset;
    int64_t words;
    bool isRead = true;
  };

  struct Operand {
    StringRef name;
    Role role;
    /// Among the operands of the op.
    unsigned position;
  };

  /// Nothing for an op that is not written as PTX.
  static std::optional<InlinePTX> get(Operation *op, const Architecture &arch);

  /// A constraint letter for each register that holds a value of `type`. Only a
  /// vector takes several: its 32-bit words.
  static std::string getConstraints(Role role, Type type);

  /// An identifier. Ops of one name have one text.
  std::string name;
  /// `%0`, `%1` and so on are the result's registers or those that are held,
  /// then the operands'.
  SmallVector<std::string> lines;
  SmallVector<Operand, 4> operands;
  bool hasResult = false;
  /// Otherwise accesses to memory may move across it.
  bool clobbersMemory = true;
  SmallVector<Held, 2> held = {};
};

} // namespace mlir::tile

#endif // TILE_CONVERSION_INLINEPTX_H
