// A quick count of the cells in a call of another library's function, from its raw arguments.
#pragma once

#include <pybind11/pybind11.h>

#include <span>
#include <vector>

namespace cellwise {

class BatchSize {
 public:
  // `ranks` are those of the arrays' cells, in order, and the last repeats. With none, any axes may
  // be the batch: an array then has as many cells as it has rows along its shortest axis.
  // Beside NumPy's arrays it reads the objects that have exactly one of `tensor_types`.
  BatchSize(std::vector<int> ranks, pybind11::tuple tensor_types);

  // Negative if no argument is an array. It looks into tuples and lists, one level deep.
  double operator()(std::span<PyObject* const> arguments) const;

 private:
  // The rank, or -1. Where the array is one cell, `shape` may be left unset.
  int read(PyObject* object, int cell_rank, Py_ssize_t* shape) const;

  std::vector<int> ranks_;
  pybind11::tuple tensor_types_;
  PyTypeObject* ndarray_;
  pybind11::str ndim_, shape_;
};

}  // namespace cellwise
