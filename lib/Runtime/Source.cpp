//===- Source.cpp - A program's text, parsed ------------------------------===//

#include "Source.h"

#include "mlir/AsmParser/AsmParser.h"
#include "mlir/AsmParser/AsmParserState.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Parser/Parser.h"
#include "mlir/Pass/PassManager.h"
#include "tile/Dialect/Annotations.h"
#include "tile/Dialect/Dialect.h"
#include "tile/Runtime/Errors.h"
#include "tile/Runtime/Screening.h"
#include "tile/Transforms/Passes.h"
#include "tile/Transforms/Pipeline.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace mlir::tile;

/// "sum" for `%sum`, and null for `%0`, which is only a number.
static StringAttr getName(const AsmParserState::SMDefinition &definition,
                          MLIRContext *context) {
  const char *start = definition.loc.Start.getPointer();
  StringRef name(start, definition.loc.End.getPointer() - start);
  if (!name.consume_front("%") || llvm::all_of(name, llvm::isDigit))
    return {};
  return StringAttr::get(context, name);
}

static Location withName(Location loc, StringAttr name) {
  return name && !isa<NameLoc>(loc) ? NameLoc::get(name, loc) : loc;
}

static void nameArguments(Block *block, const AsmParserState &state) {
  const AsmParserState::BlockDefinition *parsed = state.getBlockDef(block);
  if (!parsed)
    return;
  auto function = dyn_cast<FunctionOpInterface>(block->getParentOp());
  for (auto [argument, definition] :
       llvm::zip(block->getArguments(), parsed->arguments)) {
    StringAttr name = getName(definition, argument.getContext());
    unsigned index = argument.getArgNumber();
    if (!function || !block->isEntryBlock() ||
        index >= function.getNumArguments())
      argument.setLoc(withName(argument.getLoc(), name));
    else if (name && !function.getArgAttr(index, kNameAttr))
      function.setArgAttr(index, kNameAttr, name);
  }
}

/// Keeps the SSA names, which MLIR forgets. This comes before verification, so
/// that the verifier's messages can use them too.
static LogicalResult nameValues(ModuleOp module, const AsmParserState &state) {
  WalkResult walk = module.walk([&](Operation *op) {
    // Only a well-formed function can take attributes on its arguments, and a
    // module's verifier reads its launches before theirs has run.
    if (isa<FunctionOpInterface, gpu::LaunchFuncOp>(op) &&
        failed(op->getName().verifyInvariants(op)))
      return WalkResult::interrupt();
    const AsmParserState::OperationDefinition *parsed = state.getOpDef(op);
    if (parsed && !parsed->resultGroups.empty())
      op->setLoc(withName(
          op->getLoc(),
          getName(parsed->resultGroups.front().definition, op->getContext())));
    for (Region &region : op->getRegions())
      for (Block &block : region)
        nameArguments(&block, state);
    return WalkResult::advance();
  });
  return failure(walk.wasInterrupted());
}

/// A parse that keeps names also looks up symbols, in ops not yet verified. So
/// a plain one comes first.
static LogicalResult checkSymbolTables(const llvm::SourceMgr &buffers,
                                       const ParserConfig &config) {
  Block block;
  if (failed(parseAsmSourceFile(buffers, &block, config)))
    return failure();
  WalkResult walk = block.walk([](Operation *op) {
    if (!op->hasTrait<OpTrait::SymbolTable>() ||
        (op->getNumRegions() == 1 && op->getRegion(0).hasOneBlock()))
      return WalkResult::advance();
    return WalkResult(op->emitOpError("expected one region of one block"));
  });
  return failure(walk.wasInterrupted());
}

Source::Source(std::shared_ptr<Diagnostics> diagnostics)
    : context(MLIRContext::Threading::DISABLED),
      diagnostics(std::move(diagnostics)) {
  DialectRegistry registry;
  registerDialects(registry);
  registerLinalgDialects(registry);
  context.appendDialectRegistry(registry);
  context.loadDialect<TileDialect>();
  context.printOpOnDiagnostic(false);
}

