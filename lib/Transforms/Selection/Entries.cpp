//===- Entries.cpp - Elements as integers that sort as they do ------------===//

#include "Selection/Entries.h"

#include "Linalg/Host.h"

using namespace mlir;
using namespace mlir::tile;

using arith::CmpIPredicate;

static Type getWord(MLIRContext *context, unsigned bits) {
  return IntegerType::get(context, bits <= 32 ? 32 : 64);
}

static Value getMask(CodeBuilder &b, Type word, unsigned bits) {
  return b.integer(word, llvm::maskTrailingOnes<uint64_t>(bits));
}

static Value getTopBit(CodeBuilder &b, Type word, unsigned bits) {
  return b.integer(word, uint64_t{1} << (bits - 1));
}

static Value shiftLeft(CodeBuilder &b, Value value, unsigned bits) {
  return b.createOrFold<arith::ShLIOp>(value, b.integer(value.getType(), bits));
}

static Value shiftRight(CodeBuilder &b, Value value, unsigned bits) {
  return b.createOrFold<arith::ShRUIOp>(value,
                                        b.integer(value.getType(), bits));
}

EntryFormat::EntryFormat(Type element, bool descending, int64_t length)
    : element(element), descending(descending) {
  unsigned keyBits = element.getIntOrFloatBitWidth();
  // No position is all ones.
  unsigned tailBits = llvm::bit_width<uint64_t>(std::max<int64_t>(length, 1)) +
                      isa<FloatType>(element);
  MLIRContext *context = element.getContext();
  if (keyBits + tailBits <= 64) {
    words = {getWord(context, keyBits + tailBits)};
    key = {0, words.front().getIntOrFloatBitWidth() - keyBits, keyBits};
    tail = {0, 0, tailBits};
  } else {
    words = {getWord(context, keyBits), getWord(context, tailBits)};
    key = {0, 0, keyBits};
    tail = {1, 0, tailBits};
  }
}

int64_t EntryFormat::getBytes() const {
  int64_t bytes = 0;
  for (Type word : words)
    bytes += getStorageBytes(word);
  return bytes;
}

SmallVector<EntryFormat::Field> EntryFormat::getDigits(unsigned bits) const {
  SmallVector<Field> digits;
  for (Field rest : {key, tail}) {
    while (rest.bits > 0) {
      unsigned taken = std::min(bits, rest.bits);
      rest.bits -= taken;
      digits.push_back({rest.word, rest.shift + rest.bits, taken});
    }
  }
  return digits;
}

/// Floats lie on both sides of the top bit, so that the zeros meet there.
Value EntryFormat::makeKey(CodeBuilder &b, Value bits) const {
  Type word = bits.getType();
  Value top = getTopBit(b, word, key.bits);
  auto type = dyn_cast<FloatType>(element);
  if (!type)
    return isUnsigned(element) ? bits : arith::XOrIOp::create(b, bits, top);

  const llvm::fltSemantics &semantics = type.getFloatSemantics();
  APFloat highest = APFloat::semanticsHasInf(semantics)
                        ? APFloat::getInf(semantics)
                        : APFloat::getLargest(semantics);
  Value magnitude =
      arith::AndIOp::create(b, bits, getMask(b, word, key.bits - 1));
  Value isNaN =
      b.test(CmpIPredicate::ugt, magnitude,
             b.integer(word, highest.bitcastToAPInt().getZExtValue()));
  Value number = b.select(b.test(CmpIPredicate::uge, bits, top),
                          b.sub(top, magnitude), b.add(top, magnitude));
  return b.select(isNaN, getMask(b, word, key.bits), number);
}

State EntryFormat::encode(CodeBuilder &b, Value value, Value position) const {
  bool isFloat = isa<FloatType>(element);
  if (isFloat)
    value = arith::BitcastOp::create(b, b.getIntegerType(key.bits), value);
  Type narrow = getWord(b.getContext(), key.bits);
  Value bits = b.resize(value, narrow);
  Value high = makeKey(b, bits);
  if (descending)
    high = arith::XOrIOp::create(b, high, getMask(b, narrow, key.bits));

  Value low = b.resize(position, getWord(b.getContext(), tail.bits));
  if (isFloat)
    low = arith::OrIOp::create(
        b, shiftLeft(b, low, 1),
        b.resize(shiftRight(b, bits, key.bits - 1), low.getType()));
  return join(b, high, low);
}

State EntryFormat::pack(CodeBuilder &b, Value value, Value position) const {
  if (isa<FloatType>(element))
    value = arith::BitcastOp::create(b, b.getIntegerType(key.bits), value);
  return join(b, value, b.resize(position, getWord(b.getContext(), tail.bits)));
}

State EntryFormat::encodePacked(CodeBuilder &b, const State &packed) const {
  Value value = b.resize(read(b, packed, key), b.getIntegerType(key.bits));
  if (isa<FloatType>(element))
    value = arith::BitcastOp::create(b, element, value);
  return encode(b, value, read(b, packed, tail));
}

