//===- Caller.cpp - The class that makes a kernel callable ----------------===//

#include "Caller.h"

#include "CallArguments.h"
#include "Handle.h"
#include "SignalWatch.h"
#include "llvm/ADT/Sequence.h"
#include "llvm/ADT/StringExtras.h"

using namespace mlir;
using namespace mlir::tile;
using namespace mlir::tile::python;

namespace {

/// Reads a call's inputs, allocates its outputs and runs it. A method that
/// fails has raised an exception.
class Caller {
public:
  /// `outputs` is a tuple of distinct indices of array parameters. _arrays.py
  /// describes `allocators`.
  Caller(PyObject *capsule, PyObject *outputs, PyObject *allocators,
         bool keepsUnwritten);

  PyObject *call(PyObject *args) const;
  template <auto measure>
  PyObject *getBytes(PyObject *args) const;
  /// `args` holds the name of an artifact, and the tuple of a call's inputs.
  PyObject *emit(PyObject *args) const;

private:
  struct Output {
    unsigned index;
    Object elementType;
  };

  LogicalResult readInputs(PyObject *args, CallArguments &arguments) const;
  LogicalResult allocateOutputs(CallArguments &arguments,
                                SmallVectorImpl<Object> &results) const;
  LogicalResult bind(PyObject *args, CallArguments &arguments,
                     SmallVectorImpl<Object> &results) const;
  RunOptions getOptions(const CallArguments &arguments) const;
  LogicalResult run(const CallArguments &arguments) const;

  Object capsule, allocators;
  bool keepsUnwritten;
  Handle *handle = nullptr;
  ArrayRef<PlanArgument> parameters;
  SmallVector<unsigned> inputs;
  SmallVector<Output> outputs;
};

struct CallerObject {
  PyObject header;
  /// Null until `__init__` has run.
  Caller *caller;
};

} // namespace

Caller::Caller(PyObject *capsule, PyObject *outputs, PyObject *allocators,
               bool keepsUnwritten)
    : capsule(Py_NewRef(capsule)), allocators(Py_NewRef(allocators)),
      keepsUnwritten(keepsUnwritten) {
  Handle::unwrap(capsule, &handle);
  parameters = handle->kernel->getParameters();
  inputs = llvm::to_vector(llvm::seq<unsigned>(parameters.size()));
  for (Py_ssize_t i = 0; i < PyTuple_Size(outputs); ++i) {
    unsigned index = PyLong_AsUnsignedLong(PyTuple_GetItem(outputs, i));
    this->outputs.push_back({index, makeString(parameters[index].type.name)});
    llvm::erase(inputs, index);
  }
}

LogicalResult Caller::readInputs(PyObject *args,
                                 CallArguments &arguments) const {
  size_t count = PyTuple_Size(args);
  if (count != inputs.size()) {
    auto names = llvm::map_range(
        inputs, [&](unsigned index) { return parameters[index].name; });
    PyErr_Format(PyExc_TypeError, "'%s' takes %zu argument%s (%s), found %zu%s",
                 handle->kernel->getName().str().c_str(), inputs.size(),
                 inputs.size() == 1 ? "" : "s",
                 llvm::join(llvm::to_vector(names), ", ").c_str(), count,
                 outputs.empty() ? ""
                                 : "; it allocates those that out_idx names");
    return failure();
  }
  for (size_t i = 0; i < count; ++i)
    if (failed(arguments.readInput(inputs[i], PyTuple_GetItem(args, i))))
      return failure();
  return success();
}

LogicalResult Caller::allocateOutputs(CallArguments &arguments,
                                      SmallVectorImpl<Object> &results) const {
  Object allocator = lookUpClass(allocators.get(), arguments.getFirstArray());
  Object device(PyLong_FromLong(arguments.getFirstDevice()));
  if (!allocator || !device)
    return failure();
  for (const Output &output : outputs) {
    auto shape = handle->kernel->inferShape(output.index, arguments.get());
    if (!shape) {
      raiseError(shape.takeError());
      return failure();
    }
    Object extents(makeTuple(*shape, PyLong_FromLongLong));
    Object strides(makeTuple(getDenseStrides(*shape), PyLong_FromLongLong));
    if (!extents || !strides)
      return failure();
    results.emplace_back(PyObject_CallFunctionObjArgs(
        allocator.get(), device.get(), output.elementType.get(), extents.get(),
        strides.get(), nullptr));
    if (!results.back())
      return failure();
  }
  for (auto [output, result] : llvm::zip(outputs, results))
    if (failed(arguments.read(output.index, result.get())))
      return failure();
  return success();
}

LogicalResult Caller::bind(PyObject *args, CallArguments &arguments,
                           SmallVectorImpl<Object> &results) const {
  if (failed(readInputs(args, arguments)))
    return failure();
  return outputs.empty() ? success() : allocateOutputs(arguments, results);
}

RunOptions Caller::getOptions(const CallArguments &arguments) const {
  RunOptions options;
  options.backend = arguments.getStream() ? handle->backendForGPUArrays
                                          : handle->backendForHostArrays;
  options.stream = arguments.getStream().value_or(nullptr);
  options.keepsUnwritten = keepsUnwritten;
  return options;
}