llvm::Expected<std::unique_ptr<Source>>
Source::parse(StringRef text, StringRef fileName, StringRef function,
              std::shared_ptr<Diagnostics> diagnostics) {
  if (llvm::Error error = screenText(text, fileName).moveInto(text))
    return error;

  std::unique_ptr<Source> source(new Source(std::move(diagnostics)));
  source->buffers.AddNewSourceBuffer(
      llvm::MemoryBuffer::getMemBufferCopy(text, fileName), SMLoc());
  if (llvm::Error error = source->diagnose([&] {
        return success(succeeded(source->parseModule()) &&
                       succeeded(source->selectFunction(function)) &&
                       succeeded(source->convertLinalg()));
      }))
    return error;
  return source;
}

LogicalResult Source::parseModule() {
  Block block;
  AsmParserState state;
  ParserConfig config(&context, /*verifyAfterParse=*/false);
  if (failed(checkSymbolTables(buffers, config)) ||
      failed(parseAsmSourceFile(buffers, &block, config, &state)))
    return failure();
  StringRef fileName =
      buffers.getMemoryBuffer(buffers.getMainFileID())->getBufferIdentifier();
  module = mlir::detail::constructContainerOpForParserIfNecessary<ModuleOp>(
      &block, &context, FileLineColLoc::get(&context, fileName, 1, 1));
  return success(module && succeeded(nameValues(*module, state)) &&
                 succeeded(verify(*module)));
}

LogicalResult Source::selectFunction(StringRef name) {
  SmallVector<func::FuncOp> functions;
  SmallVector<std::string> names;
  for (auto candidate : module->getOps<func::FuncOp>()) {
    if (candidate.isExternal())
      continue;
    functions.push_back(candidate);
    names.push_back(("'" + candidate.getName() + "'").str());
    if (candidate.getName() == name)
      function = candidate;
  }
  if (functions.empty())
    return module->emitError("expected a func.func with a body, found none");
  auto exported = llvm::filter_to_vector(
      functions, [](func::FuncOp it) { return it.isPublic(); });
  if (name.empty() && functions.size() > 1 && exported.size() != 1)
    return module->emitError("there are several functions; name one of ")
           << llvm::join(names, ", ");
  if (name.empty())
    function = exported.empty() ? functions.front() : exported.front();
  if (!function)
    return module->emitError("there is no function '")
           << name << "'; name one of " << llvm::join(names, ", ");

  auto eraseIfUnused = [&](Operation *symbol) {
    if (symbol == function ||
        !SymbolTable::symbolKnownUseEmpty(symbol, *module))
      return false;
    symbol->erase();
    return true;
  };
  for (size_t count = 0;
       std::exchange(count, functions.size()) != functions.size();)
    llvm::erase_if(functions, eraseIfUnused);
  // Those that are left are the function's helpers.
  for (func::FuncOp helper : functions)
    if (helper != function)
      helper.setPrivate();
  module->walk([&](gpu::GPUFuncOp kernel) {
    // With this, the passes know it for ours.
    if (!eraseIfUnused(kernel) && !kernel->hasAttr(kSharedBytesAttr))
      kernel->setAttr(kSharedBytesAttr, Builder(kernel).getI64IntegerAttr(0));
  });
  return success();
}

/// Loading the dialect for the pass would slow down every other program.
LogicalResult Source::convertLinalg() {
  if (!context.getLoadedDialect("tensor") &&
      !context.getLoadedDialect("linalg") &&
      llvm::none_of(function.getResultTypes(), llvm::IsaPred<TensorType>) &&
      function.getOps<func::CallOp>().empty() &&
      function.getOps<memref::CopyOp>().empty())
    return success();
  PassManager passes(&context);
  passes.addPass(createConvertLinalgToTilePass({function.getName().str()}));
  return passes.run(*module);
}

bool Source::isThreadIR() const {
  return !getModule().getOps<gpu::GPUModuleOp>().empty();
}

llvm::Error Source::diagnose(function_ref<LogicalResult()> step) {
  if (succeeded(step()))
    return llvm::Error::success();
  return llvm::make_error<CompileError>(diagnostics->take());
}
