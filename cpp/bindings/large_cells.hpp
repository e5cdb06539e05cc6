// The passes of cpu/large_cells.hpp, on NumPy arrays.
#pragma once

#include <pybind11/pybind11.h>

namespace cellwise {

void bind_large_cells(pybind11::module_& module);

}  // namespace cellwise
