// eig and eigvals of a few ordinary NumPy cells. LAPACK solves them. This is the scaling before it
// and the conventions after it, with the bits of reference/_eig.py, whose 150 array operations take
// twenty times as long as LAPACK does on a small cell.
#pragma once

#include <pybind11/pybind11.h>

namespace cellwise {

void bind_eig(pybind11::module_& module);

}  // namespace cellwise
