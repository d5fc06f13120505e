//===- Host.cpp - Temporaries and guards ----------------------------------===//

#include "Linalg/Host.h"

#include "Extents.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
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
