//===- SignalWatch.h - Lets Ctrl-C stop a long run --------------*- C++ -*-===//

#ifndef TILE_PYTHON_SIGNALWATCH_H
#define TILE_PYTHON_SIGNALWATCH_H

#include "CPython.h"

#include <chrono>

namespace mlir::tile::python {

/// Runs Python's signal handlers during work that has released the GIL.
class SignalWatch {
public:
  /// Whether a handler has raised an exception.
  bool operator()() {
    // Taking the GIL may mean a wait for another thread.
    constexpr std::chrono::milliseconds kInterval(100);
    Clock::time_point now = Clock::now();
    if (lastCheck == Clock::time_point())
      lastCheck = now;
    if (!type && now - lastCheck >= kInterval) {
      lastCheck = now;
      PyGILState_STATE state = PyGILState_Ensure();
      if (PyErr_CheckSignals() != 0) {
        PyObject *raised[3];
        PyErr_Fetch(&raised[0], &raised[1], &raised[2]);
        type.reset(raised[0]);
        value.reset(raised[1]);
        traceback.reset(raised[2]);
      }
      PyGILState_Release(state);
    }
    return type != nullptr;
  }

  /// With the GIL held, raises that exception again, if there is one.
  bool reraise() {
    if (!type)
      return false;
    PyErr_Restore(type.release(), value.release(), traceback.release());
    return true;
  }

private:
  using Clock = std::chrono::steady_clock;

  Clock::time_point lastCheck;
  Object type, value, traceback;
};

} // namespace mlir::tile::python

#endif // TILE_PYTHON_SIGNALWATCH_H
