//===- Stages.cpp - Tensors that must go through memory -------------------===//
//
// A stage is a run of ops on tensors, which fuse. It ends at a launch of its
// own, or at either end of a loop.
//
//===----------------------------------------------------------------------===//

#include "Fusion/Checks.h"
#include "Fusion/TensorProgram.h"
#include "Tensors/Import.h"
#include "Tensors/TensorBuilder.h"
#include "mlir/Dialect/Utils/StructuredOpsUtils.h"
#include "mlir/IR/IRMapping.h"
#include "tile/Dialect/Annotations.h"

using namespace mlir;
using namespace mlir::tile;

using bufferization::ToTensorOp;

/// The memref that holds a tensor for as long as it is in use, or null.
static Value findSteadyBuffer(Value tensor) {
  auto input = tensor.getDefiningOp<ToTensorOp>();
  if (!input)
    return nullptr;
  auto argument = dyn_cast<BlockArgument>(getRoot(input.getBuffer()));
  bool isSteady = argument ? ArgumentInfo::get(argument).readOnly
                           : isa<WorkspaceOp, TableOp>(
                                 getRoot(input.getBuffer()).getDefiningOp());
  return isSteady ? input.getBuffer() : nullptr;
}

/// Whether a later stage should rather make the tensor again.
static bool isFree(Value tensor) {
  return findSteadyBuffer(tensor) ||
         isa<tensor::EmptyOp, arith::ConstantOp, linalg::FillOp, tensor::CastOp,
             tensor::BitcastOp, tensor::ExpandShapeOp, tensor::CollapseShapeOp,
             tensor::ExtractSliceOp>(tensor.getDefiningOp());
}

namespace {

class Separator {
public:
  LogicalResult run(func::FuncOp function) {
    for (Operation *op :
         llvm::to_vector(llvm::make_pointer_range(function.front()))) {
      auto structured = dyn_cast<linalg::LinalgOp>(op);
      if (structured && !isFusible(structured)) {
        moveToBuffers(structured);
      } else if (op->getNumRegions() > 0 && !structured &&
                 (isOnTensors(op) || usesTensors(op))) {
        return op->emitOpError(
            "cannot hold tensors; only 'scf.for' can, so write a choice with "
            "'arith.select' and give a loop its trip count");
      } else if (endsStage(op)) {
        endStage(op);
      } else {
        takeOperands(op);
        note(op->getResults());
        if (structured && op->use_empty() &&
            hasAssertions(*structured.getBlock()))
          keep(op->getResult(0));
      }
    }
    return success();
  }

private:
  static bool usesTensors(Operation *op) {
    return op
        ->walk([](Operation *inner) {
          return WalkResult(failure(isOnTensors(inner)));
        })
        .wasInterrupted();
  }

  void note(ValueRange values) {
    for (Value value : values)
      stages[value] = ends.size();
  }

  void endStage(Operation *op) {
    ends.push_back(op);
    copies.clear();
  }

  /// Its assertions are checked only if its elements are computed.
  void keep(Value tensor) {
    TensorBuilder b(tensor.getDefiningOp());
    b.setInsertionPointAfterValue(tensor);
    b.store(tensor, b.allocateLike(tensor, "checked"));
  }

  /// Stores it as its own stage ends.
  Value spill(Value tensor) {
    if (Value buffer = findSteadyBuffer(tensor);
        buffer && getValueType(tensor.getType()) == getElementType(buffer))
      return buffer;
    if (!spilled.contains(tensor)) {
      TensorBuilder b(ends[stages.at(tensor)]);
      Value buffer = b.allocateLike(tensor, "temporary");
      b.store(tensor, buffer);
      spilled[tensor] = buffer;
    }
    return spilled.at(tensor);
  }

  /// The tensor, as a value of the present stage.
  Value bring(Value tensor, Operation *user) {
    if (stages.at(tensor) == ends.size())
      return tensor;
    if (!copies.contains(tensor)) {
      TensorBuilder b(user);
      Value copy;
      if (!spilled.contains(tensor) && isFree(tensor)) {
        Operation *again = b.clone(*tensor.getDefiningOp());
        takeOperands(again);
        copy = again->getResult(0);
      } else {
        copy = b.load(spill(tensor), tensor.getType());
      }
      note(copy);
      copies[tensor] = copy;
      if (Value buffer = spilled.lookup(tensor))
        spilled[copy] = buffer;
    }
    return copies.at(tensor);
  }

  void takeOperands(Operation *op) {
    op->walk([&](Operation *inner) {
      for (OpOperand &use : inner->getOpOperands())
        if (isa<TensorType>(use.get().getType()) && stages.contains(use.get()))
          use.set(bring(use.get(), op));
    });
  }

  void moveToBuffers(linalg::LinalgOp op) {
    takeOperands(op);
    TensorBuilder b(op);
    SmallVector<Value> operands = op->getOperands(), outputs;
    for (OpOperand &init : op.getDpsInitsMutable()) {
      if (!isa<TensorType>(init.get().getType()))
        continue;
      outputs.push_back(b.allocateLike(init.get(), "temporary"));
      operands[init.getOperandNumber()] = outputs.back();
      if (op.payloadUsesValueFromOperand(&init) ||
          !op.getMatchingIndexingMap(&init).isPermutation())
        b.store(init.get(), outputs.back());
    }
    Operation *moved = mlir::clone(b, op.getOperation(), TypeRange(), operands);
    endStage(moved);
    for (OpOperand &use : moved->getOpOperands())
      if (isa<TensorType>(use.get().getType()))
        use.set(spill(use.get()));
    moved->walk([&](tensor::ExtractOp extract) {
      if (!stages.contains(extract.getTensor()))
        return;
      CodeBuilder inner(extract);
      Value element = memref::LoadOp::create(inner, spill(extract.getTensor()),
                                             extract.getIndices());
      if (extract.getType().isIndex())
        element = inner.resize(element, extract.getType());
      extract.replaceAllUsesWith(element);
      extract.erase();
    });
    for (auto [result, buffer] : llvm::zip_equal(op->getResults(), outputs)) {
      Value contents = b.load(buffer, result.getType());
      note(contents);
      spilled[contents] = buffer;
      result.replaceAllUsesWith(contents);
    }
    op->erase();
  }

  /// The op that ends each stage before the present one.
  SmallVector<Operation *> ends;
  DenseMap<Value, size_t> stages;
  DenseMap<Value, Value> spilled, copies;
};

} // namespace

LogicalResult tile::separateStages(func::FuncOp function) {
  return Separator().run(function);
}
