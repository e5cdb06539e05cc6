// A compiled snippet, bound to all about a call but its arrays.
#pragma once

#include <pybind11/pybind11.h>

namespace cellwise {

void bind_snippet(pybind11::module_& module);

}  // namespace cellwise
