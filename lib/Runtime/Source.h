//===- Source.h - A program's text, parsed ----------------------*- C++ -*-===//

#ifndef TILE_LIB_RUNTIME_SOURCE_H
#define TILE_LIB_RUNTIME_SOURCE_H

#include "Diagnostics.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/IR/BuiltinOps.h"
#include "mlir/IR/OwningOpRef.h"
#include "llvm/Support/Error.h"
#include "llvm/Support/SourceMgr.h"

namespace mlir::tile {

/// A verified module cut down to one function, with the text that its
/// diagnostics quote. Its values keep the names that the text gave them, and
/// its linalg ops have become a tile program.
class Source {
public:
  /// `function` may be empty if the text has only one. Between steps,
  /// `diagnostics` holds warnings and remarks.
  static llvm::Expected<std::unique_ptr<Source>>
  parse(StringRef text, StringRef fileName, StringRef function,
        std::shared_ptr<Diagnostics> diagnostics =
            std::make_shared<Diagnostics>());

  ModuleOp getModule() const { return *module; }
  func::FuncOp getFunction() const { return function; }
  /// The same function in a copy of the module, lowered or not.
  func::FuncOp getFunction(ModuleOp copy) const {
    return copy.lookupSymbol<func::FuncOp>(getFunction().getName());
  }
  bool isThreadIR() const;

  Diagnostics &getDiagnostics() { return *diagnostics; }

  /// Runs `step`. If it fails, the diagnostics so far become a CompileError.
  llvm::Error diagnose(function_ref<LogicalResult()> step);

  /// The same for a step that returns a FailureOr.
  template <typename Step,
            typename Result = typename std::invoke_result_t<Step>::value_type>
  llvm::Expected<Result> produce(Step step) {
    FailureOr<Result> result;
    if (llvm::Error error = diagnose([&]() -> LogicalResult {
          result = step();
          return result;
        }))
      return error;
    return std::move(*result);
  }

private:
  explicit Source(std::shared_ptr<Diagnostics> diagnostics);

  LogicalResult parseModule();
  LogicalResult selectFunction(StringRef name);
  LogicalResult convertLinalg();

  MLIRContext context;
  llvm::SourceMgr buffers;
  std::shared_ptr<Diagnostics> diagnostics;
  Diagnostics::Handler handler{*diagnostics, buffers, &context};
  OwningOpRef<ModuleOp> module;
  func::FuncOp function;
};

} // namespace mlir::tile

#endif // TILE_LIB_RUNTIME_SOURCE_H
