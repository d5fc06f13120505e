//===- Buffers.h - Questions about any buffer -------------------*- C++ -*-===//

#ifndef TILE_DIALECT_BUFFERS_H
#define TILE_DIALECT_BUFFERS_H

#include "mlir/IR/Value.h"
#include "tile/Dialect/Types.h"

namespace mlir::tile {

enum class Scope : uint8_t { Fragment, Private, Shared, Global };

/// The 32 banks hold this many bytes side by side, and no swizzle spans more.
constexpr int64_t kWidestSwizzle = 128;
/// A swizzle repeats after so many rows.
constexpr int64_t kSwizzleRows = 8;
constexpr int64_t kSwizzlePeriodBytes = kSwizzleRows * kWidestSwizzle;

Scope getScope(Type buffer);
inline Scope getScope(Value buffer) { return getScope(buffer.getType()); }
/// Whether threads can see each other's writes to it.
bool isInMemory(Value buffer);
Attribute getMemorySpace(MLIRContext *context, Scope scope);

/// The allocation or the argument that `buffer` is a view of.
Value getRoot(Value buffer);
/// The root or the reshape that a fragment is a slice of.
Value getUnsliced(Value fragment);
/// Whether it is a fragment, and no view of one.
bool isWholeFragment(Value buffer);
/// Whether two buffers can have an element in common.
bool mayAlias(Value a, Value b);
/// What the user calls its root.
std::string getBufferName(Value buffer);

ArrayRef<int64_t> getShape(Value buffer);
Type getElementType(Value buffer);
/// The layout of a fragment's root. Null before it is inferred.
LayoutAttr getLayout(Value fragment);
void setLayout(Value root, const Layout &layout);

/// The signless type in which the elements of a buffer, or a scalar, are
/// computed with.
Type getValueType(Type bufferOrElement);
/// The type in which they lie in memory: a boolean takes a byte.
Type getStorageType(Type bufferOrElement);
int64_t getStorageBytes(Type bufferOrElement);
/// Of a shared or a private allocation.
int64_t getAllocatedBytes(Value root);
/// The most that any shared allocation in `op` is aligned to.
int64_t getSharedAlignment(Operation *op);
/// The type of `tile.storage` on a root.
MemRefType getFlatType(Value root);

/// The type of `tile.reshape` on a buffer.
Type getReshapedType(Value buffer, ArrayRef<int64_t> shape);

/// Such as "4x?".
std::string formatShape(ArrayRef<int64_t> shape);
/// Whether two extents can be equal at run time.
bool mayBeEqual(int64_t a, int64_t b);

/// Checks that `op` can use the buffer: its root, rank and element type.
LogicalResult verifyBuffer(Operation *op, Value buffer);
/// The same, and that there is an index for each dimension.
LogicalResult verifyIndexed(Operation *op, Value buffer, ValueRange indices);
/// Adds a note that points to where the buffer comes from.
void noteOrigin(InFlightDiagnostic &diagnostic, Value buffer);

} // namespace mlir::tile

#endif // TILE_DIALECT_BUFFERS_H
