//===- Module.cpp - The extension module tilefold._native -----------------===//
//
// _native.pyi declares these functions. Only the package calls them.
//
//===----------------------------------------------------------------------===//

#include "CallKey.h"
#include "Caller.h"
#include "Handle.h"
#include "PyTorch.h"

#include "tile/Dialect/Architecture.h"
#include "tile/Runtime/Cache.h"
#include "tile/Tools/Tools.h"
#include "llvm/ADT/StringSwitch.h"

#include <cstdlib>

using namespace mlir;
using namespace mlir::tile;
using namespace mlir::tile::python;

static constexpr const char *kCacheCapsuleName = "tilefold.cache";

/// A converter for PyArg_ParseTuple's "O&". None stands for no cache.
static int unwrapCache(PyObject *capsule, std::shared_ptr<Cache> *result) {
  if (capsule == Py_None)
    return 1;
  void *cache = PyCapsule_GetPointer(capsule, kCacheCapsuleName);
  if (cache)
    *result = *static_cast<std::shared_ptr<Cache> *>(cache);
  return cache != nullptr;
}

static PyObject *openCache(PyObject *, PyObject *args) {
  const char *folder;
  unsigned long long maxBytes;
  if (!PyArg_ParseTuple(args, "yK", &folder, &maxBytes))
    return nullptr;
  auto *cache = new std::shared_ptr(std::make_shared<Cache>(folder, maxBytes));
  return PyCapsule_New(cache, kCacheCapsuleName, [](PyObject *capsule) {
    delete static_cast<std::shared_ptr<Cache> *>(
        PyCapsule_GetPointer(capsule, kCacheCapsuleName));
  });
}

static PyObject *findInCache(PyObject *, PyObject *args) {
  std::shared_ptr<Cache> cache;
  const char *key;
  if (!PyArg_ParseTuple(args, "O&s", unwrapCache, &cache, &key))
    return nullptr;
  std::optional<std::string> value;
  if (cache)
    value = cache->find(Cache::Key({"python", key}));
  return value ? makeString(*value).release() : Py_NewRef(Py_None);
}

static PyObject *storeInCache(PyObject *, PyObject *args) {
  std::shared_ptr<Cache> cache;
  const char *key, *value;
  if (!PyArg_ParseTuple(args, "O&ss", unwrapCache, &cache, &key, &value))
    return nullptr;
  if (cache)
    cache->store(Cache::Key({"python", key}), value);
  return Py_NewRef(Py_None);
}

static PyObject *clearCache(PyObject *, PyObject *capsule) {
  std::shared_ptr<Cache> cache;
  if (!unwrapCache(capsule, &cache))
    return nullptr;
  if (llvm::Error error = cache ? cache->clear() : llvm::Error::success())
    return PyErr_Format(PyExc_OSError, "cannot clear the cache: %s",
                        toString(std::move(error)).c_str());
  return Py_NewRef(Py_None);
}

static Backend parseBackend(StringRef name) {
  return llvm::StringSwitch<Backend>(name)
      .Case("nvvm", Backend::NVVM)
      .Case("cuda", Backend::CUDA)
      .Default(Backend::Sim);
}

static PyObject *compile(PyObject *, PyObject *args) {
  const char *text, *fileName, *arch, *hostBackend, *gpuBackend;
  Py_ssize_t size;
  PyObject *readers;
  int isLazy;
  CompileOptions options;
  if (!PyArg_ParseTuple(args, "y#ysssOO&p", &text, &size, &fileName, &arch,
                        &hostBackend, &gpuBackend, &readers, unwrapCache,
                        &options.cache, &isLazy))
    return nullptr;
  options.fileName = fileName;
  options.arch = arch;
  options.isLazy = isLazy;
  auto kernel = withoutGIL(
      [&] { return Kernel::compile(StringRef(text, size), options); });
  if (!kernel)
    return raiseError(kernel.takeError());
  // Past `build` and `compile`.
  if (failed(issueWarnings(**kernel, /*stackLevel=*/3)))
    return nullptr;

  auto *handle =
      new Handle{std::move(*kernel), parseBackend(hostBackend),
                 parseBackend(gpuBackend), Object(Py_NewRef(readers))};
  return PyCapsule_New(handle, Handle::kCapsuleName, [](PyObject *capsule) {
    delete static_cast<Handle *>(
        PyCapsule_GetPointer(capsule, Handle::kCapsuleName));
  });
}

static PyObject *declareOutputs(PyObject *, PyObject *args) {
  Handle *handle;
  PyObject *positions;
  if (!PyArg_ParseTuple(args, "O&O!", Handle::unwrap, &handle, &PyTuple_Type,
                        &positions))
    return nullptr;
  SmallVector<unsigned> outputs;
  for (Py_ssize_t i = 0; i < PyTuple_Size(positions); ++i)
    outputs.push_back(PyLong_AsUnsignedLong(PyTuple_GetItem(positions, i)));
  if (llvm::Error error =
          withoutGIL([&] { return handle->kernel->declareOutputs(outputs); }))
    return raiseError(std::move(error));
  return Py_NewRef(Py_None);
}

