// Finding a built-in kernel by name.
#pragma once

#include <string_view>

#include "cpu/tile.hpp"

namespace cellwise {

// Throws if there is none.
const KernelEntry& find_kernel(std::string_view name, int isa);

}  // namespace cellwise
