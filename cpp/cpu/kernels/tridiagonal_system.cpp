#include "cellwise/tridiagonal_system.hpp"

#include "cpu/lanes/kernel.hpp"

namespace cw {

CW_KERNEL_FAMILY(tridiagonal_system, entry<SolveTridiagonal, Sizes<kAny>>("SolveTridiagonal"));

}  // namespace cw
