#include "cellwise/eigh.hpp"

#include "cpu/lanes/kernel.hpp"

namespace cw {

CW_KERNEL_FAMILY(eigh, iterative_entry<Eigh>("Eigh"), iterative_entry<Eigvalsh>("Eigvalsh"));

}  // namespace cw
