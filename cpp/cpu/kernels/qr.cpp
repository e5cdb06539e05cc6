#include "cellwise/qr.hpp"

#include "cpu/lanes/kernel.hpp"

namespace cw {

CW_KERNEL_FAMILY(qr, entry<Qr, Sizes<2, 2, 2>, RealSizes<3, 3, 3>, RealSizes<4, 4, 4>,
                           Sizes<kAny, kAny, kAny>>("Qr"));

}  // namespace cw
