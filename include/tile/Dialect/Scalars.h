//===- Scalars.h - Element types and their arithmetic -----------*- C++ -*-===//
//
// An element type says whether an integer is signed: `ui8` and `i1` are not,
// and `i8` and `si8` are. Values are always signless.
//
//===----------------------------------------------------------------------===//

#ifndef TILE_DIALECT_SCALARS_H
#define TILE_DIALECT_SCALARS_H

#include "mlir/IR/Builders.h"

namespace mlir::tile {

bool isElementType(Type type);
bool isUnsigned(Type element);
/// f16, bf16 or an f8 type: they are stored, and computed with as f32.
bool isNarrowFloat(Type type);
/// Two f16 or bf16 values, on which one instruction computes.
bool isPackedPair(Type type);
/// Of an integer, an index, a float, or a vector of those.
unsigned getBitWidth(Type type);

/// `number` in the value type of `element`.
Value createScalar(ImplicitLocOpBuilder &b, Type element, double number);

/// Converts as a C cast does, but a float saturates on its way to an integer.
Value convertScalar(ImplicitLocOpBuilder &b, Value value, Type from, Type to);

/// An associative and commutative operation that a GPU has instructions for.
enum class Operator : uint8_t {
  // clang-format off
  AddI, MulI, MaxS, MinS, MaxU, MinU, And, Or, Xor,
  AddF, MulF, MaxNum, MinNum, Maximum, Minimum,
  // clang-format on
};

/// On scalars or vectors.
Value applyOperator(ImplicitLocOpBuilder &b, Operator op, Value lhs, Value rhs);
Value createIdentity(ImplicitLocOpBuilder &b, Operator op, Type valueType);

} // namespace mlir::tile

#endif // TILE_DIALECT_SCALARS_H
