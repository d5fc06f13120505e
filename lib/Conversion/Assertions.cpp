//===- Assertions.cpp - Assertions as calls of __assertfail ---------------===//

#include "tile/Conversion/Assertions.h"

#include "Patterns.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace mlir::tile;

/// A null would end the string early.
static std::string spellNulls(StringRef text) {
  return llvm::join(llvm::split(text, '\0'), "\\0");
}

AssertionText AssertionText::get(AssertOp op) {
  auto place = op.getLoc()->findInstanceOf<FileLineColLoc>();
  return {spellNulls(op.getMessage()),
          place ? spellNulls(place.getFilename()) : "<unknown>",
          place ? place.getLine() : 0};
}

namespace {

class AssertionLowering {
public:
  explicit AssertionLowering(gpu::GPUModuleOp module)
      : symbols(module), b(module.getLoc(), module.getContext()),
        pointer(LLVM::LLVMPointerType::get(module.getContext())) {
    auto type = LLVM::LLVMFunctionType::get(
        LLVM::LLVMVoidType::get(b.getContext()),
        {pointer, pointer, b.getI32Type(), pointer, b.getI64Type()});
    assertFail = LLVM::LLVMFuncOp::create(b, "__assertfail", type);
    symbols.insert(assertFail, module.getBody()->begin());
  }

  void lower(AssertOp op) {
    AssertionText text = AssertionText::get(op);
    StringRef kernel = op->getParentOfType<gpu::GPUFuncOp>().getName();
    Block *before = op->getBlock(), *after = before->splitBlock(op);
    b.setLoc(op.getLoc());
    Block *failing = b.createBlock(after);
    SmallVector<Value> arguments = {
        getString(text.message), getString(text.file),
        LLVM::ConstantOp::create(b, b.getI32Type(), text.line),
        getString(kernel), LLVM::ConstantOp::create(b, b.getI64Type(), 1)};
    LLVM::CallOp::create(b, assertFail, arguments);
    // No register then has to outlive the call, so none is spilled for it.
    LLVM::UnreachableOp::create(b);

    b.setInsertionPointToEnd(before);
    cf::CondBranchOp::create(b, op.getCondition(), after, failing);
    op.erase();
  }

private:
  Value getString(StringRef text) {
    LLVM::GlobalOp &global = strings[text];
    if (!global) {
      std::string bytes = text.str() + '\0';
      OpBuilder detached(b.getContext());
      global = LLVM::GlobalOp::create(
          detached, b.getLoc(),
          LLVM::LLVMArrayType::get(b.getI8Type(), bytes.size()),
          /*isConstant=*/true, LLVM::Linkage::Internal,
          "assertion_text_" + std::to_string(strings.size()),
          b.getStringAttr(bytes), /*alignment=*/0,
          static_cast<unsigned>(NVVM::NVVMMemorySpace::Global));
      symbols.insert(global, assertFail->getIterator());
    }
    return LLVM::AddrSpaceCastOp::create(b, pointer,
                                         LLVM::AddressOfOp::create(b, global));
  }

  SymbolTable symbols;
  ImplicitLocOpBuilder b;
  Type pointer;
  LLVM::LLVMFuncOp assertFail;
  llvm::StringMap<LLVM::GlobalOp> strings;
};

} // namespace

void tile::lowerAssertions(gpu::GPUModuleOp module) {
  SmallVector<AssertOp> assertions;
  module.walk([&](AssertOp op) { assertions.push_back(op); });
  if (assertions.empty())
    return;
  AssertionLowering lowering(module);
  for (AssertOp op : assertions)
    lowering.lower(op);
}
