#include "bindings/arrays.hpp"

#include <pybind11/numpy.h>

#include <algorithm>
#include <span>
#include <string>

namespace py = pybind11;

namespace cellwise {

DType parse_dtype(std::string_view name) {
  if (name == "bool") return DType::bool_;
#define CW_MATCH(dtype, bytes) \
  if (name == #dtype) return DType::dtype;
  CW_FOR_EACH_DTYPE(CW_MATCH)
  throw py::type_error("the core has no dtype " + std::string(name));
}

namespace {

std::span<PyObject* const> items_of(PyObject* tuple) {
  if (!PyTuple_Check(tuple)) throw py::type_error("an array is described by tuples");
  return {PySequence_Fast_ITEMS(tuple), static_cast<std::size_t>(PyTuple_GET_SIZE(tuple))};
}

void read_array(py::handle object, DType dtype, bool writable, Array& array) {
  array.dtype = dtype;
  if (py::isinstance<py::array>(object)) {
    const auto numpy = py::reinterpret_borrow<py::array>(object);
    if (numpy.itemsize() != item_bytes(dtype) || numpy.ndim() > kMaxRank ||
        (writable && !numpy.writeable())) {
      throw py::value_error("an array is read-only, or has the wrong item size or rank");
    }
    array.data = static_cast<char*>(const_cast<void*>(numpy.data()));
    array.rank = static_cast<int>(numpy.ndim());
    std::copy_n(numpy.shape(), array.rank, array.shape);
    std::copy_n(numpy.strides(), array.rank, array.stride);
    return;
  }
  const auto parts = items_of(object.ptr());
  if (parts.size() != 3) throw py::value_error("an array needs an address, a shape and strides");
  const auto shape = items_of(parts[1]), stride = items_of(parts[2]);
  if (shape.size() != stride.size() || shape.size() > kMaxRank) {
    throw py::value_error("an array has too many axes");
  }
  array.data = reinterpret_cast<char*>(py::cast<std::uintptr_t>(parts[0]));
  array.rank = static_cast<int>(shape.size());
  bool empty = false;
  for (int a = 0; a < array.rank; ++a) {
    array.shape[a] = py::cast<Index>(shape[a]);
    array.stride[a] = py::cast<Index>(stride[a]) * item_bytes(dtype);
    empty = empty || array.shape[a] == 0;
  }
  if (!array.data && !empty) throw py::value_error("an array has no memory");
}

}  // namespace

ArrayList read_arrays(py::handle objects, const Dtypes& dtypes) {
  const auto count = std::ssize(dtypes.each);
  if (!PyList_Check(objects.ptr()) || PyList_GET_SIZE(objects.ptr()) != count) {
    throw py::value_error("wrong number of arrays");
  }
  ArrayList arrays(count);
  for (int i = 0; i < count; ++i) {
    read_array(PyList_GET_ITEM(objects.ptr(), i), dtypes.each[i], i >= dtypes.inputs, arrays[i]);
  }
  return arrays;
}

}  // namespace cellwise
