#include "cellwise/lu.hpp"

#include "cpu/lanes/kernel.hpp"

namespace cw {

CW_KERNEL_FAMILY(lu, square_entry<Inv>("Inv"), square_entry<Solve, kAny>("Solve"),
                 square_entry<Det>("Det"), square_entry<Slogdet>("Slogdet"));

}  // namespace cw
