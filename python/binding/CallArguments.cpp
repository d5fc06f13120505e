//===- CallArguments.cpp - Python objects as a kernel's arguments ---------===//

#include "CallArguments.h"

using namespace mlir;
using namespace mlir::tile;
using namespace mlir::tile::python;

static LogicalResult refuse(PyObject *kind, const char *message) {
  PyErr_SetString(kind, message);
  return failure();
}

/// Raises the pending exception again, as one of the two that callers expect of
/// a wrong argument, and with the argument's name.
static void blameArgument(const std::string &name) {
  if (!PyErr_ExceptionMatches(PyExc_Exception))
    return;
  PyObject *kind = PyErr_ExceptionMatches(PyExc_ValueError) ? PyExc_ValueError
                                                            : PyExc_TypeError;
  PyObject *type, *value, *traceback;
  PyErr_Fetch(&type, &value, &traceback);
  Object owners[] = {Object(type), Object(value), Object(traceback)};
  Object text(PyObject_Str(value));
  const char *message =
      text ? PyUnicode_AsUTF8AndSize(text.get(), nullptr) : nullptr;
  // PyTorch follows its reason with a C++ backtrace.
  if (message)
    PyErr_Format(kind, "argument '%s': %s", name.c_str(),
                 StringRef(message).split('\n').first.str().c_str());
}

static std::optional<ElementType> getElementType(const dlpack::Tensor &tensor) {
  using enum dlpack::TypeCode;
  struct Spelling {
    dlpack::TypeCode code;
    uint8_t bits;
    llvm::StringLiteral name;
  };
  static constexpr Spelling spellings[] = {
      {Float, 32, "f32"},       {BFloat, 16, "bf16"},
      {Float, 16, "f16"},       {Float, 64, "f64"},
      {Bool, 8, "i1"},          {Int, 8, "i8"},
      {Int, 16, "i16"},         {Int, 32, "i32"},
      {Int, 64, "i64"},         {UInt, 8, "ui8"},
      {UInt, 16, "ui16"},       {UInt, 32, "ui32"},
      {UInt, 64, "ui64"},       {Float8E4M3FN, 8, "f8E4M3FN"},
      {Float8E5M2, 8, "f8E5M2"}};
  for (const auto &[code, bits, name] : spellings)
    if (tensor.code == code && tensor.bits == bits && tensor.lanes == 1)
      return ElementType::parse(name);
  return std::nullopt;
}

static LogicalResult readNumber(PyObject *number, Argument &result) {
  if (!PyLong_Check(number)) {
    result = PyFloat_AsDouble(number);
    return success();
  }
  int overflow = 0;
  result = int64_t(PyLong_AsLongLongAndOverflow(number, &overflow));
  if (!overflow)
    return success();
  result = uint64_t(PyLong_AsUnsignedLongLong(number));
  if (PyErr_Occurred())
    return refuse(PyExc_ValueError, "the integer does not fit in 64 bits");
  return success();
}

LogicalResult CallArguments::read(unsigned index, PyObject *object) {
  if (failed(readObject(object, arguments[index]))) {
    blameArgument(parameters[index].name);
    return failure();
  }
  const auto *array = std::get_if<Array>(&arguments[index]);
  if (array && firstArray == Py_None) {
    firstArray = object;
    firstDevice = array->device;
  }
  return success();
}

LogicalResult CallArguments::readInput(unsigned index, PyObject *object) {
  if (failed(read(index, object)))
    return failure();
  if (object == lastTensor && !parameters[index].readOnly)
    writtenTensors.push_back(object);
  return success();
}

LogicalResult CallArguments::noteWrites() const {
  if (writtenTensors.empty())
    return success();
  Object tensors(makeTuple(writtenTensors,
                           [](PyObject *each) { return Py_NewRef(each); }));
  return tensors ? torch->noteWrites(tensors.get()) : failure();
}

LogicalResult CallArguments::readObject(PyObject *object, Argument &result) {
  Object reader = lookUpClass(readers, object);
  if (!reader)
    return failure();
  if (PyCapsule_CheckExact(reader.get()))
    return readTensor(object, reader.get(), result);

  Object read(PyObject_CallFunctionObjArgs(reader.get(), object, nullptr));
  if (!read)
    return failure();
  return PyTuple_Check(read.get()) ? readDescribed(read.get(), result)
                                   : readNumber(read.get(), result);
}

LogicalResult CallArguments::readDescribed(PyObject *description,
                                           Argument &result) {
  unsigned long long address, currentStream;
  const char *typeName;
  PyObject *shape, *byteStrides;
  int device, writable;
  if (!PyArg_ParseTuple(description, "KsOOipK", &address, &typeName, &shape,
                        &byteStrides, &device, &writable, &currentStream))
    return failure();

  ElementType type = *ElementType::parse(typeName);
  size_t rank = PyTuple_Size(shape);
  int64_t *extents = allocator.Allocate<int64_t>(2 * rank);
  int64_t *strides = extents + rank;
  for (size_t dim = 0; dim < rank; ++dim) {
    extents[dim] = PyLong_AsLongLong(PyTuple_GetItem(shape, dim));
    int64_t bytes = PyLong_AsLongLong(PyTuple_GetItem(byteStrides, dim));
    if (extents[dim] > 1 && bytes % type.bytes != 0)
      return refuse(PyExc_ValueError,
                    "its strides are not whole numbers of elements");
    strides[dim] = bytes / type.bytes;
  }

  if (device != kHostDevice && !stream)
    stream = reinterpret_cast<void *>(currentStream);
  result = Array{.data = reinterpret_cast<void *>(address),
                 .type = type,
                 .shape = ArrayRef(extents, rank),
                 .strides = ArrayRef(strides, rank),
                 .device = device,
                 .writable = writable != 0};
  return success();
}

LogicalResult CallArguments::readTensor(PyObject *object, PyObject *reader,
                                        Argument &result) {
  using enum dlpack::DeviceType;
  const dlpack::ExchangeAPI *api = nullptr;
  dlpack::Tensor tensor;
  if (const TorchReader *torchReader = TorchReader::unwrap(reader)) {
    torch = torchReader;
    lastTensor = object;
    api = &torch->getExchangeAPI();
    if (failed(torch->view(object, tensor)))
      return failure();
  } else {
    api = dlpack::unwrapExchangeAPI(reader);
    if (!api || api->view(object, &tensor) != 0)
      return failure();
  }

  std::optional<ElementType> type = getElementType(tensor);
  if (!type) {
    if (Object dtype{PyObject_GetAttrString(object, "dtype")})
      PyErr_Format(PyExc_TypeError, "no kernel takes elements of type %S",
                   dtype.get());
    return failure();
  }
  bool onGPU = tensor.deviceType == CUDA || tensor.deviceType == CUDAManaged;
  if (!onGPU && tensor.deviceType != CPU && tensor.deviceType != CUDAHost)
    return refuse(PyExc_ValueError,
                  "it is neither in host memory nor on an NVIDIA GPU");

  ArrayRef<int64_t> shape(tensor.shape, tensor.rank);
  ArrayRef<int64_t> strides(tensor.strides, tensor.strides ? tensor.rank : 0);
  result = Array{.data = tensor.data + tensor.byteOffset,
                 .type = *type,
                 .shape = shape.copy(allocator),
                 .strides = strides.copy(allocator),
                 .device = onGPU ? tensor.device : kHostDevice};
  if (onGPU && !stream)
    return success(
        api->getCurrentStream(CUDA, tensor.device, &stream.emplace()) == 0);
  return success();
}
