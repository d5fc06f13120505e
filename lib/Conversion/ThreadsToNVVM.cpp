//===- ThreadsToNVVM.cpp - From the thread IR to NVVM ---------------------===//

#include "Patterns.h"
#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/GPUToNVVM/GPUToNVVMPass.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Conversion/VectorToLLVM/ConvertVectorToLLVM.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Pass/Pass.h"
#include "mlir/Pass/PassManager.h"
#include "mlir/Transforms/DialectConversion.h"
#include "tile/Conversion/Flags.h"
#include "tile/Conversion/Pipeline.h"
#include "tile/Dialect/Annotations.h"
#include "tile/Dialect/CallAnnotations.h"
#include "tile/Dialect/Host.h"
#include "tile/Dialect/Limits.h"
#include "tile/Transforms/Passes.h"

using namespace mlir;
using namespace mlir::tile;

/// Folding would join two conversions into one that has no instruction.
static ConversionConfig getConfig() {
  ConversionConfig config;
  config.foldingMode = DialectConversionFoldingMode::Never;
  return config;
}

/// Restates `tile.unroll` as the metadata that upstream moves to the back edge.
static void annotateUnrolling(scf::ForOp loop) {
  Attribute unroll = loop->removeAttr(kUnrollAttr);
  if (!unroll)
    return;
  Builder builder(loop);
  IntegerAttr count;
  BoolAttr full;
  if (auto times = dyn_cast<IntegerAttr>(unroll))
    count = builder.getI32IntegerAttr(static_cast<int32_t>(times.getInt()));
  else
    full = builder.getBoolAttr(true);
  auto hint = LLVM::LoopUnrollAttr::get(loop.getContext(), {}, count, {}, full,
                                        {}, {}, {});
  loop->setAttr("loop_annotation", LLVM::LoopAnnotationAttr::get(
                                       loop.getContext(), {}, {}, {}, hint, {},
                                       {}, {}, {}, {}, {}, {}, {}, {}, {}, {}));
}

/// The next kernel may start only after the wait, so that it never runs beside
/// the one before this.
static void awaitPrevious(gpu::GPUFuncOp kernel) {
  auto b = OpBuilder::atBlockBegin(&kernel.front());
  for (auto action : {NVVM::GridDepActionKind::wait,
                      NVVM::GridDepActionKind::launch_dependents})
    NVVM::GriddepcontrolOp::create(b, kernel.getLoc(), action);
}

static LogicalResult convert(gpu::GPUModuleOp module) {
  MLIRContext *context = module.getContext();
  LLVMTypeConverter converter(context);
  RewritePatternSet patterns(context);
  populateMemoryPatterns(converter, patterns);
  populateArithmeticPatterns(converter, patterns);
  populateAssemblyPatterns(converter, patterns);
  populateGpuToNVVMConversionPatterns(converter, patterns, kLibdeviceBenefit);
  arith::populateArithToLLVMConversionPatterns(converter, patterns);
  cf::populateControlFlowToLLVMConversionPatterns(converter, patterns);
  populateVectorToLLVMConversionPatterns(converter, patterns);

  ConversionTarget target(*context);
  target.addLegalDialect<LLVM::LLVMDialect, NVVM::NVVMDialect>();
  target.addLegalOp<gpu::GPUModuleOp, UnrealizedConversionCastOp>();
  if (failed(applyFullConversion(module, target, std::move(patterns),
                                 getConfig())))
    return failure();

  SmallVector<UnrealizedConversionCastOp> casts;
  module.walk([&](UnrealizedConversionCastOp op) { casts.push_back(op); });
  reconcileUnrealizedCasts(casts);
  return success();
}

/// Upstream's conversion of `scf` takes no type converter, so it runs first.
static LogicalResult flattenControlFlow(gpu::GPUModuleOp module) {
  RewritePatternSet patterns(module.getContext());
  populateSCFToControlFlowConversionPatterns(patterns);
  ConversionTarget target(*module.getContext());
  target.addIllegalDialect<scf::SCFDialect>();
  target.markUnknownOpDynamicallyLegal([](Operation *) { return true; });
  return applyPartialConversion(module, target, std::move(patterns),
                                getConfig());
}

namespace {

struct ConvertToNVVMPass
    : PassWrapper<ConvertToNVVMPass, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(ConvertToNVVMPass)

