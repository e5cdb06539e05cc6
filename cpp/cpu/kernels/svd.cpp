#include "cellwise/svd.hpp"

#include "cpu/lanes/kernel.hpp"

namespace cw {

CW_KERNEL_FAMILY(svd, iterative_entry<Svd, 4>("Svd"), iterative_entry<Svdvals, 2>("Svdvals"));

}  // namespace cw
