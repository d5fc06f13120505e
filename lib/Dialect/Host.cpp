//===- Host.cpp - Functions, in a larger module ---------------------------===//

#include "tile/Dialect/Host.h"

#include "mlir/Interfaces/FunctionInterfaces.h"

using namespace mlir;
using namespace mlir::tile;

static bool hasTileName(ArrayRef<NamedAttribute> attributes) {
  return llvm::any_of(attributes, [](NamedAttribute attribute) {
    return attribute.getName().strref().starts_with("tile.");
  });
}

bool tile::mentionsTile(Operation *op) {
  if (auto function = dyn_cast<FunctionOpInterface>(op))
    for (unsigned index : llvm::seq(function.getNumArguments()))
      if (hasTileName(function.getArgAttrs(index)))
        return true;
  return isa_and_nonnull<TileDialect>(op->getDialect()) ||
         hasTileName(op->getRawDictionaryAttrs().getValue()) ||
         llvm::any_of(op->getRegions(), [](Region &region) {
           return llvm::any_of(llvm::make_pointer_range(region.getOps()),
                               mentionsTile);
         });
}

SmallVector<ModuleOp> tile::collectModules(ModuleOp module) {
  SmallVector<ModuleOp> modules;
  module.walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (auto nested = dyn_cast<ModuleOp>(op))
      modules.insert(modules.begin(), nested);
    return isa<FunctionOpInterface>(op) ? WalkResult::skip()
                                        : WalkResult::advance();
  });
  return modules;
}

static bool writesTensors(func::FuncOp function) {
  auto has = [&](StringRef prefix) {
    return llvm::any_of(function.getOps(), [&](Operation &op) {
      return op.getName().getStringRef().starts_with(prefix);
    });
  };
  return has("bufferization.materialize_in_destination") && has("linalg.") &&
         !findForeignOp(function);
}

SmallVector<func::FuncOp> tile::collectOurFunctions(ModuleOp module) {
  SmallVector<func::FuncOp> functions;
  for (ModuleOp nested : collectModules(module))
    for (auto function : nested.getOps<func::FuncOp>())
      if (!function.isExternal() &&
          (mentionsTile(function) || writesTensors(function)))
        functions.push_back(function);
  return functions;
}

Operation *tile::findForeignOp(func::FuncOp function) {
  static constexpr StringLiteral kKnown[] = {
      "affine", "arith",  "bufferization", "builtin", "cf",  "func",
      "math",   "memref", "scf",           "tensor",  "tile"};
  Operation *foreign = nullptr;
  function.walk<WalkOrder::PreOrder>([&](Operation *op) {
    StringRef dialect = op->getName().getDialectNamespace();
    if (dialect == "linalg" || dialect == "tile")
      return WalkResult::skip();
    auto call = dyn_cast<func::CallOp>(op);
    auto callee = call ? SymbolTable::lookupNearestSymbolFrom<func::FuncOp>(
                             op, call.getCalleeAttr())
                       : nullptr;
    if (call ? callee && !callee.isExternal()
             : llvm::is_contained(kKnown, dialect))
      return WalkResult::advance();
    foreign = op;
    return WalkResult::interrupt();
  });
  return foreign;
}

SmallVector<LoopBeginOp> tile::getLoopsAround(Operation *op) {
  SmallVector<LoopBeginOp> loops;
  while (op->getParentOp() && !isa<func::FuncOp>(op->getParentOp()))
    op = op->getParentOp();
  int ended = 0;
  while ((op = op->getPrevNode())) {
    ended += isa<LoopEndOp>(op);
    if (auto begin = dyn_cast<LoopBeginOp>(op); begin && ended == 0)
      loops.push_back(begin);
    else if (begin)
      --ended;
  }
  return loops;
}

IntegerAttr tile::findModuleNumber(Operation *op, StringRef name) {
  while ((op = op->getParentOfType<ModuleOp>()))
    if (auto number = op->getAttrOfType<IntegerAttr>(name))
      return number;
  return nullptr;
}
