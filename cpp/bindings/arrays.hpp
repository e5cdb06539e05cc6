// Reading Python's description of an array.
#pragma once

#include <pybind11/pybind11.h>

#include <string_view>

#include "cpu/array.hpp"

namespace cellwise {

// "float32", "bool" and so on.
DType parse_dtype(std::string_view name);

// `object` is a NumPy array, or (address, shape, strides in elements) for the memory of another
// library, which the caller keeps alive.
void read_array(pybind11::handle object, DType dtype, bool writable, Array& array);

// Asks the system to back this memory with huge pages, where it can.
void advise_huge_pages(std::uintptr_t address, std::size_t bytes);

}  // namespace cellwise
