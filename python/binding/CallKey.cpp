//===- CallKey.cpp - What an op's prepared call depends on ----------------===//

#include "CallKey.h"

#include "PyTorch.h"
#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/SmallVector.h"

#include <cstdlib>

using namespace mlir::tile;
using namespace mlir::tile::python;

using Words = llvm::SmallVector<int64_t, 48>;

/// Returns false unless `array` is None or a tensor that needs no check.
static bool appendArray(PyObject *readers, PyObject *array, Words &words) {
  if (array == Py_None) {
    words.push_back(-1);
    return true;
  }
  PyObject *capsule =
      PyDict_GetItem(readers, reinterpret_cast<PyObject *>(Py_TYPE(array)));
  const TorchReader *reader = capsule ? TorchReader::unwrap(capsule) : nullptr;
  dlpack::Tensor view;
  std::optional<int> context =
      reader ? reader->viewInContext(array, view) : std::nullopt;
  if (!context)
    return false;
  words.append({view.rank, static_cast<int64_t>(view.code), view.bits,
                view.lanes, static_cast<int64_t>(view.deviceType), view.device,
                *context});
  words.append(view.shape, view.shape + view.rank);
  words.append(view.strides, view.strides + view.rank);
  return true;
}

PyObject *python::makeCallKey(PyObject *, PyObject *const *args,
                              Py_ssize_t count) {
  if (count < 2 || !PyTuple_Check(args[1])) {
    PyErr_SetString(PyExc_TypeError, "expected readers, options and arrays");
    return nullptr;
  }
  PyObject *readers = args[0], *options = args[1];
  Words words = {count};
  for (Py_ssize_t i = 2; i < count; ++i)
    if (!appendArray(readers, args[i], words))
      return Py_NewRef(Py_None);
  // True equals 1. The key holds the options, so their classes stay alive.
  for (Py_ssize_t i = 0; i < PyTuple_Size(options); ++i)
    words.push_back(
        reinterpret_cast<intptr_t>(Py_TYPE(PyTuple_GetItem(options, i))));
  const char *backend = std::getenv("TILEFOLD_BACKEND");
  llvm::append_range(words, llvm::StringRef(backend));

  Object bytes(PyBytes_FromStringAndSize(
      reinterpret_cast<const char *>(words.data()),
      static_cast<Py_ssize_t>(words.size_in_bytes())));
  return bytes ? PyTuple_Pack(2, bytes.get(), options) : nullptr;
}
