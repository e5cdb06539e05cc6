#include "cellwise/lu_factors.hpp"

#include "cpu/lanes/kernel.hpp"

namespace cw {

CW_KERNEL_FAMILY(lu_factors, square_entry<LuFactor>("LuFactor"),
                 square_entry<LuSolve, kAny>("LuSolve"));

}  // namespace cw
