#include "cellwise/expm.hpp"

#include "cpu/lanes/kernel.hpp"

namespace cw {

CW_KERNEL_FAMILY(expm, entry<Expm, Sizes<2>, RealSizes<3>, RealSizes<4>, Sizes<kAny>>("Expm"));

}  // namespace cw