LogicalResult Caller::run(const CallArguments &arguments) const {
  const Kernel &kernel = *handle->kernel;
  RunOptions options = getOptions(arguments);
  SignalWatch signals;
  options.shouldStop = signals;
  llvm::Error error =
      withoutGIL([&] { return kernel.run(arguments.get(), options); });
  // A run that fails part of the way has written too.
  bool isRefused =
      error.isA<ArgumentTypeError>() || error.isA<ArgumentValueError>();
  if (!isRefused && failed(arguments.noteWrites())) {
    llvm::consumeError(std::move(error));
    return failure();
  }
  if (signals.reraise()) {
    llvm::consumeError(std::move(error));
    return failure();
  }
  if (error) {
    raiseError(std::move(error));
    return failure();
  }
  // Past `Kernel.__call__`.
  return issueWarnings(kernel, /*stackLevel=*/2);
}

PyObject *Caller::call(PyObject *args) const {
  CallArguments arguments(handle->readers.get(), parameters);
  SmallVector<Object, 4> results;
  if (failed(bind(args, arguments, results)) || failed(run(arguments)))
    return nullptr;
  if (results.size() <= 1)
    return results.empty() ? Py_NewRef(Py_None) : results.front().release();
  PyObject *list = PyList_New(results.size());
  for (size_t i = 0; list && i < results.size(); ++i)
    PyList_SetItem(list, i, results[i].release());
  return list;
}

template <auto measure>
PyObject *Caller::getBytes(PyObject *args) const {
  CallArguments arguments(handle->readers.get(), parameters);
  SmallVector<Object, 4> results;
  if (failed(bind(args, arguments, results)))
    return nullptr;
  const Kernel &kernel = *handle->kernel;
  llvm::Expected<int64_t> bytes = withoutGIL([&] {
    return (kernel.*measure)(arguments.get(), getOptions(arguments));
  });
  if (!bytes)
    return raiseError(bytes.takeError());
  if (failed(issueWarnings(kernel, /*stackLevel=*/1)))
    return nullptr;
  return PyLong_FromLongLong(*bytes);
}

PyObject *Caller::emit(PyObject *args) const {
  const char *name;
  PyObject *given;
  CallArguments arguments(handle->readers.get(), parameters);
  SmallVector<Object, 4> results;
  if (!PyArg_ParseTuple(args, "sO!", &name, &PyTuple_Type, &given) ||
      failed(bind(given, arguments, results)))
    return nullptr;
  RunOptions options = getOptions(arguments);
  // Nothing runs, so host arrays can stand for a GPU's on any back end.
  if (!arguments.getStream())
    options.backend = Backend::Sim;
  const Kernel &kernel = *handle->kernel;
  llvm::Expected<std::string> text = withoutGIL([&] {
    return kernel.emit(parseArtifact(name), arguments.get(), options);
  });
  if (!text)
    return raiseError(text.takeError());
  if (failed(issueWarnings(kernel, /*stackLevel=*/3)))
    return nullptr;
  return makeString(*text).release();
}

static Caller *&getCaller(PyObject *self) {
  return reinterpret_cast<CallerObject *>(self)->caller;
}

static int initialize(PyObject *self, PyObject *args, PyObject *) {
  PyObject *capsule, *outputs, *allocators;
  Handle *handle;
  int keepsUnwritten = 0;
  if (!PyArg_ParseTuple(args, "OO!O!|p", &capsule, &PyTuple_Type, &outputs,
                        &PyDict_Type, &allocators, &keepsUnwritten) ||
      !Handle::unwrap(capsule, &handle))
    return -1;
  if (getCaller(self)) {
    PyErr_SetString(PyExc_TypeError, "a kernel cannot be initialised again");
    return -1;
  }
  getCaller(self) =
      new Caller(capsule, outputs, allocators, keepsUnwritten != 0);
  return 0;
}

template <PyObject *(Caller::*method)(PyObject *) const>
static PyObject *invoke(PyObject *self, PyObject *args) {
  if (!getCaller(self))
    return PyErr_Format(PyExc_TypeError, "tilefold.compile makes kernels");
  return (getCaller(self)->*method)(args);
}

static PyObject *call(PyObject *self, PyObject *args, PyObject *keywords) {
  if (keywords && PyDict_Size(keywords))
    return PyErr_Format(PyExc_TypeError,
                        "a kernel takes its arguments by position");
  return invoke<&Caller::call>(self, args);
}

static void destroy(PyObject *self) {
  delete getCaller(self);
  PyTypeObject *type = Py_TYPE(self);
  reinterpret_cast<freefunc>(PyType_GetSlot(type, Py_tp_free))(self);
  Py_DecRef(reinterpret_cast<PyObject *>(type));
}

Object python::makeCallerClass() {
  static PyMethodDef methods[] = {
      {"get_workspace_bytes",
       invoke<&Caller::getBytes<&Kernel::getWorkspaceBytes>>, METH_VARARGS,
       "Return the bytes of workspace that a call with these arguments would "
       "borrow. It launches nothing."},
      {"get_preset_bytes", invoke<&Caller::getBytes<&Kernel::getPresetBytes>>,
       METH_VARARGS,
       "Return the bytes of outputs that a call with these arguments would "
       "set before its launches. It launches nothing."},
      {"_emit_variant", invoke<&Caller::emit>, METH_VARARGS, nullptr},
      {}};
  static PyType_Slot slots[] = {
      {Py_tp_methods, methods},
      {Py_tp_init, reinterpret_cast<void *>(initialize)},
      {Py_tp_call, reinterpret_cast<void *>(call)},
      {Py_tp_dealloc, reinterpret_cast<void *>(destroy)},
      {}};
  static PyType_Spec spec = {"tilefold._native.Caller", sizeof(CallerObject),
                             /*itemsize=*/0,
                             Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE, slots};
  return Object(PyType_FromSpec(&spec));
}
