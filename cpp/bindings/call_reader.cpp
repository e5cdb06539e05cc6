#include "bindings/call_reader.hpp"

#include <pybind11/numpy.h>

#include <algorithm>
#include <bit>
#include <utility>

#include "cpu/array.hpp"

namespace py = pybind11;

namespace cellwise {
namespace {

// No function takes more arrays than this in one tuple, but a list of numbers can be very long.
constexpr Py_ssize_t kMostInSequence = 64;
constexpr std::uint64_t kOddMultiplier = 0x9e3779b97f4a7c15;

py::str interned(const char* text) {
  return py::reinterpret_steal<py::str>(PyUnicode_InternFromString(text));
}

std::span<PyObject* const> members(PyObject* sequence) {
  return {PySequence_Fast_ITEMS(sequence), size_t(PySequence_Fast_GET_SIZE(sequence))};
}

}  // namespace

CallReader::CallReader(std::vector<int> ranks, py::tuple tensor_types)
    : ranks_(std::move(ranks)),
      tensor_types_(std::move(tensor_types)),
      least_rank_(ranks_.empty() ? 1 : std::ranges::min(ranks_)),
      ndarray_(reinterpret_cast<PyTypeObject*>(py::module_::import("numpy").attr("ndarray").ptr())),
      shape_(interned("shape")),
      form_of_tensor_{shape_, interned("dtype"), interned("layout"), interned("is_cpu"),
                      interned("requires_grad")} {
  if (tensor_types_.empty()) return;
  const py::object type = tensor_types_[0], ndim = type.attr("ndim");
  if (!Py_IS_TYPE(ndim.ptr(), &PyGetSetDescr_Type)) throw py::type_error("ndim is not built in");
  usual_tensor_ = reinterpret_cast<PyTypeObject*>(type.ptr());
  ndim_ = reinterpret_cast<PyGetSetDescrObject*>(ndim.ptr())->d_getset;
}

long CallReader::rank_of_tensor(PyObject* tensor) const {
  PyObject* const ndim = ndim_->get(tensor, ndim_->closure);
  const long rank = ndim ? PyLong_AsLong(ndim) : -1;
  Py_XDECREF(ndim);
  if (rank < 0) PyErr_Clear();
  return rank;
}

bool CallReader::is_tensor(PyObject* object) const {
  const auto type = reinterpret_cast<PyObject*>(Py_TYPE(object));
  return std::ranges::count(members(tensor_types_.ptr()), type) > 0;
}

int CallReader::read(PyObject* object, int cell_rank, Py_ssize_t* shape) const {
  if (PyTuple_GET_SIZE(tensor_types_.ptr()) == 0) {
    if (!PyObject_TypeCheck(object, ndarray_)) return -1;
    const auto array = py::reinterpret_borrow<py::array>(object);
    if (array.ndim() > cell_rank) std::copy_n(array.shape(), array.ndim(), shape);
    return static_cast<int>(array.ndim());
  }
  if (!is_tensor(object)) return -1;
  // A tensor's rank is much quicker to get than its shape, and settles the commonest case.
  long rank = rank_of_tensor(object);
  if (rank > cell_rank) {
    PyObject* const sizes = rank <= kMaxRank ? PyObject_GetAttr(object, shape_.ptr()) : nullptr;
    const auto is_number = [](PyObject* size) { return PyLong_CheckExact(size); };
    if (sizes && PyTuple_Check(sizes) && PyTuple_GET_SIZE(sizes) == rank &&
        std::ranges::all_of(members(sizes), is_number)) {
      std::ranges::transform(members(sizes), shape, PyLong_AsSsize_t);
    } else {
      rank = -1;
    }
    Py_XDECREF(sizes);
  }
  if (rank < 0) PyErr_Clear();
  return static_cast<int>(rank);
}

[[gnu::noinline, gnu::flatten]] double CallReader::count_cells(
    std::span<PyObject* const> arguments) const {
  Py_ssize_t shape[kMaxRank], batch[kMaxRank];  // `batch` counts its axes from the right.
  int arrays = 0, batch_rank = 0;
  double most_rows = 1;
  const auto add = [&](PyObject* object) {
    const int cell_rank = ranks_.empty() ? 1 : ranks_[std::min<size_t>(arrays, ranks_.size() - 1)];
    const int rank = read(object, cell_rank, shape);
    arrays += rank >= 0;
    if (rank <= cell_rank) return;
    if (ranks_.empty()) {
      double size = 1;
      for (int a = 0; a < rank; ++a) size *= shape[a];
      if (size > 0) most_rows = std::max(most_rows, size / *std::min_element(shape, shape + rank));
      return;
    }
    for (int a = 0; a < rank - cell_rank; ++a) {
      if (a == batch_rank) batch[batch_rank++] = 1;
      if (batch[a] == 1) batch[a] = shape[rank - cell_rank - 1 - a];
    }
  };
  for (PyObject* argument : arguments) {
    const bool is_sequence = PyTuple_Check(argument) || PyList_Check(argument);
    if (!is_sequence) add(argument);
    if (!is_sequence || PySequence_Fast_GET_SIZE(argument) > kMostInSequence) continue;
    for (PyObject* member : members(argument)) add(member);
  }
  double cells = arrays ? most_rows : -1;
  for (int a = 0; a < batch_rank; ++a) cells *= batch[a];
  return cells;
}

std::uint64_t CallReader::hash_forms(std::span<PyObject* const> arguments, std::uint64_t hash,
                                     bool is_nested) const {
  const auto mix = [&](std::uint64_t word) {
    hash = std::rotl((hash ^ word) * kOddMultiplier, 29);
  };
  const auto is_simple = [](PyObject* x) {
    return PyUnicode_CheckExact(x) || PyLong_CheckExact(x) || PyBool_Check(x) || x == Py_None;
  };
  for (PyObject* argument : arguments) {
    mix(reinterpret_cast<std::uintptr_t>(Py_TYPE(argument)));
    if (PyObject_TypeCheck(argument, ndarray_)) {
      const auto array = py::reinterpret_borrow<py::array>(argument);
      mix(array.dtype().num());
      for (py::ssize_t a = 0; a < array.ndim(); ++a) mix(array.shape()[a]), mix(array.strides()[a]);
    } else if (is_tensor(argument)) {
      for (const py::str& name : form_of_tensor_) {
        PyObject* const value = PyObject_GetAttr(argument, name.ptr());
        const Py_hash_t own = value ? PyObject_Hash(value) : -1;
        Py_XDECREF(value);
        if (own == -1) return PyErr_Clear(), 0;
        mix(own);
      }
    } else if (is_simple(argument)) {
      mix(PyObject_Hash(argument));
      if (PyLong_CheckExact(argument)) mix(PyLong_AsUnsignedLongLongMask(argument));  // -1 and -2.
    } else if (PyTuple_CheckExact(argument) && !is_nested &&
               PyTuple_GET_SIZE(argument) <= kMostInSequence) {
      if (!(hash = hash_forms(members(argument), hash, true))) return 0;
    } else {
      return 0;
    }
  }
  return hash;
}

}  // namespace cellwise
