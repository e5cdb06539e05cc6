// One unit for all that rests on the Schur form, so that its iterations are compiled once.
#include "cellwise/eig.hpp"
#include "cellwise/principal_functions.hpp"
#include "cellwise/sylvester.hpp"
#include "cpu/lanes/kernel.hpp"

namespace cw {

// For eig and sqrtm, pairing 4×4 cells would gain a tenth and double their time to build.
CW_KERNEL_FAMILY(
    schur, entry<Eig, PairedSizes<2>, PairedSizes<3>, RealSizes<4>, Sizes<kAny>>("Eig"),
    entry<Eigvals, PairedSizes<2>, PairedSizes<3>, PairedSizes<4>, Sizes<kAny>>("Eigvals"),
    entry<Sqrtm, PairedSizes<2>, PairedSizes<3>, RealSizes<4>, Sizes<kAny>>("Sqrtm"),
    entry<Logm, Sizes<kAny>>("Logm"), entry<SolveSylvester, Sizes<kAny, kAny>>("SolveSylvester"));

}  // namespace cw
