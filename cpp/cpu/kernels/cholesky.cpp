#include "cellwise/cholesky.hpp"

#include "cpu/lanes/kernel.hpp"

namespace cw {

CW_KERNEL_FAMILY(cholesky, tuned_square_entry<Cholesky>("Cholesky"),
                 square_entry<ChoSolve, kAny>("ChoSolve"));

}  // namespace cw
