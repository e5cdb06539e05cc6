#include "cpu/lanes/routines.hpp"

namespace cw {

CW_ROUTINES()

}  // namespace cw