State EntryFormat::join(CodeBuilder &b, Value high, Value low) const {
  high = shiftLeft(b, b.resize(high, words.front()), key.shift);
  low = b.resize(low, words.back());
  if (words.size() == 1)
    return {arith::OrIOp::create(b, high, low)};
  return {high, low};
}

Value EntryFormat::read(CodeBuilder &b, const State &entry, Field field) const {
  Type word = getWord(b.getContext(), field.bits);
  return b.createOrFold<arith::AndIOp>(
      b.resize(shiftRight(b, entry[field.word], field.shift), word),
      getMask(b, word, field.bits));
}

Value EntryFormat::decodeValue(CodeBuilder &b, const State &entry) const {
  return decodeKey(b, entry, /*isExact=*/true);
}

Value EntryFormat::decodeThreshold(CodeBuilder &b, const State &entry) const {
  return decodeKey(b, entry, /*isExact=*/false);
}

/// A key past either infinity gives NaN.
Value EntryFormat::decodeKey(CodeBuilder &b, const State &entry,
                             bool isExact) const {
  Value bits = read(b, entry, key);
  Type word = bits.getType(), exact = b.getIntegerType(key.bits);
  Value top = getTopBit(b, word, key.bits), all = getMask(b, word, key.bits);
  if (descending)
    bits = arith::XOrIOp::create(b, bits, all);
  auto type = dyn_cast<FloatType>(element);
  if (!type)
    return b.resize(isUnsigned(element) ? bits
                                        : arith::XOrIOp::create(b, bits, top),
                    exact);

  APInt nan = APFloat::getQNaN(type.getFloatSemantics()).bitcastToAPInt();
  Value magnitude = b.select(b.test(CmpIPredicate::uge, bits, top),
                             b.sub(bits, top), b.sub(top, bits));
  magnitude =
      arith::MinUIOp::create(b, magnitude, b.integer(word, nan.getZExtValue()));
  Value sign = b.resize(isExact ? read(b, entry, {tail.word, 0, 1})
                                : b.test(CmpIPredicate::ult, bits, top),
                        word);
  bits = arith::OrIOp::create(b, magnitude, shiftLeft(b, sign, key.bits - 1));
  return arith::BitcastOp::create(b, type, b.resize(bits, exact));
}

Value EntryFormat::decodePosition(CodeBuilder &b, const State &entry) const {
  return b.resize(shiftRight(b, read(b, entry, tail), isa<FloatType>(element)),
                  b.getI64Type());
}

State EntryFormat::getConstant(CodeBuilder &b, int64_t number) const {
  return llvm::map_to_vector<4>(
      words, [&](Type word) { return b.integer(word, number); });
}

State EntryFormat::getUsedBits(CodeBuilder &b) const {
  SmallVector<uint64_t, 2> masks(words.size());
  for (Field field : {key, tail})
    masks[field.word] |= llvm::maskTrailingOnes<uint64_t>(field.bits)
                         << field.shift;
  State used;
  for (auto [word, mask] : llvm::zip_equal(words, masks))
    used.push_back(b.integer(word, mask));
  return used;
}

Value EntryFormat::isBefore(CodeBuilder &b, const State &first,
                            const State &second) {
  Value isLess = b.test(CmpIPredicate::ult, first.front(), second.front());
  if (first.size() == 1)
    return isLess;
  return b.select(b.test(CmpIPredicate::eq, first.front(), second.front()),
                  b.test(CmpIPredicate::ult, first.back(), second.back()),
                  isLess);
}

EntryArray EntryArray::inShared(CodeBuilder &b, const EntryFormat &format,
                                int64_t size, const Twine &name) {
  EntryArray array;
  for (Type word : format.getWords())
    array.buffers.push_back(b.allocateShared(size, word, name));
  return array;
}

EntryArray EntryArray::inWorkspace(CodeBuilder &b, const EntryFormat &format,
                                   Value size, const Twine &name) {
  EntryArray array;
  for (Type word : format.getWords())
    array.buffers.push_back(
        allocateTemporary(b, getAsOpFoldResult(size), word, name));
  return array;
}

EntryArray EntryArray::inFragments(CodeBuilder &b, const EntryFormat &format,
                                   ArrayRef<int64_t> shape, const Twine &name) {
  EntryArray array;
  for (Type word : format.getWords())
    array.buffers.push_back(b.allocateFragment(shape, word, name));
  return array;
}

State EntryArray::load(CodeBuilder &b, ValueRange indices) const {
  return llvm::map_to_vector<4>(
      buffers, [&](Value buffer) { return b.read(buffer, indices); });
}

void EntryArray::store(CodeBuilder &b, const State &entry,
                       ValueRange indices) const {
  for (auto [word, buffer] : llvm::zip_equal(entry, buffers))
    StoreOp::create(b, word, buffer, indices);
}
