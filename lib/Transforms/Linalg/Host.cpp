//===- Host.cpp - Temporaries, guards and grids ---------------------------===//

#include "Linalg/Host.h"

#include "Extents.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::tile;

/// An unknown extent may well be short, so it leaves room for those before it.
static constexpr int64_t kUnknownExtent = 256;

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

void tile::widenTile(MutableArrayRef<int64_t> tile,
                     ArrayRef<OpFoldResult> extents, ArrayRef<int> dims,
                     int64_t room) {
  for (int dim : llvm::reverse(dims)) {
    int64_t extent = getConstantIntValue(extents[dim])
                         .value_or(dim == dims.front() ? room : kUnknownExtent);
    tile[dim] = std::clamp<int64_t>(extent, 1, room);
    room = std::max<int64_t>(
        room / static_cast<int64_t>(llvm::PowerOf2Ceil(tile[dim])), 1);
  }
}

SmallVector<Value> tile::launchOverTiles(CodeBuilder &b,
                                         ArrayRef<OpFoldResult> extents,
                                         ArrayRef<int> dims,
                                         ArrayRef<int64_t> tile,
                                         int64_t threads) {
  SmallVector<Value> counts(extents.size());
  Value blocks = b.index(1);
  for (int dim : dims) {
    counts[dim] = b.divideCeil(b.index(extents[dim]), b.index(tile[dim]));
    blocks = b.mul(blocks, counts[dim]);
  }

  Value number = b.enterLaunch(blocks, threads);
  SmallVector<Value> corner(extents.size(), b.index(0));
  for (int dim : llvm::reverse(dims)) {
    corner[dim] = b.mul(
        dim == dims.front() ? number : b.wrap(number, counts[dim]), tile[dim]);
    number = b.divide(number, counts[dim]);
  }
  return corner;
}
