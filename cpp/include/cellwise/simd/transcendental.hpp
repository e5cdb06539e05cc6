// The exponential, the logarithms, and the circular and hyperbolic functions on packs. math.hpp
// states their errors, and adds the rest of libm.
#pragma once

#include "cellwise/simd/hyperbolic.hpp"
#include "cellwise/simd/trigonometric.hpp"
