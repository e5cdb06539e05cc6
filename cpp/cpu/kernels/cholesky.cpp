#include "cpu/lanes/dense_cholesky.hpp"
#include "cpu/lanes/kernel.hpp"

namespace cw {

CW_KERNEL_FAMILY(cholesky,
                 entry<Cholesky, Sizes<2>, Sizes<3>, Sizes<4>, RealSizes<5>, RealSizes<6>,
                       RealSizes<7>, TileSizes<8>, TileSizes<9>, Sizes<kAny>>("Cholesky"),
                 square_entry<ChoSolve, kAny>("ChoSolve"));

}  // namespace cw
