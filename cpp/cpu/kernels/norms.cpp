#include "cellwise/norms.hpp"

#include "cpu/lanes/kernel.hpp"

namespace cw {

CW_KERNEL_FAMILY(norms, entry<EntrywiseNorm, RealSizes<1, 3>, Sizes<kAny, kAny>>("EntrywiseNorm"),
                 entry<SumNorm, Sizes<kAny, kAny>>("SumNorm"));

}  // namespace cw
