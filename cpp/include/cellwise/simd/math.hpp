// The functions of libm on `Pack` and `Paired`, with its special cases. A lane's result depends on
// no other lane, and is the same in both types.
//
// The errors, found on some millions of arguments each, with and without FMA, are within
//
//   1 ulp    cbrt log pow
//   1.5 ulp  acos cosh erf exp
//   2 ulp    acosh asinh atan atan2 atanh log1p log2 log10 sinh
//   2.5 ulp  asin cos expm1 sigmoid sin
//   3 ulp    erfc tan tanh
//
// log2, log10, cbrt and pow are exact where the true result is a number of the type.
#pragma once

#include "cellwise/simd/error_function.hpp"
#include "cellwise/simd/hyperbolic.hpp"
#include "cellwise/simd/inverse_trigonometric.hpp"
#include "cellwise/simd/power.hpp"
#include "cellwise/simd/trigonometric.hpp"

namespace cw::elementwise {

template <class R>
CW_FN R fmod(R x, R y) {
  // A remainder is exact, so that of two floats is the same in double.
  return each_lane([](double a, double b) { return __builtin_fmod(a, b); }, x, y);
}

template <class R>
CW_FN R nextafter(R x, R y) {
  if constexpr (is_same<Scalar<R>, float>) {
    return each_lane([](float a, float b) { return __builtin_nextafterf(a, b); }, x, y);
  } else {
    return each_lane([](double a, double b) { return __builtin_nextafter(a, b); }, x, y);
  }
}

}  // namespace cw::elementwise
