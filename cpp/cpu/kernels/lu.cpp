#include "cpu/lanes/dense_lu.hpp"
#include "cpu/lanes/kernel.hpp"
#include "cpu/lanes/paired_lu.hpp"

namespace cw {

CW_KERNEL_FAMILY(lu, tuned_square_entry<Inv>("Inv"), tuned_square_entry<Solve, kAny>("Solve"),
                 entry<Det, Sizes<2>, Sizes<3>, Sizes<4>, TileSizes<5>, TileSizes<6>, TileSizes<7>,
                       TileSizes<8>, TileSizes<9>, Sizes<kAny>>("Det"),
                 square_entry<Slogdet>("Slogdet"));

}  // namespace cw
