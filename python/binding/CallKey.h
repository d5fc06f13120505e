//===- CallKey.h - What an op's prepared call depends on --------*- C++ -*-===//

#ifndef TILE_PYTHON_CALLKEY_H
#define TILE_PYTHON_CALLKEY_H

#include "CPython.h"

namespace mlir::tile::python {

/// `_native.make_call_key`. Asking a tensor for its type, shape, strides and
/// device through Python takes a microsecond.
PyObject *makeCallKey(PyObject *module, PyObject *const *args,
                      Py_ssize_t count);

} // namespace mlir::tile::python

#endif // TILE_PYTHON_CALLKEY_H
