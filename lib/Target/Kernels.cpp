//===- Kernels.cpp - The kernels that a back end compiles -----------------===//

#include "Kernels.h"

#include "mlir/IR/BuiltinOps.h"
#include "tile/Dialect/Annotations.h"
#include "llvm/ADT/StringSet.h"
#include "llvm/Support/Regex.h"

using namespace mlir;

OwningOpRef<gpu::GPUModuleOp> tile::copyKernels(ModuleOp module) {
  // The suffix keeps a symbol apart from keywords and from the C library.
  static const llvm::Regex kSymbol("^[A-Za-z_][A-Za-z0-9_]*_kernel[0-9]*$");

  OpBuilder builder(module.getContext());
  module.getContext()->loadDialect<gpu::GPUDialect>();
  OwningOpRef<gpu::GPUModuleOp> copy =
      gpu::GPUModuleOp::create(builder, module.getLoc(), "kernels");
  builder.setInsertionPointToStart(copy->getBody());

  llvm::StringSet<> symbols;
  for (auto container : module.getOps<gpu::GPUModuleOp>()) {
    for (auto kernel : container.getOps<gpu::GPUFuncOp>()) {
      StringRef symbol = kernel.getName();
      if (!kSymbol.match(symbol) || !symbols.insert(symbol).second) {
        emitError(kernel.getLoc(), "a kernel is named '")
            << symbol
            << "'; expected a C identifier that ends in '_kernel', with or "
               "without a number, and that no other kernel has";
        return nullptr;
      }
      // With this, the passes know it for ours.
      if (Operation *own = builder.clone(*kernel);
          !own->hasAttr(kSharedBytesAttr))
        own->setAttr(kSharedBytesAttr, builder.getI64IntegerAttr(0));
    }
  }
  return copy;
}
