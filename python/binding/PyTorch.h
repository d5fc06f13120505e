//===- PyTorch.h - What DLPack does not tell of a tensor --------*- C++ -*-===//
//
// A tensor's memory may not hold its values, and autograd or a tracer may need
// to know of a call. Asking through Python takes half a microsecond a tensor,
// so PyTorch's C++ functions pick out the ordinary tensors. _torch.py finds
// those functions, and judges every other tensor.
//
//===----------------------------------------------------------------------===//

#ifndef TILE_PYTHON_PYTORCH_H
#define TILE_PYTHON_PYTORCH_H

#include "CPython.h"
#include "DLPack.h"

#include "llvm/Support/LogicalResult.h"

#include <optional>

namespace mlir::tile::python {

/// A method that fails has raised an exception.
class TorchReader {
public:
  /// `_native.make_torch_reader`, which returns one in a capsule.
  static PyObject *make(PyObject *module, PyObject *args);

  /// `_native.get_tensor_context`.
  static PyObject *getContext(PyObject *module, PyObject *args);

  /// Returns null if `capsule` holds something else.
  static const TorchReader *unwrap(PyObject *capsule);

  const dlpack::ExchangeAPI &getExchangeAPI() const { return *api; }

  /// Whether `result` describes a tensor that needs no further check.
  bool viewOrdinary(PyObject *tensor, dlpack::Tensor &result) const;

  /// Describes a tensor that an op can take with no further check, and gives
  /// the bits of `Context` in _torch.py.
  std::optional<int> viewInContext(PyObject *tensor,
                                   dlpack::Tensor &result) const;

  /// Describes a tensor, or refuses it.
  llvm::LogicalResult view(PyObject *tensor, dlpack::Tensor &result) const;

  /// Makes autograd refuse a backward pass that saved the old values of a tuple
  /// of tensors.
  llvm::LogicalResult noteWrites(PyObject *tensors) const;

private:
  /// An `at::Tensor`, which is one pointer to a `c10::TensorImpl`.
  using Tensor = void *const;

  static Tensor *getPayload(PyObject *tensor);
  bool isWatched() const;
  bool isPlainMemory(PyObject *tensor, dlpack::Tensor &result) const;
  bool needsGradient(PyObject *tensor) const;
  bool isWithinStorage(Tensor *tensor, const dlpack::Tensor &view) const;

  const dlpack::ExchangeAPI *api = nullptr;
  Object check, incrementVersions;

  /// A module's variable, and the value that it has while nothing watches.
  struct Flag {
    Object variables, name, idle;
  } flags[2];

  /// All are null if this PyTorch lacks any.
  bool (*requiresGrad)(void *impl) = nullptr;
  bool (*isGradEnabled)() = nullptr;
  bool (*isNegated)(Tensor *) = nullptr;
  int32_t (*getStorageBytes)(Tensor *, int64_t *result) = nullptr;
  int32_t (*getStorageOffset)(Tensor *, int64_t *result) = nullptr;
  /// Returns the address of a `std::shared_ptr`.
  void *const *(*getTracingState)() = nullptr;
  /// Takes a `c10::DeviceType`.
  bool (*isAutocastEnabled)(int8_t) = nullptr;
};

} // namespace mlir::tile::python

#endif // TILE_PYTHON_PYTORCH_H
