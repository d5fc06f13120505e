//===- TileStatus.h - States that blocks post and await ---------*- C++ -*-===//

#ifndef TILE_LIB_TRANSFORMS_SCHEDULE_TILESTATUS_H
#define TILE_LIB_TRANSFORMS_SCHEDULE_TILESTATUS_H

#include "CodeBuilder.h"

namespace mlir::tile {

/// Numbered states in a zeroed workspace. A word holds 32 bits of a state and a
/// flag, so it needs no fence.
class TileStatus {
public:
  /// This goes before the launch.
  TileStatus(CodeBuilder &b, ArrayRef<Type> stateTypes, Value count);

  static int64_t getBytesEach(ArrayRef<Type> stateTypes);

  void post(Value number, const State &state);
  State await(Value number);
  void clear(Value number);

private:
  Value getWord(int64_t number);
  Value locate(Value number, int64_t word);
  void write(Value number, int64_t word, Value value);
  /// Waits until the word has been written.
  Value read(Value number, int64_t word);

  CodeBuilder &b;
  ArrayRef<Type> types;
  int64_t wordsEach;
  Value words;
};

} // namespace mlir::tile

#endif // TILE_LIB_TRANSFORMS_SCHEDULE_TILESTATUS_H
