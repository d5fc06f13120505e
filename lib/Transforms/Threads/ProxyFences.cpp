//===- ProxyFences.cpp - Shows stores to wgmma and to TMA -----------------===//

#include "Threads/ProxyFences.h"

#include "Launches.h"

using namespace mlir;
using namespace mlir::tile;

void tile::insertProxyFences(LaunchOp launch) {
  SetVector<Value> buffers;
  launch.walk([&](Operation *op) {
    if (auto product = dyn_cast<WgmmaOp>(op)) {
      buffers.insert(product.getB());
      if (product.getAOffset())
        buffers.insert(product.getA());
    } else if (isa<TensorLoadOp, TensorStoreOp>(op)) {
      buffers.insert(op->getOperand(0));
    }
  });
  for (Operation *op : collectOps<StepOp, AsyncWaitOp>(launch)) {
    // An asynchronous step's stores are done at its wait.
    auto step = dyn_cast<StepOp>(op);
    if (llvm::any_of(buffers, [&](Value buffer) {
          return step ? !step.getAsync() && mayWrite(step, buffer)
                      : llvm::is_contained(op->getOperands(), buffer);
        })) {
      OpBuilder b(op->getNextNode());
      ProxyFenceOp::create(b, op->getLoc());
    }
  }
}
