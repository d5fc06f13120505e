//===- Host.cpp - Temporaries and guards ----------------------------------===//

#include "Linalg/Host.h"

#include "Extents.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/IR/DialectResourceBlobManager.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::tile;

void tile::guard(CodeBuilder &b, Value holds, Value buffer, unsigned dim,
                 StringRef fault) {
  if (holds && !matchPattern(holds, m_One()))
    cf::AssertOp::create(b, holds,
                         "dimension " + std::to_string(dim) + " of '" +
                             getBufferName(buffer) + "' " + fault.str());
}

void tile::guardExtent(CodeBuilder &b, Value buffer, unsigned dim,
                       OpFoldResult extent) {
  guard(b,
        b.compare(arith::CmpIPredicate::eq, b.index(extent),
                  b.index(getExtent(b, buffer, dim))),
        buffer, dim,
        "does not have the extent that the other operands give it");
}

Value tile::allocateTemporary(CodeBuilder &b, ArrayRef<OpFoldResult> extents,
                              Type element, const Twine &name) {
  SmallVector<OpFoldResult> strides;
  Value count = b.index(1);
  for (OpFoldResult extent : llvm::reverse(extents)) {
    strides.insert(strides.begin(), getAsOpFoldResult(count));
    count = b.mul(count, b.index(extent));
  }
  return StridedViewOp::create(
      b, b.allocateWorkspace(count, element, /*zeroed=*/false, name),
      b.getIndexAttr(0), extents, strides);
}

DenseElementsAttr tile::readElements(Attribute constant) {
  auto resource = dyn_cast_if_present<DenseResourceElementsAttr>(constant);
  if (!resource)
    return dyn_cast_if_present<DenseIntOrFPElementsAttr>(constant);
  ShapedType type = resource.getType();
  ArrayRef<char> bytes = resource.getData();
  if (!isElementType(type.getElementType()) ||
      std::ssize(bytes) != type.getNumElements() * getStorageBytes(type))
    return nullptr;
  if (type.getElementType().isInteger(1))
    return DenseElementsAttr::get(type, llvm::to_vector_of<bool>(bytes));
  return DenseElementsAttr::getFromRawBuffer(type, bytes);
}

Value tile::createTable(CodeBuilder &b, DenseElementsAttr elements) {
  ArrayRef<int64_t> shape = elements.getType().getShape();
  Type element = elements.getElementType();
  Value table = TableOp::create(
      b, MemRefType::get(elements.size(), element),
      elements.reshape(RankedTensorType::get(elements.size(), element)));
  return StridedViewOp::create(
      b, table, b.getIndexAttr(0),
      getAsIndexOpFoldResult(b.getContext(), shape),
      getAsIndexOpFoldResult(b.getContext(), computeSuffixProduct(shape)));
}

void tile::guardSlice(CodeBuilder &b, OffsetSizeAndStrideOpInterface slice,
                      ArrayRef<OpFoldResult> extents) {
  using enum arith::CmpIPredicate;
  for (auto [whole, offset, size, step] :
       llvm::zip_equal(extents, slice.getMixedOffsets(), slice.getMixedSizes(),
                       slice.getMixedStrides())) {
    if (isZeroInteger(offset) && isOneInteger(step) &&
        isEqualConstantIntOrValue(size, whole))
      continue;
    Value first = b.index(offset), count = b.index(size), end = b.index(whole);
    Value last = b.add(first, b.mul(b.add(count, -1), b.index(step)));
    Value fits = b.both(b.compare(ult, first, end), b.compare(ult, last, end));
    fits = b.both(fits, b.compare(ule, count, end));
    fits = b.both(fits, b.compare(sgt, b.index(step), b.index(0)));
    if (Value holds = b.either(fits, b.isZero(count));
        holds && !matchPattern(holds, m_One()))
      cf::AssertOp::create(b, holds, "a slice leaves its tensor");
  }
}
