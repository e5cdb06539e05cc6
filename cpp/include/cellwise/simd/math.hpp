// Every function of libm that an expression may call, on `Pack` and `Paired`.
#pragma once

#include "cellwise/simd/transcendental.hpp"

namespace cw::elementwise {

#define CW_BY_LANE(name)                                                                         \
  template <class R, class... Others>                                                            \
  CW_FN R name(R x, Others... others) {                                                          \
    if constexpr (is_same<Scalar<R>, float>) {                                                   \
      return each_lane([](auto... lane) { return __builtin_##name##f(lane...); }, x, others...); \
    } else {                                                                                     \
      return each_lane([](auto... lane) { return __builtin_##name(lane...); }, x, others...);    \
    }                                                                                            \
  }
CW_BY_LANE(log2)
CW_BY_LANE(log10)
CW_BY_LANE(tan)
CW_BY_LANE(asin)
CW_BY_LANE(acos)
CW_BY_LANE(atan)
CW_BY_LANE(atan2)
CW_BY_LANE(sinh)
CW_BY_LANE(cosh)
CW_BY_LANE(asinh)
CW_BY_LANE(acosh)
CW_BY_LANE(atanh)
CW_BY_LANE(pow)
CW_BY_LANE(cbrt)
CW_BY_LANE(erf)
CW_BY_LANE(erfc)
CW_BY_LANE(fmod)
CW_BY_LANE(nextafter)
#undef CW_BY_LANE

}  // namespace cw::elementwise
