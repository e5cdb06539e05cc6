// The streams of inv and solve on two packs at once. They overflow the registers, and GCC spills
// less if it orders their code first. That harms larger cells, so paired_lu.cpp compiles only these
// so.
#pragma once

#include "cellwise/lu.hpp"
#include "cpu/lanes/stream.hpp"

#define CW_PAIRED_LU_OF(linkage, Kernel, S)                                   \
  linkage template Index stream<Kernel, Paired<S>, 2>(cellwise::DenseCells&); \
  linkage template Index stream<Kernel, Paired<S>, 3>(cellwise::DenseCells&); \
  linkage template Index stream<Kernel, Paired<S>, 4>(cellwise::DenseCells&);

#define CW_PAIRED_LU(linkage)            \
  CW_PAIRED_LU_OF(linkage, Inv, float)   \
  CW_PAIRED_LU_OF(linkage, Inv, double)  \
  CW_PAIRED_LU_OF(linkage, Solve, float) \
  CW_PAIRED_LU_OF(linkage, Solve, double)

namespace cw {

CW_PAIRED_LU(extern)

}  // namespace cw
