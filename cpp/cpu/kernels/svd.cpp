// One unit for all that rests on the SVD, so that its iterations are compiled once.
#include "cellwise/least_squares.hpp"
#include "cellwise/polar.hpp"
#include "cpu/lanes/kernel.hpp"

namespace cw {

using AnySizes = Sizes<kAny, kAny, kAny>;

CW_KERNEL_FAMILY(
    svd, iterative_entry<Svd, 4>("Svd"), iterative_entry<Svdvals, 2>("Svdvals"),
    iterative_entry<Pinv, 2>("Pinv"), iterative_entry<MatrixRank, 2>("MatrixRank"),
    iterative_entry<Cond, 2>("Cond"), iterative_entry<Polar, 2>("Polar"),
    entry<NearestRotation, PairedSizes<2>, PairedSizes<3>, RealSizes<kAny>>("NearestRotation"),
    entry<Lstsq, AnySizes>("Lstsq"), entry<LstsqWeighted, AnySizes>("LstsqWeighted"));

}  // namespace cw
