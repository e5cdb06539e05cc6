#include "cpu/lanes/paired_lu.hpp"

namespace cw {

CW_PAIRED_LU()

}  // namespace cw
