// Fused functions, for Python.
#pragma once

#include <pybind11/pybind11.h>

namespace cellwise {

void bind_fused(pybind11::module_& module);

}  // namespace cellwise
