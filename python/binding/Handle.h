//===- Handle.h - A compiled kernel, as Python holds it ---------*- C++ -*-===//

#ifndef TILE_PYTHON_HANDLE_H
#define TILE_PYTHON_HANDLE_H

#include "CPython.h"

#include "tile/Runtime/Kernel.h"

namespace mlir::tile::python {

/// What `compile` returns, in a capsule.
struct Handle {
  static constexpr const char *kCapsuleName = "tilefold.kernel";

  /// A converter for PyArg_ParseTuple's "O&".
  static int unwrap(PyObject *capsule, Handle **result) {
    *result =
        static_cast<Handle *>(PyCapsule_GetPointer(capsule, kCapsuleName));
    return *result != nullptr;
  }

  std::unique_ptr<Kernel> kernel;
  Backend backendForHostArrays;
  Backend backendForGPUArrays;
  Object readers;
};

/// The artifact that _native.pyi calls `name`.
Artifact parseArtifact(StringRef name);

/// Raises the exception that stands for `error`, and returns null.
PyObject *raiseError(llvm::Error error);

/// Issues what `kernel` has to say, at the Python frame that `stackLevel`
/// counts up to. Fails if the user has made warnings errors.
LogicalResult issueWarnings(const Kernel &kernel, int stackLevel);

} // namespace mlir::tile::python

#endif // TILE_PYTHON_HANDLE_H
