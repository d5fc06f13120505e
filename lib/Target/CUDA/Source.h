//===- Source.h - Lines, names and comments of C source ---------*- C++ -*-===//
//
// Users' text reaches the generated code only through this file.
//
//===----------------------------------------------------------------------===//

#ifndef TILE_LIB_TARGET_CUDA_SOURCE_H
#define TILE_LIB_TARGET_CUDA_SOURCE_H

#include "mlir/Support/LLVM.h"
#include "llvm/ADT/SmallVector.h"
#include "llvm/ADT/StringSet.h"

#include <string>

namespace mlir::tile::cuda {

/// Starts the names of the functions that wrap inline PTX.
constexpr StringLiteral kAssemblyPrefix = "ptx_";

/// Any text as an ASCII identifier that does not start with an underscore.
std::string toIdentifier(StringRef text);

/// Any text as a `//` comment that ends with its line.
std::string toComment(StringRef text);

/// Any text as a string literal in ASCII.
std::string toStringLiteral(StringRef text);

/// Indented lines, and the names that are in scope at the last one.
class Source {
public:
  void line(const Twine &text);
  /// A line that opens the current scope, and so declares names in it.
  void outerLine(const Twine &text);
  /// Opens the current scope as a function's body.
  void signature(const Twine &head, ArrayRef<std::string> parameters,
                 StringRef end = " {");
  /// What has been printed, but for the definitions.
  StringRef getLines() const { return text; }

  /// Takes back all but so many characters of those lines.
  void truncate(size_t size) { text.resize(size); }

  /// Starts and ends an indented scope. The caller prints the braces.
  void enterScope();
  void leaveScope();

  /// A name close to `wanted` that hides nothing, for the current scope.
  std::string takeName(StringRef wanted);
  /// A short name for a value that has none.
  std::string takeTemporary();
  /// Keeps later names away from `name`, which is used as it is.
  void reserveName(StringRef name) { visible.insert(name); }

  /// Puts a definition before all lines, unless it is there.
  void defineOnce(const std::string &definition);

  std::string getText() const { return definitions + text; }

private:
  struct Scope {
    SmallVector<std::string> names;
    unsigned firstTemporary = 0;
  };

  std::string definitions;
  std::string text;
  llvm::StringSet<> visible;
  SmallVector<Scope> scopes = {Scope()};
  unsigned nextTemporary = 0;
};

} // namespace mlir::tile::cuda

#endif // TILE_LIB_TARGET_CUDA_SOURCE_H
