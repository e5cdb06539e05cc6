// Quick looks at the raw arguments of a call of another library's function.
#pragma once

#include <pybind11/numpy.h>

#include <cstdint>
#include <span>
#include <vector>

namespace cellwise {

class CallReader {
 public:
  // `ranks` are those of the arrays' cells, in order, and the last repeats. With none, any axes may
  // be the batch: an array then has as many cells as it has rows along its shortest axis.
  // The arrays are the objects that have exactly one of `tensor_types`, or with none, NumPy's.
  CallReader(std::vector<int> ranks, pybind11::tuple tensor_types);

  // A shortcut for the commonest call: true only if it has single cells, and strings.
  bool are_single(std::span<PyObject* const> arguments) const {
    for (PyObject* x : arguments) {
      if (Py_TYPE(x) == ndarray_) {
        if (pybind11::detail::array_proxy(x)->nd > least_rank_) return false;
      } else if (Py_TYPE(x) == usual_tensor_) {
        if (rank_of_tensor(x) > least_rank_) return false;
      } else if (!PyUnicode_CheckExact(x)) {
        return false;
      }
    }
    return true;
  }

  // Negative if no argument is an array. It looks into tuples and lists, one level deep.
  double count_cells(std::span<PyObject* const> arguments) const;

  // Mixes into a hash all of the arguments but the values in their arrays. It gives 0 unless they
  // are arrays, strings, integers, None and tuples of these.
  std::uint64_t hash_forms(std::span<PyObject* const> arguments, std::uint64_t hash,
                           bool is_nested = false) const;

 private:
  bool is_tensor(PyObject* object) const;
  long rank_of_tensor(PyObject* tensor) const;  // -1 if it cannot be read.
  // The rank, or -1. Where the array is one cell, `shape` may be left unset.
  int read(PyObject* object, int cell_rank, Py_ssize_t* shape) const;

  std::vector<int> ranks_;
  pybind11::tuple tensor_types_;
  int least_rank_;
  PyTypeObject* ndarray_;
  PyTypeObject* usual_tensor_ = nullptr;
  const PyGetSetDef* ndim_ = nullptr;  // Looking it up on each tensor would double its cost.
  pybind11::str shape_;
  std::vector<pybind11::str> form_of_tensor_;  // The names of the attributes that make it up.
};

}  // namespace cellwise
