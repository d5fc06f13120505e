//===- DLPack.h - The part of DLPack's ABI that we read ---------*- C++ -*-===//
//
// A tensor class that has `__dlpack_c_exchange_api__` describes its tensors and
// tells its current stream through C functions, with no Python in between.
// These declarations match the layout of major version 1.
//
//===----------------------------------------------------------------------===//

#ifndef TILE_PYTHON_DLPACK_H
#define TILE_PYTHON_DLPACK_H

#include "CPython.h"

#include <cstdint>

namespace mlir::tile::dlpack {

constexpr const char *kCapsuleName = "dlpack_exchange_api";
constexpr uint32_t kMajorVersion = 1;

enum class DeviceType : int32_t {
  CPU = 1,
  CUDA = 2,
  CUDAHost = 3,
  CUDAManaged = 13,
};

enum class TypeCode : uint8_t {
  Int = 0,
  UInt = 1,
  Float = 2,
  BFloat = 4,
  Bool = 6,
  Float8E4M3FN = 10,
  Float8E5M2 = 12,
};

struct Tensor {
  char *data;
  DeviceType deviceType;
  int32_t device;
  int32_t rank;
  TypeCode code;
  uint8_t bits;
  uint16_t lanes;
  const int64_t *shape;
  /// In elements. Null stands for dense and row-major.
  const int64_t *strides;
  uint64_t byteOffset;
};

/// Each function returns 0, or else has raised a Python exception.
struct ExchangeAPI {
  uint32_t major;
  uint32_t minor;
  const void *olderAPI;
  /// Functions that pass ownership, which a call does not need.
  const void *owning[3];
  /// The result is valid until Python runs again. This one may be null.
  int (*view)(void *object, Tensor *result);
  int (*getCurrentStream)(DeviceType type, int32_t device, void **result);
};

/// Raises and returns null unless `capsule` holds functions that we can use.
inline const ExchangeAPI *unwrapExchangeAPI(PyObject *capsule) {
  const auto *api = static_cast<const ExchangeAPI *>(
      PyCapsule_GetPointer(capsule, kCapsuleName));
  if (api && api->major == kMajorVersion && api->view)
    return api;
  PyErr_SetString(PyExc_TypeError,
                  "its library has no views of DLPack's major version 1");
  return nullptr;
}

} // namespace mlir::tile::dlpack

#endif // TILE_PYTHON_DLPACK_H
