#include "bindings/numpy.hpp"

#include <pybind11/numpy.h>

#include <algorithm>
#include <span>
#include <utility>

#include "bindings/gil.hpp"

namespace py = pybind11;

namespace cellwise {
namespace {

// They are kept for good, since calls can come while Python ends.
PyObject *ndarray, *empty;

// An open size, and the longest that cannot be one: see _model/_shapes.py.
constexpr py::ssize_t kOpen = -1, kLongestShortAxis = 32;

// numpy_key(arguments): bytes that hold the dtypes and shapes of a tuple or list of arrays. None if
// one is not of NumPy's own class, or they have too many axes.
// numpy_open_key(arguments): the same with the long size left open. None unless there is just one.
template <bool kOpens>
PyObject* numpy_key(PyObject*, PyObject* arguments) {
  if (!PyTuple_Check(arguments) && !PyList_Check(arguments)) Py_RETURN_NONE;
  py::ssize_t words[128], count = 0, long_size = 0;
  for (py::ssize_t i = 0; i < PySequence_Fast_GET_SIZE(arguments); ++i) {
    PyObject* const item = PySequence_Fast_GET_ITEM(arguments, i);
    if (reinterpret_cast<PyObject*>(Py_TYPE(item)) != ndarray) Py_RETURN_NONE;
    const auto array = py::reinterpret_borrow<py::array>(item);
    if (count + 1 + array.ndim() > std::ssize(words)) Py_RETURN_NONE;
    const py::dtype dtype = array.dtype();
    words[count++] = py::ssize_t{dtype.num()} << 16 | dtype.byteorder() << 8 | array.ndim();
    for (py::ssize_t size : std::span(array.shape(), array.ndim())) {
      if (kOpens && size > kLongestShortAxis) {
        if (long_size && long_size != size) Py_RETURN_NONE;
        long_size = std::exchange(size, kOpen);
      }
      words[count++] = size;
    }
  }
  if (kOpens && !long_size) Py_RETURN_NONE;
  return PyBytes_FromStringAndSize(reinterpret_cast<char*>(words), count * sizeof *words);
}

py::ssize_t long_size_of(PyObject* arrays) {
  for (py::ssize_t i = 0; i < PyList_GET_SIZE(arrays); ++i) {
    const auto array = py::reinterpret_borrow<py::array>(PyList_GET_ITEM(arrays, i));
    for (const py::ssize_t size : std::span(array.shape(), array.ndim())) {
      if (size > kLongestShortAxis) return size;
    }
  }
  return kOpen;
}

// A new reference to the shape, with the long size of the arrays on any axis that is open.
PyObject* filled_in(PyObject* shape, PyObject* arrays) {
  const auto is_open = [](PyObject* size) { return PyLong_AsSsize_t(size) == kOpen; };
  const std::span sizes(PySequence_Fast_ITEMS(shape), PyTuple_GET_SIZE(shape));
  if (std::ranges::none_of(sizes, is_open)) return Py_NewRef(shape);
  PyObject* const filled = PyTuple_New(std::ssize(sizes));
  for (py::ssize_t a = 0; filled && a < std::ssize(sizes); ++a) {
    PyTuple_SET_ITEM(
        filled, a,
        is_open(sizes[a]) ? PyLong_FromSsize_t(long_size_of(arrays)) : Py_NewRef(sizes[a]));
  }
  return filled;
}

// run_allocating(launch, shapes, dtypes, arrays, report): makes a result of each shape and dtype,
// and returns the list of them and launch([*arrays, *results], report). The shapes are tuples.
PyObject* run_allocating(PyObject*, PyObject* const* given, Py_ssize_t count) {
  if (count != 5 || !PyList_Check(given[1]) || !PyList_Check(given[2]) ||
      PyList_GET_SIZE(given[1]) != PyList_GET_SIZE(given[2])) {
    return PyErr_Format(PyExc_TypeError, "run_allocating needs two lists of one length");
  }
  const auto own = [](PyObject* object) { return py::reinterpret_steal<py::object>(object); };
  const py::object results = own(PyList_New(0)), all = own(PySequence_List(given[3]));
  if (!results || !all) return nullptr;
  for (Py_ssize_t i = 0; i < PyList_GET_SIZE(given[1]); ++i) {
    const py::object shape = own(filled_in(PyList_GET_ITEM(given[1], i), all.ptr()));
    if (!shape) return nullptr;
    PyObject* const form[] = {shape.ptr(), PyList_GET_ITEM(given[2], i)};
    const py::object result = own(call_python(empty, {form[0], form[1]}));
    if (!result && PyErr_ExceptionMatches(PyExc_ValueError)) {  // The size does not fit 63 bits.
      PyErr_Clear();
      PyErr_Format(PyExc_MemoryError, "cannot allocate a %S result of shape %S", form[1], form[0]);
    }
    if (!result || PyList_Append(results.ptr(), result.ptr()) ||
        PyList_Append(all.ptr(), result.ptr()))
      return nullptr;
  }
  const py::object failed = own(call_python(given[0], {all.ptr(), given[4]}));
  return failed ? PyTuple_Pack(2, results.ptr(), failed.ptr()) : nullptr;
}

PyMethodDef functions[] = {
    {"numpy_key", numpy_key<false>, METH_O, nullptr},
    {"numpy_open_key", numpy_key<true>, METH_O, nullptr},
    {"run_allocating", reinterpret_cast<PyCFunction>(reinterpret_cast<void*>(run_allocating)),
     METH_FASTCALL, nullptr},
    {},
};

}  // namespace

void bind_numpy(py::module_& module) {
  const auto numpy = py::module_::import("numpy");
  ndarray = py::object(numpy.attr("ndarray")).release().ptr();
  empty = py::object(numpy.attr("empty")).release().ptr();
  if (PyModule_AddFunctions(module.ptr(), functions) != 0) throw py::error_already_set();
}

}  // namespace cellwise
