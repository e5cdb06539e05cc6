#include "cellwise/lu.hpp"

#include "cpu/lanes/kernel.hpp"

namespace cw {

CW_KERNEL_FAMILY(lu, tuned_square_entry<Inv>("Inv"), tuned_square_entry<Solve, kAny>("Solve"),
                 tuned_square_entry<Det>("Det"), square_entry<Slogdet>("Slogdet"));

}  // namespace cw
