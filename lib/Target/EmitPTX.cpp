//===- EmitPTX.cpp - From the thread IR to LLVM IR and PTX ----------------===//

#include "Backend.h"
#include "Kernels.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Target/LLVMIR/Dialect/GPU/GPUToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/NVVM/NVVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Export.h"
#include "tile/Conversion/Pipeline.h"
#include "tile/Target/Emit.h"
#include "llvm/IR/LLVMContext.h"
#include "llvm/IR/Module.h"

using namespace mlir;
using namespace mlir::tile;

static std::unique_ptr<llvm::Module> translate(ModuleOp module,
                                               llvm::LLVMContext &context) {
  OwningOpRef<gpu::GPUModuleOp> copy = copyKernels(module);
  if (!copy)
    return nullptr;
  gpu::GPUModuleOp kernels = copy.release();
  OwningOpRef<ModuleOp> lowered = module.cloneWithoutRegions();
  lowered->getBodyRegion().emplaceBlock().push_back(kernels);

  DialectRegistry registry;
  registerGPUDialectTranslation(registry);
  registerLLVMDialectTranslation(registry);
  registerNVVMDialectTranslation(registry);
  module.getContext()->appendDialectRegistry(registry);

  PassManager pm(module.getContext());
  buildThreadsToNVVMPipeline(pm);
  if (failed(pm.run(*lowered)))
    return nullptr;
  return translateModuleToLLVMIR(kernels, context, "tilefold");
}

static FailureOr<std::string> emit(ModuleOp module, BackendOutput output) {
  llvm::LLVMContext context;
  std::unique_ptr<llvm::Module> translated = translate(module, context);
  if (!translated)
    return failure();
  llvm::Expected<std::string> text = runBackend(
      *translated, Architecture::of(module), getInstructionSet(module), output);
  if (!text)
    return emitError(module.getLoc(), llvm::toString(text.takeError()));
  return std::move(*text);
}

FailureOr<std::string> tile::emitLLVMIR(ModuleOp module) {
  return emit(module, BackendOutput::LLVMIR);
}

FailureOr<std::string> tile::emitPTX(ModuleOp module) {
  return emit(module, BackendOutput::PTX);
}
