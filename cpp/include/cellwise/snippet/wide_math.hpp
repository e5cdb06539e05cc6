// The functions of math.hpp on wide numbers.
#pragma once

#include "cellwise/simd/math.hpp"
#include "cellwise/snippet/wide.hpp"

namespace cw::snippet {

// Those that have a form for packs. Any other is applied lane by lane.
struct OnPacks {
  static CW_FN auto sqrt(auto x) { return cw::sqrt(x); }
  static CW_FN auto fabs(auto x) { return cw::abs(x); }
  static CW_FN auto copysign(auto x, auto y) { return cw::copysign(x, y); }
  static CW_FN auto fmin(auto x, auto y) { return select(x < y || y != y, x, y); }
  static CW_FN auto fmax(auto x, auto y) { return select(x > y || y != y, x, y); }
  static CW_FN auto rint(auto x) { return elementwise::round(x); }
  static CW_FN auto floor(auto x) { return elementwise::floor(x); }
  static CW_FN auto ceil(auto x) { return elementwise::ceil(x); }
  static CW_FN auto trunc(auto x) { return elementwise::trunc(x); }
#define CW_ON_PACKS(name) \
  static CW_FN auto name(auto... x) { return elementwise::name(x...); }
  // clang-format off
  CW_ON_PACKS(exp) CW_ON_PACKS(expm1) CW_ON_PACKS(pow) CW_ON_PACKS(cbrt)
  CW_ON_PACKS(log) CW_ON_PACKS(log1p) CW_ON_PACKS(log2) CW_ON_PACKS(log10)
  CW_ON_PACKS(sin) CW_ON_PACKS(cos) CW_ON_PACKS(tan) CW_ON_PACKS(erf) CW_ON_PACKS(erfc)
  CW_ON_PACKS(asin) CW_ON_PACKS(acos) CW_ON_PACKS(atan) CW_ON_PACKS(atan2)
  CW_ON_PACKS(sinh) CW_ON_PACKS(cosh) CW_ON_PACKS(tanh)
  CW_ON_PACKS(asinh) CW_ON_PACKS(acosh) CW_ON_PACKS(atanh)
  // clang-format on
#undef CW_ON_PACKS
};

}  // namespace cw::snippet

namespace cw::math {

#define CW_WIDE_FUNCTION(name)                                                                \
  template <class... X, class Packs = snippet::OnPacks, class W = snippet::Common<X...>>      \
  CW_FN W name(const X&... x) {                                                               \
    if constexpr (requires { Packs::name(W(x).part[0]...); }) {                               \
      return snippet::each_pack([](auto... p) CW_LAMBDA { return Packs::name(p...); }, x...); \
    } else {                                                                                  \
      return snippet::each_lane([](auto... lane) { return name(lane...); }, x...);            \
    }                                                                                         \
  }                                                                                           \
  template <class... X, class W = snippet::Common<X...>>                                      \
    requires is_same<W, snippet::Wide<float>>                                                 \
  CW_FN W name##f(const X&... x) {                                                            \
    return name(x...);                                                                        \
  }
CW_FOR_EACH_UNARY(CW_WIDE_FUNCTION)
CW_FOR_EACH_BINARY(CW_WIDE_FUNCTION)
#undef CW_WIDE_FUNCTION

template <class X, class Y, class Z>
CW_FN snippet::Common<X, Y, Z> fma(const X& x, const Y& y, const Z& z) {
  if constexpr (CW_HAS_FMA) {
    return snippet::each_pack([](auto... p) CW_LAMBDA { return cw::fma(p...); }, x, y, z);
  } else {
    return snippet::each_lane([](auto... lane) { return fma(lane...); }, x, y, z);
  }
}
template <class X, class Y>
CW_FN snippet::Common<X, Y> min(const X& x, const Y& y) {
  return fmin(x, y);
}
template <class X, class Y>
CW_FN snippet::Common<X, Y> max(const X& x, const Y& y) {
  return fmax(x, y);
}

#define CW_WIDE_FORM(name, result)             \
  template <class S>                           \
  CW_FN auto name(const snippet::Wide<S>& x) { \
    return result;                             \
  }
CW_WIDE_FORM(abs, fabs(x))
CW_WIDE_FORM(rsqrt, 1 / sqrt(x))
CW_WIDE_FORM(isnan, x != x)
CW_WIDE_FORM(isinf, fabs(x) == INFINITY)
CW_WIDE_FORM(isfinite, fabs(x) < INFINITY)
CW_WIDE_FORM(real, x)
CW_WIDE_FORM(conj, x)
#undef CW_WIDE_FORM

}  // namespace cw::math
