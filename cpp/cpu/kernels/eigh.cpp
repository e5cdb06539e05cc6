// One unit for all that rests on eigh, so that its iterations are compiled once.
#include "cellwise/generalised.hpp"
#include "cellwise/hermitian_functions.hpp"
#include "cpu/lanes/kernel.hpp"

namespace cw {

CW_KERNEL_FAMILY(eigh, iterative_entry<Eigh>("Eigh"), iterative_entry<Eigvalsh>("Eigvalsh"),
                 iterative_entry<Sqrtmh>("Sqrtmh"), iterative_entry<Logmh>("Logmh"),
                 iterative_entry<Expmh>("Expmh"), iterative_entry<Powmh>("Powmh"),
                 iterative_entry<GeneralisedEigh>("GeneralisedEigh"),
                 iterative_entry<GeneralisedEigvalsh>("GeneralisedEigvalsh"));

}  // namespace cw
