//===- DeviceScalars.cpp - Elements that a function extracts --------------===//

#include "Linalg/Combiner.h"
#include "Tensors/Import.h"
#include "Tensors/TensorBuilder.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/RegionUtils.h"
#include "tile/Dialect/Fusion.h"

using namespace mlir;
using namespace mlir::tile;

/// Makes it an assertion of the GPU.
static linalg::LinalgOp moveToDevice(cf::AssertOp op) {
  TensorBuilder b(op);
  Value checked =
      b.generate(RankedTensorType::get({}, b.getI1Type()), {}, [&](ValueRange) {
        b.clone(*op);
        return op.getArg();
      });
  op.erase();
  return checked.getDefiningOp<linalg::LinalgOp>();
}

/// The body then takes them from around it, as it does any other.
static void captureScalarInputs(linalg::GenericOp op,
                                const DenseSet<Value> &onDevice) {
  for (OpOperand *input : op.getDpsInputOperands()) {
    if (!onDevice.contains(input->get()))
      continue;
    op.getMatchingBlockArgument(input).replaceAllUsesWith(input->get());
    CodeBuilder b(op);
    input->set(
        arith::ConstantOp::create(b, b.getZeroAttr(input->get().getType())));
  }
}

static void sinkInto(linalg::LinalgOp op, const DenseSet<Value> &onDevice) {
  SetVector<Value> used;
  getUsedValuesDefinedAbove(op->getRegion(0), used);
  SetVector<Operation *> slice;
  for (size_t next = 0; next < used.size(); ++next)
    if (onDevice.contains(used[next]) &&
        slice.insert(used[next].getDefiningOp()))
      used.insert_range(getUsedValues(slice.back()));
  auto ordered = slice.takeVector();
  llvm::sort(ordered, std::mem_fn(&Operation::isBeforeInBlock));
  auto b = OpBuilder::atBlockBegin(op.getBlock());
  IRMapping mapping;
  for (Operation *source : ordered)
    b.clone(*source, mapping);
  for (Value value : used)
    if (Value copy = mapping.lookupOrNull(value))
      replaceAllUsesInRegionWith(value, copy, op->getRegion(0));
}

LogicalResult tile::sinkDeviceScalars(func::FuncOp function) {
  if (function.getOps<tensor::ExtractOp>().empty())
    return success();
  DenseSet<Value> onDevice;
  auto isKnown = [&](Value value) { return onDevice.contains(value); };
  for (Operation *op :
       llvm::to_vector(llvm::make_pointer_range(function.front()))) {
    if (!isa<tensor::ExtractOp>(op) &&
        llvm::none_of(getUsedValues(op), isKnown))
      continue;
    if (isa<tensor::ExtractOp>(op) || isPureArithmetic(op)) {
      onDevice.insert_range(op->getResults());
      continue;
    }
    if (auto assertion = dyn_cast<cf::AssertOp>(op))
      op = moveToDevice(assertion);
    if (auto generic = dyn_cast<linalg::GenericOp>(op))
      captureScalarInputs(generic, onDevice);
    auto structured = dyn_cast<linalg::LinalgOp>(op);
    if (!structured || llvm::any_of(op->getOperands(), isKnown))
      return emitError(op->getLoc())
             << "this "
             << (isa<LoopBeginOp>(op) ? "loop"
                 : structured         ? "named op"
                                      : "shape or branch")
             << " depends on an element of a tensor, which only the GPU can "
                "read; pass it as a scalar argument, or use it in a "
                "linalg.generic";
    sinkInto(structured, onDevice);
  }
  return success();
}
