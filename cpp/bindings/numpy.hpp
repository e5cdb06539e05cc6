// The two things that every call on NumPy arrays does besides its kernel. In Python, or through
// pybind11's dispatch, they would take longer than NumPy's own call on a small matrix.
#pragma once

#include <pybind11/pybind11.h>

namespace cellwise {

void bind_numpy(pybind11::module_& module);

}  // namespace cellwise
