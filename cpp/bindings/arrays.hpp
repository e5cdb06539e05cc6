// Reading Python's description of an array.
#pragma once

#include <pybind11/pybind11.h>

#include <string_view>
#include <vector>

#include "cpu/array.hpp"

namespace cellwise {

// "float32", "bool" and so on.
DType parse_dtype(std::string_view name);

// The dtypes of a call's arrays: its inputs, and then its results.
struct Dtypes {
  std::vector<DType> each;
  int inputs;
};

// Reads a list. Each item is a NumPy array, or a tuple of an address, a shape and strides in
// elements for the memory of another library, which the caller keeps alive.
ArrayList read_arrays(pybind11::handle objects, const Dtypes& dtypes);

}  // namespace cellwise