static PyObject *describeKernel(PyObject *, PyObject *capsule) {
  Handle *handle;
  if (!Handle::unwrap(capsule, &handle))
    return nullptr;
  auto describeDim = [](const PlanArgument::Dimension &dim) {
    return dim.extent == PlanArgument::kDynamic
               ? makeString(dim.name).release()
               : PyLong_FromLongLong(dim.extent);
  };
  auto describe = [&](const PlanArgument &parameter) {
    return Py_BuildValue(
        "NNNNNN", makeString(parameter.name).release(),
        makeString(parameter.type.name).release(),
        makeTuple(parameter.dims, describeDim),
        PyBool_FromLong(parameter.isBuffer),
        PyBool_FromLong(parameter.isBuffer && !parameter.readOnly),
        PyBool_FromLong(parameter.isResult));
  };
  const Kernel &kernel = *handle->kernel;
  return Py_BuildValue("NN", makeString(kernel.getName()).release(),
                       makeTuple(kernel.getParameters(), describe));
}

static PyObject *emit(PyObject *, PyObject *args) {
  Handle *handle;
  const char *name;
  if (!PyArg_ParseTuple(args, "O&s", Handle::unwrap, &handle, &name))
    return nullptr;
  Artifact artifact = parseArtifact(name);
  auto text = withoutGIL([&] { return handle->kernel->emit(artifact); });
  if (!text)
    return raiseError(text.takeError());
  // Past `_emit` and the method that calls it.
  if (failed(issueWarnings(*handle->kernel, /*stackLevel=*/3)))
    return nullptr;
  return makeString(*text).release();
}

static PyObject *setNVRTC(PyObject *, PyObject *path) {
  const char *text = PyBytes_AsString(path);
  if (!text)
    return nullptr;
  setNVRTCPath(text);
  return Py_NewRef(Py_None);
}

/// `os.environ` takes a microsecond to find that a variable is not set.
static PyObject *getBackendVariable(PyObject *, PyObject *) {
  const char *value = std::getenv("TILEFOLD_BACKEND");
  return makeString(value ? value : "").release();
}

template <int (*toolMain)(int, char **)>
static PyObject *runTool(PyObject *, PyObject *words) {
  int argc = PyTuple_Size(words);
  std::vector<char *> argv(argc + 1, nullptr);
  for (int i = 0; i < argc; ++i) {
    argv[i] = PyBytes_AsString(PyTuple_GetItem(words, i));
    if (!argv[i])
      return nullptr;
  }
  return PyLong_FromLong(toolMain(argc, argv.data()));
}

static int addClasses(PyObject *module) {
  Object caller = makeCallerClass();
  return caller ? PyModule_AddObjectRef(module, "Caller", caller.get()) : -1;
}

PyMODINIT_FUNC PyInit__native() {
  static PyMethodDef functions[] = {
      {"compile", compile, METH_VARARGS, nullptr},
      {"declare_outputs", declareOutputs, METH_VARARGS, nullptr},
      {"describe", describeKernel, METH_O, nullptr},
      {"emit", emit, METH_VARARGS, nullptr},
      {"open_cache", openCache, METH_VARARGS, nullptr},
      {"find_in_cache", findInCache, METH_VARARGS, nullptr},
      {"store_in_cache", storeInCache, METH_VARARGS, nullptr},
      {"clear_cache", clearCache, METH_O, nullptr},
      {"set_nvrtc_path", setNVRTC, METH_O, nullptr},
      {"get_backend_variable", getBackendVariable, METH_NOARGS, nullptr},
      {"make_torch_reader", TorchReader::make, METH_VARARGS, nullptr},
      {"get_tensor_context", TorchReader::getContext, METH_VARARGS, nullptr},
      {"make_call_key",
       reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(makeCallKey)),
       METH_FASTCALL, nullptr},
      {"opt_main", runTool<optMain>, METH_VARARGS, nullptr},
      {"compile_main", runTool<compileMain>, METH_VARARGS, nullptr},
      {"run_main", runTool<runMain>, METH_VARARGS, nullptr},
      {}};
  static PyModuleDef_Slot slots[] = {
      {Py_mod_exec, reinterpret_cast<void *>(addClasses)}, {}};
  static PyModuleDef module = {
      PyModuleDef_HEAD_INIT,  "tilefold._native",
      /*m_doc=*/nullptr,
      /*m_size=*/0,           functions,          slots,
      /*m_traverse=*/nullptr,
      /*m_clear=*/nullptr,
      /*m_free=*/nullptr};
  return PyModuleDef_Init(&module);
}
