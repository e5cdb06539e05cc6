// The one handler through which XLA calls every kernel, on the CPU and on CUDA.
#pragma once

#include <pybind11/pybind11.h>

namespace cellwise {

void bind_xla(pybind11::module_& module);

}  // namespace cellwise
