//===- CallArguments.h - Python objects as a kernel's arguments -*- C++ -*-===//

#ifndef TILE_PYTHON_CALLARGUMENTS_H
#define TILE_PYTHON_CALLARGUMENTS_H

#include "CPython.h"
#include "PyTorch.h"

#include "tile/Runtime/Arguments.h"
#include "tile/Target/LaunchPlan.h"
#include "llvm/Support/Allocator.h"

#include <optional>

namespace mlir::tile::python {

/// The arguments of one call. A method that fails has raised an exception.
class CallArguments {
public:
  /// `readers` maps a class to the way its objects are read: see _arrays.py.
  /// `parameters` only name the argument at fault: the runtime checks that the
  /// two agree.
  CallArguments(PyObject *readers, ArrayRef<PlanArgument> parameters)
      : readers(readers), parameters(parameters), arguments(parameters.size()) {
  }

  /// Sets argument `index` from `object`, which must outlive this.
  LogicalResult read(unsigned index, PyObject *object);

  /// The same, for an argument that the caller gave, and whose library may
  /// have to hear that it was written.
  LogicalResult readInput(unsigned index, PyObject *object);

  /// Tells PyTorch of the inputs that the kernel has written.
  LogicalResult noteWrites() const;

  ArrayRef<Argument> get() const { return arguments; }

  /// The current stream of the first GPU array's library, if there is one.
  std::optional<void *> getStream() const { return stream; }

  /// The first array that was read, else None.
  PyObject *getFirstArray() const { return firstArray; }
  int getFirstDevice() const { return firstDevice; }

private:
  LogicalResult readObject(PyObject *object, Argument &result);
  LogicalResult readDescribed(PyObject *description, Argument &result);
  LogicalResult readTensor(PyObject *object, PyObject *reader,
                           Argument &result);

  PyObject *readers;
  ArrayRef<PlanArgument> parameters;
  SmallVector<Argument, 8> arguments;
  PyObject *firstArray = Py_None;
  int firstDevice = kHostDevice;
  std::optional<void *> stream;
  /// The last of PyTorch's tensors to be read, and what read it.
  PyObject *lastTensor = nullptr;
  const TorchReader *torch = nullptr;
  SmallVector<PyObject *, 4> writtenTensors;
  /// Holds shapes and strides.
  llvm::BumpPtrAllocatorImpl<llvm::MallocAllocator, 512> allocator;
};

} // namespace mlir::tile::python

#endif // TILE_PYTHON_CALLARGUMENTS_H
