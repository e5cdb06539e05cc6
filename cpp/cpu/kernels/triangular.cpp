#include "cpu/lanes/dense_triangular.hpp"
#include "cpu/lanes/kernel.hpp"

namespace cw {

CW_KERNEL_FAMILY(triangular, square_entry<SolveTriangular, kAny>("SolveTriangular"));

}  // namespace cw
