//===- PyTorch.cpp - What DLPack does not tell of a tensor ----------------===//

#include "PyTorch.h"

#include "llvm/ADT/STLExtras.h"

using namespace llvm;
using namespace mlir::tile;
using namespace mlir::tile::python;

static constexpr const char *kCapsuleName = "tilefold.torch";
static constexpr int kGradient = 1, kAutocast = 2;
static constexpr int8_t kCPUDevice = 0, kCUDADevice = 1;

/// Converters for PyArg_ParseTuple's "O&".
static int keepObject(PyObject *object, Object *result) {
  result->reset(Py_NewRef(object));
  return 1;
}

template <typename Function>
static int readAddress(PyObject *address, Function **result) {
  *result = reinterpret_cast<Function *>(PyLong_AsVoidPtr(address));
  return !PyErr_Occurred();
}

PyObject *TorchReader::make(PyObject *, PyObject *args) {
  auto reader = std::make_unique<TorchReader>();
  auto &[first, second] = reader->flags;
  PyObject *exchangeAPI, *addresses;
  if (!PyArg_ParseTuple(
          args, "OO&O&(O&O&O&)(O&O&O&)O!", &exchangeAPI, keepObject,
          &reader->check, keepObject, &reader->incrementVersions, keepObject,
          &first.variables, keepObject, &first.name, keepObject, &first.idle,
          keepObject, &second.variables, keepObject, &second.name, keepObject,
          &second.idle, &PyTuple_Type, &addresses))
    return nullptr;
  Py_ssize_t next = 0;
  auto read = [&](auto *...functions) {
    return (readAddress(PyTuple_GetItem(addresses, next++), functions) && ...);
  };
  if (PyTuple_Size(addresses) != 0 &&
      !read(&reader->requiresGrad, &reader->isGradEnabled, &reader->isNegated,
            &reader->getStorageBytes, &reader->getStorageOffset,
            &reader->getTracingState, &reader->isAutocastEnabled))
    return nullptr;
  reader->api = dlpack::unwrapExchangeAPI(exchangeAPI);
  if (!reader->api)
    return nullptr;
  return PyCapsule_New(reader.release(), kCapsuleName,
                       [](PyObject *capsule) { delete unwrap(capsule); });
}

const TorchReader *TorchReader::unwrap(PyObject *capsule) {
  if (!PyCapsule_IsValid(capsule, kCapsuleName))
    return nullptr;
  return static_cast<TorchReader *>(
      PyCapsule_GetPointer(capsule, kCapsuleName));
}

PyObject *TorchReader::getContext(PyObject *, PyObject *args) {
  PyObject *capsule, *tensor;
  if (!PyArg_UnpackTuple(args, "get_tensor_context", 2, 2, &capsule, &tensor))
    return nullptr;
  const TorchReader *reader = unwrap(capsule);
  dlpack::Tensor view;
  std::optional<int> context =
      reader ? reader->viewInContext(tensor, view) : std::nullopt;
  return context ? PyLong_FromLong(*context) : Py_NewRef(Py_None);
}

bool TorchReader::isWatched() const {
  return *getTracingState() || any_of(flags, [](const Flag &flag) {
    return PyDict_GetItem(flag.variables.get(), flag.name.get()) !=
           flag.idle.get();
  });
}

bool TorchReader::isWithinStorage(Tensor *tensor,
                                  const dlpack::Tensor &view) const {
  int64_t storageBytes = 0, offset = 0;
  if (!view.strides || getStorageBytes(tensor, &storageBytes) != 0 ||
      getStorageOffset(tensor, &offset) != 0)
    return false;
  int64_t last = offset, itemBytes = view.bits / 8;
  for (int32_t dim = 0; dim < view.rank; ++dim) {
    if (view.shape[dim] == 0)
      return true;
    last += (view.shape[dim] - 1) * view.strides[dim];
  }
  // Some storages have a size but no memory.
  int64_t address = reinterpret_cast<intptr_t>(view.data + view.byteOffset);
  return address > offset * itemBytes && (last + 1) * itemBytes <= storageBytes;
}

/// It follows the object's header, as _torch.py has checked.
TorchReader::Tensor *TorchReader::getPayload(PyObject *tensor) {
  return reinterpret_cast<Tensor *>(tensor + 1);
}

bool TorchReader::isPlainMemory(PyObject *tensor,
                                dlpack::Tensor &result) const {
  if (!requiresGrad || isWatched())
    return false;
  if (api->view(tensor, &result) != 0) {
    PyErr_Clear();
    return false;
  }
  Tensor *payload = getPayload(tensor);
  return !isNegated(payload) && isWithinStorage(payload, result);
}

bool TorchReader::needsGradient(PyObject *tensor) const {
  return requiresGrad(*getPayload(tensor)) && isGradEnabled();
}

bool TorchReader::viewOrdinary(PyObject *tensor, dlpack::Tensor &result) const {
  return isPlainMemory(tensor, result) && !needsGradient(tensor);
}

std::optional<int> TorchReader::viewInContext(PyObject *tensor,
                                              dlpack::Tensor &result) const {
  if (!isPlainMemory(tensor, result))
    return std::nullopt;
  bool isOnGpu = result.deviceType == dlpack::DeviceType::CUDA;
  return (needsGradient(tensor) ? kGradient : 0) |
         (isAutocastEnabled(isOnGpu ? kCUDADevice : kCPUDevice) ? kAutocast
                                                                : 0);
}

LogicalResult TorchReader::view(PyObject *tensor,
                                dlpack::Tensor &result) const {
  if (viewOrdinary(tensor, result))
    return success();
  Object verdict(PyObject_CallFunctionObjArgs(check.get(), tensor, nullptr));
  return success(verdict && api->view(tensor, &result) == 0);
}

LogicalResult TorchReader::noteWrites(PyObject *tensors) const {
  return success(Object(PyObject_CallFunctionObjArgs(
                     incrementVersions.get(), tensors, nullptr)) != nullptr);
}
