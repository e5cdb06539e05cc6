#include "cellwise/cross.hpp"

#include "cpu/lanes/kernel.hpp"

namespace cw {

CW_KERNEL_FAMILY(cross, entry<Cross, Sizes<kAny>>("Cross"));

}  // namespace cw
