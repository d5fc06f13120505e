//===- Handle.cpp - A kernel's errors and warnings, as Python's -----------===//

#include "Handle.h"

#include "tile/Simulator/Simulator.h"
#include "llvm/ADT/StringSwitch.h"

using namespace mlir;
using namespace mlir::tile;
using namespace mlir::tile::python;

Artifact python::parseArtifact(StringRef name) {
  return llvm::StringSwitch<Artifact>(name)
      .Case("cuda", Artifact::CUDA)
      .Case("ptx", Artifact::PTX)
      .Case("report", Artifact::Report)
      .Case("explain", Artifact::Explanation)
      .Default(Artifact::ThreadIR);
}

static Object importError(const char *name) {
  Object errors(PyImport_ImportModule("tilefold._errors"));
  return Object(errors ? PyObject_GetAttrString(errors.get(), name) : nullptr);
}

static Object getExceptionClass(const llvm::Error &error) {
  if (error.isA<CompileError>())
    return importError("CompileError");
  if (error.isA<sim::SimulationError>())
    return importError("SimulationError");
  if (error.isA<ArgumentTypeError>())
    return Object(Py_NewRef(PyExc_TypeError));
  if (error.isA<ArgumentValueError>())
    return Object(Py_NewRef(PyExc_ValueError));
  return Object(Py_NewRef(PyExc_RuntimeError));
}

static void raiseAssertion(const sim::SimulationError &fault) {
  Object kind = importError("DeviceAssertionError");
  Object report = kind ? makeString(fault.message()) : Object();
  Object message = report ? makeString(fault.getAssertion()) : Object();
  if (!message)
    return;
  if (Object arguments{PyTuple_Pack(2, report.get(), message.get())})
    PyErr_SetObject(kind.get(), arguments.get());
}

PyObject *python::raiseError(llvm::Error error) {
  error = llvm::handleErrors(
      std::move(error),
      [](std::unique_ptr<sim::SimulationError> fault) -> llvm::Error {
        if (fault->getKind() != sim::SimulationError::Kind::Assertion)
          return {std::move(fault)};
        raiseAssertion(*fault);
        return llvm::Error::success();
      });
  if (!error)
    return nullptr;
  Object kind = getExceptionClass(error);
  std::string text = llvm::toString(std::move(error));
  if (!kind)
    return nullptr;
  if (Object message = makeString(StringRef(text).rtrim()))
    PyErr_SetObject(kind.get(), message.get());
  return nullptr;
}

LogicalResult python::issueWarnings(const Kernel &kernel, int stackLevel) {
  std::string text = kernel.takeWarnings();
  if (text.empty())
    return success();
  return success(PyErr_WarnFormat(PyExc_UserWarning, stackLevel, "%s",
                                  StringRef(text).rtrim().str().c_str()) == 0);
}
