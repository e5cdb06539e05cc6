// Running without the GIL, while still answering Ctrl-C.
#pragma once

#include <pybind11/pybind11.h>

#include <initializer_list>

#include "cpu/pool.hpp"

namespace cellwise {

void run_without_gil(void (*body)(void*, Poll), void* context);

// Calls `body(poll)`, which hands `poll` to the pool.
template <class Body>
void run_without_gil(Body body) {
  run_without_gil([](void* p, Poll poll) { (*static_cast<Body*>(p))(poll); }, &body);
}

// Calls a Python function, within which the thread may be ended at exit. It returns a new
// reference, or null with an error set.
PyObject* call_python(PyObject* function, std::initializer_list<PyObject*> arguments);

// The same, but it throws the error.
inline pybind11::object call_or_throw(pybind11::handle function, const auto&... arguments) {
  PyObject* const result = call_python(function.ptr(), {arguments.ptr()...});
  if (!result) throw pybind11::error_already_set();
  return pybind11::reinterpret_steal<pybind11::object>(result);
}

// To be called with the GIL, at import.
void remember_main_thread();

}  // namespace cellwise