  StringRef getArgument() const override { return "tile-convert-to-nvvm"; }
  StringRef getDescription() const override {
    return "Convert kernels in the thread IR to the LLVM and NVVM dialects";
  }
  void getDependentDialects(DialectRegistry &registry) const override {
    registry.insert<arith::ArithDialect, cf::ControlFlowDialect,
                    LLVM::LLVMDialect, NVVM::NVVMDialect>();
  }

  void runOnOperation() override {
    SmallVector<gpu::GPUModuleOp> ours;
    getOperation().walk([&](gpu::GPUModuleOp module) {
      if (mentionsTile(module))
        ours.push_back(module);
    });
    for (gpu::GPUModuleOp module : ours) {
      for (auto kernel : module.getOps<gpu::GPUFuncOp>()) {
        dropMeaninglessFlags(kernel);
        guardIntegerOps(kernel);
        passBarePointers(kernel);
        kernel.walk(annotateUnrolling);
        if (kernel->removeAttr(kStartsEarlyAttr))
          awaitPrevious(kernel);
        kernel->removeAttr(kSharedBytesAttr);
        if (auto blocks = dyn_cast_if_present<IntegerAttr>(
                kernel->removeAttr(kResidentBlocksAttr)))
          kernel->setAttr(NVVM::NVVMDialect::getMinctasmAttrName(),
                          Builder(kernel).getI32IntegerAttr(
                              static_cast<int32_t>(blocks.getInt())));
      }
      if (failed(flattenControlFlow(module)))
        return signalPassFailure();
      lowerAssertions(module);
      if (failed(convert(module)))
        return signalPassFailure();
      for (auto function : module.getOps<LLVM::LLVMFuncOp>())
        if (function->hasAttr(NVVM::NVVMDialect::getKernelFuncAttrName()))
          passMapsByValue(function);
    }
  }
};

struct LowerHostPass : PassWrapper<LowerHostPass, OperationPass<ModuleOp>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(LowerHostPass)

  StringRef getArgument() const override { return "tile-lower-host"; }
  StringRef getDescription() const override {
    return "Rewrite launch plans in upstream's dialects, once their kernels "
           "are converted";
  }
  void getDependentDialects(DialectRegistry &registry) const override {
    registry.insert<TileDialect, LLVM::LLVMDialect>();
  }

  void runOnOperation() override {
    WalkResult walk = getOperation().walk([](gpu::GPUModuleOp module) {
      return mentionsTile(module) ? WalkResult(module.emitOpError(
                                        "is not ready for this pass; run "
                                        "'tile-convert-to-nvvm' first"))
                                  : WalkResult::advance();
    });
    if (walk.wasInterrupted())
      return signalPassFailure();
    for (func::FuncOp function : collectOurFunctions(getOperation())) {
      if (failed(lowerHost(function)))
        return signalPassFailure();
      for (unsigned index : llvm::seq(function.getNumArguments()))
        function.setArgAttrs(
            index,
            dropOurs(function_interface_impl::getArgAttrs(function, index)));
    }
    for (ModuleOp module : collectModules(getOperation()))
      module->setDiscardableAttrs(
          dropOurs(module->getDiscardableAttrDictionary().getValue()));
  }

  static SmallVector<NamedAttribute>
  dropOurs(ArrayRef<NamedAttribute> attributes) {
    return llvm::filter_to_vector(attributes, [](NamedAttribute attribute) {
      return !isa_and_nonnull<TileDialect>(attribute.getNameDialect());
    });
  }
};

} // namespace

void tile::buildHostPipeline(OpPassManager &pm) {
  pm.addPass(std::make_unique<LowerHostPass>());
}

void tile::buildThreadsToNVVMPipeline(OpPassManager &pm) {
  pm.addPass(std::make_unique<ConvertToNVVMPass>());
}

void tile::buildTileToNVVMPipeline(OpPassManager &pm,
                                   const PipelineOptions &options) {
  buildTileToThreadsPipeline(pm, options);
  buildThreadsToNVVMPipeline(pm);
}

void tile::registerConversions() {
  PassRegistration<ConvertToNVVMPass>();
  PassRegistration<LowerHostPass>();
  PassPipelineRegistration<PipelineOptions>(
      "tile-to-nvvm",
      "Lower tile programs and linalg to the LLVM and NVVM dialects",
      [](OpPassManager &pm, const PipelineOptions &options) {
        pm.addPass(createConvertLinalgToTilePass());
        PipelineOptions portable;
        portable.copyOptionValuesFrom(options);
        portable.portable = true;
        if (options.largestCluster == 0)
          portable.largestCluster = kPortableClusterSize;
        buildTileToNVVMPipeline(pm, portable);
        buildHostPipeline(pm);
      });
}
