//===- ReusedRows.cpp - Reductions whose result meets its row again -------===//

#include "ReusedRows.h"

#include "mlir/Analysis/SliceAnalysis.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "tile/Dialect/Ops.h"

using namespace mlir;
using namespace mlir::tile;

static bool hasDynamicTensor(TypeRange types) {
  return llvm::any_of(types, [](Type type) {
    auto tensor = dyn_cast<TensorType>(type);
    return tensor && !tensor.hasStaticShape();
  });
}

bool tile::spreadsTotal(Operation *op) {
  if (isa<FusionOp, linalg::SoftmaxOp>(op))
    return true;
  if (!hasDynamicTensor(op->getOperandTypes()) ||
      hasDynamicTensor(op->getResultTypes()) ||
      llvm::none_of(op->getResultTypes(), llvm::IsaPred<TensorType>))
    return false;
  SetVector<Operation *> users;
  getForwardSlice(op, &users);
  return llvm::any_of(users, [](Operation *user) {
    return hasDynamicTensor(user->getResultTypes());
  });
}

namespace {
struct TensorDim {
  Value tensor;
  unsigned dim;
};
} // namespace

/// Of the first input that runs along the loop.
static std::optional<TensorDim> findInputDim(linalg::LinalgOp op,
                                             AffineExpr loop) {
  for (OpOperand *input : op.getDpsInputOperands())
    if (std::optional<unsigned> dim =
            op.getMatchingIndexingMap(input).getResultPosition(loop))
      return TensorDim{input->get(), *dim};
  return std::nullopt;
}

/// Nothing unless the op reduces just one dimension.
static std::optional<TensorDim> findReducedDim(Operation *op) {
  if (auto softmax = dyn_cast<linalg::SoftmaxOp>(op))
    return TensorDim{softmax.getInput(),
                     static_cast<unsigned>(softmax.getDimension())};
  if (auto fold = dyn_cast<FoldOp>(op);
      fold && fold.getDims() && fold.getDims()->size() == 1)
    return TensorDim{fold.getSources().front(),
                     static_cast<unsigned>(fold.getDims()->front())};
  auto structured = dyn_cast<linalg::LinalgOp>(op);
  if (!structured || structured.getNumReductionLoops() != 1)
    return std::nullopt;
  SmallVector<unsigned> loops;
  structured.getReductionDims(loops);
  return findInputDim(structured,
                      getAffineDimExpr(loops.front(), op->getContext()));
}

static bool meetsAgain(Operation *op, Value reduced) {
  auto hasItsShape = [&](Type type) {
    auto tensor = dyn_cast<RankedTensorType>(type);
    auto source = dyn_cast<RankedTensorType>(reduced.getType());
    return tensor && source && tensor.getShape() == source.getShape();
  };
  SetVector<Operation *> users;
  getForwardSlice(op, &users);
  users.insert(op);
  return llvm::any_of(users, [&](Operation *user) {
    return llvm::any_of(user->getResultTypes(), hasItsShape);
  });
}

SmallVector<std::pair<unsigned, unsigned>>
tile::findReusedRows(func::FuncOp source) {
  SmallVector<std::pair<unsigned, unsigned>> found;
  for (Operation &op : source.getOps()) {
    std::optional<TensorDim> row = findReducedDim(&op);
    if (!row || !meetsAgain(&op, row->tensor))
      continue;
    while (row && row->tensor.getDefiningOp<linalg::LinalgOp>()) {
      auto maker = row->tensor.getDefiningOp<linalg::LinalgOp>();
      AffineMap map =
          maker.getIndexingMapMatchingResult(cast<OpResult>(row->tensor));
      row = findInputDim(maker, map.getResult(row->dim));
    }
    if (!row)
      continue;
    Value array = row->tensor;
    if (auto loaded = array.getDefiningOp<bufferization::ToTensorOp>())
      array = loaded.getBuffer();
    if (auto argument = dyn_cast<BlockArgument>(array))
      found.emplace_back(argument.getArgNumber(), row->dim);
  }
  return found;
}
