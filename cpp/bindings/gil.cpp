#include "bindings/gil.hpp"

#include <pthread.h>
#include <pybind11/pybind11.h>
#include <unistd.h>

#include <exception>

namespace py = pybind11;

namespace cellwise {
namespace {

unsigned long main_thread;  // The only one on which Python handles signals.

void check_signals() {
  const py::gil_scoped_acquire gil;
  if (PyErr_CheckSignals() != 0) throw py::error_already_set();
}

// At exit, Python ends a daemon thread that asks for the GIL by unwinding it, which would release
// objects without the GIL. Such a thread sleeps instead, as it does from Python 3.14.
auto without_unwinding(auto body) {
  try {
    return body();
  } catch (...) {
    for (;;) pause();
  }
}

}  // namespace

void remember_main_thread() {
  main_thread =
      py::module_::import("threading").attr("main_thread")().attr("ident").cast<unsigned long>();
  pthread_atfork(nullptr, nullptr, [] { main_thread = PyThread_get_thread_ident(); });
}

PyObject* call_python(PyObject* function, std::initializer_list<PyObject*> arguments) {
  return without_unwinding(
      [&] { return PyObject_Vectorcall(function, arguments.begin(), arguments.size(), nullptr); });
}

void run_without_gil(void (*body)(void*, Poll), void* context) {
  const Poll poll = PyThread_get_thread_ident() == main_thread ? check_signals : nullptr;
  std::exception_ptr error;
  PyThreadState* state = PyEval_SaveThread();
  try {
    body(context, poll);
  } catch (...) {
    error = std::current_exception();
  }
  without_unwinding([&] { PyEval_RestoreThread(state); });
  if (error) std::rethrow_exception(error);
}

}  // namespace cellwise
