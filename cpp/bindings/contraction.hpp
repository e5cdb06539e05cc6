// The steps of a contraction, built from Python's schedule.
#pragma once

#include <pybind11/pybind11.h>

namespace cellwise {

void bind_contraction(pybind11::module_& module);

}  // namespace cellwise
