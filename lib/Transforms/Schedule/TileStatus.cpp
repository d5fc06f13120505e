//===- TileStatus.cpp - States that blocks post and await -----------------===//

#include "Schedule/TileStatus.h"

#include "Schedule/Handoff.h"

using namespace mlir;
using namespace mlir::tile;

static constexpr int64_t kPayloadBits = 32;
static constexpr int64_t kWordBytes = 8;

/// A last boolean, such as a segmented scan's, takes a spare bit of each word.
static constexpr int64_t kSpareBit = kPayloadBits + 1;

static bool endsInBoolean(ArrayRef<Type> types) {
  return types.size() > 1 && types.back().isInteger(1);
}

int64_t TileStatus::getBytesEach(ArrayRef<Type> stateTypes) {
  int64_t count = 0;
  for (Type type : stateTypes.drop_back(endsInBoolean(stateTypes)))
    count += llvm::divideCeilSigned<int64_t>(type.getIntOrFloatBitWidth(),
                                             kPayloadBits);
  return count * kWordBytes;
}

TileStatus::TileStatus(CodeBuilder &b, ArrayRef<Type> stateTypes, Value count)
    : b(b), types(stateTypes), wordsEach(getBytesEach(types) / kWordBytes),
      words(b.allocateWorkspace(b.mul(count, wordsEach), b.getI64Type(),
                                /*zeroed=*/true, "prefixes")) {}

void TileStatus::post(Value number, const State &state) {
  int64_t next = 0;
  Value flags = getWord(int64_t{1} << kPayloadBits);
  if (endsInBoolean(types))
    flags = arith::OrIOp::create(
        b, flags,
        b.select(state.back(), getWord(int64_t{1} << kSpareBit), getWord(0)));
  for (Value value : ArrayRef(state).drop_back(endsInBoolean(types))) {
    unsigned width = value.getType().getIntOrFloatBitWidth();
    Value bits =
        b.createOrFold<arith::BitcastOp>(b.getIntegerType(width), value);
    bits = convertScalar(b, bits, b.getIntegerType(width, /*isSigned=*/false),
                         b.getI64Type());
    for (int64_t done = 0; done < width; done += kPayloadBits) {
      Value piece = b.createOrFold<arith::ShRUIOp>(bits, getWord(done));
      piece = arith::AndIOp::create(b, piece, getWord(UINT32_MAX));
      write(number, next++, arith::OrIOp::create(b, piece, flags));
    }
  }
}

State TileStatus::await(Value number) {
  State state;
  int64_t next = 0;
  Value word;
  for (Type type : types.drop_back(endsInBoolean(types))) {
    unsigned width = type.getIntOrFloatBitWidth();
    Value bits = getWord(0);
    for (int64_t done = 0; done < width; done += kPayloadBits) {
      word = read(number, next++);
      Value piece = arith::AndIOp::create(b, word, getWord(UINT32_MAX));
      bits = b.createOrFold<arith::OrIOp>(
          b.createOrFold<arith::ShLIOp>(piece, getWord(done)), bits);
    }
    bits = convertScalar(b, bits, b.getI64Type(), b.getIntegerType(width));
    state.push_back(b.createOrFold<arith::BitcastOp>(getValueType(type), bits));
  }
  if (endsInBoolean(types))
    state.push_back(b.test(arith::CmpIPredicate::uge, word,
                           getWord(int64_t{1} << kSpareBit)));
  return state;
}

void TileStatus::clear(Value number) {
  for (int64_t word : llvm::seq(wordsEach))
    write(number, word, getWord(0));
}

Value TileStatus::getWord(int64_t number) {
  return arith::ConstantIntOp::create(b, number, 64);
}

Value TileStatus::locate(Value number, int64_t word) {
  return b.add(b.mul(number, wordsEach), word);
}

void TileStatus::write(Value number, int64_t word, Value value) {
  AtomicOp::create(b, value.getType(), "exchange", value, words,
                   locate(number, word));
}

Value TileStatus::read(Value number, int64_t word) {
  return poll(b, words, locate(number, word), [&](Value found) -> Value {
    return arith::CmpIOp::create(b, arith::CmpIPredicate::eq, found,
                                 getWord(0));
  });
}
