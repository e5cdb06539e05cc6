// Hooks: they see the calls of another library's function, under whatever name it was imported.
#pragma once

#include <pybind11/pybind11.h>

namespace cellwise {

// Calls a Python function with no arguments. No hook sees what it calls on this thread.
pybind11::object unhooked(const pybind11::function& function);

void bind_hooks(pybind11::module_& module);

}  // namespace cellwise
