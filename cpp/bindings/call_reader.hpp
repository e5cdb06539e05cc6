// Quick looks at the raw arguments of a call of another library's function.
#pragma once

#include <pybind11/pybind11.h>

#include <cstdint>
#include <span>
#include <vector>

namespace cellwise {

class CallReader {
 public:
  // `ranks` are those of the arrays' cells, in order, and the last repeats. With none, any axes may
  // be the batch: an array then has as many cells as it has rows along its shortest axis.
  // Beside NumPy's arrays it reads the objects that have exactly one of `tensor_types`.
  CallReader(std::vector<int> ranks, pybind11::tuple tensor_types);

  // Negative if no argument is an array. It looks into tuples and lists, one level deep.
  double count_cells(std::span<PyObject* const> arguments) const;

  // Mixes into a hash all of the arguments but the values in their arrays. It gives 0 unless they
  // are arrays, strings, integers, None and tuples of these.
  std::uint64_t hash_forms(std::span<PyObject* const> arguments, std::uint64_t hash,
                           bool is_nested = false) const;

 private:
  bool is_tensor(PyObject* object) const;
  // The rank, or -1. Where the array is one cell, `shape` may be left unset.
  int read(PyObject* object, int cell_rank, Py_ssize_t* shape) const;

  std::vector<int> ranks_;
  pybind11::tuple tensor_types_;
  PyTypeObject* ndarray_;
  pybind11::str ndim_, shape_;
  std::vector<pybind11::str> form_of_tensor_;  // The names of the attributes that make it up.
};

}  // namespace cellwise
